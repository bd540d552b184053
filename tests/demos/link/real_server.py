"""A real `sshd` or `dropbear` on loopback, in front of a simulated board's files."""

import contextlib
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from assets.catalog.boards import board_model
from demos.agent.tasks.host_keys import DROPBEAR_KEY
from demos.board.identity import make_host_keys
from demos.sim import system
from tests.support import SYSTEM_PATH, need, until

USER = 54320
PASSWORD = "made for this test"


def python38():
    for folder in SYSTEM_PATH.split(os.pathsep):
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            path = os.path.realpath(f"{folder}/python3.8")
            subprocess.run([path, "-c", ""], user=USER, check=True, capture_output=True)
            return path
    pytest.skip("needs a python3.8 that any user may run")


def make_board(folder):
    root, model = folder / "board", board_model("uz7ev")
    system.build(root, model)
    system.boot(root)
    (root / "usr/bin/python3").symlink_to(python38())
    (root / "etc/ssh").mkdir(exist_ok=True)
    key = root / "etc/ssh/ssh_host_ed25519_key"
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key], check=True)
    (shell := folder / "shell").write_text(
        f'#!/bin/sh\nPATH={system.environment(root)["PATH"]}\nexec /bin/bash "$@"\n'
    )
    shell.chmod(0o755)
    subprocess.run(["chown", "-hR", f"{USER}:{USER}", root], check=True)
    hashed = subprocess.check_output(
        ["openssl", "passwd", "-6", "-stdin"], input=PASSWORD, text=True
    )
    account = f"board:x:{USER}:{USER}::{root}/home/root:{shell}\n"
    (folder / "passwd").write_text(f"sshd:x:{USER + 1}:{USER + 1}::/:/bin/false\n{account}")
    (folder / "shadow").write_text(f"board:{hashed.strip()}:20000::::::\n")
    (folder / "shells").write_text(f"{shell}\n")
    return root, key


@contextlib.asynccontextmanager
async def real_server(kind):
    """Gives its address and the board's root. Its accounts exist only in a mount namespace."""
    need(kind, "unshare", "openssl", "ssh-keygen", root=True)
    program = shutil.which(kind, path=SYSTEM_PATH)
    with tempfile.TemporaryDirectory() as name, socket.socket() as spare:
        (folder := Path(name)).chmod(0o755)
        root, key = make_board(folder)
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
        spare.close()
        if kind == "sshd":
            options = [f"ListenAddress=127.0.0.1:{port}", "StrictModes=no", "PidFile=none"]
            words = [program, "-D", "-f", "/dev/null", "-h", key, *(f"-o{o}" for o in options)]
        else:
            words = [program, "-F", "-p", f"127.0.0.1:{port}", "-r", folder / "rsa"]
            # Dropbear judges the file that dpudeck writes for it.
            (folder / "rsa").write_bytes(make_host_keys([DROPBEAR_KEY]).files[DROPBEAR_KEY])
        binds = [
            f"mount --bind {folder}/{file} /etc/{file}" for file in ("passwd", "shadow", "shells")
        ]
        script = [*binds, "mount -t tmpfs none /run", "mkdir /run/sshd"]
        script.append(f"exec {shlex.join(map(str, words))}")
        with subprocess.Popen(["unshare", "-m", "sh", "-ec", "\n".join(script)]) as process:
            try:
                await until(psutil.Process(process.pid).net_connections)
                yield f"ssh://board@127.0.0.1:{port}", root
            finally:
                with contextlib.suppress(OSError):
                    os.killpg(int((root / "run/dpudeck/pid").read_text()), 9)
                process.terminate()

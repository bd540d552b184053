"""Debian's own agetty, login, sshd, PAM and sudo, with accounts that exist only in a namespace."""

import contextlib
import os
import shlex
import socket
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

from demos.agent.tasks.host_keys import DROPBEAR_KEY
from demos.board.identity import make_host_keys
from tests.support import SYSTEM_PATH, need, until

ROOTS, OWNERS = "roots 0wn password", "the 0wners password"

SET_UP = """
for folder in /run /home /var/log /var/mail /var/lib/sudo; do mount -t tmpfs none $folder; done
mkdir -p /run/sshd /run/etc /run/work /home/root
mount -t overlay none -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/work /etc
hostname board; echo 127.0.0.1 board >>/etc/hosts
rm -rf /etc/profile.d/* /etc/update-motd.d /etc/sudoers.d/*
sed -i 's|:/root:|:/home/root:|' /etc/passwd
# The host may have pwquality switched on.
echo 'password required pam_unix.so obscure yescrypt' >/etc/pam.d/common-password
# Quick hashes, and no pause after a wrong password.
sed -i /pam_faildelay/d /etc/pam.d/login
sed -i 's/pam_unix.so/& nodelay/; s/yescrypt/sha512/' /etc/pam.d/common-[ap]*
useradd -m -s /bin/bash -G sudo owner
printf 'root:%s\nowner:%s\n' "$ROOTS" "$OWNERS" | chpasswd
for home in /home/root /home/owner; do echo '. ~/.bashrc' >$home/.profile; : >$home/.bashrc; done
"""
# Whatever a shell fails to find was a fragment of something else.
FRAGMENTS = """
echo 'command_not_found_handle() { echo "$*" >>/run/fragments; }' >/etc/bash.bashrc
install -m 666 /dev/null /run/fragments
"""
# A plain Ubuntu card: its banner, its account and its rules for a new password.
UBUNTU = r"""
printf 'Ubuntu 22.04.4 LTS \\n \\l\n\n' >/etc/issue
passwd -ql root; userdel ubuntu 2>/dev/null || :; useradd -m -s /bin/bash -G sudo ubuntu
echo ubuntu:ubuntu | chpasswd
sed -i 's/obscure/& use_authtok/; 1i password requisite pam_pwquality.so retry=3' \
  /etc/pam.d/common-password
"""
GETTY = """
socat PTY,link=line,rawer PTY,link=tty &
until [ -e tty ]; do sleep 0.05; done
tty=$(realpath --relative-to=/dev tty); touch ready
while :; do setsid -w agetty -L $GETTY $tty 115200 vt102 || :; done
"""


@contextlib.asynccontextmanager
async def real_board(kind, change="", *, rc="", options=()):
    """`kind` is console, sshd or dropbear. `change` is run as root first, and `rc` is each .bashrc.

    Gives `address(user)`, and `root`, under which the board's files are.
    """
    need("agetty", "login", "socat", "sudo", "sshd", "dropbear", "ssh-keygen", root=True)
    with tempfile.TemporaryDirectory() as name, socket.socket() as spare:
        folder = Path(name)
        spare.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{spare.getsockname()[1]}"
        spare.close()
        if kind == "sshd":
            subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / "key"])
            usual = "UsePAM=yes", "PermitRootLogin=yes", "KbdInteractiveAuthentication=no"
            settings = (f"-o{o}" for o in (*options, *usual, f"ListenAddress={place}"))
            start = f"/usr/sbin/sshd -f /dev/null -h $PWD/key {shlex.join(settings)}"
            # sshd returns before it listens, and writes its id afterwards.
            start += " -oPidFile=$PWD/pid; until [ -s pid ]; do sleep 0.02; done"
        elif kind == "dropbear":
            (folder / "key").write_bytes(make_host_keys([DROPBEAR_KEY]).files[DROPBEAR_KEY])
            start = f"dropbear -p {place} -r $PWD/key"
        serve = GETTY if kind == "console" else f"{start}; touch ready; exec sleep 600"
        start_up = 'printf %s "$RC" | tee /home/root/.bashrc /home/owner/.bashrc >/dev/null'
        namespaces = ["--mount", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
        given = {"ROOTS": ROOTS, "OWNERS": OWNERS, "RC": rc, "GETTY": " ".join(options)}
        with subprocess.Popen(
            [
                "unshare",
                *namespaces,
                "sh",
                "-ec",
                "\n".join([SET_UP, FRAGMENTS, start_up, change, serve]),
            ],
            cwd=folder,
            env={"PATH": SYSTEM_PATH, **given},
            stdin=subprocess.DEVNULL,
        ) as process:

            def address(user):
                if kind == "console":
                    return f"{user}@{os.path.realpath(folder / 'line')}".removeprefix("@")
                return f"ssh://{user or 'root'}@{place}"

            try:
                await until(lambda: (folder / "ready").exists() or process.poll())
                assert not process.poll()
                root = Path(f"/proc/{process.pid}/root")
                yield SimpleNamespace(address=address, root=root)
                assert (root / "run/fragments").read_text() == ""
            finally:
                process.kill()

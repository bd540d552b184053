"""The running board's files: the stand-in system, plus the parts that belong to the machine."""

import contextlib
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from assets.catalog.boards import BoardModel, platform_of
from demos.agent.files import read
from demos.sim import system
from demos.sim.host import board_python, hand_over, remove_tree, write_file
from demos.sim.system.faults import apply_fault
from demos.sim.system.programs.board import FRAMES, FRAMES_A_SCENE
from demos.sim.system.tree import Tree

# The host's profile would put the host's programs ahead of the stand-ins.
SHELL = ("-sh", "--noprofile", "--norc")
CLONED = ("etc/ssh", "etc/dropbear", "etc/shadow", "home/root/.ssh", "home/root/.dpudeck")


class SimulatedCard:
    def __init__(self, folder: Path, model: BoardModel, faults: Iterable[str]) -> None:
        self.root = folder / "board"
        self.model = model
        self.password = secrets.token_urlsafe(12).replace("-", "x")
        self._faults = list(faults)
        self._python = board_python(folder)
        self._booted = self._uptime_written = time.monotonic()
        self._inputrc = folder / "inputrc"
        self.write()

    def write(self) -> None:
        remove_tree(self.root)
        self.root.mkdir(0o700)
        (self.root / "usr/bin").mkdir(parents=True)
        (self.root / "usr/bin/python3").symlink_to(self._python)
        system.build(self.root, self.model, self._faults)
        hand_over(self.root)

    def clone(self, source: Path) -> None:
        for name in CLONED:
            if (source / name).is_dir():
                remove_tree(self.root / name)
                shutil.copytree(source / name, self.root / name, symlinks=True)
            elif (source / name).exists():
                write_file(self.root / name, (source / name).read_bytes(), 0o600)
        hand_over(self.root)

    def boot(self) -> None:
        system.boot(self.root)
        self._booted = time.monotonic()
        hand_over(self.root)

    def inject(self, fault: str) -> None:
        apply_fault(Tree(self.root), fault)
        hand_over(self.root)

    def mend(self, fault: str) -> None:
        system.mend(self.root, fault)
        hand_over(self.root)

    def open_fifo(self, name: str) -> int:
        path = self.root / name
        path.unlink(missing_ok=True)
        os.mkfifo(path, 0o600)
        hand_over(path)
        # Open for writing too, it never reads as ended.
        return os.open(path, os.O_RDWR)

    def draw_frame(self, name: str) -> None:
        """`name` is PROGRAM.WIDTH.HEIGHT.NUMBER. It comes from the board, so it is checked."""
        from demos.sim.scenes import draw

        if asked := re.fullmatch(r"([\w-]*)\.([1-9]\d{0,3})\.([1-9]\d{0,3})\.(\d+)", name):
            jpeg = draw(asked[1], int(asked[2]), int(asked[3]), int(asked[4]) / FRAMES_A_SCENE)
            with contextlib.suppress(OSError):
                write_file(Tree(self.root) / f"{FRAMES}/{name}", jpeg)

    def uptime(self) -> float:
        return time.monotonic() - self._booted

    def refresh_uptime(self) -> None:
        """Rewrites /proc/uptime when a client might look, so that an idle board needs no timer."""
        if time.monotonic() - self._uptime_written > 0.2:
            self._uptime_written = time.monotonic()
            with contextlib.suppress(OSError):
                text = f"{self.uptime():.2f} {self.uptime() * 3.9:.2f}\n"
                write_file(self.root / "proc/uptime", text.encode())

    def console_is_quiet(self) -> bool:
        return self._first_word("proc/sys/kernel/printk") in ("0", "1", "2", "3", "4")

    @property
    def hostname(self) -> str:
        return self._first_word("etc/hostname") or self.model.hostname

    def accepts(self, password: str, *, over_network: bool) -> bool:
        """The run's password stands in for the image's, which any local user could guess."""
        if self._has_password(self.model.password):
            stock = password == self.model.password and not over_network
            return stock or secrets.compare_digest(password.encode(), self.password.encode())
        return self._has_password(password)

    def _has_password(self, password: str) -> bool:
        """A ready card's hash is of a kind that the stand-ins cannot check."""
        accounts = read(self.root / "etc/shadow")
        if found := re.search(rf"(?m)^{self.model.user}:(\$6\$[^:]+)", accounts):
            from passlib.hash import sha512_crypt

            with contextlib.suppress(ValueError):
                return bool(sha512_crypt.verify(password, found[1]))
        return system.password_matches(self.root, password)

    def set_password(self, password: str) -> None:
        system.set_password(self.root, password)
        hand_over(self.root / "etc")

    def environment(self, **more: str) -> dict[str, str]:
        account = {"LOGNAME": "root", "SHELL": "/bin/sh", "TMPDIR": f"{self.root}/tmp"}
        return {**account, **system.environment(self.root), **more}

    def command_path(self) -> str:
        """Returns the PATH of a command over SSH, which reads no profile."""
        sbin = platform_of(self.model).ssh_server != "dropbear"
        return system.environment(self.root, sbin=sbin)["PATH"]

    def boot_environment(self) -> dict[str, str]:
        """Init gives its scripts sbin, but no account."""
        given = self.environment(HOME=str(self.root))
        return {name: given[name] for name in given.keys() - {"USER", "LOGNAME"}}

    def login_environment(self, term: str, *, bracketed_paste: bool) -> dict[str, str]:
        """The image's bash is 5.0, from before bracketed paste was the default."""
        setting = f"set enable-bracketed-paste {'on' if bracketed_paste else 'off'}\n"
        write_file(self._inputrc, setting.encode())
        prompt = (
            f"{self.model.user}@{self.hostname}:\\w{'#' if self.model.user == 'root' else '$'} "
        )
        return self.environment(TERM=term, PS1=prompt, INPUTRC=str(self._inputrc))

    def _first_word(self, name: str) -> str:
        try:
            return (self.root / name).read_text("utf-8", "replace").split()[0]
        except (OSError, IndexError):
            return ""

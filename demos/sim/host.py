"""What a simulated board has of its host: a scratch folder, an account, and its processes."""

import asyncio
import contextlib
import ctypes
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from assets.system import WINDOWS

BASH = shutil.which("bash") or "bash"
NOBODY = 65534
# Keyword arguments for Popen.
ACCOUNT: dict[str, Any] = (
    {} if WINDOWS or os.geteuid() else {"user": NOBODY, "group": NOBODY, "extra_groups": []}
)
NOT_COPIED = ("site-packages", "dist-packages", "test", "idlelib", "config-*", "__pycache__")
# Its input ends when its parent does. Its command line names neither dpudeck nor Python, so that
# whoever kills those by name spares it.
SWEEPER = (
    'read _; [ -d "$FOLDER" ] && exec "$PYTHON" -P -c '
    '"import sys, demos.sim.host; demos.sim.host.sweep(sys.argv[1])" "$FOLDER"'
)


@contextlib.contextmanager
def scratch_folder(prefix: str) -> Iterator[Path]:
    """Yields a temporary folder. It goes even if we are killed, and a board's programs with it."""
    base = Path(tempfile.gettempdir()).resolve()
    # Root's own temporary folder may be closed to the board's account.
    if ACCOUNT and not all(path.stat().st_mode & 0o001 for path in (base, *base.parents)):
        base = Path("/tmp")
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=base))
    if ACCOUNT:
        folder.chmod(0o711)
    env = {**os.environ, "FOLDER": str(folder), "PYTHON": sys.executable}
    with subprocess.Popen(
        SWEEPER, shell=True, stdin=subprocess.PIPE, env=env, start_new_session=True
    ):
        try:
            yield folder
        finally:
            remove_tree(folder)


def remove_tree(folder: Path) -> None:
    """Removes a folder, even where the board has made part of it read-only."""
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                with contextlib.suppress(OSError):
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def hand_over(path: Path | str) -> None:
    """Gives a file or a whole tree to the board's account."""
    if not ACCOUNT:
        return
    os.lchown(path, NOBODY, NOBODY)
    for _, folders, files, parent in os.fwalk(path) if os.path.isdir(path) else ():
        for name in folders + files:
            with contextlib.suppress(FileNotFoundError):
                os.chown(name, NOBODY, NOBODY, dir_fd=parent, follow_symlinks=False)


def write_file(path: Path, data: bytes, mode: int = 0o644) -> None:
    """Replaces a file in one step, with the board's account as its owner."""
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    with open(handle, "wb") as file:
        file.write(data)
        os.fchmod(handle, mode)
        if ACCOUNT:
            os.fchown(handle, NOBODY, NOBODY)
    os.replace(draft, path)


def board_python(folder: Path) -> Path:
    """Returns an interpreter that the board's account can run. Ours may lie under /root."""
    own = Path(sys.executable).resolve()
    if not ACCOUNT:
        return own
    for python in (own, Path("/usr/bin/python3"), Path("/usr/local/bin/python3")):
        if _runs(python):
            return python
    return copy_python(folder / "python")


def copy_python(target: Path) -> Path:
    """Copies this interpreter with its standard library. Returns the program that starts it."""
    prefix, library = Path(sys.base_prefix), Path(sysconfig.get_path("stdlib"))
    ignore = shutil.ignore_patterns(*NOT_COPIED)
    shutil.copytree(
        library, target / library.relative_to(prefix), ignore=ignore, ignore_dangling_symlinks=True
    )
    (target / "bin").mkdir()
    (target / "lib").mkdir(exist_ok=True)
    shutil.copy(Path(sys.executable).resolve(), target / "bin/python")
    for shared in prefix.glob("lib/lib*.so*"):
        if shared.is_file():
            shutil.copy(shared, target / "lib")
    # Bash, since dash would drop the name that the program was started under.
    starter = target / "bin/python3"
    starter.write_text(
        f'#!{BASH}\nLD_LIBRARY_PATH="{target}/lib${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}" '
        f'exec -a "$0" "{target}/bin/python" "$@"\n'
    )
    for path in (target, *target.rglob("*")):
        path.chmod(0o755)
    hand_over(target)
    return starter


def copy_packages(target: Path) -> None:
    """Copies numpy and Pillow, with the libraries that their wheels bring."""
    if target.exists():
        return
    draft = target.with_suffix(".new")
    for module, wheel in (("numpy", "numpy"), ("PIL", "pillow")):
        spec = importlib.util.find_spec(module)
        assert spec and spec.origin
        package = Path(spec.origin).parent
        for folder in (package, *package.parent.glob(f"{wheel}.libs")):
            shutil.copytree(folder, draft / folder.name, ignore=shutil.ignore_patterns("tests"))
    hand_over(draft)
    draft.rename(target)


def _runs(python: Path) -> bool:
    # Of our own version, for which those packages are built.
    check = f"import sys, zlib; sys.exit(sys.version_info[:2] != {sys.version_info[:2]})"
    try:
        done = subprocess.run(
            [python, "-I", "-c", check], capture_output=True, cwd="/", env={}, **ACCOUNT
        )
    except OSError:
        return False
    return done.returncode == 0


MARK = "DPUDECK_SIM_FOLDER"
PR_SET_CHILD_SUBREAPER = 36

Finder = Callable[[], list[psutil.Process]]


class Processes:
    """All of one board's processes, detached ones too, and no others.

    It takes the place of init, and reaps every child of this process.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        self._sweepers = psutil.Process().children()
        self._started: dict[int, tuple[subprocess.Popen[bytes], asyncio.Future[int]]] = {}
        # On Linux an orphan then comes to us. Elsewhere its environment gives it away.
        self._adopts = sys.platform == "linux" and not ctypes.CDLL(None).prctl(
            PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0
        )
        asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, self._reap)

    def start(
        self, command: Sequence[str], environment: Mapping[str, str], **options: Any
    ) -> tuple[int, asyncio.Future[int]]:
        """Starts bash. Returns its id and the exit status to come, negative for a signal."""
        home = environment["HOME"]
        child = subprocess.Popen(
            command,
            executable=BASH,
            env={**environment, MARK: self._folder},
            cwd=home if os.path.isdir(home) else "/",
            start_new_session=True,
            **ACCOUNT,
            **options,
        )
        ended = asyncio.get_running_loop().create_future()
        self._started[child.pid] = child, ended
        return child.pid, ended

    def alive(self) -> list[psutil.Process]:
        if not self._adopts:
            return _marked(self._folder)
        children = psutil.Process().children(recursive=True)
        return [child for child in children if child not in self._sweepers and _lives(child)]

    def commands(self) -> list[tuple[int, str]]:
        found = []
        for process in self.alive():
            with contextlib.suppress(psutil.Error):
                found.append((process.pid, " ".join(process.cmdline())))
        return found

    def freeze(self) -> None:
        _freeze(self.alive)

    async def terminate(self, patience: float) -> None:
        _signal(self.alive(), signal.SIGTERM)
        deadline = time.monotonic() + patience
        while self.alive() and time.monotonic() < deadline:
            await asyncio.sleep(0.05)

    def kill(self) -> None:
        _kill(self.alive)
        self._reap()

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (found := os.waitpid(-1, os.WNOHANG))[0]:
                if found[0] in self._started:
                    child, ended = self._started.pop(found[0])
                    child.returncode = os.waitstatus_to_exitcode(found[1])
                    if not ended.done():
                        ended.set_result(child.returncode)


def sweep(folder: str) -> None:
    """Ends the programs of a board whose own process was killed, and removes its folder."""
    _kill(lambda: _marked(folder))
    remove_tree(Path(folder))


def _marked(folder: str) -> list[psutil.Process]:
    everyone = psutil.process_iter(["environ"])
    return [one for one in everyone if (one.info["environ"] or {}).get(MARK) == folder]


def _lives(process: psutil.Process) -> bool:
    try:
        # A process whose first thread has ended shows as a zombie while the others run.
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.Error:
        return False


def _signal(processes: Sequence[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


def _freeze(find: Finder) -> None:
    frozen: set[psutil.Process] = set()
    while fresh := [process for process in find() if process not in frozen]:
        _signal(fresh, signal.SIGSTOP)
        frozen.update(fresh)


def _kill(find: Finder) -> None:
    """Stops them all and then kills them, so that none notices the death of another."""
    _freeze(find)
    deadline = time.monotonic() + 10
    while (left := find()) and time.monotonic() < deadline:
        _signal(left[::-1], signal.SIGKILL)
        time.sleep(0.005)

"""Puts a model on a board: copied aside, checked there, then swapped in by renames."""

import asyncio
import contextlib
import os
import posixpath
import re
import shlex
from collections.abc import Sequence

from msgspec import Struct

from assets.catalog.demos import all_demos
from assets.core.errors import DeckError, Refused
from assets.core.events import Emit, Step
from assets.core.text import size
from assets.system import command_line
from demos.board.board import Board
from demos.board.shell import OnFailure
from demos.board.transfer import announce_time, make_room
from demos.run.runner import Runner
from toolbox.zoo.arch import PRECOMPILED, Arch
from toolbox.zoo.model_store import Package

# Beside the models, so that a rename moves them, and the demo menu never sees them.
INCOMING = ".dpudeck-incoming"
REPLACED = "replaced"
SPARE_BYTES = 5_000_000
STEP_TIMEOUT = 180.0

# In the library's folder, given the model's folders. A failed rename takes back those before it.
SWAP = f"""\
trap '' HUP INT TERM
for name; do
  for file in "models/$name"/*.prototxt; do
    new={INCOMING}/${{file#models/}}
    [ ! -f "$file" ] || [ -e "$new" ] || cp "$file" "$new" || exit
  done
done
sync; undo=
move() {{ mv "$1" "$2" || {{ eval "$undo"; exit 1; }}; undo="mv $2 $1; $undo"; }}
for name; do
  if [ -e "models/$name" ]; then
    n=1; while [ -e "{REPLACED}/$name.$n" ]; do n=$((n + 1)); done
    mkdir -p {REPLACED}; move "models/$name" "{REPLACED}/$name.$n"; echo "kept=$name.$n"
  fi
  move "{INCOMING}/$name" "models/$name"
done
rm -rf {INCOMING}; sync"""


class Installed(Struct, frozen=True):
    """A model on the board. `kept` has the paths of what it replaced; `demos` can use it."""

    name: str
    folders: list[str]
    changed: bool
    kept: list[str]
    demos: list[str]

    @property
    def detail(self) -> str:
        done = "Installed." if self.changed else "Installed already."
        kept = f" The earlier one is kept in {', '.join(self.kept)}." if self.kept else ""
        if not self.demos:
            return f"{done}{kept} No demo on this board runs it."
        return f"{done}{kept} It is in the demo menu: {', '.join(self.demos)}."


class Installation:
    """Installs the one of `editions` that suits `arch`, the board's DPU.

    The steps are shell, run in the library's folder, so that a dry run can print them as they are.
    """

    def __init__(self, board: Board, arch: Arch, editions: Sequence[Package]) -> None:
        self._board = board
        fitting = [each for each in editions if each.fingerprints == {arch.fingerprint}]
        if not fitting:
            raise _wrong_dpu(editions, board, arch)
        self._package = package = fitting[0]
        self._library = board.facts.path(posixpath.dirname(board.facts.platform.models))
        self._links = {
            name: target for name in package.files if (target := self._link_target(name))
        }
        self._copies = [name for name in package.files if name not in self._links]

    def script(self) -> list[str]:
        """Returns what `run` would do on the board, with the copies as comments."""
        library = f"{self._library}/{INCOMING}"
        return [
            f"cd {shlex.quote(self._library)}",
            self._prepare(),
            *(f"# copy {str(self._package.root / name)!r} to {library}" for name in self._copies),
            f"({self._checksums(INCOMING)})",
            *f"({self._swap()})".splitlines(),
        ]

    async def run(self, emit: Emit) -> Installed:
        name, kept = self._package.name, []
        emit(Step(name, "running", "comparing with the board"))
        is_there = self._in_library(self._checksums("models"))
        changed = not await self._board.shell.test(*is_there, timeout=STEP_TIMEOUT)
        if changed:
            await self._check_room(emit)
            try:
                emit(Step(name, "running", "copying"))
                await self._copy(emit)
                emit(Step(name, "running", "checking the copy"))
                await self._do(self._checksums(INCOMING))
                kept = await self._swap_in()
            except (DeckError, asyncio.CancelledError):
                # With the link down, the next installation clears it.
                with contextlib.suppress(DeckError):
                    await self._do(f"rm -rf {INCOMING}", timeout=10)
                raise
        store = f"{posixpath.dirname(self._board.facts.platform.models)}/{REPLACED}"
        paths = [f"{store}/{each}" for each in kept]
        installed = Installed(name, self._package.folders, changed, paths, await self._demos())
        emit(Step(name, "done", installed.detail))
        return installed

    def _link_target(self, name: str) -> str | None:
        """Returns where a file links to within the package, as NAME_acc's xmodel does."""
        path = self._package.root / name
        target = os.readlink(path) if path.is_symlink() else ""
        return target if target.startswith("../") and target[3:] in self._package.files else None

    def _prepare(self) -> str:
        folders = (f"{INCOMING}/{name}" for name in self._package.folders)
        steps = [["rm", "-rf", INCOMING], ["mkdir", "-p", "models", *folders]]
        steps += [["ln", "-s", to, f"{INCOMING}/{name}"] for name, to in self._links.items()]
        return " && ".join(map(shlex.join, steps))

    def _checksums(self, folder: str) -> str:
        rows = (f"{md5}  {name}" for name, md5 in self._package.files.items())
        return f"cd {folder} && printf '%s\\n' {shlex.join(rows)} | md5sum -c"

    def _swap(self) -> str:
        return f"set -- {shlex.join(self._package.folders)}\n{SWAP}"

    async def _check_room(self, emit: Emit) -> None:
        needed = sum((self._package.root / name).stat().st_size for name in self._copies)
        await self._do(f"rm -rf {INCOMING}")
        request: dict[str, object] = {"path": self._board.facts.platform.models}
        free = await self._board.shell.task("free_space", request, reply=int)
        if free < needed + SPARE_BYTES:
            raise Refused(
                "board-full",
                f"The board has {size(free)} free; the model is {size(needed)}.",
                f"{make_room(self._board.facts.platform)} "
                f"Replaced models are kept in {self._library}/{REPLACED}.",
            )
        announce_time(needed, self._board.shell, emit)

    async def _copy(self, emit: Emit) -> None:
        await self._do(self._prepare())
        for name in self._copies:
            target = f"{self._library}/{INCOMING}/{name}"
            await self._board.link.put(self._package.root / name, target, emit)

    async def _swap_in(self) -> list[str]:
        """Moves the copy into place. A cancel waits, or the clean-up would race the moves."""
        swap = asyncio.ensure_future(self._do(self._swap()))
        try:
            return re.findall(r"^kept=(\S+)", await asyncio.shield(swap), re.MULTILINE)
        except asyncio.CancelledError:
            await asyncio.gather(swap, return_exceptions=True)
            raise

    async def _demos(self) -> list[str]:
        inventory = await Runner(self._board).inventory()
        folders, found = self._package.folders, []
        for demo in all_demos().values():
            if inventory.folder(demo):
                found += [f"{demo.id}:{name}" for name in inventory.models(demo) if name in folders]
                if any(name in demo.needs for name in folders):
                    found.append(demo.id)
        return found

    def _in_library(self, script: str) -> list[str]:
        return ["sh", "-c", f'mkdir -p "$0" && cd "$0" || exit\n{script}', self._library]

    async def _do(self, script: str, timeout: float = STEP_TIMEOUT) -> str:
        error = OnFailure(
            "install-failed",
            f"The board could not take {self._package.name}",
            "Its models are as they were. Check it with 'dpudeck doctor', and try again.",
        )
        return await self._board.shell.run(*self._in_library(script), error=error, timeout=timeout)


def _wrong_dpu(editions: Sequence[Package], board: Board, arch: Arch) -> Refused:
    name = editions[0].name
    built_for = " and ".join(str(Arch(it)) for each in editions for it in each.fingerprints)
    if not editions[0].from_zoo:
        fix = f"Compile it again with this as arch.json: {arch.as_json().decode().strip()}"
    elif arch.is_newer_than_zoo:
        fix = PRECOMPILED
    else:
        command = f"dpudeck zoo build {name} --board {command_line(board.name)}"
        fix = f"Compile it for this board: '{command}'."
    message = f"{name} was compiled for {built_for}, but this board's DPU is {arch}."
    return Refused("wrong-fingerprint", message, fix)

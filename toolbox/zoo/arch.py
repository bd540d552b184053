"""The DPU to compile for, from the catalogue, an `arch.json` or a connected board."""

import json
import os
import re
from pathlib import Path

from msgspec import Struct

from assets.catalog.boards import all_releases, board_models, find_model
from assets.core.errors import DeckError, Misuse, Refused
from assets.core.text import decode_text, suggestion
from demos.board.board import Board
from toolbox.zoo.listing import NAME

LARGEST = 10_000
# The top byte of a fingerprint, on every Zynq UltraScale+.
DPUCZDX8G = 1
PRECOMPILED = (
    "The Model Zoo of the board's own release has models that are compiled already. "
    "Unpack one, and run 'dpudeck zoo install ./NAME'."
)


class Arch(Struct, frozen=True):
    """A kind of DPU. One that is not in the catalogue may lack its fingerprint or its name."""

    fingerprint: int | None = None
    target: str = ""

    @property
    def key(self) -> str:
        return self.target if self.fingerprint is None else hex(self.fingerprint)

    @property
    def is_newer_than_zoo(self) -> bool:
        """Whether it has the instruction set that came with Vitis-AI 2.5, or a later one."""
        if self.fingerprint is None:
            return bool(re.match("DPUCZDX8G_ISA[1-9]", self.target))
        kind, instruction_set = divmod(self.fingerprint >> 48, 256)
        return kind == DPUCZDX8G and instruction_set > 0

    def as_json(self) -> bytes:
        field = "target" if self.fingerprint is None else "fingerprint"
        return json.dumps({field: self.key}).encode() + b"\n"

    def __str__(self) -> str:
        boards = [m.title for m in all_releases() if m.dpu.fingerprint == self.fingerprint]
        return f"{self.key} ({', '.join(boards)})" if boards else self.key


def named_arch(word: str) -> Arch:
    """Returns the DPU of a board model, or the one in the arch.json at that path."""
    if model := find_model(word):
        return Arch(model.dpu.fingerprint, model.dpu.arch)
    if os.path.exists(path := os.path.expanduser(word)):
        return read_arch(Path(path))
    ids = [model.board for model in board_models()]
    fix = f"{suggestion(word, ids)}Give one of {', '.join(ids)}, or the path of an arch.json."
    raise Misuse("unknown-arch", f"'{word}' is neither a board model nor a file.", fix)


def read_arch(path: Path) -> Arch:
    try:
        with path.open("rb") as file:
            tree = json.loads(decode_text(file.read(LARGEST)))
    except OSError as error:
        raise _bad(path, str(error.strerror)) from error
    except (ValueError, RecursionError) as error:
        raise _bad(path, f"it is not JSON ({error})") from error
    fields = tree if isinstance(tree, dict) else {}
    fingerprint, target = (str(fields.get(key, "")).strip() for key in ("fingerprint", "target"))
    if re.fullmatch("0[xX][0-9a-fA-F]{1,16}", fingerprint):
        return Arch(int(fingerprint, 16))
    if fingerprint:
        raise _bad(path, f"the fingerprint '{fingerprint}' is not 0x and hexadecimal digits")
    if not re.fullmatch(NAME, target):
        raise _bad(path, "it names neither a fingerprint nor a target")
    # Releases 2.5 and 3.0 give one name to two fingerprints.
    known = {model.dpu.fingerprint for model in all_releases() if model.dpu.arch == target}
    return Arch(known.pop() if len(known) == 1 else None, target)


async def board_arch(board: Board) -> Arch:
    """Asks the board which DPU it has, and sets nothing up, as a dry run needs."""
    query = await board.query_dpu()
    if dpu := query.dpu:
        return Arch(dpu.fingerprint, dpu.arch)
    cause = query.error(board.facts.model)
    message = f"{board.name} did not say which DPU it has. {cause.message}"
    raise DeckError("no-dpu", message, cause.fix)


def _bad(path: Path, problem: str) -> Refused:
    fix = 'It must read {"fingerprint":"0x..."}. Or have the board asked, with --board.'
    return Refused("bad-arch", f"Cannot use {path}: {problem}.", fix)

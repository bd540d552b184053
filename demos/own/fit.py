"""Whether a model was compiled for a board's DPU, and if not, what differs."""

import json

from msgspec import Struct

from assets.catalog.boards import all_releases
from assets.core.errors import Refused
from demos.board.facts import dpu_size
from demos.own.model import OwnModel

# The bits of a fingerprint. Those of the options mean this in instruction set 1 only.
TYPE, INSTRUCTION_SET, ARGMAX, SIZE = 0xFF << 56, 0xFF << 48, 1 << 30, 0xF
OPTIONS = {
    "LeakyReLU": 1 << 28,
    "channel augmentation": 1 << 26,
    "RAM usage": 3 << 24,
    "ALU width": 0xF << 8,
}


class Misfit(Struct, frozen=True):
    # Such as "compiled for Vitis-AI 2.5; this board has 3.0".
    differences: tuple[str, ...]
    arch_json: str
    command: str
    # Of the container whose compiler makes models for that board.
    release: str


def boards_with(fingerprint: int) -> list[str]:
    return [each.title for each in all_releases() if each.dpu.fingerprint == fingerprint]


def _release(fingerprint: int) -> str:
    if not fingerprint & INSTRUCTION_SET:
        return "2.0"
    return "3.0" if fingerprint & ARGMAX else "2.5"


def differences(model: int, board: int) -> list[str]:
    differing = model ^ board
    if differing & TYPE:
        return ["compiled for another kind of DPU than this board's"]
    found = []
    if _release(model) != _release(board):
        found.append(f"compiled for Vitis-AI {_release(model)}; this board has {_release(board)}")
    if differing & SIZE:
        found.append(f"compiled for a {dpu_size(model)}; this board has a {dpu_size(board)}")
    options = [name for name, bits in OPTIONS.items() if differing & bits]
    if options and model & board & INSTRUCTION_SET:
        found.append(f"compiled for a DPU that differs in its {' and '.join(options)}")
    return found or ["compiled for a DPU with other options"]


def misfit(model: OwnModel, board: int) -> Misfit | None:
    # As in the runtime, a fingerprint of zero is not checked.
    if model.fingerprint in (0, board) or not board:
        return None
    return Misfit(
        tuple(differences(model.fingerprint, board)),
        json.dumps({"fingerprint": hex(board)}, separators=(",", ":")),
        f"vai_c_xir -x QUANTIZED.xmodel -a arch.json -o compiled -n {model.name}",
        _release(board),
    )


def how_to_recompile(found: Misfit) -> str:
    return (
        f"Compile it again, with no retraining. Save {found.arch_json} as arch.json, and in "
        f"Vitis-AI {found.release}'s container run: {found.command}"
    )


def check_fits(model: OwnModel, board: str, fingerprint: int) -> None:
    if found := misfit(model, fingerprint):
        fits = ", ".join(boards_with(model.fingerprint)) or "no board that dpudeck knows"
        message = (
            f"{model.xmodel.name} does not fit {board}. It was {', and '.join(found.differences)} "
            f"({model.fingerprint:#x} against {fingerprint:#x}). It fits {fits}."
        )
        raise Refused("wrong-fingerprint", message, how_to_recompile(found))

"""Whether a board can play each demo of its role in a show."""

import contextlib
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Literal

from msgspec import Struct

from assets.core.errors import DeckError
from assets.core.events import Emit, Step
from assets.core.text import plural
from demos.agent.protocol import Entry, to_wire
from demos.board.board import Board
from demos.board.inference import TRIAL_TIME
from demos.doctor.examine import examine
from demos.doctor.verdicts import Decoding
from demos.link.saved import Book
from demos.own.fit import differences
from demos.run import launch
from demos.run.choice import Choice
from demos.run.inventory import Inventory
from demos.run.runner import Runner
from demos.show.file import Role, meant_model, suits
from demos.show.playlist import send_demos
from demos.show.turns import PlannedTurn

MEND_PROGRAM = "Mend it for this board's image. What the image lacks has to lie in its folder."
MEND_MODEL = "Use one that was compiled for this board: 'dpudeck inspect' says how."
GIVE_SOURCE = "Plug in a USB webcam, or give the demo a clip as its 'source'."

# The state, what was seen, and any advice.
Finding = tuple[Literal["done", "warning", "failed"], str, str]


class Tried(Struct, frozen=True):
    """What the board's task `trial` found of one demo."""

    flaw: str
    decoding: Decoding | None
    fingerprints: dict[str, int | None]
    cameras: list[str]


async def examine_role(
    board: Board, role: Role, turns: Sequence[PlannedTurn], emit: Emit
) -> list[Step]:
    """Checks the board, and each demo. It sends the demos' files, and starts none of them."""
    inventory = await Runner(board).show_inventory([each.choice for each in turns])
    checks = await examine(board, emit, for_show=inventory)
    model, meant = board.facts.model, meant_model(role, Book())
    steps = await _try_turns(board, turns, inventory, emit)
    if role.model and meant and model and not suits(role, model, Book()):
        detail = f"the show has {meant.title}, and this is {model.title}"
        steps.append(Step("Model", "warning", detail, "Correct its 'model', or its address."))
    for step in steps:
        emit(step)
    return checks + steps


async def _try_turns(
    board: Board, turns: Sequence[PlannedTurn], inventory: Inventory, emit: Emit
) -> list[Step]:
    choices, fingerprint = [each.choice for each in turns], 0
    # The board's own check has told why there is none.
    with contextlib.suppress(DeckError):
        fingerprint = dpu.fingerprint if (dpu := await board.expected_dpu()) else 0
    outcomes = await send_demos(choices, board, inventory, fingerprint, emit=emit)
    demos = [
        {"entry": to_wire(it), "clip": _video(choice, it), "xmodels": _xmodels(choice, inventory)}
        for choice, it in zip(choices, outcomes, strict=True)
        if isinstance(it, Entry)
    ]
    request = {"demos": demos, "seconds": 2 * TRIAL_TIME}
    patience = 6 * TRIAL_TIME * (1 + len(turns))
    trials = iter(await board.shell.task("trial", request, reply=list[Tried], timeout=patience))
    steps = []
    for number, (turn, outcome) in enumerate(zip(turns, outcomes, strict=True), 1):
        name = f"{number} {turn.title}"
        if isinstance(outcome, DeckError):
            steps.append(Step(name, "failed", outcome.message, outcome.fix))
        else:
            steps.append(Step(name, *_judge(turn.choice, outcome, next(trials), fingerprint)))
    return steps


def _video(choice: Choice, entry: Entry) -> str:
    return entry.clip if PurePosixPath(entry.clip).suffix and not choice.pictures else ""


def _judge(choice: Choice, entry: Entry, tried: Tried, fingerprint: int) -> Finding:
    if tried.flaw:
        return "failed", f"{choice.demo} cannot start: {tried.flaw}.", MEND_PROGRAM
    if misfit := _misfit(choice, tried.fingerprints, fingerprint):
        return "failed", misfit, MEND_MODEL
    wanted = entry.camera
    has_camera = wanted in tried.cameras or (wanted == "any" and bool(tried.cameras))
    if wanted and not has_camera and (choice.camera or not entry.clip):
        which = "no camera" if wanted == "any" else f"no camera {wanted}"
        return "failed", f"{choice.demo} needs a camera, and there is {which}.", GIVE_SOURCE
    seen = ["its program is there"]
    if fingerprint and (tried.fingerprints or choice.own):
        seen.append("its model fits the DPU")
    if choice.pictures:
        seen.append(f"{plural(len(choice.pictures.files), 'picture')} arrived")
    if has_camera:
        return "done", ", ".join([*seen, "its camera is plugged in"]), ""
    name = PurePosixPath(entry.clip).name
    if (decoding := tried.decoding) and decoding.failed:
        if why := decoding.why_untried:
            message = f"I could not tell whether {name} plays: {why}."
            return "failed", message, "Check again, or run the demo and look."
        fix = launch.how_to_convert(choice) or "Give the demo another clip, best a .webm."
        return "failed", f"The board decoded no frame of {name}.", fix
    if decoding:
        seen.append(f"a frame of {name} was decoded")
    if wanted:
        return "warning", f"there is no camera, so {name} plays", GIVE_SOURCE
    return "done", ", ".join(seen), ""


def _xmodels(choice: Choice, inventory: Inventory) -> list[str]:
    """Returns the paths of the models that it loads. Of a script's, it may need only one."""
    own, store = choice.brought, inventory.platform.models
    carried = {n: f"{own.upload.folder}/{it.name}" for n, it in own.models.items()} if own else {}
    if (network := choice.row.network) and (folder := inventory.folder(choice.row)):
        return [f"{folder.path}/{network.xmodel}"]
    if choice.kind != "demo":
        return [*carried.values()]
    chosen = "" if choice.own else inventory.with_files_of(choice).model_for(choice)
    names = [name for name in (chosen, *choice.row.needs) if name]
    named = [carried.get(name, f"{store}/{name}/{name}.xmodel") for name in names]
    return named or [*carried.values()]


def _misfit(choice: Choice, models: dict[str, int | None], fingerprint: int) -> str:
    troubles = []
    for path, found in models.items():
        name = PurePosixPath(path).name
        if found is None:
            troubles.append(f"{name} is damaged, or is not compiled for a DPU.")
        elif found and fingerprint and found != fingerprint:
            troubles.append(f"{name} was {', and '.join(differences(found, fingerprint))}.")
    needs_all = choice.row.models or choice.row.needs
    return troubles[0] if troubles and (needs_all or len(troubles) == len(models)) else ""

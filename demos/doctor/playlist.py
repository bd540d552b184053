"""Whether a board can play each demo of its role in a show."""

import contextlib
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Literal

from msgspec import Struct

from assets.core.errors import DeckError, Misuse, Refused
from assets.core.events import Emit, Step
from assets.core.text import plural
from demos.agent.commands import TIMED_OUT
from demos.agent.protocol import Entry, to_wire
from demos.board.board import Board
from demos.board.inference import TRIAL_TIME
from demos.doctor.examine import examine
from demos.doctor.verdicts import Decoding
from demos.link.saved import Book
from demos.own.fit import check_fits, differences
from demos.run import launch
from demos.run.choice import Choice
from demos.run.inventory import Inventory
from demos.run.runner import Runner
from demos.show.file import Role, meant_model, suits
from demos.show.turns import PlannedTurn

MEND_PROGRAM = "Mend it for this board's image. What the image lacks has to lie in its folder."


class Tried(Struct, frozen=True):
    """The answer of the board's task `trial`."""

    flaws: list[str]
    # By the clip.
    decodings: dict[str, Decoding]
    fingerprints: dict[str, int | None]
    cameras: list[str]


async def examine_role(
    board: Board, role: Role, turns: Sequence[PlannedTurn], emit: Emit
) -> list[Step]:
    """Checks the board, and each demo. It sends the demos' files, and starts none of them."""
    checks = await examine(board, emit, for_show=True)
    model, meant = board.facts.model, meant_model(role, Book())
    steps = await _RoleTrial(board, [each.choice for each in turns]).steps(turns, emit)
    if role.model and meant and model and not suits(role, model, Book()):
        detail = f"the show has {meant.title}, and this is {model.title}"
        steps.append(Step("Model", "warning", detail, "Correct its 'model', or its address."))
    for step in steps:
        emit(step)
    return checks + steps


class _RoleTrial:
    inventory: Inventory
    fingerprint = 0

    def __init__(self, board: Board, choices: list[Choice]) -> None:
        self._board, self._choices = board, choices

    async def steps(self, turns: Sequence[PlannedTurn], emit: Emit) -> list[Step]:
        board, facts = self._board, self._board.facts
        self.inventory = await Runner(board).show_inventory(self._choices)
        # The board's own check has told why there is none.
        with contextlib.suppress(DeckError):
            dpu = await board.expected_dpu()
            self.fingerprint = dpu.fingerprint if dpu else 0
        sent = [await self._send(choice, emit) for choice in self._choices]
        entries = {
            n: launch.entry_for(choice, facts, self.inventory, clip, keep=True)
            for n, (choice, clip) in enumerate(zip(self._choices, sent, strict=True))
            if not isinstance(clip, DeckError)
        }
        clips = {self._clip(self._choices[n], entry) for n, entry in entries.items()} - {""}
        request = {
            "entries": to_wire([*entries.values()]),
            "clips": sorted(clips),
            "xmodels": sorted({path for n in entries for path in self._xmodels(self._choices[n])}),
            "seconds": 2 * TRIAL_TIME,
        }
        patience = 6 * TRIAL_TIME * (1 + len(turns))
        tried = await board.shell.task("trial", request, reply=Tried, timeout=patience)
        flaws, steps = dict(zip(entries, tried.flaws, strict=True)), []
        for n, (turn, outcome) in enumerate(zip(turns, sent, strict=True)):
            name = f"{n + 1} {turn.title}"
            try:
                if isinstance(outcome, DeckError):
                    raise outcome
                steps.append(Step(name, *self._judge(turn.choice, entries[n], flaws[n], tried)))
            except DeckError as error:
                steps.append(Step(name, "failed", error.message, error.fix))
        return steps

    async def _send(self, choice: Choice, emit: Emit) -> str | DeckError | None:
        shell, patience = self._board.shell, launch.SERIAL_PATIENCE
        try:
            if choice.own:
                check_fits(choice.own, self._board.name, self.fingerprint)
            return await launch.send_files(
                choice, shell, self.inventory, emit, patience=patience, beside=self._choices
            )
        except (Refused, Misuse) as refusal:
            return refusal

    def _clip(self, choice: Choice, entry: Entry) -> str:
        """Returns the entry's video, by the board's own path."""
        is_video = entry.clip and not choice.pictures and PurePosixPath(entry.clip).suffix
        return entry.clip.removeprefix(self._board.facts.prefix) if is_video else ""

    def _xmodels(self, choice: Choice) -> list[str]:
        """Returns the paths of the models that it loads. Of a script's, it may need only one."""
        own, store = choice.brought, self.inventory.platform.models
        carried = (
            {n: f"{own.upload.folder}/{it.name}" for n, it in own.models.items()} if own else {}
        )
        if (network := choice.row.network) and (folder := self.inventory.folder(choice.row)):
            return [f"{folder.path}/{network.xmodel}"]
        if choice.kind != "demo":
            return [*carried.values()]
        chosen = "" if choice.own else self.inventory.with_files_of(choice).model_for(choice)
        names = [name for name in (chosen, *choice.row.needs) if name]
        named = [carried.get(name, f"{store}/{name}/{name}.xmodel") for name in names]
        return named or [*carried.values()]

    def _judge(
        self, choice: Choice, entry: Entry, flaw: str, tried: Tried
    ) -> tuple[Literal["done", "warning"], str, str]:
        """Returns the state, what was seen and any advice. Raises if it would not play."""
        if flaw:
            raise DeckError("cannot-run", f"{choice.demo} cannot start: {flaw}.", MEND_PROGRAM)
        seen = ["its program is there", *self._judge_models(choice, tried)]
        wanted = entry.camera
        has_camera = wanted in tried.cameras or (wanted == "any" and bool(tried.cameras))
        if wanted and not has_camera and (choice.camera or not entry.clip):
            which = "no camera" if wanted == "any" else f"no camera {wanted}"
            fix = "Plug in a USB webcam, or give the demo a clip as its 'source'."
            raise DeckError(
                "cannot-run", f"{choice.demo} needs a camera, and there is {which}.", fix
            )
        if choice.pictures:
            seen.append(f"{plural(len(choice.pictures.files), 'picture')} arrived")
        if has_camera:
            return "done", ", ".join([*seen, "its camera is plugged in"]), ""
        if clip := self._clip(choice, entry):
            seen.append(_decoded(choice, clip, tried.decodings[clip]))
        if wanted:
            fix = "Plug in a USB webcam, or name a clip as its 'source'."
            return "warning", f"there is no camera, so {PurePosixPath(clip).name} plays", fix
        return "done", ", ".join(seen), ""

    def _judge_models(self, choice: Choice, tried: Tried) -> list[str]:
        troubles = []
        for path in (paths := self._xmodels(choice)):
            name, found = PurePosixPath(path).name, tried.fingerprints[path]
            if found is None:
                troubles.append(f"{name} is damaged, or is not compiled for a DPU.")
            elif found and self.fingerprint and found != self.fingerprint:
                troubles.append(
                    f"{name} was {', and '.join(differences(found, self.fingerprint))}."
                )
        needs_all = choice.row.models or choice.row.needs
        if troubles and (needs_all or len(troubles) == len(paths)):
            fix = "Use one that was compiled for this board: 'dpudeck inspect' says how."
            raise DeckError("wrong-fingerprint", troubles[0], fix)
        return ["its model fits the DPU"] if self.fingerprint and (paths or choice.own) else []


def _decoded(choice: Choice, clip: str, trial: Decoding) -> str:
    name = PurePosixPath(clip).name
    if clip in trial.decoded:
        return f"a frame of {name} was decoded"
    if trial.status == TIMED_OUT or "No module named" in trial.text:
        why = "it took too long" if trial.status == TIMED_OUT else "Python has no OpenCV"
        message = f"I could not tell whether {name} plays: {why}."
        raise DeckError("cannot-run", message, "Check again, or run the demo and look.")
    fix = launch.how_to_convert(choice) or "Give the demo another clip, best a .webm."
    raise DeckError("cannot-run", f"The board decoded no frame of {name}.", fix)

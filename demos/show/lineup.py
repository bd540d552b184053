"""Starts a role's playlist on a board, less the demos that this board cannot play."""

from pathlib import Path

from msgspec.structs import replace

from assets.core.errors import DeckError, Refused
from assets.core.events import ignore
from demos.run import launch
from demos.run.choice import Choice, check_demo, title
from demos.run.inventory import Inventory
from demos.run.runner import Runner
from demos.show.file import Role, ShowFile, Turn, choices
from demos.show.tile import Caption, Lineup

# Seconds that one clip on a serial line may hold up the other demos.
BRIEF_UPLOAD = 3.0


async def begin(
    runner: Runner, role: Role, show: ShowFile, folder: Path, *, wait: bool = False
) -> Lineup:
    """Starts at once, without the demos whose clips are slow to send, if there are others.

    With `wait`, a demo that staff are running on the board may end first.
    """
    await runner.board.get_ready(ignore)
    playlist, lineup = await _prepare(runner, role, folder, BRIEF_UPLOAD)
    if lineup.waits_for_clips and not playlist:
        playlist, lineup = await _prepare(runner, role, folder, launch.SERIAL_PATIENCE)
    return await _play(runner, show, playlist, lineup, wait)


async def begin_with_clips(runner: Runner, role: Role, show: ShowFile, folder: Path) -> Lineup:
    """Sends every clip that can be sent, and then starts. What is playing plays on meanwhile."""
    playlist, lineup = await _prepare(runner, role, folder, launch.SERIAL_PATIENCE)
    return await _play(runner, show, playlist, lineup, wait=True)


def planned(role: Role) -> Lineup:
    """Returns the lineup as the file has it, for a board that has not answered yet."""
    return Lineup(tuple(_caption(role, turn, Choice(turn.demo), None) for turn in role.turns))


async def _prepare(
    runner: Runner, role: Role, folder: Path, patience: float
) -> tuple[list[Choice], Lineup]:
    inventory = await runner.inventory()
    playlist, captions, reasons, slow = [], [], [], False
    for turn, choice in zip(role.turns, choices(role, folder), strict=True):
        if reason := inventory.why_not(choice):
            reasons.append(f"{choice.demo} is left out: {reason}.")
            continue
        try:
            await launch.resolve(choice, runner.board.shell, inventory, patience=patience)
        except Refused as error:
            slow = slow or error.kind == "too-slow"
            reasons.append(f"{choice.demo} is left out: {error.message} {error.fix}")
        else:
            playlist.append(choice)
            captions.append(_caption(role, turn, choice, inventory))
    waits = slow and patience < launch.SERIAL_PATIENCE
    return playlist, Lineup(tuple(captions), tuple(reasons), waits)


async def _play(
    runner: Runner, show: ShowFile, playlist: list[Choice], lineup: Lineup, wait: bool
) -> Lineup:
    if not playlist:
        fix = "Choose other demos for this board."
        raise DeckError("nothing-to-play", " ".join(lineup.skipped), fix)
    error = await runner.play(playlist, watchdog=show.watchdog, resume=show.resume, wait=wait)
    return replace(lineup, cannot_resume=error)


def _caption(role: Role, turn: Turn, choice: Choice, inventory: Inventory | None) -> Caption:
    demo = check_demo(choice)
    model = inventory.model_for(choice) if inventory else choice.model
    pools_on_cpu = inventory is not None and model in inventory.split
    # The model's name is only for telling two turns of one demo apart.
    variants = {other.demo for other in role.turns if Choice(other.demo).id == choice.id}
    return Caption(
        title(choice) if len(variants) > 1 else demo.title,
        turn.talk or demo.talking_point,
        choice.demo,
        tuple(filter(None, (model, *demo.needs))),
        2 if pools_on_cpu and demo.frames else demo.jobs_per_frame,
    )

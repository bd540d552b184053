"""Runs the checks in order, and gives the verdict."""

import asyncio

from assets.core.errors import DeckError
from assets.core.events import Emit, Step
from assets.core.text import plural
from assets.system import clock
from demos.board.board import Board
from demos.board.facts import Query
from demos.board.inference import TRIAL_TIME
from demos.board.setup import current_limit
from demos.doctor import verdicts
from demos.doctor.verdicts import survey
from demos.run.choice import Choice, check_demo, menu_choices
from demos.run.inventory import Inventory
from demos.run.runner import Runner
from demos.run.status import Status


async def examine(board: Board, emit: Emit, *, for_show: Inventory | None = None) -> list[Step]:
    """Checks the board. It leaves a running demo alone, and changes nothing but to load a DPU.

    With a show's inventory, it leaves out the tutorial's files and the camera as not needed.
    """
    checks: list[Step] = []

    def tell(*steps: Step | None) -> None:
        for step in filter(None, steps):
            checks.append(step)
            emit(step)

    facts, platform, runner = board.facts, board.facts.platform, Runner(board)
    tell(verdicts.image(facts))
    emit(Step("DPU", "running"))
    inventory = for_show or await runner.inventory()
    tutorial = [choice for choice in menu_choices() if check_demo(choice).tutorial]
    tutorial = [choice for choice in tutorial if inventory.offers(check_demo(choice))]
    status = await _await_progress(runner)
    # A demo that is between two runs of its clip does not hold the DPU, but soon will.
    found = await survey(
        board.shell,
        _xmodels(inventory, tutorial),
        [] if for_show else _clips(inventory, tutorial),
        try_dpu=not status.running,
    )
    query = found.query or Query(0, await board.agent.read("query"))
    # A missing camera has a line of its own.
    files = [choice for choice in tutorial if found.cameras or not check_demo(choice).takes_camera]
    reasons = {choice.demo: inventory.why_not(choice) for choice in files}
    tell(
        verdicts.design(query) if platform.ubuntu else verdicts.dpu(query, facts.model),
        verdicts.progress(status, found) if status.running else verdicts.inference(found, platform),
        None if for_show else verdicts.video(found),
        None if platform.ubuntu else verdicts.xclbin(found),
        None if for_show or platform.ubuntu else verdicts.demo_files(found, reasons, inventory),
        await verdicts.monitor(found, board.shell),
        None if for_show and not found.cameras else verdicts.camera(found, facts.model),
        verdicts.space(found, platform),
        verdicts.temperature(found, facts.model),
        current_limit(facts),
    )
    tell(await verdicts.first_boot(board.shell))
    if firmware := await board.firmware():
        tell(verdicts.firmware(firmware))
    tell(verdicts.recent_trouble(status))
    return checks


def no_go(checks: list[Step]) -> DeckError | None:
    failed = [check for check in checks if check.state == "failed"]
    if not failed:
        return None
    names = ", ".join(check.name for check in failed)
    return DeckError("no-go", f"No-go: {names}.", failed[0].fix)


def is_proved(checks: list[Step]) -> bool:
    return any(check.name == verdicts.INFERENCE and check.state == "done" for check in checks)


def verdict(checks: list[Step], simulated: bool = False) -> str:
    if error := no_go(checks):
        return error.message
    mark = " (SIMULATED)" if simulated else ""
    if not is_proved(checks):
        return f"No check failed{mark}, but the DPU was not seen to work."
    if warnings := sum(check.state == "warning" for check in checks):
        return f"Go{mark}. Mind the {plural(warnings, 'warning')}."
    return f"Go{mark}."


async def _await_progress(runner: Runner) -> Status:
    """Returns the status once a playing demo shows progress, or has had its time to."""
    deadline = clock.now() + TRIAL_TIME
    while True:
        status = await runner.status()
        if not status.running or verdicts.is_working(status) or clock.now() > deadline:
            return status
        await asyncio.sleep(0.25)


def _xmodels(inventory: Inventory, choices: list[Choice]) -> list[str]:
    """Returns the paths of these demos' models, or of any if the board has none of those."""
    wanted = {name for c in choices for name in (inventory.model_for(c), *check_demo(c).needs)}
    names = sorted(wanted & inventory.installed.keys()) or sorted(inventory.installed)[:10]
    return [f"{inventory.platform.models}/{name}/{name}.xmodel" for name in names]


def _clips(inventory: Inventory, choices: list[Choice]) -> list[str]:
    demos = (demo for demo in map(check_demo, choices) if demo.takes_source)
    return sorted({clip for demo in demos if (clip := inventory.default_clip(demo))})

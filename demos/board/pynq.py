"""Gives a Kria on Ubuntu its DPU, by Kria-PYNQ's own installer, and follows that to its end."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec import Struct

from assets.catalog.advice import connect_network, write_card
from assets.catalog.boards import platform_of
from assets.core.asking import Asker, Confirmation
from assets.core.errors import Cancelled, DeckError, Refused
from assets.core.events import Emit, Note, Step
from assets.core.text import plain, size
from assets.system import clock
from demos.agent.protocol import HOLD_JUPYTER
from demos.agent.tasks.pynq_progress import LOG, STAGES, STATE
from demos.board.agent_client import own_scope
from demos.board.board import Board
from demos.board.dpu_trouble import TROUBLES
from demos.board.inference import try_inference
from demos.board.shell import CARD_UNWRITABLE, BoardPath, OnFailure, read_answer
from demos.link.base import LinkDown, TooSlow
from demos.results.scan import from_log

INFERENCE = "Inference"
MENDABLE = ("no-runtime", "broken-runtime")
# An estimate, with room to spare.
NEEDED_BYTES = 4_000_000_000
SLOWEST_POLL = 5.0
# Seconds for which a board may be out of reach before we stop following.
PATIENCE = 600.0
INSTALL = Confirmation(
    "Kria-PYNQ's installer gives the board a DPU, in about 25 minutes online.\n"
    "- It adds a PPA and some 120 packages, and replaces libdrm.\n"
    "- It purges vitis-ai-runtime, and installs DPU-PYNQ 2.5.\n"
    "- It lets apt restart services without asking.\n"
    "dpudeck also adds build tools, pauses Ubuntu's updates, corrects a wrong clock, and switches "
    "JupyterLab off. None of this has an undo.",
    "Install PYNQ?",
    "Install",
)
MEND = Confirmation(
    "PYNQ needs numpy 1. This puts numpy 1.26.4, and an opencv-python that fits it, in PYNQ's own "
    "Python. The board must be online, and a wrong clock is corrected.",
    "Mend PYNQ?",
    "Mend",
)
CARRIES_ON = f"The install outlasts this link, and 'dpudeck setup' follows it again. See {LOG}."
CANNOT_START = OnFailure("install-failed", "Cannot start the installer", CARD_UNWRITABLE.fix)
ENDINGS = {"failed": "failed", "rebooted": "was cut short by a reboot", "ended": "was killed"}


class PynqJob(Struct, frozen=True):
    """The answer of the task `pynq_progress`."""

    numpy_2: bool
    has_overlay: bool
    outcome: Literal["none", "running", "finished", "failed", "rebooted", "ended"] = "none"
    stage: int = 0
    last_lines: list[str] = []
    # None unless the installer has come as far as JupyterLab.
    jupyter_runs: bool | None = None

    @property
    def doing(self) -> str:
        return list(STAGES)[self.stage]

    def step(self, state: Literal["running", "done"]) -> Step:
        return Step(f"PYNQ {self.stage + 1} of {len(STAGES)}", state, self.doing)

    def error(self) -> DeckError:
        message = f"PYNQ's install {ENDINGS[self.outcome]} while {self.doing}."
        fix = f"'dpudeck setup' offers to start it again. Its log is {LOG} on the board."
        if self.outcome == "failed":
            lines = [line for line in map(plain, self.last_lines) if line.strip()]
            problem = from_log(lines)
            # That entry's advice is for a demo.
            if problem and problem.kind != "python-error":
                message, fix = f"{message} {problem.error().message}", f"{problem.fix} {fix}"
            else:
                message += "".join(f"\n  {line}" for line in lines[-4:])
        return DeckError("install-failed", message, fix)


class Start(Struct, frozen=True):
    """The answer of the task `pynq_install`."""

    clock_set: bool = False
    # Why it did not start.
    design: str = ""
    unreachable: str = ""


async def set_up_with_pynq(
    board: Board, set_up: Callable[[], Awaitable[None]], emit: Emit, asker: Asker, *, agreed: bool
) -> None:
    """Calls `set_up`, and offers the installer if that finds no DPU that works."""
    job = await _look(board)
    if job.outcome == "running":
        await _follow(board, emit, asker)
    elif job.outcome != "none":
        _tell_of_jupyter(job, emit)
        if job.outcome in ENDINGS:
            emit(Step("Last install", "warning", job.error().message, job.error().fix))
    try:
        await set_up()
        # With no overlay, the owner has taken another route since an install that failed.
        if job.outcome == "running" or (job.outcome != "none" and job.has_overlay):
            await _prove(board, emit)
    except DeckError as lack:
        # The models come after the overlay.
        half_done = lack.kind == "no-inference" and job.outcome in ENDINGS
        if not (half_done or lack.kind in MENDABLE) or job.outcome == "running":
            raise
        await _start(board, lack, job.numpy_2, emit, None if agreed else asker)
        await _follow(board, emit, asker)
        await set_up()
        await _prove(board, emit)
    else:
        if job.outcome == "none":
            return
    await board.shell.run("rm", "-f", BoardPath(STATE), error=CARD_UNWRITABLE)


async def _prove(board: Board, emit: Emit) -> None:
    emit(Step(INFERENCE, "running"))
    emit(Step(INFERENCE, "done", f"{await try_inference(board)} ran on the DPU"))


async def _look(board: Board) -> PynqJob:
    board.link.require_root()
    return await board.shell.task("pynq_progress", {}, reply=PynqJob)


async def _start(
    board: Board, lack: DeckError, numpy_2: bool, emit: Emit, asker: Asker | None
) -> None:
    shell, model, version = board.shell, board.facts.model, board.facts.platform.ubuntu
    only_numpy = numpy_2 and lack.kind == "broken-runtime"
    if not model:
        raise lack
    if version != (wanted := platform_of(model).ubuntu):
        message = f"{lack.message} Kria-PYNQ installs only on Ubuntu {wanted}, not {version}."
        raise Refused("wrong-release", message, f"Save what you need of it. {write_card(model)}")
    free = await shell.task("free_space", {"path": "/usr"}, reply=int)
    if free < NEEDED_BYTES and not only_numpy:
        message = f"PYNQ needs about {size(NEEDED_BYTES)}, and the board has {size(free)} free."
        raise Refused("board-full", message, "Delete files on the board, or use a larger card.")
    if asker:
        try:
            await asker.confirm(MEND if only_numpy else INSTALL)
        except (Refused, Cancelled):
            lack.fix = "Set it up again and say yes. In a script: 'dpudeck setup --install-pynq'."
            raise lack from None
    emit(Step("Internet", "running"))
    request = {"board": model.board.upper(), "only_numpy": only_numpy, "now": time.time()}
    words, program = shell.pack_task("pynq_install", request)
    words = [*await own_scope(shell), *words]
    said = await shell.run(*words, error=CANNOT_START, stdin=program, timeout=240)
    start = read_answer(said, Start, CANNOT_START)
    if start.design:
        message = f"The FPGA holds {start.design}, and installing PYNQ over that could hang it."
        fix = TROUBLES["design-in-use"][2]
        raise Refused("design-in-use", message, fix)
    if start.unreachable:
        message = f"The board cannot reach {start.unreachable}, so nothing was installed."
        fix = f"It needs the internet throughout. {connect_network(model)} Then set it up again."
        raise Refused("no-network", message, fix)
    emit(Step("Internet", "done", "the board is online"))
    if start.clock_set:
        emit(Note("The board's clock was wrong, and now has this computer's time."))


async def _follow(board: Board, emit: Emit, asker: Asker) -> None:
    emit(Note(CARRIES_ON))
    pause, job = 0.2, await _look_patiently(board, emit, asker)
    while job.outcome == "running":
        emit(job.step("running"))
        await asyncio.sleep(pause := min(SLOWEST_POLL, 1.2 * pause))
        before, job = job, await _look_patiently(board, emit, asker)
        if job.stage != before.stage or job.outcome == "finished":
            emit(before.step("done"))
    _tell_of_jupyter(job, emit)
    if job.outcome in ENDINGS:
        raise job.error()


async def _look_patiently(board: Board, emit: Emit, asker: Asker) -> PynqJob:
    """The installer may restart the SSH server, replace Python, or keep the card busy."""
    deadline = clock.now() + PATIENCE
    while True:
        try:
            return await _look(board)
        except DeckError as error:
            passing = isinstance(error, LinkDown | TooSlow) or error.kind == "task-failed"
            if not passing or clock.now() > deadline:
                error.fix = f"{error.fix} The install carries on, and 'dpudeck setup' follows it."
                raise
            emit(Step("Link", "running", f"{error.message} Trying again."))
        await asyncio.sleep(1)
        with contextlib.suppress(LinkDown, TooSlow):
            await board.reconnect(emit, asker)
            emit(Step("Link", "done", "back"))


def _tell_of_jupyter(job: PynqJob, emit: Emit) -> None:
    danger = "it gives root to anyone on the network who types xilinx"
    if job.jupyter_runs:
        fix = "Run 'systemctl stop jupyter' in 'dpudeck shell'."
        emit(Step("JupyterLab", "warning", f"still running, and {danger}", fix))
    elif job.jupyter_runs is False:
        emit(Step("JupyterLab", "done", f"off, since {danger}. See {HOLD_JUPYTER}."))

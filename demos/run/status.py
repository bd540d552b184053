"""What a board is doing, from its agent's reports and in the words that every front end shows."""

import itertools
import re
from pathlib import PurePosixPath
from typing import Literal

from msgspec.structs import astuple

from assets.catalog.boards import BoardModel
from assets.catalog.faults import fault_catalog
from assets.core.events import Event
from assets.core.text import duration, plain
from demos.agent.protocol import Detail, Reports, RunEnd, State
from demos.board import pmic
from demos.board.dpu_trouble import trouble_in
from demos.board.setup import DISPLAY_TROUBLE
from demos.results.scan import Problem, final_results, from_log
from demos.run.choice import XDPUTIL, Choice

# Seconds. Boards report twice a second.
STALE_AFTER = 3.0
# Commercial-grade parts are rated to 85 C at the die, and the other grades to 100 C.
WARM, HOT = 80, 95
# A board that turns itself off is too hot this many degrees before that.
SHUTDOWN_MARGIN = 5
COOL_IT = "Check the heat sink and fan, and give the board air."
MONITOR_GONE = "Its monitor has gone. Check the cable. To do without, end the show and start it."

LinkState = Literal["up", "lost", "rebooting", "hung"]
Unit = Literal["fps", "jobs/s"]


class Rate(Event, frozen=True):
    """Jobs a second are called fps only where one job is one frame."""

    EVENT = "rate"

    value: float
    unit: Unit
    source: Literal["demo", "DPU job counter", "final result"]
    stale: bool = False
    simulated: bool = False


def rate_words(value: float, unit: str, source: str, stale: bool, simulated: bool = False) -> str:
    origin = "the demo's own figure" if source == "demo" else source
    marks = [origin]
    if stale:
        marks.append("stale")
    if simulated:
        marks.append("SIMULATED")
    return f"{value:.1f} {'FPS' if unit == 'fps' else unit} ({', '.join(marks)})"


class Status(Event, frozen=True):
    """Emitted twice a second while a board is followed. It is no line of `--json`."""

    EVENT = "board_status"

    link: LinkState = "up"
    state: State = "idle"
    # The current demo or the last one; `running` is None once it has ended for good.
    demo: str | None = None
    running: str | None = None
    # Names the plan on the board, so that two runs of one demo can be told apart.
    plan: str = ""
    index: int = 0
    playlist: tuple[str, ...] = ()
    elapsed: float = 0
    source: str = ""
    rate: Rate | None = None
    # The whole snapshot is old: the link is down, or the agent has gone quiet.
    stale: bool = False
    recent: tuple[float, ...] = ()
    results: dict[str, float] = {}
    # Of a user's model: mean milliseconds a frame, and what its latest frame holds.
    stages: dict[str, float] = {}
    found: str = ""
    # Of a user's script, if it ended by itself.
    exit_status: int | None = None
    temperature: float | None = None
    power: float | None = None
    # What the board's sensor measures, such as "FPGA core" or "12 V input".
    power_label: str = ""
    restarts: int = 0
    uptime: float = 0
    simulated: bool = False
    fault: Problem | None = None
    needs_person: str | None = None
    notes: tuple[str, ...] = ()
    # A person must see to it too, but the board may well be playing.
    overheated: str | None = None
    # The playlist of a show that waits for a single run or a benchmark to end.
    paused: tuple[str, ...] = ()
    # Changes when a password is set, or a network service opens or closes.
    access: str = ""
    log: tuple[str, ...] = ()
    # Lines that have passed through `log`, so that a reader can tell which are new.
    logged: int = 0

    @property
    def alarm(self) -> str | None:
        return " ".join(filter(None, (self.overheated, self.needs_person))) or None

    @property
    def slowest(self) -> str | None:
        return max(self.stages, key=self.stages.__getitem__, default=None)

    @property
    def used_by_staff(self) -> bool:
        """Whether a single run or a benchmark has the board."""
        return bool(self.paused or (self.running and not self.playlist))


def stage_words(status: Status) -> str:
    """Empty unless a model of the user's has run."""
    times = ", ".join(
        f"{stage} {ms:.1f}{' (slowest)' if stage == status.slowest else ''}"
        for stage, ms in status.stages.items()
    )
    return times and f"In ms: {times}"


def status_words(status: Status) -> str:
    parts = [f"{status.demo} {status.state}"]
    if rate := status.rate:
        parts = [str(status.demo), rate_words(*astuple(rate))]
    if status.temperature is not None:
        parts.append(f"{status.temperature:.0f} °C")
    if status.power is not None:
        label = f" ({status.power_label})" if status.power_label else ""
        parts.append(f"{status.power:.1f} W{label}")
    return "  ".join(parts)


def judge_heat(
    celsius: float | None, model: BoardModel | None
) -> tuple[Literal["done", "warning", "failed"], str]:
    """Returns the verdict, and for a board that is not cool, words that hold no reading."""
    shutdown = model.shutdown_celsius if model else None
    hot = min(HOT, shutdown - SHUTDOWN_MARGIN) if shutdown else HOT
    limit = f"; it turns itself off at {shutdown} °C" if shutdown else ""
    if celsius is None or celsius < WARM:
        return "done", ""
    if celsius < hot:
        return "warning", f"warm ({WARM} °C or more{limit})"
    return "failed", f"too hot ({hot} °C or more{limit})"


SEE_DOCTOR = "Run 'dpudeck doctor', and start the demo again."
# The advice for these faults is about AMD's samples.
SCRIPTS_OWN = ("python-error", "missing-module", "wrong-arguments", "file-not-found")
ABOUT_SCRIPTS = (
    "It gets the words after --, the image's own modules and no standard input, "
    "in a copy of its folder."
)
# Healthy demos print these too: glog's information, and the VART samples' progress.
ROUTINE_LINE = re.compile(
    r"I\d{4,8} |Detect video: |Finish reading the video|Video end|Image : |top\[\d\] prob"
)
# By Linux's numbers, which the laptop's may not be.
SIGNALS = {
    4: "illegal instruction",
    6: "aborted",
    7: "bus error",
    8: "arithmetic error",
    9: "killed, perhaps for lack of memory",
    11: "segmentation fault",
}
CAUSES = {
    "hung": (
        "did no work for {silence}, so it was stopped",
        "Start it again, after checking the cable of any camera. If it hangs again, reboot.",
    ),
    "never-started": (
        "did no work in the {silence} that it has to start",
        "'dpudeck doctor' checks the camera, and whether another program holds the DPU.",
    ),
    "no-work": ("ended without using the DPU", SEE_DOCTOR),
    "no-frames": ("ended because no more frames came", "Check the camera's cable, or the clip."),
    "unkillable": ("is stuck in the kernel and cannot be stopped", "Reboot the board."),
    "cannot-start": ("could not be started", SEE_DOCTOR),
    "crashed": ("crashed ({ending})", SEE_DOCTOR),
    "rebooted": (
        "made the DPU time out, so the board rebooted",
        "If it recurs, power-cycle it.",
    ),
}


def explain(outcome: RunEnd, firmware: pmic.Firmware | None) -> Problem:
    """Returns what went wrong. A line that the demo printed says more than how it ended."""
    lines = [plain(line) for line in outcome.lines]
    if outcome.cause == "reset":
        return _reset(outcome.demo, firmware)
    if outcome.cause == "cannot-start" and (trouble := trouble_in(outcome.summary)):
        return Problem(trouble.kind, trouble.message, trouble.fix)
    # A Python demo that is stopped for a hang prints a traceback of that very stop.
    if outcome.cause in ("hung", "never-started"):
        lines = list(itertools.takewhile(lambda line: "Traceback" not in line, lines))
    problem = None if outcome.cause == "cannot-start" else from_log(lines)
    status = outcome.status or 0
    ending = SIGNALS.get(status - 128, f"status {status}")
    if outcome.cause == "exited":
        signal = f" ({ending})" if status - 128 in SIGNALS else ""
        message = f"{outcome.demo} ended with status {status}{signal}."
        if problem and problem.kind not in SCRIPTS_OWN:
            return Problem(
                "script-failed", f"{message} {problem.message}", problem.fix, problem.line
            )
        return Problem("script-failed", message, ABOUT_SCRIPTS, _last_clue(lines))
    if problem:
        return problem
    if outcome.cause == "no-work" and outcome.clip:
        message = f"{outcome.demo} found no frames in {plain(PurePosixPath(outcome.clip).name)}."
        fix = "Check that the clip plays on this computer, or try another, best a .webm."
        return Problem("no-frames", message, fix, "")
    words, fix = CAUSES.get(outcome.cause, ("failed", SEE_DOCTOR))
    words = words.format(silence=duration(outcome.seconds), ending=ending)
    return Problem(outcome.cause, f"{outcome.demo} {words}.", fix, _last_clue(lines))


def _last_clue(lines: list[str]) -> str:
    """Returns the last line that a healthy demo would not have printed, if there is one."""
    harmless = [entry.text for entry in fault_catalog().harmless]
    for line in reversed(lines):
        if not ROUTINE_LINE.match(line) and not any(text in line for text in harmless):
            return line
    return ""


def _reset(demo: str, firmware: pmic.Firmware | None) -> Problem:
    what = f"The board reset or lost power while {demo} ran."
    if firmware and firmware.state == "old":
        cause = f"Its PMIC firmware is {firmware.detail}, and trips under load."
        return Problem("pmic-reset", f"{what} {cause}", pmic.UPDATE)
    fix = (
        "Check its power supply and cable. In a show with 'watchdog', a kernel panic ends "
        "the same way. 'dpudeck doctor' checks more."
    )
    return Problem("power-reset", what, fix)


def describe(reports: Reports, simulated: bool, firmware: pmic.Firmware | None) -> Status:
    pulse, detail, outcome = reports.status, reports.detail, reports.outcome
    fault = explain(reports.fault, firmware) if reports.fault else None
    state = "idle" if detail.state == "stopping" else detail.state
    if state == "idle" and fault:
        state = "failed"
    output = tuple(map(plain, outcome.lines)) if outcome else ()
    results = final_results(output) if outcome and outcome.cause in ("done", "stopped") else {}
    last = outcome if state in ("finished", "failed") else None
    has_exited = last and detail.kind == "script" and last.cause in ("done", "exited", "fatal")
    rate = None
    if pulse.rate:
        value, counted, stale = pulse.rate
        source: Literal["demo", "DPU job counter"]
        source = "demo" if counted == "own" else "DPU job counter"
        rate = Rate(value, "jobs/s" if counted == "jobs" else "fps", source, stale, simulated)
    elif state == "finished" and "FPS" in results:
        # xdputil says FPS, though it times one subgraph, which may be only a part of a frame.
        unit: Unit = "jobs/s" if Choice(detail.demo or "").id == XDPUTIL else "fps"
        rate = Rate(results["FPS"], unit, "final result", simulated=simulated)
    return Status(
        state=state,
        demo=detail.demo or (reports.fault.demo if reports.fault else None),
        running=None if state in ("idle", "finished", "failed") else detail.demo,
        index=detail.index,
        playlist=detail.playlist if detail.keep else (),
        elapsed=0 if detail.began is None else round(pulse.up - detail.began, 1),
        source=plain(detail.source),
        rate=rate,
        results=results,
        stages=last.stages if last else pulse.stages,
        found=plain(pulse.found),
        exit_status=last.status if last and has_exited else None,
        temperature=pulse.sensors[0],
        power=pulse.sensors[1],
        restarts=detail.restarts,
        uptime=pulse.up,
        simulated=simulated,
        fault=fault,
        needs_person=_needs_person(detail, fault),
        notes=_notes(detail, firmware),
        paused=detail.paused,
        access=detail.access,
    )


def _needs_person(detail: Detail, fault: Problem | None) -> str | None:
    if detail.out_of_reboots:
        return "The DPU keeps timing out, and reboots have not cured it. Power-cycle the board."
    if detail.hopeless:
        return "Every demo keeps failing." + (f" {fault.message} {fault.fix}" if fault else "")
    if detail.display == "monitor-gone":
        return MONITOR_GONE
    return None


def _notes(detail: Detail, firmware: pmic.Firmware | None) -> tuple[str, ...]:
    why = " (old PMIC firmware)" if firmware and firmware.state == "old" else ""
    notes = [f"{demo} is set aside: it keeps resetting the board{why}." for demo in detail.aside]
    if detail.no_camera:
        notes.append("Its camera is missing or does not work, so a clip plays instead.")
    if detail.display in DISPLAY_TROUBLE:
        notes.append(f"Display: {DISPLAY_TROUBLE[detail.display][0]}.")
    if not detail.stored:
        notes.append("The card is full or read-only, so this playlist is lost at a reboot.")
    if detail.watchdog is False:
        notes.append("The watchdog could not be armed: a kernel panic would need a power cycle.")
    return tuple(notes)

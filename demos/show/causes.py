"""Why a board was down, in words for a customer: no path, no address and no advice."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from demos.board.board import JournalEntry
from demos.results.scan import from_log
from demos.run.status import MONITOR_GONE, Status

RESET = "The board lost power, or reset."
SILENT = "The board did not answer: it had no power, or no link."
UNKNOWN = "No cause is on record."
DPU_TIMEOUT = "The DPU timed out."
FAILED = "It failed."
# By how the agent saw a demo end, or by the kind of fault that the demo printed.
WORDS = {
    **dict.fromkeys(("crashed", "fatal"), "It crashed."),
    **dict.fromkeys(("exited", "script-failed", "python-error"), "It ended with an error."),
    "no-camera": "Its camera was missing.",
    "wrong-fingerprint": "Its model was compiled for another DPU.",
    **dict.fromkeys(("hung", "unkillable"), "It hung."),
    **dict.fromkeys(("cannot-start", "never-started", "no-work"), "It did not start."),
    **dict.fromkeys(("no-frames", "no-video", "no-decoder"), "Its camera or clip gave no picture."),
    **dict.fromkeys(("dpu-timeout", "rebooted"), DPU_TIMEOUT),
    **dict.fromkeys(("power-reset", "pmic-reset"), RESET),
}


class Cause(NamedTuple):
    when: float
    # Empty if it lay with the board.
    demo: str
    words: str


def _of_fault(when: float, demo: str, kind: str) -> Cause:
    words = WORDS.get(kind, f"It failed ({kind.replace('-', ' ')})." if kind else FAILED)
    return Cause(when, "" if words == RESET else demo, words)


def from_journal(entries: Sequence[JournalEntry], booted: Mapping[str, float]) -> list[Cause]:
    """Of a demo that keeps failing in one way, it returns one failure a minute."""
    causes: list[Cause] = []
    for entry in entries:
        if entry.boot not in booted or entry.kind not in ("reset", "fault"):
            continue
        kind = "power-reset" if entry.kind == "reset" else entry.text
        if kind not in WORDS:
            kind = problem.kind if (problem := from_log([kind])) else ""
        cause = _of_fault(booted[entry.boot] + entry.uptime, entry.demo, kind)
        if not any(it[1:] == cause[1:] and cause.when - it.when < 60 for it in causes[-10:]):
            causes.append(cause)
    return causes


def from_status(status: Status, now: float) -> Cause | None:
    """For a board that answers, and is not playing."""
    if status.needs_person == MONITOR_GONE:
        return Cause(now, "", "Its monitor was unplugged.")
    return _of_fault(now, status.demo or "", status.fault.kind) if status.fault else None

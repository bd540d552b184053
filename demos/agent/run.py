"""One run of one demo: its output, its rate, and a verdict on how it ended."""

from __future__ import annotations

import contextlib
import json
import math
import os
import re
from collections import deque
from dataclasses import dataclass
from typing import Callable

from .machine import Machine
from .process import RAM_VARIABLE, Process
from .protocol import SOURCE, Entry, RunEnd
from .quit_key import QuitKey
from .rate_meter import RateMeter

KEPT_LINES, KEPT_LENGTH = 30, 400
# After a fatal line, the time that a demo gets to finish its complaint.
LAST_WORDS = 0.5
STALE_AFTER = 2.5
# A demo whose work ends within this many seconds of a `q` was ended by that key.
QUIT_WITHIN = 3.0
# With no job counter in sysfs, the runtime can be told to print this line for each job.
JOB_LINE = re.compile(r"core_idx = \d+\s+LSTART")
# test_video_* logs this for each frame, and only the lines themselves can be counted. The FPS in
# them lags a slowdown by 20 s or more, and the id skips one for each 500 ms that the reader waits.
FRAME_LINE = re.compile(r"frame id \d+ sorting queue size")
MODEL_REPORT = "dpudeck-model "
# A script that has lasted this many seconds counts as working, even with no DPU job.
SCRIPT_START = 3.0
GLOG_HEAD = re.compile(r"^[IWEF]\d{4,8} [^\]]*\] ")


@dataclass
class Rules:
    """Patterns from the laptop's list of known faults."""

    fatal: list[re.Pattern[str]]
    reboot: list[re.Pattern[str]]


class Run:
    def __init__(
        self,
        machine: Machine,
        entry: Entry,
        source: str,
        rules: Rules,
        log: Callable[[str], None],
        env: dict[str, str],
    ) -> None:
        self.entry = entry
        self.began = machine.uptime()
        self._is_script = entry.kind == "script"
        self.first_work: float | None = self.began if self._is_script else None
        self.stages: dict[str, float] = {}
        self.found = ""
        self._machine, self._rules, self._log = machine, rules, log
        self.last_work = self.began
        self._last_gap = 0.0
        self._figure = re.compile(entry.figure) if entry.figure else None
        self._noise = re.compile(entry.noise) if entry.noise else None
        self._own: tuple[float, float] | None = None
        self._jobs, self._frames = RateMeter(), RateMeter()
        self._frame_lines = 0
        self._frames.add(self.began, 0)
        self._clip = source if source == entry.clip else ""
        self._quit_key = QuitKey(machine.prefix)
        self._job_lines = None if machine.has_job_counter() else 0
        self._counted = False
        self._tail: deque[str] = deque(maxlen=KEPT_LINES)
        self._fatal_lines: list[str] = []
        self._fatal_at: float | None = None
        self._reboot = False
        self._cause = ""
        self._count_jobs(self.began)
        env = {**os.environ, "DISPLAY": ":0.0", **env, **entry.env, RAM_VARIABLE: machine.ram}
        if self._job_lines is not None:
            env["XLNX_SHOW_DPU_COUNTER"] = "1"
        argv = [source if word == SOURCE else word for word in entry.argv]
        self.process = Process(argv, entry.folder, env, machine.ram)

    def read(self, now: float) -> None:
        for line in self.process.lines():
            if FRAME_LINE.search(line):
                self._frame_lines += 1
            elif self.entry.kind == "model" and line.startswith(MODEL_REPORT):
                # A library's own output may have landed in the middle of it.
                with contextlib.suppress(ValueError):
                    self._frame_lines, self.stages, self.found = json.loads(
                        line[len(MODEL_REPORT) :]
                    )
            elif self._figure and (figure := self._figure.search(line)):
                self._take_figure(now, figure[1])
            elif self._job_lines is not None and JOB_LINE.match(line):
                self._job_lines += 1
            elif not (self._noise and self._noise.search(line)):
                self._keep(now, line)
        if self._frames.add(now, self._frame_lines):
            self._worked(now)

    def _take_figure(self, now: float, text: str) -> None:
        self._worked(now)
        with contextlib.suppress(ValueError):
            # A demo's first figures may be -1 or inf.
            if 0 < float(text) < math.inf:
                self._own = now, float(text)

    def _keep(self, now: float, line: str) -> None:
        self._log(line)
        self._tail.append(line := line[:KEPT_LENGTH])
        if self._cause:
            # INT ends only a Python sample's main thread, and its workers would run on.
            if line == "KeyboardInterrupt":
                self.process.terminate()
            return
        reboot = any(rule.search(line) for rule in self._rules.reboot)
        rules = [] if self._is_script else self._rules.fatal
        if reboot or any(rule.search(line) for rule in rules):
            self._reboot |= reboot
            self._fatal_at = self._fatal_at or now
            self._fatal_lines = [*self._fatal_lines, line][:3]

    def _worked(self, now: float) -> None:
        if self.first_work is None:
            self.first_work = now
        else:
            self._last_gap = now - self.last_work
        self.last_work = now

    def sample(self, now: float) -> None:
        self._count_jobs(now)
        if self.entry.display:
            self._quit_key.look(now)

    def _job_count(self) -> int | None:
        if self._job_lines is None:
            return self._machine.jobs()
        # Until one such line comes, a runtime that prints none must not pass for a hung demo.
        return self._job_lines or None

    def _count_jobs(self, now: float) -> None:
        count = self._job_count()
        if count is None and self._counted:
            return
        self._counted = count is not None
        # An empty counter file fills from zero once the demo has loaded the xclbin.
        if self._jobs.add(now, count or 0):
            self._worked(now)

    @property
    def _measurable(self) -> bool:
        return self._counted or self._figure is not None or self.entry.kind == "model"

    def under_way(self, now: float) -> bool:
        """Where its work cannot be seen, a demo that outlives its start is taken to work."""
        if self._is_script:
            return self.last_work > self.began or now - self.began > SCRIPT_START
        unseen = not self._measurable and now - self.began > self.entry.startup
        return unseen or self.first_work is not None

    def rate(self, now: float) -> tuple[float, str, bool] | None:
        """Returns the value, what it counts (own, frames or jobs), and whether it is stale."""
        stale = now - self.last_work > max(STALE_AFTER, 1.5 * self._last_gap)
        if (shown := self._frames.rate()) is not None:
            return round(shown, 2), "own", stale
        if self._own and now - self._own[0] < STALE_AFTER:
            return round(self._own[1], 2), "own", False
        if (counted := self._jobs.rate()) is not None:
            return round(counted, 2), "frames" if self.entry.frames else "jobs", stale
        return (round(self._own[1], 2), "own", True) if self._own else None

    def stop(self, now: float, cause: str = "stopped") -> None:
        if not self.process.stopping:
            self._cause = cause
            self.process.stop(now)

    def outcome(self, now: float) -> RunEnd | None:
        """Returns how it ended, or None for as long as any of its processes lives."""
        quiet = now - self.last_work
        if self._fatal_at and now - self._fatal_at > LAST_WORDS:
            self.stop(now, "fatal")
        elif self._measurable and self.first_work is None and quiet > self.entry.startup:
            self.stop(now, "never-started")
        elif self.first_work is not None and quiet > self.entry.pause and not self._is_script:
            self.stop(now, "hung")
        status = self.process.status(now)
        stuck = self.process.unkillable(now)
        if status is None and not stuck:
            return None
        self.read(now)
        self.sample(now)
        self.process.close()
        self._quit_key.close()
        cause = "unkillable" if stuck else self._judge(status, now - self.last_work)
        lines = (*(line for line in self._fatal_lines if line not in self._tail), *self._tail)
        summary = GLOG_HEAD.sub("", self._fatal_lines[0])[:160] if self._fatal_lines else cause
        reboot = self._reboot or stuck
        return RunEnd(
            self.entry.demo,
            cause,
            status,
            lines,
            round(quiet),
            reboot,
            summary,
            self._clip,
            self.stages,
        )

    def _judge(self, status: int | None, quiet: float) -> str:
        """Returns the cause of the end. Status 0 proves nothing: several demos fail with it."""
        if self._was_quit() and not self._reboot and self._cause != "stopped":
            return "done"
        if self._fatal_at:
            return "fatal"
        if self._cause:
            return self._cause
        if status:
            return "exited" if self._is_script else "crashed"
        if self._measurable and self.first_work is None:
            return "no-work"
        # test_video_* leaves quietly some 5 s after its last frame, and at once on Esc.
        return "no-frames" if self._figure and quiet > STALE_AFTER else "done"

    def _was_quit(self) -> bool:
        pressed = self._quit_key.pressed
        if pressed is None or self.first_work is None or self._is_script:
            return False
        return abs(self.last_work - pressed) < QUIT_WITHIN

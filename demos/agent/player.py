"""Plays a plan: one DPU program at a time, restarted and rotated with nobody watching."""

from __future__ import annotations

import itertools
import threading
from typing import Callable

from . import boot
from .commands import call
from .journal import Journal, Row, last_hour, show_flags
from .machine import Machine
from .playlist import Playlist, VideoSource, since_plan
from .protocol import Entry, Plan, PlayerState, RunEnd
from .run import Rules, Run
from .ubuntu import Groundwork

REBOOTS_AN_HOUR = 3
REBOOT_PATIENCE = 120.0
# Seconds of work after which past failures are forgiven, and then no longer shown.
PROVEN, FORGOTTEN = 10.0, 60.0
# Seconds of work that show that a restart helped, though the demo then failed again.
UNDER_WAY = 2.0


class Player:
    """Holds one `state`, which only the methods named `_to_...` change.

    A request leads to "starting", or by way of "stopping" to "idle". A run leads to "running", and
    its end to "starting", "waiting", "rebooting", "finished" or "failed".
    """

    def __init__(
        self,
        machine: Machine,
        journal: Journal,
        rules: Rules,
        log: Callable[[str], None],
        starting: Callable[[Entry], None],
    ) -> None:
        self.state: PlayerState = "idle"
        self.playlist: Playlist | None = None
        self.current: Run | None = None
        self.source = VideoSource(machine)
        self.outcome: RunEnd | None = None
        self.fault: RunEnd | None = None
        self.restarts = 0
        self.turn_ends: float | None = None
        self.out_of_reboots = False
        self._machine, self._journal, self._rules = machine, journal, rules
        self._log, self._starting = log, starting
        self._groundwork = Groundwork(machine)
        # A run that is being stopped, to make room for another or for none.
        self._outgoing: Run | None = None
        # The uptime at which "waiting" or "rebooting" ends.
        self._deadline = 0.0
        self._on_record = ""
        self._good_since: float | None = None

    @property
    def busy(self) -> bool:
        """Whether a demo is running or due to."""
        return self.state not in ("idle", "finished", "failed")

    @property
    def run(self) -> Run | None:
        """The run that has the DPU, even one that is being stopped."""
        return self.current or self._outgoing

    def _to_next_run(self) -> None:
        """Stops any run, and heads for the playlist's entry or, with no playlist, for idle."""
        if self.current:
            self._outgoing, self.current = self.current, None
            self._outgoing.stop(self._machine.uptime())
        if self.playlist:
            self.state = "starting"
        else:
            self.state = "stopping" if self._outgoing else "idle"

    def _to_running(self) -> None:
        self.state = "running"

    def _to_waiting(self, until: float) -> None:
        self.state, self._deadline = "waiting", until

    def _to_rebooting(self, now: float) -> None:
        self.state, self._deadline = "rebooting", now + REBOOT_PATIENCE
        reboot_soon()

    def _to_ended(self, outcome: RunEnd) -> None:
        self.state = "failed" if outcome.failed else "finished"

    def play(self, plan: Plan) -> None:
        self._journal.add("plan" if plan.keep else "once")
        playlist, run, before = Playlist(plan), self.current, self.playlist
        if not (plan.keep and before and before.plan.keep):
            self._begin(playlist)
            return
        # Of a changed playlist, the demos that are as they were stay set aside, or play on.
        choices = [entry.choice for entry in plan.entries]
        for entry in before.plan.entries:
            if entry.demo in set(before.aside) - set(playlist.aside) and entry.choice in choices:
                playlist.set_aside(entry.demo)
                self._journal.add("aside", entry.demo)
        if not (self.state == "running" and run and run.entry.choice in choices):
            # One that has changed starts again in its place.
            same = plan.entries[before.index : before.index + 1]
            if run and [entry.demo for entry in same] == [run.entry.demo]:
                playlist.index = before.index
            self._begin(playlist)
            return
        playlist.index = choices.index(run.entry.choice)
        self.playlist, run.entry, self.turn_ends = playlist, playlist.entry, None
        self._journal.add("start", run.entry.demo, index=playlist.index)

    def note_waiting_show(self) -> None:
        """Begins a new show's part of the journal, while a single run goes on."""
        self._journal.add("plan")
        self._journal.add("once")

    def resume(self, plan: Plan) -> None:
        rows = since_plan(self._journal.rows())
        marks = [row.kind for row in rows if row.kind in ("once", "resume")]
        if marks[-1:] == ["once"]:
            self._journal.add("resume")
        rows = list(itertools.compress(rows, show_flags(row.kind for row in rows)))
        playlist, fault = Playlist(plan), self.fault
        playlist.recall(rows)
        for demo in dict.fromkeys(row.demo for row in rows if row.kind == "reset"):
            if playlist.keeps_resetting(demo, rows):
                playlist.set_aside(demo)
                self._journal.add("aside", demo)
        self._begin(playlist)
        self.fault = fault
        self.restarts = sum(row.kind in ("fault", "reset") for row in rows)

    def _begin(self, playlist: Playlist) -> None:
        self.playlist = playlist
        self.outcome = self.fault = None
        self.restarts = 0
        self.out_of_reboots = False
        self._switch()

    def jump(self, index: int, restart: bool = True) -> None:
        if not self.playlist:
            return
        self.playlist.jump(index)
        if not restart and self.current and self.current.entry == self.playlist.entry:
            self.turn_ends = None
        else:
            self._switch()

    def stop(self) -> None:
        self.playlist = self.outcome = self.fault = None
        self._switch()

    def _switch(self) -> None:
        self.turn_ends = None
        self.source.forgive()
        # No request calls a reboot off.
        if self.state != "rebooting":
            self._to_next_run()

    def notice_reset(self) -> None:
        """Finds a reset in the journal, as a demo of the last boot that never stopped."""
        rows = self._journal.rows()
        if rows and rows[-1].boot == self._machine.boot:
            self._on_record = _unfinished(rows)
            return
        demo = _unfinished(rows)
        self._journal.add("boot")
        if demo:
            self._journal.add("reset", demo)
            self.fault = RunEnd(demo, "reset")
        elif rows and rows[-1].kind == "reboot":
            self.fault = RunEnd(rows[-1].demo, "rebooted")

    def step(self, now: float, may_start: bool) -> None:
        if self.run:
            self._watch_over(self.run, now)
        if self.state in ("waiting", "rebooting") and now >= self._deadline:
            self.out_of_reboots |= self.state == "rebooting"
            self._to_next_run()
        if not self.busy:
            self._record("")
        elif self.state == "starting" and self.playlist and may_start and not self.run:
            self._start(self.playlist, now)

    def check_source(self) -> None:
        run = self.current
        if run and self.playlist and self.playlist.plan.keep and self.source.outdated(run.entry):
            self._to_next_run()

    def _start(self, playlist: Playlist, now: float) -> None:
        entry = playlist.entry
        try:
            if (env := self._groundwork.poll(entry)) is None:
                return
            source = self.source.pick(entry)
            self.current = Run(self._machine, entry, source, self._rules, self._log_current, env)
        except Exception as error:
            words = _why_not_started(entry, error)
            outcome = RunEnd(entry.demo, "cannot-start", lines=(words,), summary=words)
            self._ran(playlist, outcome, now)
            return
        self._starting(entry)
        # After the start, so that a slow card delays nothing: a demo takes seconds to load.
        self._record(entry.demo, index=playlist.index)

    def _log_current(self, line: str) -> None:
        """Drops what a replaced demo prints as it ends, which would pass for the next one's."""
        if not self._outgoing:
            self._log(line)

    def _record(self, demo: str, **details: object) -> None:
        if demo != self._on_record:
            self._journal.add("start" if demo else "stop", demo or self._on_record, **details)
            self._on_record = demo

    def _watch_over(self, run: Run, now: float) -> None:
        if self.playlist and self.current and run.first_work is not None:
            self._credit(self.playlist, run, now)
        outcome = run.outcome(now)
        if not outcome:
            if self.current and run.under_way(now):
                self._to_running()
            return
        was_replaced = run is self._outgoing
        self.current = self._outgoing = None
        stuck = outcome.cause == "unkillable"
        if self.playlist and (stuck or not was_replaced):
            self._ran(self.playlist, outcome, now)
            return
        if stuck:
            # Whoever asked for the stop must not be told that it worked.
            self.fault = outcome
        self._to_next_run()

    def _credit(self, playlist: Playlist, run: Run, now: float) -> None:
        # A turn is counted from the first job, so that a slow starter gets all of its time.
        if self.turn_ends is None and run.entry.seconds:
            self.turn_ends = now + run.entry.seconds
        if self._good_since is None:
            self._good_since = now
        if run.last_work - (run.first_work or 0) > PROVEN:
            playlist.went_well()
            self.out_of_reboots = False
        if run.last_work - self._good_since > FORGOTTEN:
            self.fault = None
        if self.turn_ends is not None and now >= self.turn_ends:
            if not playlist.plan.keep:
                run.stop(now)
                return
            playlist.went_well()
            self._next_turn(playlist)
            if playlist.entry != run.entry:
                self._to_next_run()

    def _next_turn(self, playlist: Playlist) -> None:
        playlist.advance()
        self.turn_ends = None
        self.source.forgive()

    def _ran(self, playlist: Playlist, outcome: RunEnd, now: float) -> None:
        self.outcome = outcome
        if outcome.failed:
            self._failed(playlist, outcome, now)
        elif playlist.plan.keep:
            playlist.went_well()
            self._to_next_run()
        elif outcome.cause == "done" and playlist.entry.loops and self.turn_ends:
            self._to_next_run()
        else:
            self._to_ended(outcome)

    def _failed(self, playlist: Playlist, outcome: RunEnd, now: float) -> None:
        worked = 0 if self._good_since is None else now - outcome.seconds - self._good_since
        self.fault, self._good_since = outcome, None
        self._journal.add("fault", outcome.demo, text=outcome.summary, seconds=outcome.seconds)
        if not playlist.plan.keep:
            self._to_ended(outcome)
            return
        self.restarts += 1
        if outcome.reboot and self._reboot(outcome.demo, now):
            return
        self.source.failed()
        spent = playlist.failed(after_working=worked >= UNDER_WAY)
        if spent and len(playlist.plan.entries) > 1:
            self._next_turn(playlist)
        self._to_waiting(until=now + playlist.wait(same_demo=not spent))

    def _reboot(self, demo: str, now: float) -> bool:
        """Returns whether a reboot is on its way. After a timeout the DPU needs one."""
        recent = last_hour([*self._journal.rows(), Row(self._machine.boot, int(now), "", "", {})])
        self.out_of_reboots = sum(row.kind == "reboot" for row in recent) >= REBOOTS_AN_HOUR
        if self.out_of_reboots:
            return False
        self._record("")
        self._journal.add("reboot", demo)
        # A card that cannot count the reboots cannot limit them either.
        if [row.kind for row in self._journal.rows()[-1:]] != ["reboot"]:
            self.out_of_reboots = True
            return False
        if not boot.has_hook(self._machine):
            boot.install_hook(self._machine, boot.ONCE)
        self._to_rebooting(now)
        return True


def reboot_soon() -> None:
    # The pause lets a watching laptop learn why its link is about to drop.
    timer = threading.Timer(1.5, lambda: call("reboot", timeout=REBOOT_PATIENCE))
    timer.daemon = True
    timer.start()


def _why_not_started(entry: Entry, error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.filename or entry.argv[0]}: {error.strerror}"
    return str(error)


def _unfinished(rows: list[Row]) -> str:
    marks = [row for row in rows if row.kind in ("start", "stop", "boot")]
    return marks[-1].demo if marks and marks[-1].kind == "start" else ""

"""The agent's loop: takes requests, watches over the demo, and reports four times a second."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import select
import signal
import time
from collections import deque
from typing import Any

from . import boot
from .display import Display
from .journal import Journal
from .machine import Machine, replace
from .plans import BenchModels, Plans
from .player import Player
from .prepare import Preparation
from .process import end_leftovers
from .protocol import (
    FORMAT,
    LOG_LINES,
    SCRIPT_LOG_LINES,
    Detail,
    EndInterlude,
    Entry,
    Failure,
    InstallHook,
    Jump,
    Play,
    Prepare,
    Pulse,
    Reports,
    Request,
    RequestError,
    Resume,
    Stop,
    checksum,
    parse_request,
    seal,
    to_wire,
    unseal,
)
from .run import Rules


class ReportFiles:
    """The files in RAM that the laptop polls.

    `status` is short and changes at every tick. It names the checksums of the longer reports, so
    that the laptop fetches one only when it has changed.
    """

    def __init__(self, ram: str) -> None:
        self._ram = ram
        self._written: dict[str, str] = {}
        self._log: deque[str] = deque(maxlen=LOG_LINES)
        self.lines = self._lines_written = 0
        replace(f"{ram}/log", "")

    def keep(self, lines: int) -> None:
        self._log = deque(self._log, maxlen=lines)

    def log(self, line: str) -> None:
        self.lines += 1
        self._log.append(f"{self.lines} {line}\n")

    def write(self, name: str, value: object) -> str:
        sealed = seal(value)
        if sealed != self._written.get(name):
            replace(f"{self._ram}/{name}", sealed)
            self._written[name] = sealed
        return checksum(sealed)

    def publish(self, reports: Reports) -> None:
        if self.lines != self._lines_written:
            replace(f"{self._ram}/log", "".join(self._log))
            self._lines_written = self.lines
        files = to_wire(reports)
        status = files.pop("status")
        sums = {name: self.write(name, value) for name, value in files.items()}
        self.write("status", {"format": FORMAT, **status, "sums": sums})


TICK = 0.25
LONGEST_REQUEST = 1 << 20
# Several laptops may be waiting for their answers at once.
ANSWERS_KEPT = 12


class Service:
    def __init__(self, machine: Machine, rules: Rules, build: str) -> None:
        self._machine, self._build = machine, build
        self._reports = ReportFiles(machine.ram)
        self._display = Display(machine)
        self._preparation = Preparation(machine, self._display)
        self._watchdog = boot.Watchdog(machine)
        journal = Journal(machine)
        self._totals = journal.totals
        self._player = Player(machine, journal, rules, self._reports.log, self._starting)
        self._plans = Plans(machine, self._player)
        self._bench_models = BenchModels(machine)
        # Open for writing too, so that it never reads as ended.
        self._requests = os.open(f"{machine.ram}/requests", os.O_RDWR | os.O_NONBLOCK)
        self._unread = b""
        self._done: deque[str] = deque(maxlen=ANSWERS_KEPT)
        self._failures: list[Failure] = []
        self._earlier_lines = 0
        self._recent: deque[float] = deque(maxlen=120)
        self._sensors: dict[str, float | None] = {"temperature": None, "power": None}
        self._access = machine.access()
        self._ticks = 0
        self._ticked = machine.uptime()
        self._leaving = False

    def serve(self, at_boot: bool) -> None:
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._leave)
        end_leftovers(self._machine.ram)
        self._bench_models.remove()
        with contextlib.suppress(OSError):
            self._machine.init.remove_hook(boot.ONCE)
        self._player.notice_reset()
        if at_boot or self._plans.was_playing:
            self._resume()
        while not self._leaving:
            self._turn(woken)
        self._turn(woken)
        while self._player.run:
            self._turn(woken)
        self._totals.flush()
        self._watchdog.disarm()
        self._bench_models.remove()

    def _leave(self, *_: object) -> None:
        self._leaving = True

    def _turn(self, woken: int) -> None:
        player, run = self._player, self._player.run
        watched = [self._requests, woken]
        if run and run.process.readable:
            watched.append(run.process.terminal)
        wait = max(0.0, self._ticked + TICK - self._machine.uptime())
        if self._leaving or (run.process.stopping if run else player.state == "starting"):
            wait = min(wait, 0.02)
        ready = select.select(watched, [], [], wait)[0]
        if woken in ready:
            os.read(woken, 4096)
        if self._requests in ready and not self._leaving:
            self._take_requests()
        if self._leaving:
            # At a shutdown the demo gets its signal when we do, and that is no crash.
            player.stop()
        now, state = self._machine.uptime(), player.state
        due = now >= self._ticked + TICK
        if run and run.process.terminal in ready:
            run.read(now)
        if run and due:
            run.sample(self._machine.uptime())
        player.step(now, may_start="dpu" in self._preparation.steps and not self._leaving)
        if due:
            self._tick(now)
        if due or self._requests in ready or player.state != state:
            self._publish(self._machine.uptime())
        elif run and ready == [run.process.terminal]:
            # A demo may log 1000 lines a second. Taken in batches, they cost far less.
            time.sleep(0.01)

    def _take_requests(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._unread += os.read(self._requests, 65536)
        *lines, rest = self._unread.split(b"\n")
        self._unread = rest[:LONGEST_REQUEST]
        for line in lines:
            wire = unseal(line.decode(errors="replace"))
            # The laptop repeats a request when it is unsure that it arrived.
            if isinstance(wire, dict) and str(wire.get("id")) not in self._done:
                self._answer(str(wire.get("id")), wire)

    def _answer(self, name: str, wire: dict[str, Any]) -> None:
        self._done.append(name)
        self._failures = [each for each in self._failures if each.request in self._done]
        try:
            self._carry_out(parse_request(wire))
        except RequestError as error:
            self._failures.append(Failure(name, error.kind, str(error)))
        except Exception as error:
            message = f"The agent could not carry out '{wire.get('do')}': {error!r}."
            self._failures.append(Failure(name, "request-failed", message))

    def _carry_out(self, request: Request) -> None:
        if isinstance(request, Prepare):
            self._preparation.begin(request.settings, request.again, self._player.run is not None)
        elif isinstance(request, Play):
            self._play(request)
        elif isinstance(request, EndInterlude):
            self._plans.end_pause(request.plan)
        elif isinstance(request, Resume):
            self._resume()
        elif isinstance(request, InstallHook):
            boot.install_hook(self._machine)
        elif isinstance(request, Jump):
            self._plans.jump(request.index, request.restart)
        elif isinstance(request, Stop):
            self._plans.stop(request.only)

    def _play(self, request: Play) -> None:
        if self._plans.play(request.plan, request.interlude, request.wait):
            self._recent.clear()
            self._earlier_lines = self._reports.lines
        # Started first, as writing to the card may take a while.
        self._player.step(self._machine.uptime(), may_start="dpu" in self._preparation.steps)
        self._plans.store()

    def _resume(self) -> None:
        if not (self._preparation.steps or self._preparation.busy):
            self._preparation.begin({}, again=False, demo_running=False)
        self._plans.resume()

    def _starting(self, entry: Entry) -> None:
        self._reports.keep(SCRIPT_LOG_LINES if entry.kind == "script" else LOG_LINES)
        if entry.display:
            self._display.want(entry.mode or self._preparation.settings["mode"])

    def _tick(self, now: float) -> None:
        seconds, self._ticked = now - self._ticked, now
        self._ticks += 1
        self._plans.tick(now)
        run, playlist = self._player.current, self._player.playlist
        if self._ticks % 4 == 1:
            self._sensors = {
                "temperature": self._machine.temperature(),
                "power": self._machine.power(self._preparation.settings["rail"]),
            }
            self._access = self._machine.access()
            self._player.check_source()
            if self._machine.monitor():
                self._plans.note_monitor()
            self._bench_models.tick(now, self._plans.in_interlude)
            self._reports.write("recent", list(self._recent))
            self._reports.write("pending", self._totals.pending())
        if playlist and playlist.plan.watchdog:
            self._watchdog.feed()
        else:
            self._watchdog.disarm()
        if run and run.first_work is not None:
            value, unit, stale = run.rate(now) or (None, "", True)
            fresh = None if stale else value
            self._totals.add(run.entry.demo, unit, seconds, rate=fresh, **self._sensors)
            if fresh is not None and self._ticks % 2:
                self._recent.append(round(fresh, 1))
        elif not playlist or self._player.state in ("finished", "failed", "rebooting"):
            self._totals.flush()

    def _publish(self, now: float) -> None:
        player, run = self._player, self._player.current
        sensors = self._sensors["temperature"], self._sensors["power"]
        pulse = Pulse(round(now, 1), run.rate(now) if run else None, sensors, self._reports.lines)
        if run:
            pulse.stages, pulse.found = run.stages, run.found
        steps = {"busy": self._preparation.busy, **self._preparation.steps}
        self._reports.publish(Reports(pulse, self._describe(), steps, player.outcome, player.fault))

    def _display_state(self) -> str:
        state: str = self._display.report.get("state", "")
        return "monitor-gone" if state == "no-monitor" and self._plans.has_had_monitor else state

    def _describe(self) -> Detail:
        player, playlist, run = self._player, self._player.playlist, self._player.current
        paused = self._plans.paused_show
        detail = Detail(
            build=self._build,
            boot=self._machine.boot,
            done=list(self._done),
            state=player.state,
            resume=boot.has_hook(self._machine),
            failed=self._failures,
            earlier_lines=self._earlier_lines,
            stored=self._plans.stored,
            paused=tuple(entry.demo for entry in paused.entries) if paused else (),
            access=self._access,
            measuring=self._plans.in_interlude
            or bool(playlist and player.busy and not playlist.entry.display),
        )
        if not playlist:
            return detail
        return dataclasses.replace(
            detail,
            plan=playlist.plan.id,
            keep=playlist.plan.keep,
            playlist=tuple(entry.demo for entry in playlist.plan.entries),
            index=playlist.index,
            demo=playlist.entry.demo,
            kind=playlist.entry.kind,
            began=round(run.began, 1) if run else None,
            source=player.source.label if run else "",
            no_camera=bool(run and run.entry.camera and not player.source.camera),
            display=self._display_state() if playlist.entry.display else "",
            restarts=player.restarts,
            aside=tuple(playlist.aside),
            hopeless=playlist.hopeless,
            out_of_reboots=player.out_of_reboots,
            watchdog=self._watchdog.armed if playlist.plan.watchdog else None,
        )

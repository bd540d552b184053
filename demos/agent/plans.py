"""Which plan the player has: the one asked for, the stored one, or one that a single run paused."""

from __future__ import annotations

import contextlib
import os
import shutil

from .machine import Machine, load, remove, save
from .player import Player
from .playlist import check_plan
from .protocol import BENCH_MODELS, Plan, RequestError, to_wire

# Seconds after which a laptop that asks for nothing once its run has ended counts as gone.
LAPTOP_PATIENCE = 60.0
STORE_AGAIN_AFTER = 30.0


def store_playlist(machine: Machine, plan: Plan) -> bool:
    """Returns whether the card now holds the plan. If not, it holds no older one either."""
    path = f"{machine.card}/playlist"
    save(path, to_wire(plan))
    if _load_plan(path) == plan:
        return True
    remove(path)
    return False


def _load_plan(path: str) -> Plan | None:
    try:
        plan = Plan.parse(load(path))
    except (KeyError, TypeError):
        return None
    return plan if plan.entries else None


class Plans:
    """Only `stop` and another playlist end a show. A single run pauses it."""

    def __init__(self, machine: Machine, player: Player) -> None:
        # False while the card has refused the playlist.
        self.stored = True
        # Whether a benchmark has the board, also between two of its runs.
        self.in_interlude = False
        self._machine, self._player = machine, player
        self._on_card = f"{machine.card}/playlist"
        # For an agent that takes over within this boot, whatever the state of the card.
        self._in_ram = f"{machine.ram}/playing"
        # On the card, since a monitor may go while the board is off.
        self._monitor_file = f"{machine.card}/monitor"
        self._monitor_seen = bool(load(self._monitor_file).get("seen"))
        self._paused: Plan | None = None
        # The turn that was chosen for the paused show.
        self._held_turn: int | None = None
        # The id of the latest single run, until the board has gone back to what that paused.
        self._single_run = ""
        self._last_busy = self._last_stored = 0.0

    @property
    def _playing(self) -> Plan | None:
        return self._player.playlist.plan if self._player.playlist else None

    @property
    def paused_show(self) -> Plan | None:
        return self._paused if self._paused and self._paused.keep else None

    @property
    def was_playing(self) -> bool:
        """Whether an earlier agent of this boot left a playlist behind."""
        return os.path.exists(self._in_ram)

    @property
    def has_had_monitor(self) -> bool:
        """Whether a show plays that has had a monitor. A changed playlist is the same show."""
        return bool(self._playing and self._playing.keep and self._monitor_seen)

    def note_monitor(self) -> None:
        if self._playing and self._playing.keep and self._player.busy and not self._monitor_seen:
            self._monitor_seen = True
            save(self._monitor_file, {"seen": True})

    def play(self, plan: Plan, interlude: bool = False, wait: bool = False) -> bool:
        """Returns whether the plan has started. Call `store` after it."""
        check_plan(plan)
        if not plan.keep:
            self._run_once(plan, interlude)
            return True
        stored = self._stored_plan()
        is_stored = stored is not None and stored.is_same_playlist(plan)
        if self.in_interlude or (wait and self._single_run and self._player.busy):
            self._paused = plan
            if not is_stored:
                self._held_turn = None
                self._player.note_waiting_show()
            return False
        self._forget_pause()
        if self._player.playlist and self._player.playlist.plan.is_same_playlist(plan):
            self._player.playlist.plan = plan
            return False
        if is_stored:
            self._player.resume(plan)
        else:
            self._player.play(plan)
        return True

    def _run_once(self, plan: Plan, interlude: bool) -> None:
        playing = self._playing if self._player.busy else None
        if not self.paused_show and not (interlude and self.in_interlude):
            pauses = playing and (playing.is_on_show if interlude else playing.keep)
            self._paused = playing if pauses else None
        self._single_run, self.in_interlude = plan.id, interlude
        self._last_busy = self._machine.uptime()
        self._player.play(plan)

    def _forget_pause(self) -> None:
        self._paused = self._held_turn = None
        self._single_run, self.in_interlude = "", False

    def jump(self, index: int, restart: bool) -> None:
        """Goes to that turn of the show, or if it is paused, holds the choice until it plays."""
        if self._single_run:
            self._held_turn = index
        else:
            self._player.jump(index, restart)

    def store(self) -> None:
        """Puts the show on the card, whether it is playing or paused."""
        plan, self._last_stored = self.paused_show or self._playing, self._machine.uptime()
        if plan and plan.keep:
            save(self._in_ram, to_wire(plan))
            self.stored = store_playlist(self._machine, plan)

    def resume(self) -> None:
        plan = self._stored_plan()
        if plan and not self._playing:
            self._forget_pause()
            self._player.resume(plan)
            save(self._in_ram, to_wire(plan))
            self.stored = _load_plan(self._on_card) == plan

    def stop(self, only: str) -> None:
        if only:
            if self._playing and self._playing.id == only:
                self._player.stop()
            return
        self._player.stop()
        self._forget_pause()
        remove(self._on_card)
        remove(self._in_ram)
        remove(self._monitor_file)
        self.stored, self._monitor_seen = True, False
        if os.path.exists(self._on_card):
            message = "The demo is stopped, but its playlist cannot be removed from the card."
            raise RequestError("card-unwritable", message)

    def end_pause(self, single_run: str) -> None:
        """Goes back to what that run paused, unless another plan has followed it."""
        if single_run not in ("", self._single_run):
            return
        paused, turn = self._paused, self._held_turn
        self._forget_pause()
        if paused and paused.keep:
            # A failure of the single run is none of the show's.
            self._player.fault = None
            self._player.resume(paused)
            if turn is not None:
                self._player.jump(turn)
        elif paused:
            self._run_once(paused, interlude=False)

    def tick(self, now: float) -> None:
        if self._player.busy:
            self._last_busy = now
        if self._single_run and now - self._last_busy > LAPTOP_PATIENCE:
            self.end_pause(self._single_run)
        if not self.stored and now - self._last_stored > STORE_AGAIN_AFTER:
            self.store()

    def _stored_plan(self) -> Plan | None:
        return _load_plan(self._in_ram) or _load_plan(self._on_card)


class BenchModels:
    """Removes the models of a benchmark whose laptop went away without doing so."""

    def __init__(self, machine: Machine) -> None:
        self._folder = machine.prefix + BENCH_MODELS
        self._size = 0
        self._last_used = machine.uptime()

    def tick(self, now: float, measuring: bool) -> None:
        """A folder that is growing is in use too: a model is being sent."""
        size = 0
        for folder, _, names in os.walk(self._folder):
            with contextlib.suppress(OSError):
                size += sum(os.path.getsize(f"{folder}/{name}") for name in names)
        if measuring or not size or size != self._size:
            self._size, self._last_used = size, now
        elif now - self._last_used > LAPTOP_PATIENCE:
            self.remove()

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

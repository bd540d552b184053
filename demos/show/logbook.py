"""Keeps the record of a show's days, in a file beside the show's own.

A board's journal has no clock, knows nothing of swaps, and is out of reach once the board is dead.
"""

import contextlib
import hashlib
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path

from assets.core.errors import DeckError
from assets.files.paths import state_dir
from assets.files.store import Store
from demos.agent.protocol import BOOT_ID_LENGTH
from demos.board.board import JournalEntry
from demos.board.facts import Facts
from demos.show import recent, timeline
from demos.show.causes import Cause
from demos.show.file import Role
from demos.show.log import (
    KEPT_FOR,
    Log,
    RoleHolder,
    RoleLog,
    VisitorChoice,
    beginning,
    read_journal,
    read_until_swap,
)
from demos.show.timeline import State, TimeSpan

# Two looks further apart than this, as when the lid was closed, say nothing of the time between.
LONGEST_GAP = 5.0
ENDING = ".logbook.json"


def logbook_path(show_file: Path) -> Path:
    return show_file.with_name(show_file.stem + ENDING)


class Logbook:
    """Notes wait in memory until `save`, which merges them with those of any other command."""

    def __init__(self, show_file: Path) -> None:
        # Release 0.2.0 kept every logbook here. Now only that of a read-only booth is.
        name = hashlib.sha256(os.fsencode(show_file.resolve())).hexdigest()[:16]
        places = [logbook_path(show_file.resolve()), state_dir() / "logbooks" / f"{name}.json"]
        if not os.access(places[0].parent, os.W_OK):
            places.reverse()
        self._store, self._other = (Store(path, Log) for path in places)
        self._changes: deque[Callable[[Log], None]] = deque()
        self._saving = threading.Lock()
        self._boots: dict[str, str] = {}
        self._looked: dict[str, float] = {}
        self._causes: dict[str, Cause | None] = {}
        self._is_merged = False
        # The show's roles. The record of any other may be that of one that was renamed.
        self.labels: Collection[str] = ()
        # Whether it has a note that another command, such as a handover, should not wait for.
        self.has_news = False

    def note_board(self, role: Role, facts: Facts, uptime: float, now: float) -> None:
        boot = facts.boot_id[:BOOT_ID_LENGTH]
        if not facts.id or self._boots.get(role.label) == boot:
            return
        self._boots[role.label] = boot

        def change(log: Log) -> None:
            for label, other in list(log.roles.items()):
                # A role with a record of its own is only taking the other's board as a spare.
                is_renamed = not (label in (*self.labels, role.label) or log.of(role.label).holders)
                if is_renamed and other.holders and other.holders[-1].id == facts.id:
                    _rename(log, label, role.label)
            holders = log.of(role.label).holders
            if not holders or holders[-1].id != facts.id:
                model = facts.model.name if facts.model else facts.hostname
                rail = facts.model.power_label if facts.model else ""
                holder = RoleHolder(facts.id, role.address, model, facts.simulated, now, rail)
                holder.uptime_at_login = int(facts.uptime)
                holders.append(holder)
            holders[-1].boots.setdefault(boot, now - uptime)

        self._changes.append(change)

    def note_unmet(self, label: str, holder: RoleHolder) -> None:
        """Notes a board that is swapped out, unless the role has one on record.

        Otherwise its spare would seem to have played the role all along.
        """

        def change(log: Log) -> None:
            log.of(label).holders = log.of(label).holders or [holder]

        self._changes.append(change)

    def note_state(self, label: str, state: State | None, now: float) -> None:
        """Covers the time since the last look. None is a board that gives no answer."""
        before, self._looked[label] = self._looked.get(label, now), now
        if state == "unknown" or not 0 < now - before <= LONGEST_GAP:
            return

        def change(log: Log) -> None:
            spans = log.of(label).watched if state else log.of(label).silent
            start = max(before, spans[-1].end) if spans else before
            if start < now:
                timeline.extend(spans, TimeSpan(start, now, state or "down"))

        self._changes.append(change)

    def note_cause(self, label: str, cause: Cause | None) -> None:
        """Takes each look at a board. A cause is noted when it begins."""
        before, self._causes[label] = self._causes.get(label), cause
        if cause and not (before and before[1:] == cause[1:]):
            self._changes.append(lambda log: log.of(label).causes.append(cause))

    def note_choice(self, label: str, choice: VisitorChoice) -> None:
        self._changes.append(lambda log: log.of(label).choices.append(choice))
        self.has_news = True

    def note_titles(self, label: str, titles: Mapping[str, str]) -> None:
        self._changes.append(lambda log: log.of(label).titles.update(titles))

    def note_renaming(self, old: str, new: str) -> None:
        self._changes.append(lambda log: _rename(log, old, new))

    def note_journal(
        self, label: str | None, board_id: str, entries: Sequence[JournalEntry], now: float
    ) -> None:
        """`label` is the role that the board holds now, if any."""

        def change(log: Log) -> None:
            for each in log.roles.values():
                for holder, swapped in each.unread():
                    if holder.id == board_id:
                        read_until_swap(holder, entries, swapped, holder is not each.holders[0])
            role = log.roles.get(label or "")
            if role and role.holders and role.holders[-1].id == board_id:
                for name, other in self._roles_elsewhere(board_id):
                    holder, same = role.holders[-1], other.holders[-1]
                    holder.boots = same.boots | holder.boots
                    is_earlier = len(role.holders) == 1 and same.since < holder.since
                    if name == label and is_earlier and beginning(holder, entries) is None:
                        role.merge(other)
                read_journal(role.holders[-1], entries, now, len(role.holders) > 1)

        self._changes.append(change)

    def _roles_elsewhere(self, board_id: str) -> Iterator[tuple[str, RoleLog]]:
        """Yields this board's roles in other logbooks, as of a file that was copied or renamed."""
        files = {*state_dir().glob("logbooks/*.json"), *self._store.path.parent.glob(f"*{ENDING}")}
        with contextlib.suppress(DeckError):
            files |= {logbook_path(path.resolve()) for path in recent.remembered()}
        for file in sorted(files - {self._store.path}):
            with contextlib.suppress(DeckError):
                for name, role in Store(file, Log).load().roles.items():
                    if role.holders and role.holders[-1].id == board_id:
                        yield name, role

    def load(self) -> Log:
        """Returns what has been saved."""
        return self._with_other(self._store.load())

    def _with_other(self, log: Log) -> Log:
        for label, role in self._other.load().roles.items():
            log.of(label).merge(role)
        return log

    def save(self) -> Log:
        """Merges the notes into the file, and may run in a thread. Notes that fail are dropped."""
        with self._saving:
            self.has_news = False
            changes = [self._changes.popleft() for _ in range(len(self._changes))]
            # Each board is noted afresh, in case this save fails.
            self._boots.clear()
            with self._store.edit() as log:
                if not self._is_merged:
                    self._with_other(log)
                for change in changes:
                    change(log)
                for role in log.roles.values():
                    role.forget_before(time.time() - KEPT_FOR)
            self._is_merged = True
            return log


def _rename(log: Log, old: str, new: str) -> None:
    record = log.roles.pop(old, RoleLog())
    log.of(new).merge(record)

"""When a board played and when it did not, as spans of this computer's time."""

import bisect
import itertools
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Literal, NamedTuple

from demos.board.board import JournalEntry

# "stopped" is a person's doing: a stop, a shutdown or a one-off run. "unknown" has no record.
State = Literal["playing", "down", "stopped", "unknown"]
# Seconds that a demo may take to start, in which the journal shows no work.
LONGEST_START = 60.0


class TimeSpan(NamedTuple):
    start: float
    end: float
    state: State

    @property
    def seconds(self) -> float:
        return self.end - self.start


def extend(spans: list[TimeSpan], span: TimeSpan) -> None:
    """Appends the span, joining it to the last one if it carries that on."""
    if spans and spans[-1].state == span.state and spans[-1].end == span.start:
        spans[-1] = spans[-1]._replace(end=span.end)
    elif span.seconds > 0:
        spans.append(span)


def overlay(layers: Sequence[Sequence[TimeSpan]], start: float, end: float) -> list[TimeSpan]:
    """Covers `start` to `end`. Each layer is in order, and outranks the layers after it."""
    edges = {edge for layer in layers for span in layer for edge in (span.start, span.end)}
    cuts = sorted({start, end, *(edge for edge in edges if start < edge < end)})

    def state_at(moment: float) -> State:
        for layer in layers:
            index = bisect.bisect_right(layer, moment, key=lambda span: span.start) - 1
            if index >= 0 and moment < layer[index].end:
                return layer[index].state
        return "unknown"

    spans: list[TimeSpan] = []
    for before, after in itertools.pairwise(cuts):
        extend(spans, TimeSpan(before, after, state_at(before)))
    return spans


def seconds_in(spans: Iterable[TimeSpan], state: State) -> float:
    return sum(span.seconds for span in spans if span.state == state)


def availability(spans: Sequence[TimeSpan]) -> float | None:
    """Returns the share that was played, of the time that no person had the board stopped."""
    wanted = sum(span.seconds for span in spans if span.state != "stopped")
    return seconds_in(spans, "playing") / wanted if wanted else None


def boot_times(entries: Sequence[JournalEntry], seen: Mapping[str, float]) -> dict[str, float]:
    """Returns when each boot began, as far as that can be told. A board has no clock.

    `seen` has the boots that this computer met. Between two of them on one day, where every gap
    was an outage, the other boots' places change no figure. Each is put just before the next.
    """
    times = dict(seen)
    boots = [list(rows) for _, rows in itertools.groupby(entries, lambda entry: entry.boot)]
    met = [index for index, rows in enumerate(boots) if rows[0].boot in seen]
    for first, last in itertools.pairwise(met):
        ended = seen[boots[first][0].boot] + boots[first][-1].uptime
        one_day = date.fromtimestamp(ended) == date.fromtimestamp(seen[boots[last][0].boot])
        pairs = list(itertools.pairwise(boots[first : last + 1]))
        if one_day and all(_was_outage(*pair) for pair in pairs):
            for earlier, later in reversed(pairs):
                times.setdefault(earlier[0].boot, times[later[0].boot] - earlier[-1].uptime)
    return times


def _was_outage(earlier: Sequence[JournalEntry], later: Sequence[JournalEntry]) -> bool:
    return earlier[-1].kind == "reboot" or any(entry.kind == "reset" for entry in later)


def undated(
    rows: Sequence[tuple[JournalEntry, bool]], booted: Mapping[str, float]
) -> list[TimeSpan]:
    """Returns the periods somewhere in which the show ran, in boots that have no time."""
    periods, last_heard, ran = [], 0.0, False
    for entry, in_show in rows:
        if entry.boot not in booted:
            ran = ran or (in_show and entry.kind in ("start", "total", "fault"))
            continue
        if ran:
            periods.append(TimeSpan(last_heard, booted[entry.boot], "unknown"))
        last_heard, ran = booted[entry.boot] + entry.uptime, False
    return periods


def from_journal(
    rows: Sequence[tuple[JournalEntry, bool]], booted: Mapping[str, float], now: float
) -> list[TimeSpan]:
    """Reads the rows of the boots that have a time. Play lasts only while the rows show work."""
    changes: list[tuple[float, State]] = []
    failing = False
    last_heard, last_boot = 0.0, ""

    def change(moment: float, state: State) -> None:
        changes.append((min(now, max(moment, changes[-1][0]) if changes else moment), state))

    def state() -> State | None:
        return changes[-1][1] if changes else None

    for entry, in_show in rows:
        if entry.boot not in booted:
            if changes:
                change(last_heard, "unknown")
            continue
        moment = booted[entry.boot] + entry.uptime
        if state() == "playing" and entry.boot != last_boot:
            change(last_heard, "down")
        # Twice its seconds, since a total leaves out each new start of a demo with a short clip.
        elif state() == "playing" and moment - last_heard > LONGEST_START + 2 * entry.seconds:
            change(last_heard, "unknown")
        if not in_show or entry.kind == "stop":
            failing = False
            change(moment, "stopped")
        elif entry.kind == "reset":
            change(moment, "down")
        elif entry.kind in ("fault", "reboot"):
            # A hang is noticed only after `seconds` of silence.
            failing = True
            change(moment - entry.seconds, "down")
        elif entry.kind == "total" and state() != "playing":
            # A demo is started again without a row. Only its work shows that it recovered.
            failing = False
            change(moment - entry.seconds, "playing")
        elif entry.kind in ("plan", "resume", "start") and not failing:
            change(moment, "playing")
        last_heard, last_boot = moment, entry.boot
    if state() == "playing" and now - last_heard > LONGEST_START:
        change(last_heard, "unknown")
    spans: list[TimeSpan] = []
    for (start, held), (end, _) in itertools.pairwise([*changes, (now, "unknown")]):
        extend(spans, TimeSpan(start, end, held))
    return spans


def known(layers: Sequence[Sequence[TimeSpan]], start: float, end: float) -> list[TimeSpan]:
    """Returns the overlay, without the times that no layer knows of."""
    return [span for span in overlay(layers, start, end) if span.state != "unknown"]

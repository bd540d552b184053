"""Typed events that long work emits, and that both front ends draw.

Blocking work takes `emit` and a `CancelFlag`; asyncio work takes `emit` and is cancelled as a
task. Either returns its result or raises `DeckError`.
"""

import threading
from collections.abc import Callable
from typing import ClassVar, Literal

from msgspec import Struct


class Event(Struct, frozen=True):
    """With `--json` an event is printed as it stands, so `EVENT` and its fields are public."""

    EVENT: ClassVar[str]


class Step(Event, frozen=True):
    """A named stage began or ended. A later event with the same name replaces the earlier."""

    EVENT = "step"

    name: str
    state: Literal["running", "done", "warning", "failed", "skipped"]
    detail: str = ""
    fix: str = ""


class Progress(Event, frozen=True):
    """How far `task` has come. `subject` tells apart several at once, such as cards."""

    EVENT = "progress"

    task: str
    done: float
    total: float | None
    unit: Literal["bytes", "seconds", "items"] = "bytes"
    subject: str = ""


class Note(Event, frozen=True):
    EVENT = "note"

    text: str
    level: Literal["info", "warning"] = "info"


class Line(Event, frozen=True):
    """One line of another program's output. Untrusted: show it as plain text."""

    EVENT = "line"

    text: str


Emit = Callable[[Event], None]

# Set from another thread to stop blocking work. Named so that `Event` has one meaning here.
CancelFlag = threading.Event


def ignore(event: Event) -> None:
    """Drops the event, for callers that want only the result."""

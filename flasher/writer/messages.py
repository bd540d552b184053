"""What the app and the writer say to each other, on pipes: two lengths, JSON, then any data."""

import json
import struct
from collections.abc import Iterator
from typing import IO, Any

import msgspec
from msgspec import Struct

from assets.core.errors import ErrorKind
from flasher.host.drives import Drive
from flasher.host.safety import Policy
from flasher.image.layout.reader import Span

_LENGTHS = struct.Struct(">II")


class _Message(Struct, tag=True):
    pass


class Open(_Message):
    """The first order. Each later one but `Read` goes to every card, which takes them in turn."""

    drives: dict[int, Drive]
    policy: Policy
    reading: bool


class Erase(_Message):
    """Overwrite each card's `secrets`, then clear the old tables and test the capacity.

    The image has at least `extent` bytes.
    """

    extent: int
    secrets: dict[int, list[Span]]


class Put(_Message):
    start: int
    data: bytes
    last: bool = False  # held back until everything else has been read back
    card: int | None = None  # the only card that is to take it


class ReadBack(_Message):
    """Discard the space that no `Put` covered, then read back what was written."""


class Finish(_Message):
    """Write what was held back, read that back too, and eject."""


class Compare(_Message):
    start: int
    data: bytes


class Read(_Message):
    card: int
    start: int
    length: int


class Drop(_Message):
    """Give up on one card, at once."""

    card: int


class Tally(_Message):
    """How far a card has come. Sent after each order, and now and then during a long one."""

    card: int
    orders: int = 0
    written: int = 0
    unchanged: int = 0
    read_back: int = 0
    discarded: int = 0
    left: int = 0  # bytes that were neither written nor discarded
    not_ejected: str = ""  # why the finished card may still be mounted


class Data(_Message):
    card: int
    data: bytes


class Failed(_Message):
    card: int
    kind: ErrorKind
    message: str
    fix: str
    refused: bool


CardOrder = Open | Erase | Put | ReadBack | Finish | Compare | Read
Order = CardOrder | Drop
Reply = Tally | Data | Failed


def send(pipe: IO[bytes], message: Order | Reply) -> None:
    fields = msgspec.to_builtins(message, builtin_types=[bytes])
    data = fields.pop("data", b"")
    # Unlike msgspec's, this JSON can hold a path or a label that is not UTF-8.
    text = json.dumps(fields).encode()
    pipe.write(_LENGTHS.pack(len(text), len(data)) + text)
    pipe.write(data)
    pipe.flush()


def receive(pipe: IO[bytes], shape: Any) -> Iterator[Any]:
    """Ends when the other side closes the pipe or dies, even in mid-message."""
    while len(start := pipe.read(_LENGTHS.size)) == _LENGTHS.size:
        lengths = _LENGTHS.unpack(start)
        text, data = map(pipe.read, lengths)
        if (len(text), len(data)) != lengths:
            return
        yield msgspec.convert({**json.loads(text), "data": data}, shape, str_keys=True)

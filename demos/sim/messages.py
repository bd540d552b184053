"""What passes, as JSON Lines, between a simulated board's process and the one that started it."""

from typing import Any

from msgspec import Struct

from assets.catalog.boards import BoardModel


class StartOrder(Struct, frozen=True):
    """The first line to the board. The board ends when its input does."""

    model: BoardModel
    faults: list[str]
    card: str | None
    seed: int


class Addresses(Struct, frozen=True):
    serial: str
    jtag: str
    ssh: str
    password: str
    root: str


class Request(Struct, frozen=True):
    number: int
    action: str
    arguments: list[Any]


class BoardReply(Struct, frozen=True):
    """Reply 0 answers the order, with the addresses."""

    number: int
    value: Any = None
    error: str = ""


class Counters(Struct, frozen=True):
    """Bytes over the serial line and into the JTAG port, and boots begun, since the start."""

    to_board: int
    from_board: int
    jtag: int
    boots: int
    ssh_logins: int

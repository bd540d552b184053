"""What is asked of ready cards and what to write on them, apart from the slow-loading code."""

from pathlib import Path
from typing import Literal

from msgspec import Struct


class Wishes(Struct, frozen=True, kw_only=True):
    """`names` and `ips` are empty, or have one for each card."""

    names: tuple[str, ...] = ()
    ips: tuple[str, ...] = ()
    show: Path | None = None
    # Makes spares for the show's roles, and leaves the boards that have those roles alone.
    spare: bool = False
    wifi: str | None = None
    mode: str | None = None
    # A ready card is locked down unless this is "off", which alone makes none. Only "ask" asks
    # for a password.
    lockdown: Literal["ask", "on", "off"] | None = None


class Label(Struct, frozen=True):
    """Which card is which. `address` is None where only the first contact will tell."""

    name: str
    hostname: str
    address: str | None
    id: str
    plays: list[str]
    # The files that had no room on the card.
    later: list[str]
    # Empty where the image serves several, and nothing told which.
    model: str

    def row(self) -> tuple[str, ...]:
        address = self.address or "no address yet"
        plays = ", ".join(dict.fromkeys(self.plays)) or "no playlist"
        return self.name, self.hostname, address, self.model or "any Kria", plays

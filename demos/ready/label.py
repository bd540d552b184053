"""What to write on a ready card, apart from the slow-loading code that makes one."""

from msgspec import Struct


class Label(Struct, frozen=True):
    """Which card is which. `address` is None where only the first contact will tell."""

    name: str
    hostname: str
    address: str | None
    id: str
    plays: list[str]
    # The files that had no room on the card.
    later: list[str]

    def row(self) -> tuple[str, str, str, str]:
        address = self.address or "no address yet"
        return self.name, self.hostname, address, ", ".join(self.plays) or "no playlist"

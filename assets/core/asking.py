"""How work in progress puts a question to whoever is watching."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from msgspec import Struct

from assets.core.errors import Refused


class Confirmation(Struct, frozen=True):
    """Asks for a yes: "card.img already exists.", "Replace it?", and "Replace" for the button."""

    situation: str
    question: str
    action: str
    danger: bool = True
    # A script's yes to changes does not accept a licence.
    is_licence: bool = False

    def __str__(self) -> str:
        separator = "\n" if "\n" in self.situation else " "
        return f"{self.situation}{separator}{self.question}".strip()


class Asker(Protocol):
    async def confirm(self, confirmation: Confirmation) -> None:
        """Returns only on a yes, and otherwise raises a `DeckError`."""

    async def choose(self, question: str, options: Sequence[str]) -> int | None:
        """Returns None when the user declines or nobody is there, as `password` does."""

    async def password(self, question: str) -> str | None: ...

    def stand_aside(self) -> AbstractContextManager[None]:
        """Lets another program, such as sudo, ask its own question. For blocking work."""


class Nobody:
    """The asker for unattended work, which must never wait on a person."""

    async def confirm(self, confirmation: Confirmation) -> None:
        raise Refused("not-confirmed", f"Nobody could be asked: {confirmation}", "Run it again.")

    async def choose(self, question: str, options: Sequence[str]) -> int | None:
        return None

    async def password(self, question: str) -> str | None:
        return None

    def stand_aside(self) -> AbstractContextManager[None]:
        return nullcontext()


NOBODY = Nobody()

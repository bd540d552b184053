"""How work in progress puts a question to whoever is watching."""

from collections.abc import Sequence
from typing import Protocol


class Asker(Protocol):
    """Each answer is None when the user declines or nobody is there."""

    async def choose(self, question: str, options: Sequence[str]) -> int | None: ...

    async def password(self, question: str) -> str | None: ...


class Nobody:
    """The asker for unattended work, which must never wait on a person."""

    async def choose(self, question: str, options: Sequence[str]) -> int | None:
        return None

    async def password(self, question: str) -> str | None:
        return None


NOBODY = Nobody()

"""What all verbs share. Each is one function:

    async def setup(request: SetupRequest, emit: Emit, asker: Asker) -> SetupResult

It puts steps in order, and the packages below do them. It returns only on success, and otherwise
raises `DeckError`. What it knows before a failure, it emits as an early result.
"""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import msgspec

from assets.core.asking import Asker, Confirmation
from assets.core.errors import DeckError
from assets.core.events import Emit, Event
from assets.files.store import would_replace


class Request(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the user wants, as they would type it. Its verb checks it."""


class Result(Event, frozen=True, omit_defaults=True):
    """The fields of a command's closing JSON line. One that has its default is left out."""

    EVENT = "result"
    # Those that are there only to be drawn.
    NOT_IN_JSON: ClassVar[tuple[str, ...]] = ()

    def fields(self) -> dict[str, Any]:
        return {name: it for name, it in to_plain(self).items() if name not in self.NOT_IN_JSON}


Asked = TypeVar("Asked", bound=Request)
Done = TypeVar("Done", bound=Result)
Verb = Callable[[Asked, Emit, Asker], Awaitable[Done]]


def to_plain(value: object) -> Any:
    """Returns a request, a question or an event as the lists and tables that JSON holds."""
    return msgspec.to_builtins(
        value, enc_hook=lambda each: each.fields() if isinstance(each, DeckError) else str(each)
    )


async def confirm_replacing(path: Path | None, asker: Asker) -> None:
    """Asks before a file is replaced. Call it before any work, for each that will be written."""
    if path and would_replace(path):
        await asker.confirm(Confirmation(f"{path} already exists.", "Replace it?", "Replace"))

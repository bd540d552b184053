"""What the screens share while the app is open, and what it remembers between runs."""

import asyncio
import contextlib
import os
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from textual.widget import Widget

from assets.core.asking import Asker
from assets.core.errors import DeckError
from assets.core.events import Emit
from assets.files.paths import config_dir
from assets.files.store import Store, Versioned

if TYPE_CHECKING:
    from assets.catalog.boards import BoardModel
    from demos.board.board import Board
    from demos.sim.kit import Kit


class Settings(Versioned):
    theme: str = "deck-dark"
    # The wizard's board model, its next step, and whether it has ever been finished or left.
    model: str = ""
    step: str = "board"
    introduced: bool = False


def settings_store() -> Store[Settings]:
    return Store(config_dir() / "settings.json", Settings)


class Session:
    def __init__(self, simulated: bool = False) -> None:
        self.simulated = simulated
        self.board: Board | None = None
        self.cleanup = contextlib.AsyncExitStack()
        # Repainted when the board changes.
        self.views: weakref.WeakSet[Widget] = weakref.WeakSet()
        self.trouble: DeckError | None = None
        self._holding = contextlib.AsyncExitStack()
        self._kit: Kit | None = None
        self._making_kit = asyncio.Lock()
        if simulated:
            self.cleanup.enter_context(_scratch_folders())
        try:
            self.settings = settings_store().load()
        except DeckError as error:
            self.settings, self.trouble = Settings(), error

    def remember(self, **changes: object) -> None:
        """Settings that are damaged or read-only stay as they are, and the app carries on."""
        for name, value in changes.items():
            setattr(self.settings, name, value)
        with contextlib.suppress(DeckError), settings_store().edit() as stored:
            for name, value in changes.items():
                setattr(stored, name, value)

    async def kit(self) -> "Kit":
        """Returns the simulated image, card and board."""
        from demos.sim.kit import simulated_kit

        async with self._making_kit:
            self._kit = self._kit or await self.cleanup.enter_async_context(simulated_kit())
        return self._kit

    async def card_file(self) -> Path | None:
        """Returns the file that stands in for the drives, if they are simulated."""
        return (await self.kit()).card if self.simulated else None

    async def connect(
        self,
        address: str,
        asker: Asker,
        emit: Emit,
        patience: float = 8,
        model: "BoardModel | None" = None,
    ) -> "Board":
        from demos.board.board import open_board

        await self.disconnect()
        opening = open_board(
            address, asker=asker, emit=emit, patience=patience, model=model, shared=True
        )
        self.board = await self._holding.enter_async_context(opening)
        self.changed()
        return self.board

    async def disconnect(self) -> None:
        self.board = None
        self.changed()
        await self._holding.aclose()

    def changed(self) -> None:
        for view in self.views:
            view.refresh()

    async def close(self) -> None:
        await self._holding.aclose()
        await self.cleanup.aclose()


@contextlib.contextmanager
def _scratch_folders() -> Iterator[None]:
    """Uses temporary folders, so that a simulated run leaves the user's own files alone."""
    names = [f"XDG_{kind}_HOME" for kind in ("CONFIG", "CACHE", "STATE")]
    before = {name: os.environ[name] for name in names if name in os.environ}
    with tempfile.TemporaryDirectory(prefix="dpudeck-") as folder:
        os.environ.update({name: os.path.join(folder, name) for name in names})
        try:
            yield
        finally:
            for name in names:
                del os.environ[name]
            os.environ.update(before)

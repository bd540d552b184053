"""Asks for a board's address."""

import asyncio
from collections.abc import Sequence

from textual.widgets import Input

from demos.link.discovery import candidates, simulated_candidates
from tui.screens.dialogs import TypeOrPick
from tui.widgets.plain import named_rows
from tui.work import as_work


class PickAddress(TypeOrPick[str]):
    """Offers the boards that this computer knows of, less those `taken`. It connects to none."""

    def __init__(
        self,
        heading: str,
        text: str,
        taken: Sequence[str] = (),
        *,
        real: bool = True,
        simulated: bool = True,
    ) -> None:
        hint = "A saved name, a serial port or ssh://host; or choose with ↓"
        super().__init__(heading, text, Input(placeholder=hint))
        self._taken, self._real, self._simulated = (
            {it.strip().casefold() for it in taken},
            real,
            simulated,
        )

    @as_work()
    async def on_mount(self) -> None:
        found = await asyncio.to_thread(candidates) if self._real else []
        self._free = [each for each in found if each.address.casefold() not in self._taken]
        self._free += simulated_candidates() if self._simulated else []
        self.list.set_options(named_rows([(c.address, c.about) for c in self._free]))

    def on_input_changed(self) -> None:
        self.list.highlighted = None

    def entered(self, typed: str) -> None:
        self.dismiss(typed.strip())

    def picked(self, index: int) -> None:
        self.dismiss(self._free[index].address)

"""Asks for a board's address."""

import asyncio
from collections.abc import Callable

from textual.widgets import Input

from demos.link.discovery import Candidate
from tui.screens.dialogs import TypeOrPick
from tui.widgets.plain import named_rows
from tui.work import as_work


class PickAddress(TypeOrPick[str]):
    """Offers these boards, which are looked for once it is open. It connects to none."""

    def __init__(self, heading: str, text: str, find: Callable[[], list[Candidate]]) -> None:
        hint = "A saved name, a serial port or ssh://host; or choose with ↓"
        super().__init__(heading, text, Input(placeholder=hint))
        self._find = find

    @as_work()
    async def on_mount(self) -> None:
        self._free = await asyncio.to_thread(self._find)
        self.list.set_options(named_rows([(c.address, c.about) for c in self._free]))

    def on_input_changed(self) -> None:
        self.list.highlighted = None

    def entered(self, typed: str) -> None:
        self.dismiss(typed.strip())

    def picked(self, index: int) -> None:
        self.dismiss(self._free[index].address)

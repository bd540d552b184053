"""Ctrl+P: every screen, and every action of the one that is open.

Textual's own palette crashes when a burst of keys closes it, and lists by the alphabet.
"""

from typing import Any, NamedTuple

from textual.app import App
from textual.dom import DOMNode

from tui.destinations import DESTINATIONS
from tui.screens.dialogs import Dialogs, Search
from tui.widgets.plain import named_rows


class PaletteEntry(NamedTuple):
    title: str
    about: str
    action: str
    node: DOMNode

    def matches(self, typed: str) -> bool:
        text = f"{self.title} {self.about}".casefold()
        return all(word in text for word in typed.casefold().split())


def commands(app: App[Any]) -> list[PaletteEntry]:
    found = [
        PaletteEntry(place.title, place.summary, f"go({name!r})", app)
        for name, place in DESTINATIONS.items()
    ]
    # An action with two keys has two bindings.
    actions = {active.binding.id: active for active in app.screen.active_bindings.values()}
    for node, binding, enabled, _ in actions.values():
        if enabled and binding.id and node is not app:
            found.append(PaletteEntry(binding.description, binding.tooltip, binding.action, node))
    return [
        *found,
        PaletteEntry("Light or dark", "Switch the theme", "toggle_theme", app),
        PaletteEntry("Quit", "A running demo carries on", "quit", app),
    ]


async def open_palette(app: App[Any]) -> None:
    found = commands(app)
    rows = named_rows([(command.title, command.about) for command in found])
    search = Search("Go to", dict(zip(found, rows, strict=True)), PaletteEntry.matches)
    if command := await Dialogs(app).show(search):
        app.call_later(app.run_action, command.action, command.node)

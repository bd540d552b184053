"""What can be done from the open screen: the help (F1) and the palette (Ctrl+P)."""

from typing import Any, NamedTuple

from textual.app import App, ComposeResult
from textual.content import Content
from textual.dom import DOMNode
from textual.screen import Screen
from textual.widgets import Static

from tui.destinations import DESTINATIONS
from tui.screens.dialogs import Dialog, Dialogs, Search
from tui.text.legend import TERMS
from tui.widgets.plain import Plain, literal


class Help(Dialog[None]):
    AUTO_FOCUS = "#dialog"

    def __init__(self, screen: Screen[object]) -> None:
        super().__init__(f"Help: {screen.title}", " ".join((screen.HELP or "").split()))
        keys: dict[str, list[str]] = {"Move between controls": ["tab"], "Choose": ["⏎"]}
        for _, binding, enabled, _ in screen.active_bindings.values():
            if enabled and (binding.show or binding.id):
                names = keys.setdefault(binding.tooltip or binding.description, [])
                names.append(screen.app.get_key_display(binding))
        if sum(names.count("⏎") for names in keys.values()) > 1:
            del keys["Choose"]
        self._keys = keys

    def controls(self) -> ComposeResult:
        rows = (
            literal(f"\n{' '.join(names):10} ", "bold $text-primary") + literal(action)
            for action, names in self._keys.items()
        )
        yield Static(Content("").join(rows))
        yield Plain(
            "".join(f"\n{term}: {meaning}." for term, meaning in TERMS.items()), classes="muted"
        )

    def on_mount(self) -> None:
        box = self.query_one("#dialog")
        box.can_focus = True
        box.focus()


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
    """Textual's own crashes when a burst of keys closes it, and lists by the alphabet."""
    names = {command: (command.title, command.about) for command in commands(app)}
    if command := await Dialogs(app).show(Search("Go to", names, PaletteEntry.matches)):
        app.call_later(app.run_action, command.action, command.node)

"""F1: what this screen is for, and every key that works on it."""

from textual.app import ComposeResult
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from tui.screens.dialogs import Dialog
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

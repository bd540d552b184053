"""What the forms for building and installing share."""

from textual.binding import Binding
from textual.containers import Container
from textual.widgets import Button

DRY_RUN = Binding("f6", "go(True)", "Dry run", id="dry-run", tooltip="Show the commands")


def buttons(verb: str) -> Container:
    go = Button(verb, "primary", action="screen.go(False)")
    return Container(go, Button("Dry run", action="screen.go(True)"), classes="buttons")

"""What the wizard's steps share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from textual.containers import Container, Vertical
from textual.message import Message
from textual.widgets import Button

from assets.catalog.boards import BoardModel
from tui.screens.base import DeckScreen

if TYPE_CHECKING:
    from tui.widgets.drive_picker import DrivePicker
    from tui.widgets.image_fetcher import ImageFetcher


@dataclass
class Journey:
    """What has been settled so far."""

    model: BoardModel | None = None
    image: "ImageFetcher.Ready | None" = None
    card: "DrivePicker.Chosen | None" = None
    written: bool = False
    # The user has just said that the board is on, so its console may be tried unasked.
    powered: bool = False


class WizardStep(Vertical):
    DEFAULT_CSS = "WizardStep > .buttons { dock: bottom; }"

    @dataclass
    class Done(Message):
        step: "WizardStep"

    def __init__(self, journey: Journey, name: str) -> None:
        super().__init__(name=name)
        self.journey = journey

    @property
    def wizard(self) -> DeckScreen:
        return cast(DeckScreen, self.screen)

    @property
    def model(self) -> BoardModel:
        assert self.journey.model, "the wizard asks for the board first"
        return self.journey.model

    def show(self) -> None:
        def drawn() -> None:
            # A quick key may have moved on by now.
            if self.display:
                self.shown()

        self.display = True
        self.call_after_refresh(drawn)

    def shown(self) -> None:
        """Called each time that the step comes into view."""

    def done(self) -> None:
        self.post_message(self.Done(self))

    def offer(self, *buttons: Button) -> None:
        """Replaces the row of buttons at the foot of the step, and puts the focus on the first."""
        self.query(".buttons").remove()
        self.mount(Container(*buttons, classes="buttons"))
        if buttons and self.display:
            self.call_after_refresh(buttons[0].focus)


def jump(label: str, step: str, *, primary: bool = False) -> Button:
    return Button(label, "primary" if primary else "default", action=f"screen.step({step!r})")

"""Writes one image file to a card that the user picks."""

from pathlib import Path

from textual.app import ComposeResult

from flasher.host.safety import Policy
from tui.screens.base import DeckScreen
from tui.screens.sources import NamedImage
from tui.widgets.card_writer import CardWriter
from tui.widgets.drive_picker import DrivePicker
from tui.widgets.plain import Plain
from tui.work import start


class WriteImageScreen(DeckScreen):
    TITLE = "Write the new image"
    HELP = "Move to a card and press Enter. Nothing is erased before you confirm."

    def __init__(self, image: Path) -> None:
        super().__init__()
        self._image = image
        self._writer = CardWriter()
        self._writer.display = False
        self._question = Plain(f"Which card is for {image.name}?", classes="question")

    def body(self) -> ComposeResult:
        yield self._question
        yield self._writer

    def on_mount(self) -> None:
        start(self, self._offer())

    async def _offer(self) -> None:
        picker = DrivePicker(card_file=await self.session.card_file())
        await self.query_one("#body").mount(picker, before=self._writer)
        picker.need, picker.policy = self._image.stat().st_size, Policy().keeping(self._image)
        picker.focus()

    def on_drive_picker_chosen(self, event: DrivePicker.Chosen) -> None:
        self._writer.write_chosen(NamedImage.of_file(self._image), event)
        self.query_one(DrivePicker).display, self._writer.display = False, True

    def on_card_writer_finished(self, event: CardWriter.Finished) -> None:
        if event.declined:
            picker = self.query_one(DrivePicker)
            picker.display, self._writer.display = True, False
            picker.focus()
        else:
            verdict = "written and verified" if event.ok else "not written"
            self._question.update(f"The card is {verdict}. Esc goes back.")

"""Writes one image with another program, on Windows and macOS."""

import asyncio
from collections.abc import Callable

from textual.app import ComposeResult
from textual.containers import Container, Vertical, VerticalScroll
from textual.message import Message
from textual.widgets import Button

from assets.core.asking import NOBODY
from assets.core.errors import DeckError
from assets.core.events import ignore
from assets.system.files import for_other_programs
from dpudeck.other_writer import (
    DiscardCopyRequest,
    OpenWriterRequest,
    PreparedFile,
    PrepareFileRequest,
    discard_copy,
    open_writer,
    prepare_file,
)
from flasher.host import other_writers
from flasher.image.archive import SeveralImages
from flasher.source.naming import Source
from tui.screens.base import DeckScreen
from tui.screens.dialogs import Dialogs
from tui.widgets.activity import Activity
from tui.widgets.plain import Plain
from tui.work import start


class OtherWriterPanel(Vertical):
    """Stands for the write where dpudeck cannot reach cards: opens another program on the image."""

    DEFAULT_CSS = """
    OtherWriterPanel > VerticalScroll { height: 1fr; }
    OtherWriterPanel Activity { height: auto; }
    OtherWriterPanel Activity > VerticalScroll { max-height: 12; }
    OtherWriterPanel > .buttons { height: 2; margin: 0; }
    """

    class Written(Message):
        """The user says so. dpudeck has not read the card."""

    def __init__(self, image: Source) -> None:
        super().__init__()
        self._image = image
        self._file: PreparedFile | None = None
        self._activity = Activity()
        self._text = Plain("Preparing the file…")
        self._buttons = Container(classes="buttons")

    def compose(self) -> ComposeResult:
        yield VerticalScroll(self._text, self._activity, can_focus=False)
        yield self._buttons

    def on_mount(self) -> None:
        self._look()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        event.stop()
        if event.button.id == "written":
            start(self, self._finish())
        elif event.button.id == "again":
            self._look()
        else:
            start(self, self._open(event.button.name), on_error=self._activity.fail)

    def _look(self) -> None:
        self._activity.clear()
        start(self, self._prepare_and_offer(), on_error=self._fail)

    async def _prepare_and_offer(self) -> None:
        self._file = self._file or await self._prepare()
        written = Button("The card is written", id="written")
        writers = other_writers.installed_writers()
        for writer in writers:
            await asyncio.to_thread(writer.check_closed)
        if writers:
            names = " or ".join(each.name for each in writers)
            self._say(f"dpudeck writes cards only on Linux. Put a card in, and open {names}.")
            openers = [Button(f"Open {w.short_name}", name=w.name) for w in writers]
            await self._offer(*openers, written)
        else:
            places = "".join(f"\n  {each.name}: {each.website}" for each in other_writers.WRITERS)
            self._say(f"dpudeck writes cards only on Linux. Install one of these:{places}")
            await self._offer(Button("Look again", id="again"), written)

    async def _prepare(self) -> PreparedFile:
        request = PrepareFileRequest(source=self._image)
        try:
            file = await prepare_file(request, self._activity.emit, Dialogs(self.app))
        except SeveralImages as several:
            raise DeckError(several.kind, several.message, "Choose one.") from None
        # The copy's own "Verified" could be taken for the card's.
        self._activity.clear()
        return file

    async def _finish(self) -> None:
        await discard_copy(DiscardCopyRequest(), ignore, NOBODY)
        self.post_message(self.Written())

    async def _open(self, name: str | None) -> None:
        assert self._file
        writer = next(each for each in other_writers.WRITERS if each.name == name)
        self._activity.clear()
        self._say("")
        await open_writer(OpenWriterRequest(writer=writer, file=self._file), ignore, NOBODY)
        clicks = writer.clicks.format(image=self._file.path.name)
        self._say(f"In {writer.name}:\n{clicks}\n{other_writers.AFTERWARDS}".strip())
        self.query_one("#written").focus()

    def _say(self, text: str) -> None:
        assert self._file
        path = for_other_programs(self._file.path)
        self._text.update(f"{text}\n\nThe image is:\n{path}\n".lstrip())

    def _fail(self, error: DeckError) -> None:
        self._text.update("")
        self._activity.fail(error)
        self.call_later(self._offer, Button("Try again", id="again"))

    async def _offer(self, *buttons: Button) -> None:
        buttons[0].variant = "primary"
        await self._buttons.remove_children()
        await self._buttons.mount_all(buttons)
        buttons[0].focus()


class OtherWriterScreen(DeckScreen):
    TITLE = "Write a card"
    HELP = "dpudeck checks the image and opens the other program. You choose the card there."

    def __init__(self, image: Source, written: Callable[[], None] = lambda: None) -> None:
        """`written` is called if the user says that the card is."""
        super().__init__()
        self._written = written
        self._image = image

    def body(self) -> ComposeResult:
        yield Plain(f"Write {self._image.name} with another program", classes="question")
        yield OtherWriterPanel(self._image)

    def on_other_writer_panel_written(self) -> None:
        self._written()
        self.action_back()

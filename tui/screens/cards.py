"""Writing, verifying and backing up cards: several at once, or a stack through one reader."""

import time
from functools import partial
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Vertical
from textual.widgets import Button, Checkbox

from assets.core.errors import Misuse
from assets.core.running import stoppable
from assets.core.text import plural
from dpudeck.backup import BackupRequest
from dpudeck.flash import FlashRequest
from dpudeck.verify import VerifyRequest
from flasher.flash import CardResult
from flasher.host.drives import Drive
from flasher.host.safety import Policy
from flasher.source.fetch import UNREACHABLE, size_at_hand
from flasher.source.naming import Source
from tui.screens.base import DeckScreen
from tui.screens.dialogs import Dialog
from tui.text.legend import MARKS
from tui.widgets.card_writer import CardWriter
from tui.widgets.drive_picker import DrivePicker
from tui.widgets.form import Field
from tui.widgets.image_fetcher import ImageFetcher, SourceFields
from tui.widgets.plain import Plain
from tui.work import as_work, start

# Each action belongs to one page: the form, the work under way, or its result.
PAGE_OF = {
    "write": "form",
    "verify": "form",
    "back_up": "form",
    "stop": "busy",
    "next_card": "result",
}


class CardsScreen(DeckScreen):
    TITLE = "Cards"
    HELP = """Name an image, tick one or more cards, and write, verify or back up. For a stack of
    cards and one reader, choose Next card after each; you confirm every one. Every byte also
    covers free space. Writing while downloading starts before the checksum is known."""
    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("w", "write", "Write", id="write", tooltip="Erase, write and verify the cards"),
        Binding("v", "verify", "Verify", id="verify", tooltip="Compare the cards with the image"),
        Binding("b", "back_up", "Back up", id="back-up", tooltip="Save the card as an image"),
        Binding("x", "stop", "Stop", id="stop", tooltip="Stop the work on the cards"),
        Binding("n", "next_card", "Next card", id="next-card", tooltip="Go on to another card"),
        Binding("s", "summary", "Summary", id="summary", tooltip="List the cards written so far"),
    ]
    DEFAULT_CSS = """
    CardsScreen #form, CardsScreen #work { max-width: 110; }
    CardsScreen #form { padding-top: 1; }
    CardsScreen #work, CardsScreen ImageFetcher { display: none; }
    CardsScreen Checkbox { margin-right: 3; }
    CardsScreen DrivePicker { margin-top: 1; }
    CardsScreen #count { width: auto; }
    """

    def __init__(self, image: str = "") -> None:
        super().__init__()
        self._image = image
        self._page = "form"
        self._in_use: Source | None = None
        self._writing = False
        self._stack: list[tuple[str, CardResult]] = []
        self._exact = Checkbox("Every byte", id="exact")
        self._stream = Checkbox("Write while downloading", id="stream")
        self._heading = Plain(classes="question")
        self._count = Plain(id="count", classes="muted")
        self._writer = CardWriter()
        self._fetcher = ImageFetcher()

    def body(self) -> ComposeResult:
        self._fields = SourceFields(self.session, self._image or self.session.settings.model)
        self._picker = DrivePicker(self.session, several=True)
        with Vertical(id="form"):
            yield from self._fields.rows
            yield Field("Options", self._exact, self._stream)
            yield self._picker
            with Container(classes="buttons"):
                yield Button("Write", "primary", action="screen.write")
                yield Button("Verify", action="screen.verify")
                yield Button("Back up", action="screen.back_up")
                yield self._count
        with Vertical(id="work"):
            yield self._heading
            yield self._fetcher
            yield self._writer
            with Container(classes="buttons"):
                yield Button("Stop", id="stop", action="screen.stop")
                yield Button("Next card", "primary", id="next", action="screen.next_card")
                yield Button("Finish", id="finish", action="screen.finish")

    def on_mount(self) -> None:
        self.on_input_changed()
        (self._picker if self._fields.image.value else self._fields.image).focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "summary":
            return bool(self._stack) and self._page != "busy"
        return PAGE_OF.get(action, self._page) == self._page

    def action_back(self) -> None:
        if self._page == "form":
            self.action_finish()
        elif self._page == "busy":
            self.action_stop()
        else:
            self.action_next_card()

    @as_work()
    async def action_stop(self) -> None:
        if await self.may_stop_work():
            self._writer.stop()

    def action_next_card(self) -> None:
        self._picker.unmark()
        self._turn_to("form")

    def action_summary(self) -> None:
        self.app.push_screen(self._summary())

    def on_input_changed(self) -> None:
        self._picker.need = 0
        start(self, self._size_up(), group="size", on_error=lambda error: None)

    def on_input_submitted(self) -> None:
        self._picker.focus()

    def on_card_writer_finished(self, event: CardWriter.Finished) -> None:
        if event.declined:
            self._turn_to("form")
            return
        if self._in_use and event.error and event.error.kind in UNREACHABLE:
            self._turn_to("fetch", "The image has to come through a browser")
            self._fetcher.take_over(self._in_use, event.error)
            return
        if self._writing and self._in_use:
            self._stack += [(self._in_use.name, card) for card in event.results]
            self._count.update(self._tally())
        failed = sum(bool(card.error) for card in event.results)
        heading = f"{failed} of {plural(len(event.results), 'card')} failed" if failed else "Done"
        self._turn_to("result", "That did not finish" if event.error else heading)

    def on_image_fetcher_ready(self) -> None:
        self._turn_to("form")
        self.notify("The image is ready. Nothing has been written yet.")

    async def _size_up(self) -> None:
        """Lets the list mark the cards that are too small, or that hold the image."""
        if self._fields.image.value.strip():
            source = await self._fields.named()
            self._picker.policy = Policy().keeping(source.path)
            self._picker.need = await stoppable(partial(size_at_hand, source))

    def _marked(self) -> list[Drive]:
        if drives := self._picker.marked:
            return drives
        raise Misuse("no-card", "No card is chosen.", "Move to one in the list, or tick several.")

    @as_work()
    async def action_write(self) -> None:
        image, drives = await self._fields.named(), self._marked()
        self._picker.policy = Policy().keeping(image.path)
        policy = await self._picker.admit(drives)
        self._begin(f"Writing {image.name}", image, writing=True)
        request = FlashRequest(
            source=image,
            member=self._writer.members.get(image, ""),
            devices=tuple(drives),
            exact=self._exact.value,
            stream=self._stream.value,
            allow_fixed=policy.allow_fixed,
            allow_large=policy.allow_large,
        )
        self._writer.write(request)

    @as_work()
    async def action_verify(self) -> None:
        image, drives = await self._fields.named(), self._marked()
        self._begin(f"Comparing with {image.name}", image)
        request = VerifyRequest(
            source=image,
            member=self._writer.members.get(image, ""),
            devices=tuple(drives),
            exact=self._exact.value,
        )
        self._writer.verify(request)

    @as_work()
    async def action_back_up(self) -> None:
        drive, *more = self._marked()
        if more:
            raise Misuse("several-cards", "A backup is of one card.", "Untick the others.")
        usual = Path.cwd() / time.strftime("card-%Y%m%d-%H%M.img.gz")
        if file := await self.dialogs.path("Back up", f"Save {drive.name} as:", usual):
            self._begin(f"Backing up {drive.name}", None)
            request = BackupRequest(device=drive, file=str(file), exact=self._exact.value)
            self._writer.back_up(request)

    def _begin(self, heading: str, image: Source | None, *, writing: bool = False) -> None:
        self._in_use, self._writing = image, writing
        self._turn_to("busy", heading)

    def _turn_to(self, page: str, heading: str = "") -> None:
        self._page = page
        self._heading.update(heading)
        self._fetcher.stop()
        self.query_one("#form").display = page == "form"
        self.query_one("#work").display = page != "form"
        self._fetcher.display, self._writer.display = page == "fetch", page != "fetch"
        for name, shown_on in (("stop", "busy"), ("next", "result"), ("finish", "result")):
            self.query_one(f"#{name}").display = page == shown_on
        self.set_focus(None)
        if page == "form":
            self._picker.focus()
        elif page == "result":
            self.query_one("#next").focus()
        self.refresh_bindings()

    @as_work("leave")
    async def action_finish(self) -> None:
        if len(self._stack) > 1:
            await self.dialogs.show(self._summary())
        await self._leave()

    def _tally(self) -> str:
        failed = sum(bool(card.error) for _, card in self._stack)
        return f"{plural(len(self._stack) - failed, 'card')} verified, {failed} failed"

    def _summary(self) -> Dialog[None]:
        lines = [
            f"{MARKS['failed']} {number}. {card.error.message}"
            if card.error
            else f"{MARKS['done']} {number}. {image} on {card.device}"
            for number, (image, card) in enumerate(self._stack, 1)
        ]
        return Dialog(self._tally(), "\n".join(lines))

"""Writes ready cards, or image files of them, and lists which is which."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import Checkbox, Input

from assets.core.errors import Misuse
from demos.agent.protocol import MODE
from demos.ready.batch import ReadyBatch
from demos.ready.wishes import Wishes
from dpudeck.flash import FlashRequest
from flasher.host.drives import WRITES_CARDS, Drive
from flasher.host.safety import Policy
from flasher.source.naming import Source
from tui.screens.base import DeckScreen
from tui.screens.other_writer import OtherWriterScreen
from tui.widgets.card_writer import CardWriter
from tui.widgets.drive_picker import DrivePicker
from tui.widgets.form import Field, FileField, path_in
from tui.widgets.plain import Plain
from tui.work import as_work

ELSEWHERE = (
    "Press Ctrl+S to save an image file for each board. dpudeck then opens Raspberry Pi Imager "
    "or balenaEtcher on each."
)


class ReadyCardsScreen(DeckScreen):
    TITLE = "Ready cards"
    HELP = """Each card gets its own name, address, keys and playlist, and its board comes up with
    no laptop and no cable. It needs an image, or a show whose roles have models.
    Names and addresses go to the ticked cards
    from the top down. With a show, the names pick its roles."""
    BINDINGS = [
        Binding("ctrl+r", "write", "Write", id="write", tooltip="Erase and write the ticked cards"),
        Binding("ctrl+s", "save", "Save as files", id="save", tooltip="For another card writer"),
        Binding("w", "other_writer", "Write a file to a card", id="other-writer"),
    ]
    DEFAULT_CSS = """
    ReadyCardsScreen #form, ReadyCardsScreen #elsewhere { margin-top: 1; }
    """

    def __init__(
        self,
        image: str = "",
        show: Path | None = None,
        written: Callable[[bool], None] = lambda verified: None,
    ) -> None:
        """`written` is called once all the cards of a run are, with whether dpudeck read them."""
        super().__init__()
        self._written = written
        self._image = Input(image, placeholder="Each role's own; or such as u96v2, or a file")
        self._show = Input(str(show or ""), placeholder="None: no playlist", id="show")
        usual = "The show's boards, first those that have no card" if show else "left, right"
        self._names = Input(placeholder=usual)
        self._ips = Input(placeholder="DHCP, or such as 192.168.7.21/24, 192.168.7.22/24")
        self._wifi = Input(placeholder="None, or a 2.4 GHz network for an Ultra96")
        self._mode = Input(placeholder=f"{MODE}, unless the show gives one", id="mode")
        self._lockdown = Checkbox("Close to visitors, with a new password", True)
        self._spare = Checkbox("For the roles named, whose boards stay as they are")
        self._writer = CardWriter()
        self._writer.display = self._writing = False
        self._as_files = False
        # The files that another program has yet to put on a card.
        self._waiting: list[Path] = []
        self._next = Plain(classes="question")

    def body(self) -> ComposeResult:
        self._picker = DrivePicker(self.session, several=True)
        with Vertical(id="form"):
            yield FileField("Image", self._image)
            yield FileField("Show", self._show, [".toml"])
            yield Field("Names", self._names)
            yield Field("Addresses", self._ips)
            yield Field("Wi-Fi", self._wifi)
            yield Field("Display mode", self._mode)
            yield Field("Lock-down", self._lockdown)
            yield Field("Spares", self._spare)
            yield self._picker if WRITES_CARDS else Plain(ELSEWHERE, id="elsewhere")
        yield self._writer
        yield self._next

    def on_mount(self) -> None:
        self._wait_for([])
        if self._image.value or self._show.value:
            self._names.focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("write", "save"):
            return not self._writer.display and (WRITES_CARDS or action == "save")
        return action != "other_writer" or bool(self._waiting)

    def on_input_submitted(self) -> None:
        self.focus_next()

    def action_other_writer(self) -> None:
        file, *others = self._waiting

        def written() -> None:
            self._wait_for(others, "That was the last file. Esc goes back.")
            if not others:
                self._written(False)

        self.app.push_screen(OtherWriterScreen(Source(file.name, path=file), written))

    def _wait_for(self, files: list[Path], otherwise: str = "") -> None:
        prompt = f"Press w to put {files[0].name} on a card." if files else otherwise
        self._waiting, self._next.display = files, bool(prompt)
        self._next.update(prompt)
        self.refresh_bindings()

    def action_back(self) -> None:
        if self._writer.display and not self._writing:
            self._show_writer(False)
        else:
            super().action_back()

    @as_work()
    async def action_write(self) -> None:
        if not (drives := self._picker.marked):
            raise Misuse("usage", "No card is ticked.", "Tab to the drives, and press Space.")
        request = self._request(await self._picker.admit(drives), devices=tuple(drives))
        self._begin(request)

    @as_work()
    async def action_save(self) -> None:
        request = self._request(Policy())
        wishes = Wishes(
            names=request.names, ips=request.ips, show=request.show, spare=request.spare
        )
        # Only to name the files: the verb plans the same cards again.
        image = self._image.value.strip() or None
        cards = (await asyncio.to_thread(ReadyBatch, wishes, None, image)).cards
        question = "In which folder?"
        if folder := await self.dialogs.path("Save as files", question, Path.cwd(), folders=True):
            files = tuple(folder / f"{card.hostname()}.img.gz" for card in cards)
            self._begin(self._request(Policy(), files=files))

    def _request(
        self, policy: Policy, devices: tuple[Drive, ...] = (), files: tuple[Path, ...] = ()
    ) -> FlashRequest:
        if not ((source := self._image.value).strip() or path_in(self, "show")):
            fix = "Type a board, such as u96v2, or a file. Or name a show whose roles have models."
            raise Misuse("usage", "There is no image.", fix)
        return FlashRequest(
            source=source if source.strip() else None,
            member=self._writer.members.get(source, ""),
            devices=devices,
            files=files,
            allow_fixed=policy.allow_fixed,
            allow_large=policy.allow_large,
            names=_listed(self._names),
            ips=_listed(self._ips),
            show=path_in(self, "show"),
            spare=self._spare.value,
            wifi=self._wifi.value if self._wifi.value.strip() else None,
            # With a mode, even a form that is otherwise blank makes a ready card.
            mode=self._mode.value.strip() or MODE,
            lockdown="ask" if self._lockdown.value else "off",
        )

    def _begin(self, request: FlashRequest) -> None:
        self._as_files = bool(request.files)
        self._show_writer(True)
        self._writer.write(request)

    def _show_writer(self, shown: bool) -> None:
        self._writer.display = self._writing = shown
        form = self.query_one("#form")
        form.display, form.disabled = not shown, shown
        self.set_focus(None if shown else self._names)
        self._wait_for([])

    def on_card_writer_finished(self, finished: CardWriter.Finished) -> None:
        self._writing = False
        if finished.declined:
            self._show_writer(False)
        elif self._as_files and not WRITES_CARDS:
            self._wait_for([Path(card.device) for card in finished.results if not card.error])
        elif finished.ok and not self._as_files:
            self._written(True)


def _listed(box: Input) -> tuple[str, ...]:
    return tuple(part.strip() for part in box.value.split(",") if part.strip())

"""Names an image and gets it ready: the download, or a file from a browser, and the checks."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.message import Message
from textual.suggester import SuggestFromList
from textual.widgets import Button, Input
from textual.worker import get_current_worker

from assets.catalog.boards import board_models
from assets.core.asking import NOBODY
from assets.core.errors import DeckError, Misuse
from assets.core.events import Event, Step
from assets.core.links import without_password
from assets.core.text import size
from assets.net.cache import stamp
from dpudeck.images import FetchRequest, fetch
from flasher.source import licence_form
from flasher.source.fetch import UNREACHABLE, downloads_dir
from flasher.source.naming import Source, board_source, parse_source
from tui.session import Session
from tui.widgets.activity import Activity
from tui.widgets.form import FileField
from tui.widgets.plain import Plain
from tui.work import start


async def named_image(session: Session, text: str, checksum: str | None = None) -> Source:
    """Under `--sim`, a board's name stands for the simulator's image."""
    source = await asyncio.to_thread(parse_source, text, checksum)
    if not (session.simulated and source.board):
        return source
    served = board_source((await session.kit()).model(source.board))
    return replace(served, checksum=source.checksum) if checksum else served


class SourceFields:
    """The two rows of a form that name an image."""

    def __init__(self, session: Session, text: str = "") -> None:
        boards = [model.board for model in board_models()]
        self._session = session
        self.image = Input(
            text,
            f"{', '.join(boards)}, a link or a file",
            suggester=SuggestFromList(boards, case_sensitive=False),
            id="image",
        )
        hint = "MD5, SHA or their file, if not beside the image"
        self.checksum = Input(placeholder=hint, id="checksum")
        self.rows = (FileField("Image", self.image), FileField("Checksum", self.checksum))

    async def named(self) -> Source:
        text, checksum = self.image.value, self.checksum.value.strip() or None
        if not text.strip():
            self.image.focus()
            raise Misuse("no-source", "No image is named.", "Type a board, a link or a file.")
        return await named_image(self._session, text, checksum)


class ImageFetcher(Vertical):
    DEFAULT_CSS = """
    ImageFetcher, ImageFetcher > Activity, ImageFetcher > #by-hand { height: auto; }
    ImageFetcher > Activity { max-height: 9; }
    ImageFetcher > Activity > VerticalScroll { max-height: 9; }
    ImageFetcher #link { margin: 1 0; }
    ImageFetcher > #by-hand, ImageFetcher > #again { display: none; }
    ImageFetcher #again { layout: horizontal; height: 1; margin-top: 1; }
    ImageFetcher #again > Button { margin-right: 2; }
    """

    @dataclass
    class Ready(Message):
        """`size` is what a card must hold, or 0 until one of several images is chosen."""

        source: Source
        path: Path
        size: int

    class Failed(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        # The one that failed last, which the buttons act on.
        self._image = Source("")
        self._outcome = ""
        self._activity = Activity()
        self._link = Plain(id="link")
        self._saved = Input(placeholder="its path, then Enter", id="saved")
        self._by_hand = Vertical(self._link, FileField("Saved file", self._saved), id="by-hand")
        self._retry = Button("Try again", id="retry")
        self._copy = Button("Copy link", id="copy")
        self._open = Button("Open in browser", "primary", id="open")
        # The state of the files in Downloads that were tried last.
        self._tried: list[tuple[int, ...]] = []
        self._again = Container(self._open, self._retry, self._copy, id="again")

    def compose(self) -> ComposeResult:
        yield self._activity
        yield self._by_hand
        yield self._again

    def on_mount(self) -> None:
        self.set_interval(1, self._watch_downloads)

    @property
    def caption(self) -> str:
        """The state in one line."""
        if self._outcome:
            return self._outcome
        if meter := self._activity.meter:
            return f"{meter.label}: {meter.caption(time.monotonic())}"
        return "Getting the image…"

    def begin(self, image: Source) -> None:
        self._by_hand.display = False
        self._run(image)

    def get_clips(self, board: str) -> None:
        self.stop()
        work = fetch(FetchRequest(source=board, clips=True), self._activity.emit, NOBODY)
        start(self, work, on_error=self._activity.fail)

    def stop(self) -> None:
        """Stops the download, and keeps what has arrived."""
        self.workers.cancel_node(self)
        self._outcome = ""
        self._by_hand.display = self._again.display = False
        self._activity.clear()

    def focus_control(self) -> None:
        if all(node.display for node in self._again.ancestors_with_self):
            (self._open if self._open.display else self._retry).focus()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        event.stop()
        if event.button is self._retry:
            self.begin(self._image)
        elif event.button is self._open:
            self.app.open_url(self._image.url)
            self.notify("If no browser opens, copy the link.")
        else:
            self.app.copy_to_clipboard(without_password(self._image.url))
            self.notify("Copied, if this terminal allows that.")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if event.value.strip():
            self._run(self._image, saved=event.value)

    def _watch_downloads(self) -> None:
        if self._again.display and self._image.form_file:
            files = licence_form.saved_files(self._image, downloads_dir(), settled=True)
            tried, self._tried = self._tried, [stamp(file) for file in files]
            if files and self._tried != tried:
                self.begin(self._image)

    def _run(self, image: Source, saved: str | None = None) -> None:
        self._outcome = ""
        self._again.display = False
        self._activity.clear()
        start(self, self._prepare(image, saved), on_error=partial(self.take_over, image))

    async def _prepare(self, source: Source, saved: str | None) -> None:
        worker = get_current_worker()

        def emit(event: Event) -> None:
            if not worker.is_cancelled:
                self._activity.emit(event)

        self._activity.emit(Step(source.name, "running"))
        result = await fetch(FetchRequest(source=source, saved=saved), emit, NOBODY)
        if result.not_writable and result.not_writable.kind != "several-images":
            raise result.not_writable
        need = result.need
        card = f"{source.card_gb} GB" if source.card_gb * 1e9 > need else size(need)
        detail = f"needs a card of {card} or more" if need else "holds several images"
        self._activity.emit(Step(source.name, "done", detail))
        self._by_hand.display = False
        assert result.path, "only clips have none"
        self._outcome = "The image is ready."
        if source.is_own_evidence and not result.matched:
            passed = f", but passed xz's own {result.xz_check}" if result.xz_check else ""
            self._outcome += f" It has no published checksum{passed}."
        self.post_message(self.Ready(source, result.path, need))

    def take_over(self, image: Source, error: DeckError) -> None:
        """Offers the ways round a download that failed, here or elsewhere."""
        self._image, self._outcome = image, error.message
        self._activity.clear()
        link, form_file = without_password(image.url), image.form_file
        if error.kind == licence_form.KIND:
            self._activity.emit(Step(f"Waiting for {form_file}", "running"))
        elif error.kind == "web-page":
            self._activity.fail(DeckError(error.kind, error.message, ""))
        else:
            self._activity.fail(error)
        if form_file:
            self._link.update(
                "AMD asks you to sign in and accept its licence, so this download needs a "
                f"browser:\n{link}\n\nSave it in {downloads_dir()}. dpudeck then carries on."
            )
            self._by_hand.display = True
        elif error.kind in UNREACHABLE:
            then = f"\n\nNo file in {downloads_dir()} has its checksum yet. Save it there."
            self._link.update(
                f"Open this link in a browser and save the file:\n{link}"
                f"{then if image.checksum else ''}"
            )
            self._by_hand.display = True
        self._open.display = bool(form_file)
        # A download that fails looks in Downloads.
        searches = error.kind == "web-page" and image.checksum
        self._retry.label = "Search Downloads" if searches else "Try again"
        self._copy.display = self._by_hand.display
        self._again.display = True
        self.focus_control()
        self.post_message(self.Failed())

"""The user's own model or script: the form that starts it, and what `inspect` says of a model."""

import shlex
from pathlib import Path

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Checkbox, Input, Select

from assets.core.errors import Misuse
from assets.core.events import ignore
from assets.files.paths import typed_path
from demos.inference.setup import PICTURE_ENDINGS
from demos.own.settings import CHOICES
from demos.run.choice import kind_of
from dpudeck.inspect_model import InspectRequest, inspect
from dpudeck.run import RunRequest
from tui.screens.base import DeckScreen
from tui.text.inspection import inspection_rows
from tui.widgets.form import CLIPS, Field, FileField, Form, path_in, text_in
from tui.widgets.plain import Plain
from tui.work import as_work

LABEL_FILES = (".txt", ".names", ".yaml", ".yml")
AS_USUAL = "from its settings, or its shapes"


class OwnDemoForm(Form[RunRequest]):
    def __init__(self, last: RunRequest) -> None:
        self._last, self._is_model = last, kind_of(last.demo) == "model"
        text = "Only the files that have changed are sent. Every field may stay empty."
        super().__init__(f"Run {Path(last.demo).name}", text)
        self.BUTTONS = {"Start": "accept", **({"Inspect": "inspect"} if self._is_model else {})}

    def fields(self) -> ComposeResult:
        last = self._last
        hint = "camera, clip, picture or folder"
        if not self._is_model:
            yield Field("Its words", Input(shlex.join(last.words), id="words"))
            hint = "for {source} among its words"
        source = Input(last.source or "", placeholder=hint, id="source")
        yield FileField("Source", source, (*CLIPS, *PICTURE_ENDINGS), folders=True)
        if self._is_model:
            yield from self._model_fields()
        yield Field("Watch", Checkbox("Start again when its files change", last.watch, id="watch"))

    def _model_fields(self) -> ComposeResult:
        last = self._last
        labels = Input(str(last.labels or ""), placeholder="one a line, or YAML", id="labels")
        yield FileField("Labels", labels, LABEL_FILES)
        for key in ("family", "scaling"):
            options = [(AS_USUAL, ""), *((name, name) for name in CHOICES[key])]
            value = getattr(last, key) or ""
            yield Field(key.title(), Select(options, value=value, allow_blank=False, id=key))
        save = Input(str(last.save or ""), placeholder="a folder for the results", id="save")
        yield FileField("Save to", save, folders=True)

    def read(self) -> RunRequest:
        # A backslash stays as it is, as in a Windows path.
        splitter = shlex.shlex(text_in(self, "words"), posix=True)
        splitter.whitespace_split, splitter.escape, splitter.commenters = True, "", ""
        try:
            words = list(splitter)
        except ValueError as error:
            raise Misuse("usage", "A quote among the words is not closed.", "Close it.") from error
        source = text_in(self, "source")
        return RunRequest(
            demo=self._last.demo,
            source=str(typed_path(source)) if source and typed_path(source).exists() else source,
            labels=path_in(self, "labels"),
            family=text_in(self, "family") or None,
            scaling=text_in(self, "scaling") or None,
            save=path_in(self, "save"),
            words=tuple(words),
            watch=self.query_one("#watch", Checkbox).value,
        )

    def action_inspect(self) -> None:
        asked = self.read()
        request = InspectRequest(
            model=asked.demo,
            labels=asked.labels,
            family=asked.family,
            scaling=asked.scaling,
            board=self._last.board,
        )
        self.app.push_screen(InspectScreen(request))


class InspectScreen(DeckScreen):
    TITLE = "Inspect"
    HELP = """What the model takes and gives, how it would be decoded, and whether it fits the
    board. s saves its settings in a small file beside it, where you can change its anchors,
    scaling, colour order and thresholds."""
    BINDINGS = [
        Binding("s", "save", "Save settings", id="save", tooltip="Write them beside the model")
    ]
    DEFAULT_CSS = """
    InspectScreen #rows > Horizontal { height: auto; }
    InspectScreen #rows .muted { width: 10; }
    InspectScreen #rows .text { width: 1fr; }
    """

    def __init__(self, request: InspectRequest) -> None:
        super().__init__()
        self._request, self._rows = request, VerticalScroll(id="rows")

    def body(self) -> ComposeResult:
        yield self._rows

    def on_mount(self) -> None:
        self._inspect(self._request, False)

    def action_save(self) -> None:
        self._inspect(self._request, True)

    @as_work()
    async def _inspect(self, request: InspectRequest, write: bool) -> None:
        found = await inspect(replace(request, write=write), ignore, self.dialogs)
        await self._rows.remove_children()
        await self._rows.mount_all(
            Horizontal(Plain(heading, classes="muted"), Plain(text, classes="text"))
            for heading, text in inspection_rows(found)
        )

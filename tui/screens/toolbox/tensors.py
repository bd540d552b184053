"""Strips or adds a deep-learning processor's padding."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Checkbox, Input, Select

from assets.core.errors import DeckError, Misuse
from assets.core.events import Note, Step
from dpudeck.tensors import TensorRequest, convert_tensor
from toolbox.tensors.layout import TYPES, parse_layout
from tui.screens.base import DeckScreen
from tui.screens.dialogs import Declined, buttons
from tui.widgets.activity import Activity
from tui.widgets.form import Field, FileField, path_in, text_in, whole_number_in
from tui.widgets.plain import Plain
from tui.work import start

HINT = "Give the shape and the threads to see the sizes."


class TensorsScreen(DeckScreen):
    TITLE = "Tensors"
    HELP = """MathWorks' deep-learning processor keeps a tensor in memory as one vector, with zero \
planes added along z. Unpad turns that vector into the real tensor, and Pad does the reverse.

The input is .npy, a column of text, or raw little-endian binary of the stated type."""
    AUTO_FOCUS = "#source"
    BINDINGS = [
        Binding("f5", "convert(False)", "Unpad", id="unpad", tooltip="Strip the padding"),
        Binding("f6", "convert(True)", "Pad", id="pad", tooltip="Add the padding"),
        Binding("tab", "app.focus_next", "Next field", priority=True),
    ]
    DEFAULT_CSS = "TensorsScreen #sizes, TensorsScreen Activity { margin-top: 1; }"

    def body(self) -> ComposeResult:
        yield Plain("Convert between a padded vector and the real tensor", classes="question")
        yield FileField(
            "File", Input(placeholder=".npy, a text column, or raw binary", id="source")
        )
        yield Field("Shape", Input(placeholder="The real tensor, such as 10x10x5", id="shape"))
        yield Field("Threads", Input(placeholder="ConvThreadNumber, such as 9", id="threads"))
        yield Field("Frames", Input("1", id="frames"))
        yield Field("Type", Select.from_values(TYPES, prompt="As in the file (.npy or text)"))
        yield Field("Order", Checkbox("The file to pad has x fastest, as MATLAB's A(:)"))
        yield FileField("Save as", Input(placeholder="A .npy, .csv or .bin file", id="target"))
        yield Plain(HINT, id="sizes", classes="muted")
        yield buttons({"Unpad": "convert(False)", "Pad": "convert(True)"})
        yield Activity()

    def on_input_changed(self) -> None:
        try:
            layout = parse_layout(text_in(self, "shape"), *self._counts())
            text = f"{layout.describe(True)}: {layout.values(False)} values, "
            text += f"{layout.values(True)} in memory."
        except DeckError:
            text = HINT
        self.query_one("#sizes", Plain).update(text)

    def on_input_submitted(self) -> None:
        self.focus_next()

    def action_convert(self, pad: bool) -> None:
        start(self, self._convert(pad), on_error=self.query_one(Activity).fail)

    def _counts(self) -> tuple[int, int]:
        """Returns the numbers of threads and of frames."""
        return whole_number_in(self, "threads", 0), whole_number_in(self, "frames", 1)

    async def _convert(self, pad: bool) -> None:
        activity = self.query_one(Activity)
        activity.clear()
        source, target = path_in(self, "source"), path_in(self, "target")
        if not (source and target):
            raise Misuse("no-file", "A file name is missing.", "Fill in 'File' and 'Save as'.")
        threads, frames = self._counts()
        request = TensorRequest(
            pad=pad,
            file=source,
            output=target,
            shape=text_in(self, "shape"),
            threads=threads,
            frames=frames,
            kind=self.query_one(Select).selection,
            column_major=self.query_one(Checkbox).value,
        )
        name = "Pad" if pad else "Unpad"
        activity.emit(Step(name, "running"))
        try:
            result = await convert_tensor(request, activity.emit, self.dialogs)
        except Declined:
            activity.clear()
            return
        activity.emit(Step(name, "done", result.summary))
        for note in result.notes:
            activity.emit(Note(note))

"""Choosing a demo's model, source, threads, mode and time limit."""

from textual.app import ComposeResult
from textual.containers import Container
from textual.suggester import SuggestFromList
from textual.widgets import Button, Input, Select

from assets.core.durations import parse_duration
from assets.core.errors import DeckError
from demos.run.choice import Choice, canonical, check_demo, title
from demos.run.inventory import Inventory
from tui.screens.dialogs import Dialog
from tui.widgets.file_field import CLIPS, FileField
from tui.widgets.form import Field, whole_number
from tui.widgets.plain import Plain, literal

OTHER_SOURCE = "a video file here, or camera:N"


class DemoOptions(Dialog[Choice]):
    AUTO_FOCUS = "Select, Input, Button"
    DEFAULT_CSS = """
    DemoOptions #dialog Field { margin: 0; }
    DemoOptions #dialog > Plain:first-child { margin-bottom: 1; }
    """

    def __init__(self, choice: Choice, inventory: Inventory) -> None:
        self._demo = check_demo(choice)
        super().__init__(title(choice), self._demo.talking_point)
        self._choice, self._inventory = choice, inventory

    def controls(self) -> ComposeResult:
        demo, choice = self._demo, self._choice
        if models := self._inventory.models(demo):
            model = choice.model if choice.model in models else models[0]
            options = [(literal(name), name) for name in models]
            yield Field("Model", Select(options, value=model, allow_blank=False, id="model"))
        if demo.takes_source:
            sources = [("The usual one", "")]
            if demo.takes_camera:
                sources.append(("Camera", "camera"))
            sources += [(clip.rpartition("/")[2], clip) for clip in self._inventory.clips]
            options = [(literal(name), source) for name, source in sources]
            yield Field("Source", Select(options, allow_blank=False, id="source"))
            yield FileField("or your own", Input(placeholder=OTHER_SOURCE, id="other"), CLIPS)
        if demo.takes_threads:
            threads = Input(str(choice.threads or demo.threads), id="threads")
            yield Field("Threads", threads)
        if demo.display:
            modes = SuggestFromList(["640x480", "1280x720", "1920x1080"])
            yield Field("Monitor mode", Input(placeholder="as set up", suggester=modes, id="mode"))
        yield Field("Stop after", Input(placeholder="never, or such as 90 s or 8 h", id="limit"))
        yield Plain(id="wrong", classes="bad")
        yield Container(Button("Start", "primary"), classes="buttons")

    def _value(self, name: str) -> str:
        fields = (field for field in self.query(f"#{name}") if isinstance(field, Input | Select))
        return next((str(field.value).strip() for field in fields), "")

    def on_input_submitted(self) -> None:
        self.on_button_pressed()

    def on_button_pressed(self) -> None:
        model, threads, mode, limit = map(self._value, ("model", "threads", "mode", "limit"))
        try:
            choice = Choice(
                f"{self._demo.id}:{model}" if model else self._demo.id,
                self._value("other") or self._value("source") or None,
                whole_number(threads),
                mode or None,
                parse_duration(limit) if limit else None,
            )
            self.dismiss(canonical(choice))
        except DeckError as error:
            self.query_one("#wrong", Plain).update(f"{error.message} {error.fix}")

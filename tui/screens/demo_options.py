"""Choosing a demo's model, source, threads, mode and time limit."""

from textual.app import ComposeResult
from textual.suggester import SuggestFromList
from textual.widgets import Input, Select

from assets.core.durations import parse_duration
from demos.run.choice import Choice, canonical, check_demo, title
from demos.run.inventory import Inventory
from tui.widgets.file_field import CLIPS, FileField
from tui.widgets.form import Field, Form, text_in, whole_number_in
from tui.widgets.plain import literal

OTHER_SOURCE = "a video file here, or camera:N"


class DemoOptions(Form[Choice]):
    AUTO_FOCUS = "Select, Input"
    BUTTONS = {"Start": "accept"}

    def __init__(self, choice: Choice, inventory: Inventory) -> None:
        self._demo = check_demo(choice)
        super().__init__(title(choice), self._demo.talking_point)
        self._choice, self._inventory = choice, inventory

    def fields(self) -> ComposeResult:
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
            yield Field("Threads", Input(str(choice.threads or demo.threads), id="threads"))
        if demo.display:
            modes = SuggestFromList(["640x480", "1280x720", "1920x1080"])
            yield Field("Monitor mode", Input(placeholder="as set up", suggester=modes, id="mode"))
        yield Field("Stop after", Input(placeholder="never, or such as 90 s or 8 h", id="limit"))

    def read(self) -> Choice:
        model, limit = text_in(self, "model"), text_in(self, "limit")
        choice = Choice(
            f"{self._demo.id}:{model}" if model else self._demo.id,
            text_in(self, "other") or text_in(self, "source") or None,
            whole_number_in(self, "threads", None),
            text_in(self, "mode") or None,
            parse_duration(limit) if limit else None,
        )
        return canonical(choice)

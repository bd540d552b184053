"""Choosing a demo: the list of them, and the form for one's options."""

from textual.app import ComposeResult
from textual.content import Content
from textual.suggester import SuggestFromList
from textual.widgets import Input, OptionList, Select
from textual.widgets.option_list import Option

from assets.core.durations import parse_duration
from demos.run.choice import Choice, canonical, check_demo, matches, menu_choices, title
from demos.run.inventory import Inventory
from tui.widgets.form import CLIPS, Field, FileField, Form, text_in, whole_number_in
from tui.widgets.plain import literal

OTHER_SOURCE = "a video file here, or camera:N"


class DemoList(OptionList):
    """The demos, grouped, with the running one marked and the impossible ones greyed."""

    DEFAULT_CSS = "DemoList { height: 1fr; }"

    def __init__(self) -> None:
        super().__init__(classes="one-line")
        self._choices = {choice.demo: choice for choice in menu_choices()}
        # The paths of the user's own models and scripts, by their names as demos.
        self._own: dict[str, str] = {}
        self._drawn: tuple[str, Inventory | None, str | None, bool] | None = None

    @property
    def chosen(self) -> Choice | None:
        option = self.highlighted_option
        return self._choices.get(option.id or "") if option else None

    @property
    def chosen_own(self) -> str | None:
        option = self.highlighted_option
        return option.id if option and option.id in self._own else None

    def add_own(self, name: str, path: str) -> None:
        """Puts it first, where the highlight then goes."""
        self._own = {name: path} | self._own | {name: path}
        self._drawn = None

    def line_of(self, demo: str | None) -> Choice | None:
        """Returns the line that stands for a running demo, which may have another model."""
        return (
            self._choices.get(demo or "")
            or self._choices.get(Choice(demo or "").id)
            or next((choice for choice in self._choices.values() if choice.id == demo), None)
        )

    def draw(self, search: str, inventory: Inventory | None, running: str | None) -> None:
        """Lays the list out. A narrow screen shows the talking point only below the list."""
        playing, roomy = self.line_of(running), self.size.width >= 100
        if self._drawn == (search, inventory, running, roomy):
            return
        searched = not self._drawn or self._drawn[0] != search
        self._drawn = search, inventory, running, roomy
        # A demo's own name leads to it, though others mention the word.
        before = self.line_of(search.strip().lower()) if searched else self.chosen
        options: list[Option] = []
        group, highlighted = "", 1
        for name, path in self._own.items():
            if search.strip().casefold() in path.casefold():
                options = options or [_heading("From this computer")]
                if name == self.chosen_own and not searched:
                    highlighted = len(options)
                options.append(Option(_row(name, path, playing=name == running), name))
        for choice in self._choices.values():
            demo = check_demo(choice)
            if matches(choice, search) and (not inventory or inventory.offers(demo)):
                if group != (group := demo.group):
                    options.append(_heading(group))
                if choice == before:
                    highlighted = len(options)
                reason = inventory.why_not(choice) if inventory else None
                line = _line(choice, reason, playing=choice == playing, talk=roomy)
                options.append(Option(line, choice.demo))
        self.set_options(options or [Option(literal("No demo matches that."), disabled=True)])
        if options:
            self.highlighted = highlighted


def _heading(group: str) -> Option:
    return Option(literal(group, "bold $text-muted"), disabled=True)


def _row(title: str, about: str, *, playing: bool, ink: str = "") -> Content:
    name = f"{'▶' if playing else ' '} {title:30} "
    return literal(name, ink or ("bold" if playing else "")) + literal(about, "dim")


def _line(choice: Choice, reason: str | None, *, playing: bool, talk: bool) -> Content:
    demo = check_demo(choice)
    if reason:
        return _row(demo.title, f"cannot run: {reason}", playing=playing, ink="dim")
    about = f"{choice.demo:42}{demo.talking_point}" if talk else choice.demo
    return _row(demo.title, about, playing=playing)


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

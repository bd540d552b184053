"""Choosing a demo: the list of them, and the form for one's options."""

from textual.app import ComposeResult
from textual.content import Content
from textual.suggester import SuggestFromList
from textual.widgets import Input, OptionList, Select
from textual.widgets.option_list import Option

from assets.core.durations import parse_duration
from demos.run.choice import Choice, canonical, matches, menu_choices, title
from demos.run.inventory import Inventory
from dpudeck.run import RunRequest
from tui.widgets.form import CLIPS, Field, FileField, Form, text_in, whole_number_in
from tui.widgets.plain import literal

OTHER_SOURCE = "a video file here, or camera:N"


class DemoList(OptionList):
    """The demos, grouped, with the running one marked and the impossible ones greyed."""

    DEFAULT_CSS = "DemoList { height: 1fr; }"

    def __init__(self) -> None:
        super().__init__(classes="one-line")
        self._choices = {choice.demo: choice for choice in menu_choices()}
        # How each of the user's models and scripts was last started, by its name as a demo.
        self.own: dict[str, RunRequest] = {}
        self._drawn: tuple[str, Inventory | None, str | None, bool] | None = None

    @property
    def chosen(self) -> str | None:
        """The highlighted demo's name."""
        return self.highlighted_option.id if self.highlighted_option else None

    def add_own(self, name: str, request: RunRequest) -> None:
        """Puts it first, where the highlight then goes."""
        self.own.pop(name, None)
        self.own = {name: request} | self.own
        self._drawn = None

    def line_of(self, demo: str | None) -> str | None:
        """Returns the name of the line for a running demo, which may have another model."""
        variants = (name for name, choice in self._choices.items() if choice.id == demo)
        names = (demo, Choice(demo or "").id, *variants)
        return next((name for name in names if name in self.own or name in self._choices), None)

    def highlight_first_that_runs(self, inventory: Inventory) -> bool:
        """Returns whether there is one."""
        for index, option in enumerate(self.options):
            if option.id in self._choices and not inventory.why_not(self._choices[option.id]):
                self.highlighted = index
                return True
        return False

    def draw(self, search: str, inventory: Inventory | None, running: str | None) -> None:
        """Lays the list out. A narrow screen shows the talking point only below the list."""
        playing, roomy = self.line_of(running), self.size.width >= 100
        if self._drawn == (search, inventory, running, roomy):
            return
        searched = not self._drawn or self._drawn[0] != search
        self._drawn = search, inventory, running, roomy
        # A demo's own name leads to it, though others mention the word.
        wanted = self.line_of(search.strip().lower()) if searched else self.chosen
        options = [
            Option(_row(name, request.demo, playing=name == playing), name)
            for name, request in self.own.items()
            if search.strip().casefold() in request.demo.casefold()
        ]
        if options:
            options.insert(0, _heading("From this computer"))
        group = ""
        for name, choice in self._choices.items():
            demo = choice.row
            if matches(choice, search) and (not inventory or inventory.offers(demo)):
                if group != (group := demo.group):
                    options.append(_heading(group))
                reason = inventory.why_not(choice) if inventory else None
                line = _line(choice, reason, playing=name == playing, talk=roomy)
                options.append(Option(line, name))
        self.set_options(options or [Option(literal("No demo matches that."), disabled=True)])
        names = [option.id for option in options]
        if options:
            self.highlighted = names.index(wanted) if wanted and wanted in names else 1


def _heading(group: str) -> Option:
    return Option(literal(group, "bold $text-muted"), disabled=True)


def _row(title: str, about: str, *, playing: bool, ink: str = "") -> Content:
    name = f"{'▶' if playing else ' '} {title:30} "
    return literal(name, ink or ("bold" if playing else "")) + literal(about, "dim")


def _line(choice: Choice, reason: str | None, *, playing: bool, talk: bool) -> Content:
    demo = choice.row
    if reason:
        return _row(demo.title, f"cannot run: {reason}", playing=playing, ink="dim")
    about = f"{choice.demo:42}{demo.talking_point}" if talk else choice.demo
    return _row(demo.title, about, playing=playing)


class DemoOptions(Form[RunRequest]):
    AUTO_FOCUS = "Select, Input"
    BUTTONS = {"Start": "accept"}

    def __init__(self, choice: Choice, inventory: Inventory) -> None:
        self._demo = choice.row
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
            yield Field("Threads", Input(str(demo.threads), id="threads"))
        if demo.display:
            modes = SuggestFromList(["640x480", "1280x720", "1920x1080"])
            yield Field("Monitor mode", Input(placeholder="as set up", suggester=modes, id="mode"))
        yield Field("Stop after", Input(placeholder="never, or such as 90 s or 8 h", id="limit"))

    def read(self) -> RunRequest:
        model, limit = text_in(self, "model"), text_in(self, "limit")
        asked = Choice(
            f"{self._demo.id}:{model}" if model else self._demo.id,
            text_in(self, "other") or text_in(self, "source") or None,
            whole_number_in(self, "threads", None),
            text_in(self, "mode") or None,
            parse_duration(limit) if limit else None,
        )
        # A mistake is then shown in the form.
        canonical(asked)
        return RunRequest(
            demo=asked.demo,
            source=asked.source,
            threads=asked.threads,
            mode=asked.mode,
            seconds=asked.seconds,
        )

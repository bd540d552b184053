"""The menu of demos, beside the running one's rate."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.suggester import SuggestFromList
from textual.widgets import Input, OptionList, Select
from textual.widgets.option_list import Option

from assets.core.durations import parse_duration
from assets.core.errors import Cancelled, DeckError
from assets.core.events import Event, Line, Note, Progress, Step
from demos.board import pmic
from demos.board.board import Board
from demos.run.choice import Choice, canonical, check_demo, matches, menu_choices, title
from demos.run.inventory import Inventory
from demos.run.launch import endless
from demos.run.status import Status
from dpudeck.demos import DemosRequest, demos
from dpudeck.run import FollowRequest, RunRequest, follow, run
from dpudeck.status import StopRequest, stop
from tui.screens.base import DeckScreen
from tui.screens.dialogs import ErrorDialog
from tui.text.legend import TERMS
from tui.widgets.activity import LiveLog
from tui.widgets.form import CLIPS, Field, FileField, Form, text_in, whole_number_in
from tui.widgets.live_panel import LivePanel
from tui.widgets.plain import Plain, literal
from tui.work import start

OTHER_SOURCE = "a video file here, or camera:N"


class DemoList(OptionList):
    """The demos, grouped, with the running one marked and the impossible ones greyed."""

    DEFAULT_CSS = "DemoList { height: 1fr; }"

    def __init__(self) -> None:
        super().__init__(classes="one-line")
        self._choices = {choice.demo: choice for choice in menu_choices()}
        self._drawn: tuple[str, Inventory | None, Choice | None, bool] | None = None

    @property
    def chosen(self) -> Choice | None:
        option = self.highlighted_option
        return self._choices.get(option.id or "") if option else None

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
        if self._drawn == (search, inventory, playing, roomy):
            return
        searched = not self._drawn or self._drawn[0] != search
        self._drawn = search, inventory, playing, roomy
        # A demo's own name leads to it, though others mention the word.
        before = self.line_of(search.strip().lower()) if searched else self.chosen
        options: list[Option] = []
        group, highlighted = "", 1
        for choice in self._choices.values():
            demo = check_demo(choice)
            if matches(choice, search) and (not inventory or inventory.offers(demo)):
                if group != (group := demo.group):
                    options.append(Option(literal(group, "bold $text-muted"), disabled=True))
                if choice == before:
                    highlighted = len(options)
                reason = inventory.why_not(choice) if inventory else None
                line = _line(choice, reason, playing=choice == playing, talk=roomy)
                options.append(Option(line, choice.demo))
        self.set_options(options or [Option(literal("No demo matches that."), disabled=True)])
        if options:
            self.highlighted = highlighted


def _line(choice: Choice, reason: str | None, *, playing: bool, talk: bool) -> Content:
    demo = check_demo(choice)
    name = f"{'▶' if playing else ' '} {demo.title:30} "
    if reason:
        return literal(f"{name}cannot run: {reason}", "dim")
    about = f"{choice.demo:42}{demo.talking_point}" if talk else choice.demo
    return literal(name, "bold" if playing else "") + literal(about, "dim")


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


class DemoMenuScreen(DeckScreen):
    TITLE = "Demos"
    HELP = """Enter starts the highlighted demo, in place of any other, or stops it if it is
    running. Its picture is on the board's monitor. Quitting leaves it running. A show on the board
    is paused meanwhile."""
    AUTO_FOCUS = "DemoList"
    BINDINGS = [
        Binding(
            "space",
            "toggle_demo",
            "Start/stop",
            key_display="⏎",
            id="run",
            tooltip="Start the demo, or stop it",
        ),
        Binding(
            "o", "options", "Options", id="options", tooltip="Choose model, source and threads"
        ),
        Binding("slash", "search", "Search", id="search", tooltip="Search by name, task or model"),
        Binding("l", "log", "Log", id="log", tooltip="Fold the demo's output in or out"),
        Binding("s", "stop", "Stop", show=False, id="stop", tooltip="Stop whatever is running"),
        Binding(
            "c",
            "connect",
            "Other board",
            show=False,
            id="connect",
            tooltip="Connect to another board",
        ),
        Binding("down", "to_list", "To the list", show=False),
    ]
    DEFAULT_CSS = """
    DemoMenuScreen #search, DemoMenuScreen Log { display: none; }
    DemoMenuScreen #about { height: 2; padding: 0 1; }
    DemoMenuScreen #about.-lack { height: auto; min-height: 2; }
    DemoMenuScreen Log { height: 7; overflow: hidden auto; }
    DemoMenuScreen.-tall Log { height: 12; }
    DemoMenuScreen.-tall LivePanel > Horizontal { margin-top: 1; }
    DemoMenuScreen.-tall RateView { height: 12; }
    DemoMenuScreen.-tall.-wide RateView { height: 15; }
    DemoMenuScreen.-tall.-logging RateView { height: 10; }
    DemoMenuScreen.-logging Log, DemoMenuScreen.-searching #search { display: block; }
    """

    def __init__(self) -> None:
        super().__init__()
        self._list, self._panel, self._about = DemoList(), LivePanel(), Plain(id="about")
        self._search = Input(placeholder="Search by name, task or model", id="search")
        self._output = LiveLog(1000)
        self._output.border_title, self._output.can_focus = "Log", False
        self._status = Status()
        self._inventory: Inventory | None = None
        self._board: Board | None = None
        self._doing = ""

    def body(self) -> ComposeResult:
        yield self._panel
        yield Vertical(self._search, self._list, self._about, self._output)

    def on_mount(self) -> None:
        self._draw()
        start(self, self._follow(), group="watch", on_error=self._lost)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def on_screen_resume(self) -> None:
        # Another screen may have connected to another board, or let this one go.
        if self._inventory and self.session.board is not self._board:
            self.on_mount()

    async def _follow(self) -> None:
        self._inventory, self._status = None, Status()
        self._busy("No board: press c to connect")
        board = self._board = await self.need_board()

        def emit(event: Event) -> None:
            if self.session.board is not board:
                raise Cancelled
            if isinstance(event, Line):
                self._output.add([event.text])
            elif isinstance(event, Status):
                self._status = event
                self._draw()

        await self._look_at(board)
        # Asked by name, a board that was let go meanwhile would be connected again.
        if self.session.board is board:
            await follow(FollowRequest(board=board.name), emit, self.dialogs)

    async def _look_at(self, board: Board) -> None:
        self._busy("looking at the board")
        found = await demos(DemosRequest(board=board.name, check=True), self._tell, self.dialogs)
        self._inventory = found.inventory
        self._busy("")

    def _lost(self, error: DeckError) -> None:
        self._status = Status()
        self._busy("No board: press c to connect")
        self.app.push_screen(ErrorDialog(error))

    def _busy(self, doing: str) -> None:
        self._doing = doing
        self._draw()

    def _draw(self) -> None:
        self._panel.show(self._status, self._doing)
        self._list.draw(self._search.value, self._inventory, self._status.running)
        self.on_option_list_option_highlighted()

    on_input_changed = _draw

    def on_option_list_option_highlighted(self) -> None:
        choice = self._list.chosen
        lack = self._inventory.lack(choice) if choice and self._inventory else None
        self._about.set_class(bool(lack), "-lack")
        if lack:
            self._about.update(literal(f"{lack.message} {lack.fix}", "$text-warning"))
        else:
            talk = check_demo(choice).talking_point if choice else ""
            term = literal(f"\nThe DPU is {TERMS['DPU']}.", "$text-muted")
            self._about.update(literal(talk) + term)

    def action_search(self) -> None:
        self.add_class("-searching")
        self._search.focus()

    def action_to_list(self) -> None:
        self._list.focus()

    on_input_submitted = action_to_list

    def action_back(self) -> None:
        if not self.has_class("-searching"):
            super().action_back()
            return
        self._search.value = ""
        self.remove_class("-searching")
        self._list.focus()

    def action_log(self) -> None:
        self.toggle_class("-logging")

    def action_connect(self) -> None:
        async def anew() -> None:
            await self.session.disconnect()
            await self._follow()

        start(self, anew(), group="watch", on_error=self._lost)

    def action_toggle_demo(self) -> None:
        if choice := self._list.chosen:
            running = choice == self._list.line_of(self._status.running)
            start(self, self._change(None if running else choice))

    on_option_list_option_selected = action_toggle_demo

    def action_stop(self) -> None:
        start(self, self._change(None))

    def action_options(self) -> None:
        async def ask(choice: Choice, inventory: Inventory) -> None:
            if chosen := await self.dialogs.show(DemoOptions(choice, inventory)):
                await self._change(chosen)

        if self._list.chosen and self._inventory:
            start(self, ask(self._list.chosen, self._inventory))

    async def _change(self, choice: Choice | None) -> None:
        if not (self._board and self._board is self.session.board):
            self.action_connect()
            return
        try:
            await (self._start(self._board, choice) if choice else self._stop(self._board))
        finally:
            self._doing = ""

    async def _start(self, board: Board, choice: Choice) -> None:
        if not await self._worth_the_risk(board, choice):
            return
        self._busy(f"starting {choice.demo}")
        request = RunRequest(
            demo=choice.demo,
            board=board.name,
            source=choice.source,
            threads=choice.threads,
            mode=choice.mode,
            seconds=endless(choice).seconds,
            until="started",
        )
        await run(request, self._tell, self.dialogs)
        if self._inventory and self._inventory.why_not(choice):
            # It has started, so what it lacked has been added since.
            await self._look_at(board)

    async def _stop(self, board: Board) -> None:
        if self._status.playlist:
            text = "This board is playing a show, which would not come back, even after a reboot."
            if not await self.dialogs.agrees("End the show?", text, "End it", danger=True):
                return
        self._busy("stopping")
        await stop(StopRequest(boards=(board.name,)), self._tell, self.dialogs)

    async def _worth_the_risk(self, board: Board, choice: Choice) -> bool:
        if not (check_demo(choice).heavy and (firmware := await board.old_firmware())):
            return True
        risk = f"This board's PMIC firmware is {firmware.detail}, and trips under this load."
        heading = "It may reset the board"
        return await self.dialogs.agrees(heading, f"{risk} {pmic.UPDATE}", "Start", danger=True)

    def _tell(self, event: Event) -> None:
        if isinstance(event, Progress) and event.total:
            self._busy(f"{event.task} {event.done / event.total:.0%}")
        elif isinstance(event, Step) and event.state == "running":
            self._busy(f"setting up: {event.name}")
        elif isinstance(event, Step) and event.state == "warning":
            self.notify(f"{event.detail}. {event.fix}", title=event.name, markup=False)
        elif isinstance(event, Note):
            self._output.write_line(event.text)

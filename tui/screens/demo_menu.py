"""The menu of demos, under the running one's picture and rate."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import Input

from assets.catalog.demos import all_demos
from assets.core.errors import Cancelled, DeckError
from assets.core.events import Emit, Event, Line, Note, Progress, Step
from assets.core.text import plural
from demos.board import pmic
from demos.board.board import Board
from demos.board.clips import STEP as CLIPS_STEP
from demos.link.base import after_cancel
from demos.own.demo import own_name
from demos.run.choice import Choice
from demos.run.inventory import INSTALL_CLIPS, Inventory
from demos.run.own_run import Saved
from demos.run.status import Status
from dpudeck.boards import ConnectRequest, connect
from dpudeck.demos import DemosRequest, demos
from dpudeck.look import WatchPictureRequest, watch_picture
from dpudeck.run import FollowRequest, RunRequest, follow, run
from dpudeck.setup import SetupRequest, setup
from dpudeck.status import StopRequest, stop
from tui.screens.base import DeckScreen
from tui.screens.browser import Browser
from tui.screens.dialogs import ErrorDialog
from tui.screens.toolbox.running import RunScreen
from tui.text.legend import TERMS
from tui.widgets.activity import LiveLog
from tui.widgets.demo_list import DemoList, DemoOptions
from tui.widgets.live_panel import LivePanel
from tui.widgets.plain import Plain, literal
from tui.work import as_work, start


class DemoMenuScreen(DeckScreen):
    TITLE = "Demos"
    HELP = """Enter starts the highlighted demo, in place of any other, or stops it if it is
    running. Its picture shows here, and w opens it in a browser, so the board needs no monitor.
    m runs a model or a script of your own. Quitting leaves a demo running, unless it is being
    watched for changes or saved. A show on the board is paused meanwhile."""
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
        Binding("m", "own", "Mine", id="own", tooltip="Run a model or a script of your own"),
        Binding("w", "browser", "Web", id="browser", tooltip="Open the picture in a browser"),
        Binding("i", "clips", "Clips", show=False, id="clips", tooltip="Install the sample clips"),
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
    DemoMenuScreen.-short.-logging #about { display: none; }
    DemoMenuScreen.-tall Log { height: 12; }
    DemoMenuScreen.-tall PictureView { width: 40; height: 15; }
    DemoMenuScreen.-tall RateView { height: 11; }
    DemoMenuScreen.-tall.-wide PictureView { width: 135vh; height: 50vh; }
    DemoMenuScreen PictureView { max-width: 55%; max-height: 30; }
    DemoMenuScreen.-tall.-wide RateView { height: 36vh; max-height: 19; }
    DemoMenuScreen.-no-room LivePanel PictureView { display: none; }
    DemoMenuScreen.-no-room #figures { layout: horizontal; }
    DemoMenuScreen.-no-room #vitals { width: 35; padding-left: 2; }
    DemoMenuScreen.-no-room LivePanel RateView { width: 1fr; max-height: 10; }
    DemoMenuScreen.-logging Log, DemoMenuScreen.-searching #search { display: block; }
    """

    def __init__(self) -> None:
        super().__init__()
        # The wizard sets it, so that it ends on a picture.
        self.starts_first = False
        self._list, self._panel, self._about = DemoList(), LivePanel(), Plain(id="about")
        self._search = Input(placeholder="Search by name, task or model", id="search")
        self._output = LiveLog(1000)
        self._output.border_title, self._output.can_focus = "Log", False
        self._status = Status()
        self._inventory: Inventory | None = None
        self._board: Board | None = None
        self._browser: Browser | None = None
        self._doing = ""

    @property
    def _connected(self) -> Board | None:
        """The board on show, unless another screen has replaced it or let it go."""
        return self._board if self._board is self.session.board else None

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
        self._draw()

    def on_screen_suspend(self) -> None:
        self._panel.picture.rest()

    async def _follow(self) -> None:
        self._inventory, self._status = None, Status()
        self._busy("No board: press c to connect")
        board = self._board = await self.need_board()
        browser = self._browser = Browser(board)

        def emit(event: Event) -> None:
            if self.session.board is not board:
                raise Cancelled
            browser.follow(event)
            if isinstance(event, Line):
                self._output.add([event.text])
            elif isinstance(event, Status):
                self._status = event
                self._draw()
                if self.starts_first:
                    self._start_first()

        try:
            await self._look_at(board)
            # Asked by name, a board that was let go meanwhile would be connected again.
            if self.session.board is board:
                await follow(FollowRequest(board=board.name), emit, self.dialogs)
        finally:
            self._browser = None if self._browser is browser else self._browser
            await after_cancel(browser.close())

    def _start_first(self) -> None:
        self.starts_first = False
        is_idle = not (self._status.running or self._status.playlist)
        if is_idle and self._inventory and self._list.highlight_first_that_runs(self._inventory):
            self.action_toggle_demo()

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
        board, picture = self._connected, self._panel.picture
        no_room = self.has_class("-logging") or bool(
            self._status.fault and self.has_class("-short")
        )
        self.set_class(no_room, "-no-room")
        is_seen = self.is_active and not no_room
        if is_seen and self._status.running and board:
            picture.follow(watch_picture, WatchPictureRequest(board=board.name))
        else:
            picture.rest((self._doing or "The demo's picture shows here.") if is_seen else "")
        self._panel.show(self._status, self._doing)
        self._list.draw(self._search.value, self._inventory, self._status.running)
        self.on_option_list_option_highlighted()

    on_input_changed = _draw

    def on_option_list_option_highlighted(self) -> None:
        name = self._list.chosen
        choice = Choice(name) if name and name not in self._list.own else None
        lack = self._inventory.lack(choice) if choice and self._inventory else None
        self._about.set_class(bool(lack), "-lack")
        if lack:
            fix = lack.fix.replace(INSTALL_CLIPS, "Press i to download and install them.")
            self._about.update(literal(f"{lack.message} {fix}", "$text-warning"))
        else:
            own = "o changes its options." if name else ""
            talk = choice.row.talking_point if choice else own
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
        self._draw()

    def action_browser(self) -> None:
        if self._browser:
            start(self, self._browser.offer(self.dialogs), group="browser")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "clips" or bool(self._board and self._board.facts.platform.clips)

    def action_clips(self) -> None:
        if board := self._connected:
            guard = "The sample clips are being installed."
            work = partial(self._install_clips, board)
            self.app.push_screen(RunScreen("Sample clips", guard, work, "They are not installed."))

    async def _install_clips(self, board: Board, emit: Emit) -> str:
        def raise_trouble(event: Event) -> None:
            if isinstance(event, Step) and (event.name, event.state) == (CLIPS_STEP, "warning"):
                raise DeckError("setup-failed", event.detail, event.fix)
            emit(event)

        if board.link.serial:
            # They are too large for the cable.
            await connect(ConnectRequest(board=board.name, ssh=True), emit, self.dialogs)
        await setup(SetupRequest(boards=(board.name,), again=False), raise_trouble, self.dialogs)
        await self._look_at(board)
        return "The clips are installed. Esc leads back to the demos."

    def action_connect(self) -> None:
        async def anew() -> None:
            await self.session.disconnect()
            await self._follow()

        start(self, anew(), group="watch", on_error=self._lost)

    def action_toggle_demo(self) -> None:
        if not (name := self._list.chosen):
            return
        if name == self._list.line_of(self._status.running):
            self.action_stop()
        else:
            self._begin(self._list.own.get(name) or RunRequest(demo=name))

    on_option_list_option_selected = action_toggle_demo

    def action_stop(self) -> None:
        self._change(self._stop)

    @as_work("asking")
    async def action_options(self) -> None:
        name = self._list.chosen
        if name in self._list.own:
            await self._ask_about_own(self._list.own[name])
        elif name and self._inventory:
            form = DemoOptions(Choice(name), self._inventory)
            if request := await self.dialogs.show(form):
                self._begin(request)

    @as_work("asking")
    async def action_own(self) -> None:
        question, kinds = "Which compiled model, or which Python script?", [".xmodel", ".py"]
        if path := await self.dialogs.path("Your own", question, suffixes=kinds):
            earlier = (request for request in self._list.own.values() if request.demo == str(path))
            await self._ask_about_own(next(earlier, RunRequest(demo=str(path))))

    async def _ask_about_own(self, request: RunRequest) -> None:
        # Late, since it loads numpy.
        from tui.screens.own_demo import OwnDemoForm

        board = self._connected.name if self._connected else None
        if asked := await self.dialogs.show(OwnDemoForm(replace(request, board=board))):
            # It is listed before it is read, so that after a refusal its options are still there.
            self._list.add_own(own_name(Path(asked.demo)), asked)
            self._begin(asked)

    def _begin(self, request: RunRequest) -> None:
        stays = request.watch or request.save
        guard = "Your own demo is being watched or saved, and would stop." if stays else ""
        request = replace(request, repeat=True, until="ended" if stays else "started")
        self._change(partial(self._start, request), guard)

    def _change(self, work: Callable[[Board], Awaitable[None]], guard: str = "") -> None:
        async def change(board: Board) -> None:
            try:
                await work(board)
            finally:
                self._doing = ""

        if self._connected:
            start(self, change(self._connected), guard=guard)
        else:
            self.action_connect()

    async def _start(self, request: RunRequest, board: Board) -> None:
        def tell(event: Event) -> None:
            if isinstance(event, Status):
                self._doing = "watching its files" if request.watch else "saving"
            self._tell(event)

        choice = Choice(request.demo)
        row = all_demos().get(choice.id)
        if row and row.heavy and not await self._worth_the_risk(board):
            return
        if request.demo.lower().endswith(".py"):
            self.add_class("-logging")
        self._busy(f"starting {Path(request.demo).name}")
        await run(replace(request, board=board.name), tell, self.dialogs)
        if row and self._inventory and self._inventory.why_not(choice):
            # It has started, so what it lacked may have been added since.
            await self._look_at(board)

    async def _stop(self, board: Board) -> None:
        if self._status.playlist:
            text = "This board is playing a show, which would not come back, even after a reboot."
            if not await self.dialogs.agrees("End the show?", text, "End it", danger=True):
                return
        self._busy("stopping")
        await stop(StopRequest(boards=(board.name,)), self._tell, self.dialogs)

    async def _worth_the_risk(self, board: Board) -> bool:
        if not (firmware := await board.old_firmware()):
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
            self.notify(f"{event.detail}. {event.fix}", title=event.name)
        elif isinstance(event, Saved):
            self.notify(f"{plural(event.frames, 'frame')}: see {event.path}", title="Saved")
        elif isinstance(event, Note):
            self._output.write_line(event.text)
            if event.level == "warning":
                self.notify(event.text, severity="warning")

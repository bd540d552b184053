"""The staff view: every board of a playing show on one screen, and what staff do to it."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import TextArea

from assets.core.asking import NOBODY, Asker
from assets.core.errors import Cancelled, DeckError
from assets.core.events import Emit, Event, Note, ignore
from assets.system import clock
from demos.show.file import Role, ShowFile
from demos.show.swap import spares_for
from demos.show.tile import ShowSnapshot
from dpudeck.doctor import DoctorRequest, doctor
from dpudeck.lockdown import LockdownRequest, lock_down
from dpudeck.show import (
    ChooseDemoRequest,
    LookAtShowRequest,
    ManageShowRequest,
    ShowLogRequest,
    choose_demo,
    look_at_show,
    manage_show,
    show_log,
)
from tui.screens.base import DeckScreen
from tui.screens.browser import Browser
from tui.screens.dialogs import Declined
from tui.screens.show.address import PickAddress
from tui.screens.show.visitor import VisitorScreen
from tui.screens.toolbox.running import RunScreen, ScriptScreen
from tui.widgets.picture import Glance
from tui.widgets.plain import Plain
from tui.widgets.wall import Wall, draw, grid, number_keys
from tui.work import as_work, start

BELL_EVERY = 30.0
RESUME = "Each board gets a boot script that redoes its set-up and plays on."

Actions = dict[str, Callable[[], Awaitable[None]]]


class LogScreen(ScriptScreen):
    HELP = "What the board's demos printed last, and then its latest trouble."

    def on_mount(self) -> None:
        self.query_one(TextArea).scroll_end(animate=False)


class ShowScreen(DeckScreen):
    TITLE = "Show"
    HELP = """Each tile is a board. Arrows or a click choose one, and a number switches it to that
    demo of its playlist. Enter has its doctor, log, reboot and spare. A saved change to the show's
    file is taken up at once. Leaving or quitting lets go of the boards, which play on. The
    visitor's menu is locked with a code. There, u or the dot in the corner leads back here. w
    serves the booth to a browser or a tablet, with every board's picture, until you leave."""
    BINDINGS = [
        Binding(
            "1", "jump(0)", "Demo", key_display="1-9", show=False, tooltip="Switch the board's demo"
        ),
        *(Binding(str(n + 1), f"jump({n})", show=False) for n in range(1, 9)),
        Binding("right", "move(1, 0)", "Board", key_display="←→", show=False, tooltip="Choose one"),
        Binding("left", "move(-1, 0)", show=False),
        Binding("up", "move(0, -1)", show=False),
        Binding("down", "move(0, 1)", show=False),
        Binding(
            "enter", "mend", "Mend", id="mend", tooltip="The board's doctor, log, reboot and spare"
        ),
        Binding("k", "lock", "Visitors", id="lock", tooltip="Open the visitor's menu, locked"),
        Binding("w", "browser", "Web", id="browser", tooltip="The visitor's and staff pages"),
        Binding("l", "look", "Look", id="look", tooltip="Take a picture of the board's screen"),
        Binding(
            "m", "menu", "More", id="more", tooltip="Mend a board, export, lock down, shut down"
        ),
    ]
    DEFAULT_CSS = """
    ShowScreen #keys, ShowScreen #exposed { max-height: 2; }
    ShowScreen #mistake { max-height: 4; }
    """

    def __init__(self, plan: ShowFile, request: ManageShowRequest, *, kiosk: bool = False) -> None:
        super().__init__()
        self.snapshot = ShowSnapshot(plan)
        self._request, self._path, self._kiosk = request, request.file, kiosk
        self.title = plan.heading(self._path.stem)
        # The visitor's menu that was opened last. The next one takes its code.
        self._visitors: VisitorScreen | None = None
        self._wall = Wall()
        self._selected = 0
        self._exposed = Plain(id="exposed", classes="warning")
        self._mistake = Plain(id="mistake", classes="warning")
        self._keys = Plain(id="keys")
        self._flash = False
        self._calling: set[str] = set()
        self._rang = -math.inf
        self._playing: asyncio.Task[object] | None = None
        self.browser = Browser(self._path)

    def body(self) -> ComposeResult:
        yield self._wall
        yield self._keys
        yield self._mistake
        yield self._exposed

    def on_mount(self) -> None:
        start(self, self._play(), group="play")
        start(self, self._begin(), group="begin")

    async def _begin(self) -> None:
        if self.browser.is_serving:
            await self.browser.offer(self.dialogs)
        if self._kiosk:
            self.action_lock()

    @as_work("browser")
    async def action_browser(self) -> None:
        await self.browser.offer(self.dialogs)

    async def on_unmount(self) -> None:
        await self.browser.close()
        if self._playing:
            self._playing.cancel()
            await asyncio.gather(self._playing, return_exceptions=True)

    async def _play(self) -> None:
        # The show may need the serial port that the app's own board is on.
        await self.session.disconnect()
        # A task of its own, since Textual may cancel a worker again while it winds up.
        self._playing = asyncio.create_task(manage_show(self._request, self._draw, NOBODY))
        await asyncio.shield(self._playing)

    def _draw(self, event: Event) -> None:
        self.browser.follow(event)
        if isinstance(event, ShowSnapshot):
            self.snapshot, self.title = event, event.plan.heading(self._path.stem)
            self._selected = min(self._selected, len(event.faces) - 1)
            self._ring({board.name for board in event.boards if board.needs_person})
            self._flash = not self._flash
            self._repaint()
            if self._visitors and self._visitors in self.app.screen_stack:
                self._visitors.follow(event)
        elif isinstance(event, Note) and not self.snapshot.faces:
            self.notify(event.text, severity="warning", timeout=10)

    def _repaint(self) -> None:
        if not self.is_current:
            return
        if faces := self.snapshot.faces:
            self._wall.show(partial(draw, faces, self._selected, self._flash))
            self._keys.update(number_keys(faces[self._selected], self._wall.size.width))
        self._mistake.update(f"! {self.snapshot.mistake}")
        self._mistake.display = bool(self.snapshot.mistake)
        self.mark_simulated(self._is_simulated)
        warning = self.snapshot.warning
        self._exposed.update(f"! {warning} Press m to lock down." if warning else "")
        self._exposed.display = bool(warning)

    on_screen_resume = _repaint

    @property
    def _is_simulated(self) -> bool:
        return self._request.rehearse or any(board.simulated for board in self.snapshot.boards)

    def _ring(self, calling: set[str]) -> None:
        now = clock.now()
        if calling - self._calling or (calling and now - self._rang > BELL_EVERY):
            self._rang = now
            self.app.bell()
        self._calling = calling

    def action_move(self, across: int, down: int) -> None:
        count = len(self.snapshot.plan.boards)
        columns, _ = grid(count, self._wall.size)
        self.action_select(min(max(self._selected + across + down * columns, 0), count - 1))

    def action_select(self, index: int) -> None:
        self._selected = index
        self._repaint()

    def action_jump(self, index: int) -> None:
        board = self._selected + 1
        request = ChooseDemoRequest(file=self._path, board=board, demo=index + 1)
        work = choose_demo(request, ignore, NOBODY)
        start(self, work, group=f"jump-{board}", on_error=self._mention)

    def _mention(self, error: DeckError) -> None:
        """Shows the error in passing, as a dialog would hide the wall until someone closed it."""
        self.app.clear_notifications()
        self.notify(f"{error.message} {error.fix}", severity="warning")

    @as_work("look")
    async def action_look(self) -> None:
        self.notify("Taking a picture…", timeout=2)
        place = self._selected
        request = LookAtShowRequest(file=self._path, board=place + 1)
        result = await look_at_show(request, ignore, NOBODY)
        if self.is_active:
            name = self.snapshot.plan.boards[place].label
            await self.dialogs.show(Glance(name, result.jpeg, result.path))

    def action_lock(self) -> None:
        # Their errors would open over the visitor's menu.
        for group in ("look", "browser"):
            self.workers.cancel_group(self, group)
        self.app.clear_notifications()
        code = self._visitors.code if self._visitors else ""
        self._visitors = VisitorScreen(self._path, self.snapshot, code)
        self.app.push_screen(self._visitors)

    def _for_board(self) -> Actions:
        role, number = self.snapshot.plan.boards[self._selected], self._selected + 1
        return {
            f"Run the doctor on {role.label}": partial(self._doctor, role.label),
            f"Read the log of {role.label}": partial(self._log_of, role.label, number),
            f"Reboot {role.label}": partial(self._reboot, role.label),
            f"Swap a spare in for {role.label}": partial(self._swap, role),
        }

    async def _offer(self, actions: Actions) -> None:
        chosen = await self.dialogs.choose("What would you like to do?", list(actions))
        if chosen is not None:
            await list(actions.values())[chosen]()

    @as_work()
    async def action_mend(self) -> None:
        await self._offer(self._for_board())

    @as_work()
    async def action_menu(self) -> None:
        resume = "Stop resuming" if self.snapshot.plan.resume else "Resume"
        end = ManageShowRequest(file=self._path, stop=True)
        actions: Actions = {
            "Save the day report": partial(self._export, "report"),
            "Export the boards' journals": partial(self._export, "journals"),
            "Lock the boards down": partial(self._lock_down, "Lock down", undo=False),
            "Undo the lock-down": partial(self._lock_down, "Undo", undo=True),
            f"{resume} after a power cut": self._switch_resume,
            "End the show": partial(self._manage, "End the show", end),
            "Shut all boards down": self._shut_down,
        }
        await self._offer(self._for_board() | actions)

    async def _doctor(self, name: str) -> None:
        async def work(emit: Emit) -> str:
            request = DoctorRequest(show=self._path, boards=(name,))
            return (await doctor(request, emit, NOBODY)).rows[0].result

        await self._follow(RunScreen(f"Doctor: {name}", "Checking…", work, "No-go."))

    async def _log_of(self, name: str, number: int) -> None:
        log = await show_log(ShowLogRequest(file=self._path, board=number), ignore, NOBODY)
        await self._follow(LogScreen(f"Log: {name}", log.lines))

    async def _reboot(self, name: str) -> None:
        text = "Its demo stops, and its playlist starts again once it is back."
        if await self.dialogs.agrees(f"Reboot {name}?", text, "Reboot", danger=True):
            await self._manage(f"Reboot {name}", ManageShowRequest(file=self._path, reboot=name))

    async def _follow(self, screen: DeckScreen) -> None:
        await self.app.push_screen(screen)
        screen.mark_simulated(self._is_simulated)

    async def _change(self, title: str, verb: Callable[[Emit, Asker], Awaitable[object]]) -> None:
        """Shows how the work goes on each board."""

        async def work(emit: Emit) -> str:
            try:
                await verb(emit, self.dialogs)
            except Cancelled:
                raise Declined from None
            return "Done. Esc leads back to the show."

        guard = "The boards are being changed."
        await self._follow(RunScreen(title, guard, work, "That did not all work."))

    async def _manage(self, heading: str, request: ManageShowRequest) -> None:
        await self._change(heading, partial(manage_show, request))

    async def _swap(self, role: Role) -> None:
        name, heading = role.label, "Swap in a spare"
        find = partial(spares_for, role, self.snapshot.plan, rehearsal=self._request.rehearse)
        question = PickAddress(heading, f"Which board takes over from {name}?", find)
        if address := await self.dialogs.show(question):
            await self._manage(heading, ManageShowRequest(file=self._path, swap=(name, address)))

    async def _export(self, kind: str) -> None:
        suffixes = [".html", ".csv", ".json"] if kind == "report" else [".csv", ".json"]
        name = f"{self._path.stem}-{kind}-{time.strftime('%F')}{suffixes[0]}"
        usual, question = self._path.absolute().with_name(name), f"Save as {', '.join(suffixes)}"
        if path := await self.dialogs.path("Export", question, usual, suffixes=suffixes):
            export, journal = (path, None) if kind == "report" else (None, path)
            request = ManageShowRequest(file=self._path, export=export, journal=journal)
            await self._manage("Export", request)

    async def _lock_down(self, heading: str, *, undo: bool) -> None:
        request = LockdownRequest(show=self._path, undo=undo, ask_password=True)
        await self._change(heading, partial(lock_down, request))

    async def _switch_resume(self) -> None:
        wanted = not self.snapshot.plan.resume
        if not wanted or await self.dialogs.agrees("Resume after a power cut?", RESUME, "Resume"):
            request = ManageShowRequest(file=self._path, resume=wanted)
            await self._manage("After a power cut", request)

    async def _shut_down(self) -> None:
        text = "Each one keeps its playlist, and stays off until someone powers it on again."
        if await self.dialogs.agrees("Shut all boards down?", text, "Shut down", danger=True):
            await self._manage("Shut down", ManageShowRequest(file=self._path, poweroff=True))

"""Connecting to boards, and looking after the one that is connected."""

from collections.abc import Awaitable, Callable

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding

from assets.core.asking import Confirmation, Nobody
from assets.core.durations import parse_duration
from assets.core.errors import Misuse, Refused
from assets.core.events import Event, Line, Note, Step
from demos.board.board import Board
from demos.board.lockdown import NOTHING_KNOWN
from demos.board.network import require_wifi
from demos.board.picture_file import picture_path
from demos.link.saved import book
from demos.show.recent import cost_of_forgetting
from dpudeck.boards import ConnectRequest, ForgetRequest, connect, forget
from dpudeck.lockdown import LockdownRequest, lock_down
from dpudeck.look import LookRequest, look
from dpudeck.power import PoweroffRequest, poweroff
from dpudeck.setup import SetupRequest, setup
from dpudeck.shell import TIMEOUT, ShellRequest, ShellResult, shell
from dpudeck.status import StatusRequest, status
from dpudeck.transfer import GetRequest, PutRequest, get, put
from dpudeck.verb import Asked, Done, Verb
from dpudeck.wifi import WifiRequest, wifi
from tui.relay import relay
from tui.screens.base import DeckScreen
from tui.widgets.board_picker import BoardPicker
from tui.widgets.form import whole_number
from tui.widgets.picture import Glance
from tui.widgets.plain import Plain
from tui.work import as_work, start, terminal

BEFORE_JOINING = "Lock it down, then join", "Join, and leave its password and services as they are"


class _Agreed(Nobody):
    """For a verb whose question the user has just said yes to."""

    async def confirm(self, confirmation: Confirmation) -> None:
        pass


class BoardsScreen(DeckScreen):
    TITLE = "Boards"
    HELP = """Enter connects to a board, which the other screens then use. A saved board is
    checked by its id at every connection, so swapped cables do no harm."""
    AUTO_FOCUS = "OptionList"
    BINDINGS = [
        Binding("n", "do('save')", "Name", id="save", tooltip="Save this board under a name"),
        Binding("t", "do('shell')", "Shell", id="shell", tooltip="Open a shell on the board"),
        Binding("m", "more", "More", id="more", tooltip="Set-up, Wi-Fi, lock-down, power"),
        Binding(
            "c", "app.go('overview')", "Check", show=False, id="check", tooltip="The morning check"
        ),
        Binding("p", "halt_all", "All off", id="halt", tooltip="Shut every saved board down"),
        Binding(
            "delete,x",
            "forget",
            "Forget",
            key_display="x",
            id="forget",
            tooltip="Forget the saved board",
        ),
    ]
    MORE = {
        "setup": "Set up again",
        "mode": "Change the monitor's mode",
        "kernel": "Kernel messages on the console",
        "ssh": "Move from serial to SSH",
        "wifi": "Join a Wi-Fi network",
        "forget_wifi": "Forget the Wi-Fi network",
        "put": "Copy a file or a folder to the board",
        "get": "Copy a file or a folder from the board",
        "command": "Run a command",
        "status": "Ask what is running",
        "look": "Take a picture of its screen, or record it",
        "exposure": "List what is open to visitors",
        "lock_down": "Lock down",
        "undo": "Undo the lock-down",
        "no_resume": "Do not resume a show after a power cut",
        "reboot": "Reboot",
        "poweroff": "Shut down",
    }

    def body(self) -> ComposeResult:
        yield Plain("Which board?", classes="question")
        self._picker = BoardPicker(self.session)
        self._activity = self._picker.activity
        yield self._picker

    def on_board_picker_connected(self) -> None:
        self._picker.focus_list()
        self.action_do("describe", clear=False)

    @as_work("menu")
    async def action_more(self) -> None:
        index = await self.dialogs.choose("What shall the board do?", list(self.MORE.values()))
        if index is not None:
            self.action_do(list(self.MORE)[index])

    def action_do(self, name: str, clear: bool = True) -> None:
        action: Callable[[Board], Awaitable[None]] = getattr(self, f"_do_{name}")

        async def work() -> None:
            board = await self.need_board()
            if clear:
                self._activity.clear()
            await action(board)
            self.session.changed()

        start(self, work(), on_error=self._activity.fail)

    def action_forget(self) -> None:
        async def ask(name: str) -> None:
            question = f"Forget {name} and its keys? {cost_of_forgetting(name)}"
            if await self.dialogs.agrees("Forget it?", question.strip(), "Forget"):
                result = await forget(ForgetRequest(name=name), self._emit, _Agreed())
                self._done("Forgot", result.forgotten)

        if chosen := self._picker.highlighted:
            start(self, ask(chosen.address), on_error=self._activity.fail)

    def action_halt_all(self) -> None:
        async def halt() -> None:
            if not (names := [board.name for board in book().load().boards]):
                raise Misuse("no-board", "No board is saved.", "Connect to one, and press n.")
            if await self.dialogs.agrees("Shut down?", ", ".join(names), "Shut down", danger=True):
                self._activity.clear()
                await self.session.disconnect()
                await self._call(poweroff, PoweroffRequest(all_boards=True))

        start(self, halt(), on_error=self._activity.fail)

    async def _call(self, verb: Verb[Asked, Done], request: Asked) -> Done:
        return await verb(request, self._emit, self.dialogs)

    def _emit(self, event: Event) -> None:
        if isinstance(event, ShellResult):
            for line in event.output.decode(errors="replace").splitlines():
                self._activity.emit(Line(line))
        else:
            self._activity.emit(event)

    def _done(self, name: str, detail: str) -> None:
        self._activity.emit(Step(name, "done", detail))

    async def _do_describe(self, board: Board) -> None:
        facts = board.facts
        name = facts.model.name if facts.model else facts.hostname
        self._done(name, facts.id or "not set up yet")
        if board.link.serial:
            about = await self._call(connect, ConnectRequest(board=board.name))
            if places := ", ".join(about.ssh_addresses):
                self._done("SSH", f"faster, at {places}. More moves to it.")

    async def _do_save(self, board: Board) -> None:
        name = await self.dialogs.text("Save", "A name for this board", board.connection.name)
        if name is not None:
            about = await self._call(connect, ConnectRequest(board=board.name, save=name))
            self._done("Saved", f"as '{about.name}'")

    async def _do_shell(self, board: Board) -> None:
        with terminal(self.app):
            await relay(board)
        if board.link.serial:
            self._activity.emit(Step("Console", "running", "taking it back"))
            await board.reconnect()
            self._done("Console", "taken back")

    async def _do_command(self, board: Board) -> None:
        if not (command := await self.dialogs.text("Run a command", "Which?")):
            return
        limit = await self.dialogs.text("Run a command", "Seconds to allow it", str(TIMEOUT))
        if limit is not None:
            timeout = whole_number(limit) or TIMEOUT
            request = ShellRequest(command=command, board=board.name, timeout=timeout)
            self._activity.emit(Step("Command", "running"))
            await self._call(shell, request)
            self._done("Command", "ended with status 0")

    async def _do_status(self, board: Board) -> None:
        (row,) = (await self._call(status, StatusRequest(boards=(board.name,)))).rows
        self._done(row.result, " ".join(row.facts))
        for text in row.trouble:
            self._activity.emit(Note(text, "warning"))

    async def _do_setup(self, board: Board) -> None:
        await self._call(setup, SetupRequest(boards=(board.name,)))

    async def _change(self, request: SetupRequest) -> None:
        """Changes one setting, and repeats nothing slow under a demo that is playing."""
        await self._call(setup, replace(request, no_clips=True, again=False))

    async def _do_mode(self, board: Board) -> None:
        if mode := await self.dialogs.text("Monitor", "Which mode?", "640x480"):
            await self._change(SetupRequest(boards=(board.name,), mode=mode))

    async def _do_kernel(self, board: Board) -> None:
        choice = await self.dialogs.choose("Kernel messages on the serial console", ["Off", "On"])
        if choice is not None:
            await self._change(SetupRequest(boards=(board.name,), kernel_messages=choice == 1))

    async def _do_no_resume(self, board: Board) -> None:
        await self._change(SetupRequest(boards=(board.name,), no_resume=True))
        self._done("Resume", "off")

    async def _do_ssh(self, board: Board) -> None:
        self._activity.emit(Step("SSH", "running"))
        about = await self._call(connect, ConnectRequest(board=board.name, ssh=True))
        self._done("SSH", f"connected at {about.address}")

    async def _do_wifi(self, board: Board) -> None:
        await require_wifi(board)
        if not (ssid := await self.dialogs.text("Wi-Fi", "A 2.4 GHz network's name")):
            return
        choice = await self.dialogs.choose(f"Anyone on {ssid} can reach the board.", BEFORE_JOINING)
        if choice is None:
            return
        request = WifiRequest(network=ssid, board=board.name, lockdown=choice == 0)
        try:
            await self._call(wifi, request)
        except Refused as error:
            # Esc at the password is no failure.
            if error.kind != "no-password":
                raise

    async def _do_forget_wifi(self, board: Board) -> None:
        result = await self._call(wifi, WifiRequest(board=board.name, forget=True))
        self._done("Wi-Fi", result.forgotten)

    async def _do_put(self, board: Board) -> None:
        if not (local := await self.dialogs.path("Copy to the board", "What?", folders=True)):
            return
        if not (remote := await self.dialogs.text("Copy to the board", "Where?", "~/")):
            return
        choice: int | None = 0
        if any(saved.name != board.name for saved in book().load().boards):
            choice = await self.dialogs.choose("To which?", [board.name, "Every saved board too"])
        if choice is not None:
            request = PutRequest(
                local=local, remote=remote, boards=(board.name,), all_boards=choice == 1
            )
            await self._call(put, request)

    async def _do_get(self, board: Board) -> None:
        if not (remote := await self.dialogs.text("Copy from the board", "What?", "~/")):
            return
        if local := await self.dialogs.path("Copy from the board", "Where?", ".", folders=True):
            await self._call(get, GetRequest(remote=remote, local=local, board=board.name))

    async def _do_look(self, board: Board) -> None:
        question, seconds = "Save it as .png, or as .gif for a recording", None
        if not (output := await self.dialogs.path("Picture", question, picture_path())):
            return
        if output.suffix.lower() == ".gif":
            if not (length := await self.dialogs.text("Recording", "How long?", "10 s")):
                return
            seconds = parse_duration(length)
        request = LookRequest(board=board.name, output=output, seconds=seconds)
        result = await self._call(look, request)
        await self.dialogs.show(Glance(board.name, result.jpeg, result.path))

    async def _do_exposure(self, board: Board) -> None:
        result = await self._call(lock_down, LockdownRequest(board=board.name, check=True))
        self._done("Open to visitors", ", ".join(result.open) or NOTHING_KNOWN)

    async def _do_lock_down(self, board: Board) -> None:
        result = await self._call(lock_down, LockdownRequest(board=board.name, ask_password=True))
        self._done("Lock-down", result.done)

    async def _do_undo(self, board: Board) -> None:
        result = await self._call(lock_down, LockdownRequest(board=board.name, undo=True))
        self._done("Lock-down", result.done)

    async def _do_reboot(self, board: Board) -> None:
        if await self.dialogs.agrees("Reboot?", f"This stops the demo on {board.name}.", "Reboot"):
            await self._call(poweroff, PoweroffRequest(boards=(board.name,), reboot=True))

    async def _do_poweroff(self, board: Board) -> None:
        if await self.dialogs.agrees("Shut down?", f"Shut {board.name} down?", "Shut down"):
            await self._call(poweroff, PoweroffRequest(boards=(board.name,)))
            await self.session.disconnect()

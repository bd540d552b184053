"""Connecting to boards, and looking after the one that is connected."""

from collections.abc import Awaitable, Callable

from textual.app import ComposeResult
from textual.binding import Binding

from assets.core.errors import Cancelled, DeckError, Misuse
from assets.core.events import Step
from demos.board import fleet, lockdown, network, screenshot, transfer
from demos.board.board import Board
from demos.link import saved
from demos.run.choice import check_mode
from demos.show import recent
from dpudeck.power import PoweroffRequest, poweroff
from tui.relay import relay
from tui.screens.base import DeckScreen
from tui.screens.screenshot import Glance
from tui.widgets.activity import Activity
from tui.widgets.board_picker import BoardPicker
from tui.widgets.plain import Plain
from tui.work import start, terminal

BEFORE_JOINING = "Lock it down, then join", "Join, and leave its password and services as they are"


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
        "look": "Take a picture of the monitor",
        "exposure": "List what is open to visitors",
        "lock_down": "Lock down",
        "undo": "Undo the lock-down",
        "no_resume": "Do not resume a show after a power cut",
        "reboot": "Reboot",
        "poweroff": "Shut down",
    }

    def body(self) -> ComposeResult:
        yield Plain("Which board?", classes="question")
        yield BoardPicker(self.session)

    @property
    def _activity(self) -> Activity:
        return self.query_one(BoardPicker).activity

    def on_board_picker_connected(self) -> None:
        self.query_one(BoardPicker).focus_list()
        self.action_do("describe", clear=False)

    def action_more(self) -> None:
        async def choose() -> None:
            index = await self.dialogs.choose("What shall the board do?", list(self.MORE.values()))
            if index is not None:
                self.action_do(list(self.MORE)[index])

        start(self, choose(), group="menu")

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
        async def forget(name: str) -> None:
            question = f"Forget {name} and its keys? {recent.cost_of_forgetting(name)}"
            if await self.dialogs.agrees("Forget it?", question.strip(), "Forget"):
                self._done("Forgot", saved.forget(name))

        if chosen := self.query_one(BoardPicker).highlighted:
            start(self, forget(chosen.address), on_error=self._activity.fail)

    def action_halt_all(self) -> None:
        async def halt() -> None:
            if not (names := [board.name for board in saved.book().load().boards]):
                raise Misuse("no-board", "No board is saved.", "Connect to one, and press n.")
            if await self.dialogs.agrees("Shut down?", ", ".join(names), "Shut down", danger=True):
                self._activity.clear()
                await self.session.disconnect()
                await poweroff(PoweroffRequest(all_boards=True), self._activity.emit, self.dialogs)

        start(self, halt(), on_error=self._activity.fail)

    def _done(self, name: str, detail: str) -> None:
        self._activity.emit(Step(name, "done", detail))

    async def _do_describe(self, board: Board) -> None:
        facts = board.facts
        self._done(
            facts.model.name if facts.model else facts.hostname, facts.id or "not set up yet"
        )
        if board.link.serial and (found := await network.ssh_addresses(board)):
            self._done(
                "SSH", f"faster, at {', '.join(map(str, found.values()))}. More moves to it."
            )

    async def _do_save(self, board: Board) -> None:
        name = await self.dialogs.text("Save", "A name for this board", board.connection.name)
        if name is None:
            return
        try:
            await board.connection.save(name)
        except DeckError as error:
            if error.kind != "name-taken":
                raise
            if not await self.dialogs.agrees("Replace it?", error.message, "Replace", danger=True):
                return
            await board.connection.save(name, replace_other=True)
        self._done("Saved", f"as '{board.name}'")

    async def _do_shell(self, board: Board) -> None:
        with terminal(self.app):
            await relay(board)
        if board.link.serial:
            self._activity.emit(Step("Console", "running", "taking it back"))
            await board.reconnect()
            self._done("Console", "taken back")

    async def _do_setup(self, board: Board) -> None:
        await board.setup(self._activity.emit, again=True)

    async def _do_mode(self, board: Board) -> None:
        if mode := await self.dialogs.text("Monitor", "Which mode?", "640x480"):
            await board.setup(self._activity.emit, mode=check_mode(mode))

    async def _do_kernel(self, board: Board) -> None:
        choice = await self.dialogs.choose("Kernel messages on the serial console", ["Off", "On"])
        if choice is not None:
            await board.setup(self._activity.emit, kernel_messages=bool(choice))

    async def _do_ssh(self, board: Board) -> None:
        self._activity.emit(Step("SSH", "running"))
        board.connection.login.asker = self.dialogs
        await network.move_to_ssh(board)
        self._done("SSH", f"connected at {board.link.address}")

    async def _do_wifi(self, board: Board) -> None:
        await network.require_wifi(board)
        warning = "" if board.link.serial else f"{network.CUTS_LINK}\n\n"
        if not (ssid := await self.dialogs.text("Wi-Fi", f"{warning}A 2.4 GHz network's name")):
            return
        password = await self.dialogs.password(f"The password for {ssid}, if it has one")
        if password is None:
            return
        choice = await self.dialogs.choose(f"Anyone on {ssid} can reach the board.", BEFORE_JOINING)
        if choice is not None:
            await network.join_wifi(board, ssid, password, self._activity.emit, lock=choice == 0)

    async def _do_forget_wifi(self, board: Board) -> None:
        self._done("Wi-Fi", await network.forget_wifi(board))

    async def _do_put(self, board: Board) -> None:
        if not (local := await self.dialogs.path("Copy to the board", "What?", folders=True)):
            return
        if remote := await self.dialogs.text("Copy to the board", "Where?", "~/"):
            emit = self._activity.emit
            copied = await transfer.put(board.shell, local, remote, self._confirm_replacing, emit)
            self._done("Copied", str(copied))

    async def _do_get(self, board: Board) -> None:
        if not (remote := await self.dialogs.text("Copy from the board", "What?", "~/")):
            return
        if local := await self.dialogs.path("Copy from the board", "Where?", ".", folders=True):
            emit = self._activity.emit
            copied = await transfer.get(board.shell, remote, local, self._confirm_replacing, emit)
            self._done("Copied", str(copied))

    async def _confirm_replacing(self, question: str) -> None:
        if not await self.dialogs.agrees("Copy it?", question, "Copy", danger=True):
            raise Cancelled

    async def _do_look(self, board: Board) -> None:
        path = screenshot.picture_path()
        await self.dialogs.show(Glance(board.name, await screenshot.look(board, path), path))

    async def _do_exposure(self, board: Board) -> None:
        exposed = ", ".join(await lockdown.open_doors(board))
        self._done("Open to visitors", exposed or lockdown.NOTHING_KNOWN)

    async def _do_lock_down(self, board: Board) -> None:
        if await self.dialogs.agrees("Lock it down?", lockdown.WHAT_IT_DOES, "Lock down"):
            password = await lockdown.new_password(self.dialogs, self._activity.emit)
            self._done(board.name, await lockdown.lock_down(board, password, self._activity.emit))

    async def _do_undo(self, board: Board) -> None:
        self._done("Lock-down", "undone" if await lockdown.undo(board) else "there was none")

    async def _do_no_resume(self, board: Board) -> None:
        await board.remove_resume()
        self._done("Resume", "off")

    async def _do_reboot(self, board: Board) -> None:
        if await self.dialogs.agrees("Reboot?", f"This stops the demo on {board.name}.", "Reboot"):
            self._activity.emit(Step("Reboot", "running"))
            await board.reboot()
            self._done("Reboot", "the board is back")

    async def _do_poweroff(self, board: Board) -> None:
        if await self.dialogs.agrees("Shut down?", f"Shut {board.name} down?", "Shut down"):
            await board.poweroff()
            await self.session.disconnect()
            self._done(board.name, fleet.SHUTTING_DOWN)

"""Reaching the board, logging in, and setting it up."""

from textual.app import ComposeResult
from textual.widgets import Button

from assets.core.errors import DeckError
from assets.core.events import Event, Step
from demos.board.clips import STEP as CLIPS_STEP
from demos.board.pynq import INFERENCE
from demos.board.setup import check_image
from dpudeck.boards import ConnectRequest, connect
from dpudeck.setup import SetupRequest, setup
from tui.screens.wizard.screen import WizardStep, jump
from tui.widgets.activity import Activity
from tui.widgets.board_picker import BoardPicker
from tui.widgets.plain import Plain
from tui.work import start

QUESTION = "Where is the board?"
WAITING = "Waiting for the board to boot. To choose a port, press 6."


class ConnectStep(WizardStep):
    def compose(self) -> ComposeResult:
        powered, self.journey.powered = self.journey.powered, False
        self._simulate = powered and self.wizard.session.simulated
        self._heading = Plain(WAITING if powered else QUESTION, classes="question")
        yield self._heading
        yield BoardPicker(
            self.wizard.session, self.journey.model, eager=powered, asking=not powered
        )

    def shown(self) -> None:
        self.query_one(BoardPicker).focus_list()
        if self._simulate:
            start(self, self._power_simulator())

    async def _power_simulator(self) -> None:
        board = await (await self.wizard.session.kit()).power_on(self.model.id)
        self.query_one(BoardPicker).connect(str(board.serial))

    def on_board_picker_asking(self) -> None:
        self._heading.update(QUESTION)

    def on_board_picker_connected(self) -> None:
        self.done()


class SetupStep(WizardStep):
    def compose(self) -> ComposeResult:
        yield Plain("Setting the board up", classes="question")
        yield Activity()

    def shown(self) -> None:
        start(self, self._set_up(), on_error=self._failed)

    async def _set_up(self) -> None:
        activity, warned, told = self.query_one(Activity), set[str](), set[str]()

        def emit(event: Event) -> None:
            if isinstance(event, Step):
                (warned if event.state == "warning" else told).add(event.name)
            activity.emit(event)

        board, chosen = await self.wizard.need_board(), self.journey.model
        if chosen:
            check_image(board.facts, chosen, emit)
        await setup(SetupRequest(boards=(board.name,)), emit, self.wizard.dialogs)
        if CLIPS_STEP in warned and board.link.serial:
            over_ssh = Button("Install over SSH", "primary", id="over-ssh")
            self.offer(over_ssh, jump("On to the demos", "demos"))
        elif warned:
            self.offer(jump("On to the demos", "demos", primary=True), jump("Try again", "setup"))
        elif INFERENCE in told:
            # Whoever comes back to a long install should see what it did.
            self.offer(jump("On to the demos", "demos", primary=True))
        else:
            self.done()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "over-ssh":
            start(self, self._set_up_over_ssh(), on_error=self._failed)

    async def _set_up_over_ssh(self) -> None:
        self.offer()
        activity, board = self.query_one(Activity), await self.wizard.need_board()
        activity.clear()
        request = ConnectRequest(board=board.name, ssh=True)
        await connect(request, activity.emit, self.wizard.dialogs)
        await self._set_up()

    def _failed(self, error: DeckError) -> None:
        self.query_one(Activity).fail(error)
        doctor = Button("Doctor", action="app.go('doctor')")
        self.offer(jump("Try again", "setup"), jump("Connect again", "connect"), doctor)

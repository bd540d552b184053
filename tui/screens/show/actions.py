"""What a person does to a running show now and then, each behind its own question."""

import time
from collections.abc import Awaitable, Callable
from functools import partial

from textual.app import ComposeResult

from assets.core.errors import DeckError
from assets.core.events import ignore
from demos.board import lockdown
from demos.show.controller import Show, check_exports
from tui.screens.dialogs import Dialog, Dialogs
from tui.screens.show.forms import PickAddress
from tui.widgets.activity import Activity
from tui.widgets.plain import Plain
from tui.work import start

RESUME = "Each board gets a boot script that redoes its set-up and plays on."


class ActionProgress(Dialog[None]):
    """Shows how the work goes on each board. Closing it early cancels the work."""

    AUTO_FOCUS = "Button"
    DEFAULT_CSS = "ActionProgress #dialog Activity { height: 12; }"

    def __init__(self, heading: str, show: Show, work: Callable[[], Awaitable[None]]) -> None:
        super().__init__(heading, "Working…")
        self._show, self._work = show, work
        self._activity = Activity()

    def controls(self) -> ComposeResult:
        yield self._activity
        yield from super().controls()

    def on_mount(self) -> None:
        self.query_one("Button").disabled = True
        start(self, self._run(), guard="The boards are being changed.", on_error=self._failed)

    async def _run(self) -> None:
        self._show.emit = self._activity.emit
        try:
            await self._work()
        finally:
            self._show.emit = ignore
        self._end("Done.")

    def _failed(self, error: DeckError) -> None:
        self._activity.fail(error)
        self._end("That did not all work.")

    def _end(self, words: str) -> None:
        self.query(Plain).first().update(words)
        button = self.query_one("Button")
        button.disabled = False
        button.focus()


class Actions:
    def __init__(self, show: Show, dialogs: Dialogs) -> None:
        self._show, self._dialogs = show, dialogs

    async def menu(self, selected: int) -> None:
        show = self._show
        resume = "Stop resuming" if show.plan.resume else "Resume"
        actions: dict[str, Callable[[], Awaitable[None]]] = {
            f"Swap a spare in for {show.keepers[selected].role.label}": partial(
                self._swap, selected
            ),
            "Save the day report": partial(self._export, "report"),
            "Export the boards' journals": partial(self._export, "journals"),
            "Lock the boards down": self._lock_down,
            "Undo the lock-down": partial(self._do, "Undo", partial(show.lock_down, None)),
            f"{resume} after a power cut": self._switch_resume,
            "End the show": partial(self._do, "End the show", show.stop),
            "Shut all boards down": self._shut_down,
        }
        chosen = await self._dialogs.choose("What would you like to do?", list(actions))
        if chosen is not None:
            await list(actions.values())[chosen]()

    async def _do(self, heading: str, work: Callable[[], Awaitable[None]]) -> None:
        await self._dialogs.show(ActionProgress(heading, self._show, work))

    async def _swap(self, index: int) -> None:
        name = self._show.keepers[index].role.label
        taken = [keeper.role.address for keeper in self._show.keepers]
        question = PickAddress("Swap in a spare", f"Which board takes over from {name}?", taken)
        if address := await self._dialogs.show(question):
            await self._do(
                "Swap in a spare", partial(self._show.swap, index, address, self._dialogs)
            )

    async def _export(self, kind: str) -> None:
        show = self._show
        suffixes = [".html", ".csv", ".json"] if kind == "report" else [".csv", ".json"]
        name = f"{show.path.stem}-{kind}-{time.strftime('%F')}{suffixes[0]}"
        usual, question = show.path.absolute().with_name(name), f"Save as {', '.join(suffixes)}"
        if path := await self._dialogs.path("Export", question, usual, suffixes=suffixes):
            paths = (path, None) if kind == "report" else (None, path)
            check_exports(*paths)
            if await self._dialogs.may_write(path):
                await self._do("Export", partial(show.export, *paths))

    async def _lock_down(self) -> None:
        if await self._dialogs.agrees("Lock the boards down?", lockdown.WHAT_IT_DOES, "Lock down"):
            password = await lockdown.new_password(self._dialogs)
            await self._do("Lock down", partial(self._show.lock_down, password))

    async def _switch_resume(self) -> None:
        wanted = not self._show.plan.resume
        if not wanted or await self._dialogs.agrees("Resume after a power cut?", RESUME, "Resume"):
            await self._do("After a power cut", partial(self._show.set_resume, wanted))

    async def _shut_down(self) -> None:
        text = "Each one keeps its playlist, and stays off until someone powers it on again."
        if await self._dialogs.agrees("Shut all boards down?", text, "Shut down", danger=True):
            await self._do("Shut down", self._show.shut_down)

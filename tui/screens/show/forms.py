"""The editor's forms for one board, and for one of its demos."""

import shlex

from textual.app import ComposeResult
from textual.widgets import Checkbox, Input

from assets.catalog.boards import board_models
from assets.core.errors import Misuse
from demos.link.discovery import candidates, simulated_candidates
from demos.show.file import DEFAULT_DURATION, Role, Turn, check_role, check_saved
from demos.show.turns import PlannedTurn, TurnReader
from tui.screens.dialogs import Dialogs
from tui.screens.show.address import PickAddress
from tui.widgets.form import CLIPS, Field, FileField, Form, PickerField, text_in, whole_number_in

ANY_MODE = "As set up, or such as 1280x720"


def _box(id: str, value: object, hint: str) -> Input:
    return Input("" if value is None else str(value), hint, id=id)


class AddressField(PickerField):
    async def pick(self, typed: str) -> str | None:
        question = PickAddress(
            "Address", "Which board?", lambda: candidates() + simulated_candidates()
        )
        return await Dialogs(self.app).show(question)


class RoleForm(Form[Role]):
    def __init__(self, role: Role) -> None:
        super().__init__(
            "Board", "The address is a saved board's name, a serial port, ssh://host or sim:MODEL."
        )
        self._role = role

    def fields(self) -> ComposeResult:
        role = self._role
        yield AddressField("Address", _box("address", role.address, "Such as left, or sim:kv260"))
        yield Field("Name", _box("name", role.name, "What its tile is called"))
        models = ", ".join(model.board for model in board_models())
        yield Field("Model", _box("model", role.model, f"For its card: {models}"))
        yield Field("Each demo for", _box("duration", role.duration, DEFAULT_DURATION))
        yield Field("Display mode", _box("mode", role.mode, ANY_MODE))

    def read(self) -> Role:
        role = Role(
            name=text_in(self, "name"),
            address=text_in(self, "address"),
            model=text_in(self, "model"),
            duration=text_in(self, "duration") or DEFAULT_DURATION,
            mode=text_in(self, "mode") or None,
            demos=self._role.demos,
        )
        check_role(role)
        if not role.model:
            check_saved(role)
        return role


class TurnForm(Form[Turn]):
    def __init__(self, turn: Turn, bare: PlannedTurn, role: Role, reader: TurnReader) -> None:
        """`bare` is the turn with nothing but its demo."""
        super().__init__(bare.title, "Every field may stay empty.")
        self._turn, self._bare, self._role, self._reader = turn, bare, role, reader

    def fields(self) -> ComposeResult:
        demo, turn, role = self._bare.choice.row, self._turn, self._role
        yield Field("Duration", _box("duration", turn.duration, str(role.duration)))
        yield Field("Title", _box("title", turn.title, self._bare.title))
        if demo.takes_source or self._bare.choice.kind == "script":
            source = _box("source", turn.source, "camera, or a clip here or on the board")
            yield FileField("Video source", source, CLIPS)
        if self._bare.choice.kind == "model":
            yield FileField("Labels", _box("labels", turn.labels, "One class a line"))
        if self._bare.choice.kind == "script":
            yield Field("Words", _box("words", shlex.join(turn.words), "Such as --video {source}"))
        if demo.takes_threads:
            yield Field("Threads", _box("threads", turn.threads, "The demo's usual number"))
        yield Field("Display mode", _box("mode", turn.mode, role.mode or ANY_MODE))
        yield Field("Talking point", _box("talk", turn.talk, demo.talking_point))
        yield Field("Figure", Checkbox("Visitors see its rate", turn.figure))

    def read(self) -> Turn:
        try:
            words = shlex.split(text_in(self, "words"))
        except ValueError as error:
            raise Misuse("usage", f"{error} in the words.", "Close each quote.") from error
        turn = Turn(
            demo=self._turn.demo,
            words=tuple(words),
            title=text_in(self, "title"),
            labels=text_in(self, "labels") or None,
            figure=self.query_one(Checkbox).value,
            duration=text_in(self, "duration") or None,
            source=text_in(self, "source") or None,
            threads=whole_number_in(self, "threads", None),
            mode=text_in(self, "mode") or None,
            talk=text_in(self, "talk"),
        )
        self._reader.read(turn, self._role)
        return turn

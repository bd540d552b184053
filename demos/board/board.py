"""A board, from its first set-up to its shutdown."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable
from shlex import quote
from typing import Literal

import msgspec

from assets.catalog.boards import BoardModel, Dpu
from assets.core.asking import NOBODY, Asker
from assets.core.errors import DeckError
from assets.core.events import Emit, Step, ignore
from assets.system import clock
from demos.agent.journal import FILES, Row, parse
from demos.agent.protocol import CARD, HOOK, LOAD_TIME, RAM, Reports, Resume, unseal
from demos.board import pmic, setup
from demos.board.agent_client import AgentClient, AgentGone, AgentUnreadable, OtherAgent, archive
from demos.board.connection import Connection, default_address
from demos.board.facts import DpuFacts, Facts, Query, parse_query
from demos.board.picture import PictureFeed
from demos.board.shell import BoardPath, OnFailure, Shell
from demos.link.base import Link, LinkDown
from demos.link.login import Login

REBOOT_TIME = 300.0
CANNOT_REMOVE_HOOK = OnFailure(
    "resume-failed", "Cannot remove the hook", "Check that the card is not mounted read-only."
)

_shared: set["Board"] = set()


class JournalEntry(msgspec.Struct, frozen=True):
    """A row of the journal that a board keeps on its card.

    `kind` is boot, plan, once, resume, start, stop, total, fault, reset, reboot or aside.
    A total covers up to five minutes of one demo. Its figures are means over `seconds`.
    A fault's `seconds` are those of the silence before it. From `once` to the next `plan` or
    `resume`, the rows are those of a one-off run.
    """

    boot: str
    uptime: int
    kind: str
    demo: str
    seconds: float = 0
    rate: float | None = None
    unit: str = ""
    restarts: int = 0
    temperature: float | None = None
    power: float | None = None
    text: str = ""


def _entries(rows: Iterable[Row]) -> list[JournalEntry]:
    """Converts the rows, oldest first. Each fault and each reset counts as one restart."""
    found = []
    for row in rows:
        fields = {**row.details, **row._asdict(), "restarts": int(row.kind in ("fault", "reset"))}
        if counted := row.details.get("unit"):
            fields["unit"] = "jobs/s" if counted == "jobs" else "fps"
        with contextlib.suppress(msgspec.ValidationError):
            found.append(msgspec.convert(fields, JournalEntry))
    return found


@contextlib.asynccontextmanager
async def open_board(
    address: str | None = None,
    *,
    asker: Asker = NOBODY,
    emit: Emit = ignore,
    patience: float = Login.patience,
    model: BoardModel | None = None,
    shared: bool = False,
) -> AsyncIterator["Board"]:
    """Connects to a board.

    Leaving lets go of the board, whose demo runs on. `patience` is for a silent console, and
    `model` for advice on a board that does not answer. While a `shared` board is open, as the
    app's is, whoever names that board gets the same connection.
    """
    address = address or default_address()
    if board := next((it for it in _shared if it.connection.is_named(address)), None):
        board.connection.login.asker = asker
        yield board
        return
    connection = Connection(Login(asker=asker, emit=emit, patience=patience, model=model))
    try:
        await connection.open(address)
        if asker is not NOBODY:
            connection.remember()
        board = Board(connection)
        if shared:
            _shared.add(board)
        yield board
    finally:
        _shared.discard(board)
        try:
            if board:
                await board.picture.close()
        finally:
            await connection.close()


class Board:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.agent = AgentClient(self.connection)
        self.picture = PictureFeed(lambda: connection.shell)
        self._firmware: pmic.Firmware | None = None
        # Whether this boot is known to be set up, and whether any boot was.
        self._ready = self._tended = False
        # On its way down, when a missing agent must stay missing.
        self._halted = False
        # Outlasts a link that drops between the agent's restart and the request to resume.
        self._resume_owed = False

    @property
    def link(self) -> Link:
        return self.connection.link

    @property
    def facts(self) -> Facts:
        return self.connection.facts

    @property
    def shell(self) -> Shell:
        return self.connection.shell

    @property
    def name(self) -> str:
        return self.connection.name or self.link.address

    async def setup(
        self,
        emit: Emit = ignore,
        *,
        mode: str | None = None,
        kernel_messages: bool | None = None,
        again: bool = False,
    ) -> None:
        """What is not given stays as the board has it. The slow steps repeat only with `again`."""
        given = {"mode": mode, "kernel_messages": kernel_messages}
        settings = {name: value for name, value in given.items() if value is not None}
        await self.connection.identify(emit)
        await self.agent.start(emit)
        try:
            await setup.prepare(self.agent, self.facts, emit, settings, again=again)
        except AgentGone:
            # It has hung, or another has just taken over from it.
            await self.agent.start(emit)
            await setup.prepare(self.agent, self.facts, emit, settings, again=again)
        self._ready = self._tended = True
        if firmware := await self.old_firmware():
            emit(Step("PMIC firmware", "warning", firmware.detail, pmic.UPDATE))

    async def get_ready(self, emit: Emit) -> None:
        """Sets the board up, unless this boot is known to be set up."""
        reports = None
        with contextlib.suppress(AgentUnreadable):
            reports = await self.agent.poll(take_back=True)
        if not (self._ready and reports and reports.detail.build == archive().build):
            # A board that is set up already has nothing to tell.
            await self.setup(ignore if reports and setup.prepared(reports) else emit)

    async def reports(self, *, mend: bool = False) -> Reports | None:
        """Polls the agent. With `mend`, a board that has lost its agent gets it back."""
        reports = await self.agent.poll()
        if mend and self._tended and not self._halted and (self._resume_owed or not reports):
            self._resume_owed = True
            await self.agent.start(replace_other=False)
            reports = await self.agent.ask(Resume())
            self._resume_owed = False
        if reports:
            self._tended = True
        return reports

    async def firmware(self) -> pmic.Firmware | None:
        """Reads the PMIC firmware's date code. Returns None for a model with no PMIC check."""
        if self._firmware is None and self.facts.model and self.facts.model.pmic_check:
            output = await self.shell.task("pmic", {"tool": self.facts.home + pmic.TOOL}, reply=str)
            self._firmware = pmic.judge(output)
        return self._firmware

    async def old_firmware(self) -> pmic.Firmware | None:
        """Returns the PMIC firmware if it is one that a heavy demo trips."""
        firmware = await self.firmware()
        return firmware if firmware and firmware.state == "old" else None

    async def query_dpu(self) -> Query:
        """Asks which DPU is there. It sets nothing up, but Ubuntu's is loaded."""
        # A new query would wait for a running demo. Ubuntu's owner may have changed the design.
        saved = Query(0, "" if self.facts.platform.ubuntu else await self.agent.read("query"))
        if saved.dpu:
            return saved
        self.link.require_root()
        return await self.shell.task("query", {}, reply=Query, timeout=LOAD_TIME + 120)

    async def expected_dpu(self, emit: Emit = ignore) -> DpuFacts | Dpu | None:
        """Returns the DPU that a model has to fit, if anything tells it."""
        model = self.facts.model
        if self.facts.platform.ubuntu:
            emit(Step("FPGA", "running"))
            query = await self.query_dpu()
            emit(Step("FPGA", "failed" if query.status else "done", query.design))
            if query.status:
                raise query.error(model)
            return query.dpu
        if model:
            return parse_query(await self.agent.read("query")) or model.dpu
        return (await self.query_dpu()).dpu

    async def will_resume(self) -> bool:
        """Whether the card holds both a playlist and the hook that plays it at boot."""
        hook = BoardPath(self.facts.hook_files(HOOK)[0])
        return await self.shell.test("test", "-s", self.on_card("playlist"), "-a", "-s", hook)

    async def remove_resume(self) -> None:
        files = map(BoardPath, self.facts.hook_files(HOOK))
        await self.shell.run("rm", "-f", *files, error=CANNOT_REMOVE_HOOK)
        await self.shell.run("sync", error=CANNOT_REMOVE_HOOK, timeout=120)

    async def reconnect(self, emit: Emit = ignore, asker: Asker = NOBODY) -> bool:
        """Returns whether the board has rebooted since the last connection."""
        boot = self.facts.boot_id
        async with self.agent.starting:
            await self.connection.reopen(emit, asker)
        if rebooted := self.facts.boot_id != boot:
            self.agent = AgentClient(self.connection)
            self._ready = self._halted = False
        return rebooted

    async def history(self) -> list[JournalEntry]:
        reports = None
        # First, since an agent that is replaced writes its last rows as it ends.
        with contextlib.suppress(AgentUnreadable, OtherAgent):
            reports = await self.agent.poll()
        text = await self.shell.output("cat", *map(self.on_card, FILES), timeout=120)
        rows = list(parse(text.split("\n")))
        if reports and (pending := unseal(await self.agent.read("pending"))):
            now = reports.detail.boot, int(reports.status.up)
            rows.append(Row(*now, "total", *pending))
        return _entries(rows)

    async def poweroff(self) -> None:
        await self.halt("poweroff")

    async def reboot(self) -> None:
        """Returns once the board is back."""
        await self.halt("reboot")
        deadline = clock.now() + REBOOT_TIME
        while clock.now() < deadline:
            await asyncio.sleep(1)
            with contextlib.suppress(LinkDown):
                if await self.reconnect():
                    return
        raise DeckError("no-reboot", f"{self.name} has not come back.", "Power-cycle it.")

    async def halt(self, command: Literal["poweroff", "reboot"]) -> None:
        # The command runs detached, where its refusal of another user would go unseen.
        self.link.require_root()
        # The agent ends first, or its journal would tell of a reset. Its playlist stays.
        pid = quote(f"{self.facts.path(RAM)}/pid")
        ended = f"for n in $(seq 100); do [ -e {pid} ] || break; sleep 0.1; done"
        self._ready, self._halted = False, True
        await self.link.run(f"read p <{pid} && kill $p && {ended}; sync", timeout=120)
        answer = await self.link.run(
            f"PATH=$PATH:/sbin:/usr/sbin; command -v {command} && "
            f"{{ trap '' HUP; (sleep 1; {command}) </dev/null >/dev/null 2>&1 & }}"
        )
        if answer.status:
            fix = "Wait ten seconds, then cut its power."
            raise DeckError("no-shutdown", f"The board has no '{command}' command.", fix)

    def on_card(self, name: str) -> BoardPath:
        return BoardPath(f"{CARD}/{name}")

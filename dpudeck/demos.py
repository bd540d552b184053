"""Lists the demos, and checks which of them a board can run."""

from typing import Any

from assets.catalog.demos import Demo, all_demos
from assets.core.asking import Asker
from assets.core.errors import Misuse
from assets.core.events import Emit
from assets.core.text import suggestion
from demos.run.choice import Choice, known_models, matches
from demos.run.inventory import Inventory
from dpudeck.verb import Request, Result

IN_JSON = (
    *("id", "title", "talking_point", "group", "tutorial", "heavy", "needs"),
    *("takes_source", "takes_camera", "takes_threads"),
)


class DemosRequest(Request, frozen=True):
    words: tuple[str, ...] = ()
    board: str | None = None
    # Asks the default board, if none is named.
    check: bool = False


class DemosResult(Result, frozen=True):
    demos: list[Demo]
    inventory: Inventory | None = None
    simulated: bool = False

    def fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"demos": [self._fields_of(demo) for demo in self.demos]}
        if found := self.inventory:
            return {
                "board": found.board,
                "simulated": self.simulated,
                "clips": found.clips,
            } | fields
        return fields

    def _fields_of(self, demo: Demo) -> dict[str, object]:
        fields = {key: getattr(demo, key) for key in IN_JSON}
        fields |= {"models": known_models(demo), "benchmark": demo.benchmark or None}
        if found := self.inventory:
            reason = found.why_not(Choice(demo.id))
            fields |= {"runnable": not reason, "reason": reason, "installed": found.models(demo)}
        return fields


async def demos(request: DemosRequest, emit: Emit, asker: Asker) -> DemosResult:
    search = " ".join(request.words)
    named = [demo for demo in all_demos().values() if demo.id.lower() == search.lower()]
    found = named or [demo for demo in all_demos().values() if matches(Choice(demo.id), search)]
    if not found:
        fix = f"{suggestion(search, all_demos())}'dpudeck demos' lists them all."
        raise Misuse("unknown-demo", f"No demo matches '{search}'.", fix)
    if not (request.board or request.check):
        return DemosResult(found)
    # Late, since the bare list is quick without the links.
    from demos.board.board import open_board
    from demos.run.runner import kept_runner

    async with open_board(request.board, asker=asker, emit=emit) as board:
        inventory = await kept_runner(board).inventory(refresh=True)
        return DemosResult(found, inventory, board.facts.simulated)

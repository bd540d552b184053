"""The answer of the board's `dpu.query`, and what it means when it names no DPU."""

from msgspec import Struct

from assets.catalog.advice import boot_from_card
from assets.catalog.boards import BoardModel
from assets.core.errors import DeckError
from assets.core.text import sentences
from demos.board.facts import DpuFacts, parse_query
from demos.results.scan import from_log


class DpuHolder(Struct, frozen=True):
    """The program that holds the DPU."""

    pid: int
    command: str


class Query(Struct, frozen=True):
    status: int
    text: str = ""
    busy: bool = False
    holder: DpuHolder | None = None

    @property
    def dpu(self) -> DpuFacts | None:
        return None if self.status else parse_query(self.text)

    def error(self, model: BoardModel | None) -> DeckError:
        if self.busy:
            return busy_error(self.holder)
        if problem := from_log(self.text.splitlines()):
            return problem.error()
        words = self.text.strip()[-300:] or "it printed nothing"
        return DeckError(
            "no-dpu",
            f"'xdputil query' found no DPU (status {self.status}): {words}",
            sentences(
                boot_from_card(model), "Check that the card has this board's Vitis-AI image."
            ),
        )


def busy_error(holder: DpuHolder | None) -> DeckError:
    what = "A program that dpudeck did not start is using the DPU"
    # A holder in another container has no pid here, and 'kill 0' would end the user's own shell.
    if not holder or holder.pid <= 0:
        fix = "Find it with 'ps' in 'dpudeck shell', and end it."
        return DeckError("dpu-busy", f"{what}.", fix)
    return DeckError(
        "dpu-busy",
        f"{what}: process {holder.pid}, {holder.command}",
        f"If nobody needs it, end it with 'kill {holder.pid}' in 'dpudeck shell', and try again.",
    )

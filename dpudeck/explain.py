"""Finds the results and the faults in a saved or pasted log."""

from typing import Any

from assets.core.asking import Asker
from assets.core.errors import DeckError, Misuse
from assets.core.events import CancelFlag, Emit
from assets.core.running import blocking
from dpudeck.verb import Request, Result, to_plain
from toolbox import explain as logs
from toolbox.explain import ProcessorClock


class ExplainRequest(Request, frozen=True):
    # A file's name. Without one, `text` is the log.
    log: str | None = None
    text: str = ""
    clock_mhz: float | None = None
    cores: int = 1
    published: str | None = None
    published_mhz: float | None = None
    published_cores: int | None = None


class ExplainResult(Result, frozen=True):
    explanation: logs.Explanation

    def fields(self) -> dict[str, Any]:
        return dict(to_plain(self.explanation))


async def explain(request: ExplainRequest, emit: Emit, asker: Asker) -> ExplainResult:
    figure = logs.published_figure(
        request.published, request.published_mhz, request.published_cores
    )
    if not (request.log or request.text):
        raise Misuse("no-log", "There is no log to read.", "Type its path, or paste it.")
    clock, cancel = ProcessorClock(request.clock_mhz, request.cores), CancelFlag()
    chunks = logs.read_log(request.log, emit, cancel) if request.log else [request.text]
    try:
        # Not `stoppable`, which would leave Ctrl+C waiting on a pipe that is silent.
        found = await blocking(lambda: logs.explain(chunks, clock, figure))
    finally:
        cancel.set()
    if not (found.readings or found.faults or found.notes):
        emit(ExplainResult(found))
        raise DeckError(
            "nothing-found",
            "The log holds no result and no fault that dpudeck knows.",
            "It reads boot logs, the output of programs, and TIDL profiles. Save stderr as "
            "well (2>&1), and unpack a compressed log first.",
        )
    return ExplainResult(found)

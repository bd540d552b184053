"""When a board is warm or too hot, for `doctor`, `run` and a show alike."""

from typing import Literal

from assets.catalog.boards import BoardModel

# Commercial-grade parts are rated to 85 C at the die, and the other grades to 100 C.
WARM, HOT = 80, 95
# A board that turns itself off is too hot this many degrees before that.
SHUTDOWN_MARGIN = 5
COOL_IT = "Check the heat sink and fan, and give the board air."


def judge_heat(
    celsius: float | None, model: BoardModel | None
) -> tuple[Literal["done", "warning", "failed"], str]:
    """Returns the verdict, and for a board that is not cool, words that hold no reading."""
    shutdown = model.shutdown_celsius if model else None
    hot = min(HOT, shutdown - SHUTDOWN_MARGIN) if shutdown else HOT
    limit = f"; it turns itself off at {shutdown} °C" if shutdown else ""
    if celsius is None or celsius < WARM:
        return "done", ""
    if celsius < hot:
        return "warning", f"warm ({WARM} °C or more{limit})"
    return "failed", f"too hot ({hot} °C or more{limit})"

"""What the screens share while the app is open."""

from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from demos.board import Board


class Session:
    def __init__(self, simulated: bool = False) -> None:
        self.simulated = simulated
        self.board: Board | None = None
        self.cleanup = AsyncExitStack()

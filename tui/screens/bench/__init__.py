"""The benchmark screen and its two questions."""

from tui.screens.bench.screen import BenchScreen

__all__ = ["BenchScreen"]

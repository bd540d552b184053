"""Show mode: open or build a show, then watch all of its boards."""

from tui.screens.show.start import ShowStartScreen

__all__ = ["ShowStartScreen"]

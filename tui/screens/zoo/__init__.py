"""The Model Zoo's screens: browse, build and install."""

from tui.screens.zoo.browse import ZooScreen

__all__ = ["ZooScreen"]

"""The screens that the menus and the palette lead to. Each loads on first use."""

import importlib
from typing import TYPE_CHECKING, NamedTuple

from assets.catalog.boards import BOARDS
from assets.system import LINUX

if TYPE_CHECKING:
    from tui.screens.base import DeckScreen


class Destination(NamedTuple):
    title: str
    summary: str
    screen: str
    group: str
    lists_demos: bool = False

    def build(self) -> "DeckScreen":
        """Raises for a mistake in the user's catalogues, which would break the screen later."""
        BOARDS.check()
        if self.lists_demos:
            from assets.catalog.demos import DEMOS

            DEMOS.check()
        module, name = self.screen.rsplit(".", 1)
        screen: DeckScreen = getattr(importlib.import_module(f"tui.screens.{module}"), name)()
        return screen


TASKS, UPKEEP, ADVANCED = "From a card to a booth", "Upkeep", "Advanced"
# This group has a menu of its own.
TOOLBOX = "Toolbox"

DESTINATIONS = {
    "wizard": Destination(
        "First boot", "From a blank card to a demo", "wizard.screen.WizardScreen", TASKS
    ),
    "demos": Destination(
        "Demos",
        "Start a demo and watch its rate",
        "demo_menu.DemoMenuScreen",
        TASKS,
        lists_demos=True,
    ),
    "show": Destination(
        "Show",
        "Playlists for a booth, and a menu for visitors",
        "show.start.ShowStartScreen",
        TASKS,
        lists_demos=True,
    ),
    "cards": (
        Destination("Cards", "Write, verify and back up SD cards", "cards.CardsScreen", TASKS)
        if LINUX
        else Destination("Cards", "Open a card writer on an image", "images.ImagesScreen", TASKS)
    ),
    "bench": Destination(
        "Benchmarks", "Measure, and compare runs", "bench.BenchScreen", TASKS, lists_demos=True
    ),
    "overview": Destination(
        "Morning check", "Check every saved board at once", "doctor.OverviewScreen", TASKS
    ),
    "boards": Destination(
        "Boards", "Connect, save, join Wi-Fi, open a shell", "boards.BoardsScreen", UPKEEP
    ),
    "doctor": Destination(
        "Doctor", "Go/no-go checks and a support bundle", "doctor.DoctorScreen", UPKEEP
    ),
    "images": Destination(
        "Images", "Download images and tidy the cache", "images.ImagesScreen", UPKEEP
    ),
    "explain": Destination(
        "Explain a log", "Results and faults in a saved log", "explain.ExplainScreen", UPKEEP
    ),
    "toolbox": Destination(
        "Toolbox", "Model zoo, platform rebuilds and tensors", "home.ToolboxScreen", ADVANCED
    ),
    "zoo": Destination(
        "Model zoo",
        "Compile an xmodel, the file that a board runs",
        "toolbox.zoo.ZooScreen",
        TOOLBOX,
    ),
    "rebuild": Destination(
        "Rebuild", "Build a board's platform from source", "toolbox.rebuild.RebuildScreen", TOOLBOX
    ),
    "tensors": Destination(
        "Tensors", "Strip or add a processor's padding", "toolbox.tensors.TensorsScreen", TOOLBOX
    ),
}

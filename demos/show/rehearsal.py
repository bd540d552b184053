"""Simulated boards in the place of a show's own."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from assets.catalog.boards import board_models
from assets.core.errors import Misuse
from assets.core.events import Note
from demos.link.address import parse_address
from demos.link.saved import book
from demos.show.file import Role, ShowFile, meant_model


class Rehearsal:
    """It contacts no real board, and changes neither the show's file nor its logbook."""

    def __init__(self, cards: Sequence[Path] = ()) -> None:
        """A role boots from the one of these ready cards that was written for it."""
        from demos.sim.handle import check_host
        from demos.sim.ready_card import read_card

        check_host()
        self._folder = tempfile.TemporaryDirectory(prefix="dpudeck-rehearsal-")
        # Stands for the show's file, so that the logbook lies beside this one.
        self.scratch_file = Path(self._folder.name, "show.toml")
        # By role, where it is not simply a board of its model.
        self.addresses: dict[str, str] = {}
        for path in cards:
            if (role := read_card(path).role) in self.addresses:
                raise Misuse("usage", f"Two of the cards are for '{role}'.", "Give one of them.")
            self.addresses[role] = f"sim:{path.absolute()}"

    def address(self, role: Role) -> str:
        model = meant_model(role, book().load()) or board_models()[0]
        return self.addresses.get(role.label, f"sim:{model.id}")

    def check(self, plan: ShowFile) -> list[Note]:
        """Refuses a card of another show. Returns a warning for each role of no known model."""
        for role in self.addresses.keys() - {role.label for role in plan.boards}:
            message = f"{self.addresses[role][4:]} was written for no role of this show."
            raise Misuse("unknown-role", message, "Write it again, with this show.")
        usual, known = board_models()[0].name, book().load()
        return [
            Note(f"{role.label} has no 'model', so a simulated {usual} plays it.", "warning")
            for role in plan.boards
            if role.label not in self.addresses and not meant_model(role, known)
        ]

    def check_spare(self, address: str) -> None:
        if not ((found := parse_address(address)) and found.kind == "sim"):
            message = "A rehearsal takes only a simulated spare."
            raise Misuse("bad-address", message, "Give one such as sim:kv260.")

"""Saved boards, pinned host keys, and the board used last."""

import re

from msgspec import Struct
from msgspec.structs import replace

from assets.core.errors import Misuse
from assets.core.text import suggestion
from assets.files.paths import config_dir
from assets.files.store import Store, Versioned
from assets.system import command_line
from demos.link.address import FORMS, parse_address


class SavedBoard(Struct):
    name: str
    address: str
    model: str = ""
    id: str = ""
    host_keys: list[str] = []
    # For a ready card that uses DHCP. The first address at which the board answers replaces it.
    address_is_guess: bool = False
    # The show's role that its ready card was written for.
    role: str = ""


class Book(Versioned):
    # In the order in which they were first saved.
    boards: list[SavedBoard] = []
    # SHA-256 fingerprints by host and port. Several boards may take turns at one address.
    host_keys: dict[str, list[str]] = {}
    last: str = ""

    def find(self, name: str) -> SavedBoard | None:
        wanted = name.strip().casefold()
        return next((board for board in self.boards if board.name.casefold() == wanted), None)

    def named(self, name: str) -> SavedBoard:
        if board := self.find(name):
            return board
        near = suggestion(name, [board.name for board in self.boards])
        raise Misuse(
            "unknown-board",
            f"No board is saved as '{name}'.",
            f"{near}Give {FORMS}. 'dpudeck boards' lists what there is.",
        )

    def with_id(self, board_id: str) -> SavedBoard | None:
        return next((board for board in self.boards if board_id and board.id == board_id), None)

    def add(self, new: SavedBoard) -> None:
        """Replaces any board of the same name or id. The same board keeps its place and role."""
        named, same = self.find(new.name), self.with_id(new.id)
        if same:
            self.boards[self.boards.index(same)] = replace(new, role=new.role or same.role)
        else:
            self.boards.append(new)
        self.boards = [board for board in self.boards if board is not named]

    def remove(self, board: SavedBoard) -> None:
        """Forgets a board and its host keys, wherever they are pinned."""
        self.boards.remove(board)
        for keys in self.host_keys.values():
            keys[:] = [key for key in keys if key not in board.host_keys]


def book() -> Store[Book]:
    return Store(config_dir() / "boards.json", Book)


def check_name(name: str) -> str:
    name = name.strip()
    if not (re.fullmatch(r"[^:/\\]{1,40}", name) and name.isprintable()) or parse_address(name):
        raise Misuse(
            "bad-name",
            f"'{name}' will not do as a board's name.",
            "Use up to 40 characters that do not look like an address, such as 'left'.",
        )
    return name


def saving_command(address: object, name: str) -> str:
    return command_line("dpudeck", "boards", "--board", address, "--save", name)


def forget(name: str) -> str:
    """Forgets a saved board, or the keys pinned for an address. Returns which, in words."""
    address = parse_address(name)
    with book().edit() as known:
        if address is None:
            board = known.named(name)
            known.remove(board)
            known.last = "" if known.last == board.name else known.last
            return f"the board '{board.name}'"
        if not known.host_keys.pop(address.endpoint, None):
            raise Misuse("unknown-board", f"No key is pinned for {address}.", "Check the address.")
        return f"the host keys of {address}"

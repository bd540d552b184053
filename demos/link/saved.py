"""Saved boards, pinned host keys, and the board used last."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from assets.core.errors import Misuse, Refused
from assets.core.events import Note
from assets.core.text import suggestion
from assets.files.paths import config_dir
from assets.files.store import Store, Versioned
from assets.system import command_line
from demos.link.address import FORMS, Address, parse_address

if TYPE_CHECKING:
    from demos.link.login import Login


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


class Pins:
    """The keys accepted at one address: a saved board's own, or else all pinned there.

    No password is sent to a host until its key is one of them.
    """

    def __init__(self, address: Address, name: str = "", *, stored: bool = True) -> None:
        """A simulated board has a new key and port each time, so its key is not `stored`."""
        self._address, self._name = address, name
        self._unstored: list[str] | None = None if stored else []

    def accepted(self) -> list[str]:
        if self._unstored is not None:
            return self._unstored
        known = book().load()
        board = known.find(self._name)
        return (board and board.host_keys) or known.host_keys.get(self._address.endpoint, [])

    def pin(self, keys: list[str], *, instead_of: Sequence[str] = ()) -> None:
        if self._unstored is not None:
            self._unstored = keys
            return
        with book().edit() as known:
            board = known.find(self._name)
            here = known.host_keys.setdefault(self._address.endpoint, [])
            for pinned in (here, board.host_keys) if board else (here,):
                kept = [key for key in pinned if key not in instead_of]
                pinned[:] = dict.fromkeys([*kept, *keys])

    def _commands_to_trust(self) -> str:
        """Returns the commands that accept a new key. They keep the name, which a show may use."""
        commands = []
        if book().load().host_keys.get(self._address.endpoint):
            commands.append(command_line("dpudeck", "boards", "--forget", self._address))
        if self._name:
            commands.append(f"{saving_command(self._address, self._name)} --yes")
        return " && ".join(commands)

    async def settle(self, key: str, login: "Login") -> None:
        """Pins a key that is not accepted yet, or refuses it."""
        expected = self.accepted()
        awaited = (board for board in book().load().boards if board.address_is_guess)
        if not self._name and any(key in board.host_keys for board in awaited):
            # This laptop made the key, for a ready card.
            self.pin([key])
            return
        if not expected:
            self.pin([key])
            if self._unstored is None:
                login.emit(Note(f"First contact with {self._address}: pinned its key, {key}."))
            return
        other = next((b.name for b in book().load().boards if key in b.host_keys), None)
        if other and self._name:
            raise Refused(
                "wrong-board",
                f"The board at {self._address} is '{other}', not '{self._name}'.",
                f"Connect to the network of '{self._name}', or use --board {other!r}.",
            )
        message = f"The board at {self._address} has another host key than before: {key}."
        options = ["Its card was written again: trust the new key instead"]
        if not self._name:
            options.append("It is a second board on that address: trust both")
        choice = await login.asker.choose(f"{message} Why?", options)
        if choice is None:
            raise Refused(
                "host-key-changed",
                message,
                "If its card was written again, or it is a second board, connect from a terminal "
                f"and say so, or run: {self._commands_to_trust()}",
            )
        self.pin([key], instead_of=[] if choice else expected)
        if self._name:
            with book().edit() as known:
                known.named(self._name).id = ""

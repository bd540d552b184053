"""Whether an SSH host key is the expected one. No password is sent until it is."""

from assets.core.errors import Refused
from assets.core.events import Note
from assets.system import command_line
from demos.link.address import Address
from demos.link.login import Login
from demos.link.saved import Book, book, saving_command


class Pins:
    """The keys accepted at one address: a saved board's own, or else all pinned there."""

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

    def pin(self, keys: list[str], *, instead_of: list[str]) -> None:
        if self._unstored is not None:
            self._unstored = keys
            return
        with book().edit() as known:
            for pinned in self._lists(known):
                kept = [key for key in pinned if key not in instead_of]
                pinned[:] = dict.fromkeys([*kept, *keys])

    def _lists(self, known: Book) -> list[list[str]]:
        board = known.find(self._name)
        here = known.host_keys.setdefault(self._address.endpoint, [])
        return [here, board.host_keys] if board else [here]

    def _commands_to_trust(self) -> str:
        """Returns the commands that accept a new key. They keep the name, which a show may use."""
        commands = []
        if book().load().host_keys.get(self._address.endpoint):
            commands.append(command_line("dpudeck", "boards", "--forget", self._address))
        if self._name:
            commands.append(f"{saving_command(self._address, self._name)} --yes")
        return " && ".join(commands)

    async def settle(self, key: str, login: Login) -> None:
        """Pins a key that is not accepted yet, or refuses it."""
        expected = self.accepted()
        awaited = (board for board in book().load().boards if board.address_is_guess)
        if not self._name and any(key in board.host_keys for board in awaited):
            # This laptop made the key, for a ready card.
            self.pin([key], instead_of=[])
            return
        if not expected:
            self.pin([key], instead_of=[])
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

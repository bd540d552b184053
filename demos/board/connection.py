"""The way to one board, which checks at every connection that it is the same board."""

import asyncio
import contextlib
import os
from dataclasses import replace

import msgspec

from assets.catalog.boards import find_model
from assets.core.asking import NOBODY, Asker, Confirmation
from assets.core.errors import DeckError, Misuse, Refused
from assets.core.events import Emit, Note, Step
from assets.system import clock
from demos.board import identity
from demos.board.facts import Facts, probe
from demos.board.shell import CARD_UNWRITABLE, Shell
from demos.link.address import FORMS, Address, parse_address
from demos.link.base import Link, LinkDown
from demos.link.discovery import is_gone, lasting_name, serial_ports
from demos.link.login import Login, public_key
from demos.link.privilege import log_in
from demos.link.saved import Pins, SavedBoard, book, check_name, saving_command

BOARD_VARIABLE = "DPUDECK_BOARD"


def default_address() -> str:
    if chosen := os.environ.get(BOARD_VARIABLE):
        return chosen
    if (last := book().load().last) and not is_gone(last):
        return last
    found = [port.device for port in serial_ports() if port.role == "console"]
    if len(found) == 1:
        return found[0]
    raise Misuse(
        "no-board",
        f"Which board? The one used last, {last}, is gone."
        if last
        else "Which board? None has been used yet.",
        f"Add --board with {FORMS}. 'dpudeck boards' lists what there is.",
    )


class Connection:
    link: Link
    facts: Facts

    def __init__(self, login: Login) -> None:
        self.login = login
        self.opened = clock.now()
        # Empty unless the board is a saved one.
        self.name = ""
        self._cleanup = contextlib.AsyncExitStack()
        self._stored = True

    @property
    def shell(self) -> Shell:
        return Shell(self.link, self.facts)

    def is_named(self, address: str) -> bool:
        """A saved name may since have gone to another board, such as one with a new card."""
        saved = book().load().find(address)
        if saved and saved.id != self.facts.id:
            return False
        return address in (self.name, self.link.address)

    async def open(self, text: str) -> None:
        address = parse_address(text)
        if address is None:
            await self._open_saved(book().load().named(text))
        elif address.kind == "sim":
            from demos.sim.handle import model_and_card, simulated_board

            model, card = model_and_card(address.place)
            board = await self._cleanup.enter_async_context(simulated_board(model, card=card))
            self.login.known, self._stored = board.password, False
            await self._reach(parse_address(board.ssh))
            self.link.address = f"sim:{card or model.id}"
        else:
            await self._reach(address)
            saved = book().load().with_id(self.facts.id)
            self.name = saved.name if saved else ""
        if self.name:
            self._settle_address()
        self.link.logging_in = None

    def _settle_address(self) -> None:
        """Saves the address at which a ready card's board first answered."""
        if book().load().named(self.name).address_is_guess:
            with contextlib.suppress(DeckError), book().edit() as known:
                saved = known.named(self.name)
                saved.address, saved.address_is_guess = self._lasting_address(), False

    def _lasting_address(self) -> str:
        where = self.link.where
        is_port = where.kind == "device"
        return str(where._replace(place=lasting_name(where.place)) if is_port else where)

    def remember(self) -> None:
        """Makes it the board for commands that name none, unless the folder is read-only."""
        last = self.name or self.link.address
        with contextlib.suppress(DeckError):
            if self._stored and book().load().last != last:
                with book().edit() as known:
                    known.last = last

    async def close(self) -> None:
        if hasattr(self, "link"):
            await self.link.close()
        await self._cleanup.aclose()

    async def reopen(self, emit: Emit, asker: Asker) -> None:
        """Connects again after `LinkDown`."""
        model = self.facts.model
        self.login = replace(self.login, asker=asker, emit=emit, patience=4, model=model)
        facts = await self._log_in()
        if self.facts.id and facts.id != self.facts.id:
            await self.link.close()
            if not self.name:
                raise self._wrong_board(facts)
            await self._find_again()
        else:
            self.facts = facts
        self.link.logging_in = None

    async def _log_in(self) -> Facts:
        self.link.logging_in = asyncio.current_task()
        await log_in(self.link, self.login)
        return await probe(self.link)

    async def _find_again(self) -> None:
        """Looks for the saved board. Failing that, no command must reach the one that answered."""
        ours = self.facts
        try:
            await self._open_saved(book().load().named(self.name))
        except DeckError:
            self.facts = ours
            await self.link.close()
            raise

    async def _reach(self, address: Address | None) -> None:
        assert address
        self.link = self._link_to(address)
        self.facts = await self._log_in()

    def _link_to(self, address: Address) -> Link:
        if address.kind == "ssh":
            from demos.link.ssh import SshLink

            return SshLink(address, Pins(address, self.name, stored=self._stored))
        from demos.link.console import SerialLink

        return SerialLink(address)

    async def _open_saved(self, saved: SavedBoard) -> None:
        self.name = saved.name
        self.login.model = find_model(saved.model) or self.login.model
        for _ in book().load().boards:
            await self._reach_saved(saved)
            saved = book().load().named(self.name)
            other = book().load().with_id(self.facts.id)
            if self.facts.id == saved.id or not (saved.id or other):
                return
            if not other:
                break
            await self.link.close()
            if not self.link.serial:
                raise self._wrong_board(self.facts)
            saved = self._swap_cables(other.name)
        error = self._wrong_board(self.facts)
        adopt = f"Use this board as '{self.name}' from now on"
        if await self.login.asker.choose(error.message, [adopt]) is None:
            raise error
        await self.save(self.name, replace_other=True)

    async def _reach_saved(self, saved: SavedBoard) -> None:
        try:
            await self._reach(parse_address(saved.address))
        except LinkDown as error:
            if saved.address_is_guess:
                error.fix = (
                    f"'{saved.name}' has a ready card, and not every image answers to that name. "
                    "Once it is up, reach it by cable or with 'dpudeck status --board "
                    "ssh://ADDRESS', and its address is saved."
                )
            raise

    def _swap_cables(self, other_name: str) -> SavedBoard:
        """Saves this port for the board that answered, and that board's port for ours."""
        with book().edit() as known:
            ours, other = known.named(self.name), known.named(other_name)
            there = parse_address(other.address)
            if other.address == ours.address or not there or there.kind == "ssh":
                raise self._wrong_board(self.facts)
            # Each board keeps its account.
            ours.address = str(there._replace(user=self.link.where.user))
            other.address = str(self.link.where._replace(user=there.user))
        self.login.emit(Note(f"'{other.name}' is now on {other.address}: the cables were swapped."))
        return ours

    def _wrong_board(self, facts: Facts) -> DeckError:
        other = book().load().with_id(facts.id)
        who = f"'{other.name}'" if other else "another board, or has a newly written card"
        expected = f"'{self.name}'" if self.name else "the one that was there"
        return Refused(
            "wrong-board",
            f"The board at {self.link.address} is not {expected}: it is {who}.",
            "Check the cables. To give it the name, run: "
            f"{saving_command(self.link.address, self.name or 'NAME')} --yes",
        )

    async def identify(self, emit: Emit) -> None:
        """Gives a new or copied card its id. Keys are renewed only on an image that we know.

        Ubuntu has made keys of its own, which its owner's computers have pinned.
        """
        if self.facts.id:
            return
        self.link.require_root()
        emit(Step("Identity", "running"))
        cloned = self.facts.cloned
        is_stock = self.facts.model and not self.facts.platform.ubuntu
        paths = await identity.keys_to_renew(self.shell) if is_stock else []
        new = identity.make_host_keys(paths)
        pins, old_key = self.link.pins, self.link.host_key
        # Expected first, so that a link lost half way does not leave the board a stranger.
        if pins:
            pins.pin([old_key, *new.fingerprints])
        board_id = await identity.give_id(self.shell, new)
        self.facts = msgspec.structs.replace(self.facts, id=board_id, cloned=False)
        keys = await identity.host_keys(self.shell)
        if pins and await self.link.presented_key() in keys:
            pins.pin(keys, instead_of=[old_key, *new.fingerprints])
        if self.name:
            with book().edit() as known:
                saved = known.named(self.name)
                saved.id = board_id
                if self.link.serial:
                    saved.host_keys = keys
        detail = f"board {board_id}, with host keys of its own" if paths else f"board {board_id}"
        emit(Step("Identity", "done", f"{detail} (the card was a copy)" if cloned else detail))

    async def save(self, name: str, *, replace_other: bool = False) -> None:
        name = check_name(name)
        if not self._stored:
            fix = "Start one that lasts with 'dpudeck sim', and save that."
            raise Refused("not-lasting", "This simulated board ends with the command.", fix)
        taken = book().load().find(name)
        if taken and not replace_other and (taken.id or "?") != self.facts.id:
            message = f"Another board is saved as '{taken.name}'."
            try:
                await self.login.asker.confirm(Confirmation(message, "Replace it?", "Replace"))
            except Refused:
                fix = "Choose another name, or add --yes to give it to this board."
                raise Refused("name-taken", message, fix) from None
        await self.identify(self.login.emit)
        keys = await identity.host_keys(self.shell)
        if presented := await self.link.presented_key():
            keys.append(presented)
        model = self.facts.model
        with book().edit() as known:
            known.add(
                SavedBoard(
                    name,
                    self._lasting_address(),
                    model.id if model else "",
                    self.facts.id,
                    [*dict.fromkeys(keys)],
                )
            )
            known.last = self.name = name

    async def _log_in_for_good(self, link: Link) -> None:
        """Logs in, so that later commands can too.

        SSH is given no kept password, so a board with its own gets dpudeck's key over serial.
        """
        # A key would not spare an account its password, which sudo asks for. So it gets one only
        # if its SSH server takes no password.
        account = self.link.account
        login = self.login if account else replace(self.login, asker=NOBODY, known=None)
        try:
            await log_in(link, login)
            if account or login.known in (None, login.default):
                return
        except DeckError as error:
            if error.kind != "login-refused" or (account and not self.facts.platform.ubuntu):
                raise
        cause = "takes no password over SSH" if account else "has a password of its own"
        request: dict[str, object] = {"home": self.facts.platform.home, "key": public_key()}
        await self.shell.task("authorize", request, reply=bool, error=CARD_UNWRITABLE)
        if not await link.accepts_key():
            raise Refused(
                "key-refused",
                f"The board {cause}, and its SSH server refuses dpudeck's key.",
                f"It stays on serial. Check that only {account or 'root'} can write its home.",
            )
        login.emit(Note(f"The board {cause}, so dpudeck's key was installed."))
        await log_in(link, login)

    async def move_to(self, address: Address) -> None:
        """Moves from serial to SSH. The host keys are read over the cable, not taken on trust."""
        address = address._replace(user=self.link.account)
        link = self._link_to(address)
        assert link.pins
        link.pins.pin(await identity.host_keys(self.shell))
        try:
            await self._log_in_for_good(link)
            if (await probe(link)).boot_id != self.facts.boot_id:
                fix = "Connect this computer to the right board's network."
                raise LinkDown("lost", f"Another board answers at {address}.", fix)
        except BaseException:
            await link.close()
            raise
        await self.link.close()
        self.link = link
        if self.name:
            with book().edit() as known:
                known.named(self.name).address = link.address
        self.remember()

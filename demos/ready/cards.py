"""Who each card will be: its name, address and role, checked before any image is read."""

import contextlib
import ipaddress
import itertools
import re
from collections.abc import Sequence

from msgspec import Struct

from assets.catalog.boards import BoardModel, platform_of
from assets.core.errors import Misuse, Refused
from assets.core.text import ascii_only, plural
from demos.board.lockdown import BUILT_IN_ADDRESSES
from demos.link.address import Address, parse_address
from demos.link.saved import Book, check_name
from demos.ready.wishes import Wishes
from demos.show.file import Role, ShowFile, meant_model, saved_board, suits

_USUAL_BITS = 24


class PlannedCard(Struct, frozen=True):
    name: str
    # With its prefix length, or empty for DHCP alone.
    ip: str = ""
    role: Role | None = None
    # It has the role's playlist, but a name and an address of its own.
    is_spare: bool = False

    @property
    def host(self) -> str:
        return self.ip.partition("/")[0]

    @property
    def role_address(self) -> Address | None:
        """Where the show looks for this board, unless by name or in the simulator."""
        address = parse_address(self.role.address) if self.role and not self.is_spare else None
        return address if address and address.kind != "sim" else None

    def address(self, model: BoardModel) -> str:
        if self.role_address and not self.announced:
            return str(self.role_address)
        account = f"{model.user}@" if platform_of(model).ubuntu else ""
        return f"ssh://{account}{self.host or f'{self.hostname(model)}.local'}"

    @property
    def announced(self) -> str:
        place = self.role_address.place if self.role_address else ""
        return place.removesuffix(".local") if place.endswith(".local") else ""

    def hostname(self, model: BoardModel | None = None) -> str:
        words = re.findall("[a-z0-9]+", ascii_only(self.announced or self.name).lower())
        name = "-".join(words)[:48].strip("-") or f"board-{self.name.encode().hex()[-12:]}"
        # A ZCU104 raises its current limit only if its hostname says what it is.
        required = model.hostname_word if model else ""
        return name if required in name else f"{name}-{required}"


def choose_cards(
    wishes: Wishes, show: ShowFile | None, count: int, known: Book, model: BoardModel | None = None
) -> list[PlannedCard]:
    """`model` is that of the image, if it is known already."""
    if wishes.spare and not (show and (wishes.names or count == len(show.boards))):
        message = "A spare needs a show, and the name of the role that it is for."
        raise Misuse("usage", message, "Give both: --show FILE --spare --name ROLE.")
    for noun, given in (("name", wishes.names), ("IP", wishes.ips)):
        if given and len(given) != count:
            message = f"That is {plural(len(given), noun)} for {plural(count, 'card')}."
            raise Misuse("usage", message, f"Give one {noun} for each card, in the same order.")
    roles: Sequence[Role | None]
    roles = _roles(show, wishes.names, count, known, model) if show else [None] * count
    unused = (f"board-{n}" for n in itertools.count(1) if not known.find(f"board-{n}"))
    cards: list[PlannedCard] = []
    for role, typed, ip in itertools.zip_longest(roles, wishes.names, wishes.ips):
        if role and wishes.spare:
            card = PlannedCard(_spare_name(role, known, cards), _ip_for(None, ip), role, True)
        else:
            name = _name_for(role, known) if role else typed
            name = check_name(next(unused) if name is None else name)
            card = PlannedCard(name, _ip_for(role, ip), role)
        cards.append(card)
    _refuse_clashes(cards, known)
    return cards


def check_model(card: PlannedCard, model: BoardModel, known: Book) -> None:
    """Refuses a role that is meant for another model than the image's."""
    if not card.role:
        return
    if card.announced not in ("", card.hostname(model)):
        raise Refused(
            "name-clash",
            f"The show looks for {card.role.address}, but the {model.name} has to be called "
            f"{card.hostname(model)}.",
            f"Change that address to {card.hostname(model)}.local, or to a plain name.",
        )
    sought = card.role_address
    if sought and platform_of(model).ubuntu and sought.user != model.user:
        raise Refused(
            "needs-root",
            f"The show logs in at {sought} as {sought.user or 'root'}, but a card for the "
            f"{model.title} lets only {model.user} in.",
            f"Change that address to {sought._replace(user=model.user)}, or to a plain name.",
        )
    meant = meant_model(card.role, known)
    if meant and not suits(card.role, model, known):
        fix = "Leave the image out, and each card gets that of its role."
        raise Refused(
            "wrong-model",
            f"'{card.role.label}' is meant for the {meant.title}, and this image is for the "
            f"{model.title}.",
            fix if card.role.model else f"{fix} If its board was replaced, set the role's 'model'.",
        )


def model_among(
    models: Sequence[BoardModel], card: PlannedCard, named: BoardModel | None, known: Book
) -> BoardModel | None:
    """Returns which of an image's boards the card is for, if anything tells."""
    if named in models:
        return named
    suited = [model for model in models if card.role and suits(card.role, model, known)] or models
    return suited[0] if len(suited) == 1 else None


def model_for(card: PlannedCard, known: Book) -> BoardModel:
    assert card.role
    if model := meant_model(card.role, known):
        return model
    message = f"The show does not say which model of board '{card.role.label}' is."
    raise Misuse("usage", message, 'Give it a line such as: model = "kv260". Or name an image.')


def _spare_name(role: Role, known: Book, others: Sequence[PlannedCard]) -> str:
    """Returns a new name, since an earlier spare may be playing by now."""
    words = re.sub(r"[:/\\]", " ", role.name).split()
    first = " ".join([" ".join(words)[:30], "spare"]).strip()
    names = itertools.chain([first], (f"{first} {n}" for n in itertools.count(2)))
    taken = [card.name for card in others]
    return check_name(next(it for it in names if not known.find(it) and it not in taken))


def roles_for(show: ShowFile, model: BoardModel | None, known: Book) -> Sequence[Role]:
    """Returns the roles that an image of this model suits. If there is none, all."""
    return [role for role in show.boards if not model or suits(role, model, known)] or show.boards


def _roles(
    show: ShowFile, names: Sequence[str], count: int, known: Book, model: BoardModel | None
) -> Sequence[Role]:
    """Returns those named, or else those with no board, and then those with the oldest.

    So a failed card, or the next of a stack, gets its role, also when a booth is written again.
    """
    if count > len(show.boards):
        message = f"The show has {plural(len(show.boards), 'board')}, for {plural(count, 'card')}."
        raise Misuse("usage", message, "Write fewer cards, or add boards to the show.")
    if names:
        return [show.boards[show.find(name)] for name in names]
    fitting = roles_for(show, model, known)

    def turn(role: Role) -> tuple[bool, int]:
        board = saved_board(role, known)
        return role not in fitting, known.boards.index(board) if board else -1

    return sorted(sorted(show.boards, key=turn)[:count], key=show.boards.index)


def _name_for(role: Role, known: Book) -> str | None:
    """Returns the name to save the board under. None if one has to be made up."""
    if parse_address(role.address) is None:
        return role.address
    with contextlib.suppress(Misuse):
        return check_name(role.name)
    board = saved_board(role, known)
    # Release 0.2.0 stored no role. A fixed address belongs to one board.
    return board.name if board and (board.role == role.label or _ip_for(role, None)) else None


def _ip_for(role: Role | None, given: str | None) -> str:
    """A role that is sought at an IP address gets that as its card's fixed address."""
    address = parse_address(role.address) if role else None
    sought = ""
    built_in = address and address.place in BUILT_IN_ADDRESSES
    if address and (address.kind, address.port) == ("ssh", 22) and not built_in:
        with contextlib.suppress(Misuse):
            sought = check_ip(f"{address.place}/{_USUAL_BITS}")
    if given is None:
        return sought
    ip = check_ip(given)
    if role and sought and sought.partition("/")[0] != ip.partition("/")[0]:
        message = f"The show looks for '{role.label}' at {role.address}, not at {ip}."
        raise Misuse("address-clash", message, "Give the same address in both places.")
    return ip


def check_ip(text: str) -> str:
    """Returns ADDRESS/BITS, or nothing for the word dhcp."""
    text = text.strip()
    if text.lower() == "dhcp":
        return ""
    fix = "Give an IPv4 address with its prefix length, such as 192.168.7.21/24, or dhcp."
    try:
        interface = ipaddress.IPv4Interface(text)
    except ValueError:
        raise Misuse("bad-ip", f"'{text}' is not an address.", fix) from None
    ip, network = interface.ip, interface.network
    if not 1 <= network.prefixlen <= 30:
        raise Misuse("bad-ip", f"'{text}' needs a prefix length of 1 to 30.", fix)
    special = ip.is_loopback or ip.is_multicast or ip.is_reserved or ip.packed[0] == 0
    if special or ip in (network.network_address, network.broadcast_address):
        raise Misuse("bad-ip", f"No board can have the address {ip} in {network}.", fix)
    return interface.with_prefixlen


def _refuse_clashes(cards: list[PlannedCard], known: Book) -> None:
    """Refuses two boards with one hostname or address.

    A saved board of the same name is no clash: its card is being written again.
    """
    staying = [b for b in known.boards if not any(known.find(c.name) is b for c in cards)]
    for index, card in enumerate(cards):
        names = [(other.name, other.hostname()) for other in cards[:index]]
        names += [(board.name, PlannedCard(board.name).hostname()) for board in staying]
        for name, hostname in names:
            if hostname == card.hostname() or name.casefold() == card.name.casefold():
                message = f"'{name}' and '{card.name}' would both be called {hostname}."
                raise Misuse("name-clash", message, "Give each board a name of its own.")
        hosts = [(other.name, other.host) for other in cards[:index]]
        hosts += [(b.name, at.endpoint) for b in staying if (at := parse_address(b.address))]
        for name, host in hosts:
            if card.host and host == card.host:
                raise Misuse(
                    "address-clash",
                    f"'{name}' and '{card.name}' would both have the address {host}.",
                    "Give each its own, or forget a board with 'dpudeck boards --forget NAME'.",
                )

"""The show file: which boards, what each one plays, and the checks on its own text."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from assets.catalog.boards import BoardModel, board_model, find_model
from assets.catalog.demos import Threads
from assets.core.durations import parse_duration
from assets.core.errors import DeckError, Misuse
from assets.core.text import suggestion
from assets.files.tomlfile import Place, Table
from demos.link.address import parse_address
from demos.link.discovery import lasting_name
from demos.link.saved import Book, SavedBoard, book, check_name
from demos.run.choice import check_mode

MOST_BOARDS = 24
MOST_DEMOS = 50
# Bytes. The most that a QR code holds and still fits a terminal of 80x24.
LONGEST_LINK = 78
DEFAULT_DURATION = "5 min"


class Turn(Table, frozen=True, kw_only=True, omit_defaults=True):
    demo: str
    title: str = ""
    duration: str | float | None = None
    source: str | int | None = None
    mode: str | None = None
    threads: Threads | None = None
    talk: str = ""
    # Whether visitors see its rate.
    figure: bool = True
    # For a model, and for a script.
    labels: str | None = None
    words: tuple[str, ...] = ()


class Role(Table, frozen=True, kw_only=True, omit_defaults=True):
    """A place on the booth. Its `duration` and `mode` serve the demos that name none."""

    name: str = ""
    address: str
    model: str = ""
    duration: str | float = DEFAULT_DURATION
    mode: str | None = None
    demos: tuple[str | Turn, ...]

    @property
    def label(self) -> str:
        return self.name.strip() or self.address

    def public_name(self, number: int) -> str:
        """A role with no name goes by its number, since its address is private."""
        return self.name.strip() or f"Board {number}"

    @property
    def turns(self) -> list[Turn]:
        return [Turn(demo=turn) if isinstance(turn, str) else turn for turn in self.demos]

    def with_turns(self, turns: Sequence[Turn]) -> "Role":
        """Returns the role with these turns.

        A turn with nothing to add is written as the demo's name alone.
        """
        return replace(self, demos=tuple(t.demo if t == Turn(demo=t.demo) else t for t in turns))


class ShowFile(Table, frozen=True, kw_only=True, omit_defaults=True):
    format: int = 1
    title: str = ""
    subtitle: str = ""
    company: str = ""
    logo: str = ""
    accent: str = ""
    link: str = ""
    resume: bool = True
    watchdog: bool = False
    boards: tuple[Role, ...] = ()

    def heading(self, otherwise: str) -> str:
        return " ".join(self.title.split()) or otherwise

    def find(self, name: str) -> int:
        labels = [role.label for role in self.boards]
        for index, label in enumerate(labels):
            if label.strip().casefold() == name.strip().casefold():
                return index
        fix = f"{suggestion(name, labels)}Its boards are: {', '.join(labels)}."
        raise Misuse("unknown-role", f"The show has no board '{name}'.", fix)

    def with_role(self, index: int, role: Role) -> "ShowFile":
        return replace(self, boards=(*self.boards[:index], role, *self.boards[index + 1 :]))


class Origin(Struct):
    """Where a board or a demo stood in its file's list, so that its comments can follow it."""

    # None for one that is new.
    index: int | None = None
    demos: list["Origin"] = []


def unmoved(show: ShowFile) -> list[Origin]:
    return [Origin(n, [*map(Origin, range(len(it.demos)))]) for n, it in enumerate(show.boards)]


class Mistake(Misuse):
    def __init__(self, place: Place, message: str, fix: str) -> None:
        super().__init__("bad-show", message, fix)
        self.place = place


def check_boards(show: ShowFile) -> None:
    """Checks all of a show but its demos and its logo. A role's board need not be saved yet."""
    accent_colour(show)
    if len(show.link.strip().encode()) > LONGEST_LINK:
        message = f"The link is over {LONGEST_LINK} characters, so its QR code would not fit."
        raise Mistake(("link",), message, "Use a shorter link.")
    if not 1 <= len(show.boards) <= MOST_BOARDS:
        fix = "Each board is a [[boards]] table with an address and its demos."
        raise Mistake((), f"A show has 1 to {MOST_BOARDS} boards, not {len(show.boards)}.", fix)
    for index, role in enumerate(show.boards):
        place, earlier = ("boards", index), show.boards[:index]
        check_role(role, place)
        address = destination(role.address)
        if address and address in (destination(other.address) for other in earlier):
            message = f"Two boards have the address '{role.address}'."
            raise Mistake((*place, "address"), message, "Give each board an address of its own.")
        if role.label.casefold() in (other.label.casefold() for other in earlier):
            message = f"Two boards are called '{role.label}'."
            raise Mistake(place, message, "Give each board a name of its own.")
        if not 1 <= len(role.demos) <= MOST_DEMOS:
            message = f"'{role.label}' needs 1 to {MOST_DEMOS} demos, and has {len(role.demos)}."
            raise Mistake((*place, "demos"), message, "'dpudeck demos' lists them.")


def accent_colour(show: ShowFile) -> str | None:
    """Returns it as #rrggbb, or None if the show has none."""
    if not (text := show.accent.strip().lower()):
        return None
    if not (found := re.fullmatch(r"#?([0-9a-f]{3}|[0-9a-f]{6})", text)):
        message = f"'{show.accent}' is not a colour."
        raise Mistake(("accent",), message, 'Write it in hex, such as "#e4002b".')
    digits = found[1]
    return "#" + (digits if len(digits) == 6 else "".join(digit + digit for digit in digits))


def check_role(role: Role, place: Place = ()) -> None:
    """Checks all of a role but its demos."""
    with at(*place, "duration"):
        parse_duration(role.duration)
    if role.mode is not None:
        with at(*place, "mode"):
            check_mode(role.mode)
    if role.model.strip():
        with at(*place, "model"):
            board_model(role.model)
    with at(*place, "address"):
        if (address := parse_address(role.address)) and address.kind == "sim":
            board_model(address.place)
        destination(role.address)


def check_saved(role: Role) -> None:
    try:
        if not parse_address(role.address):
            book().load().named(role.address)
    except Misuse as error:
        first = "" if role.model.strip() else "give the role a 'model', and "
        command = "dpudeck flash --show FILE --to DEVICE"
        error.fix += f" If its card is not written yet, {first}run '{command}'."
        raise


def destination(text: str) -> str | None:
    """Returns the same text for two spellings of one board, or None for sim:MODEL."""
    address = parse_address(text)
    if address is None:
        # Saved boards are told apart by their ids, and may well share an address.
        return f"saved {check_name(text).casefold()}"
    if address.kind == "sim":
        return None
    return address.endpoint if address.port else address.place


def saved_board(role: Role, known: Book) -> SavedBoard | None:
    """Returns the board that a role names, or that is at its address, or whose card it got."""
    if not (address := parse_address(role.address)):
        return known.find(role.address)
    written = (board for board in known.boards if board.role == role.label)
    own = known.find(role.name) or next(written, None)
    wanted = lasting_name(str(address._replace(user="")))
    there = [
        board
        for board in known.boards
        if (at := parse_address(board.address)) and str(at._replace(user="")) == wanted
    ]
    # Several boards may take turns at one address.
    return there[0] if len(there) == 1 else own


def meant_model(role: Role, known: Book) -> BoardModel | None:
    """Returns the role's `model`, or else that which its address or its saved board tells."""
    address, saved = parse_address(role.address), saved_board(role, known)
    is_named = address and (address.kind == "sim" or address.place.endswith(".local"))
    named = address.place.removesuffix(".local") if address and is_named else ""
    names = role.model, named, saved.model if saved else ""
    found = [model for model in map(find_model, filter(None, names)) if model]
    # A `model` with no release has that of the role's board, or else the newest.
    alike = [model for model in found if model.board == found[0].board]
    return alike[0 if "@" in role.model else -1] if found else None


def suits(role: Role, model: BoardModel, known: Book) -> bool:
    """Any release of the role's model will do, unless its `model` names one."""
    meant = meant_model(role, known)
    return not meant or (meant.id == model.id if "@" in role.model else meant.board == model.board)


def local_path(text: str, folder: Path) -> Path:
    """Returns the file that a show in this folder names. It may have been written on Windows."""
    path = Path(os.path.abspath(folder / os.path.expanduser(text.strip().replace("\\", "/"))))
    return _in_any_case(path)


def _in_any_case(path: Path) -> Path:
    if os.path.lexists(path) or path == path.parent:
        return path
    with contextlib.suppress(OSError, ValueError):
        (only,) = (
            it for it in _in_any_case(path.parent).iterdir() if it.name.lower() == path.name.lower()
        )
        return only
    return path


@contextlib.contextmanager
def at(*place: str | int) -> Iterator[None]:
    """Gives any error in the block this place in the file."""
    try:
        yield
    except DeckError as error:
        raise Mistake(place, error.message, error.fix) from error

"""The show file: which boards, what each one plays, and the checks that need no board."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from assets.catalog.advice import FLASH_TARGET
from assets.catalog.boards import board_model, board_models
from assets.catalog.demos import Threads
from assets.core.durations import parse_duration
from assets.core.errors import DeckError, Misuse
from assets.core.text import suggestion
from assets.files.store import unreadable
from assets.files.tomlfile import BACKSLASHES, Place, Table, mistake, read_toml
from demos.link.address import parse_address
from demos.link.saved import book, check_name
from demos.run.choice import Choice, canonical, check_mode
from demos.run.inventory import local_file

MOST_BOARDS = 24
MOST_DEMOS = 50
# Bytes. The most that a QR code holds and still fits a terminal of 80x24.
LONGEST_LINK = 78
DEFAULT_DURATION = "5 min"
# No clip on a board is named like this.
ON_THIS_COMPUTER = re.compile(r"\.\.?/|[A-Za-z]:/|.*\\")


class Turn(Table, frozen=True, kw_only=True, omit_defaults=True):
    demo: str
    duration: str | float | None = None
    source: str | int | None = None
    mode: str | None = None
    threads: Threads | None = None
    talk: str = ""


class Role(Table, frozen=True, kw_only=True, omit_defaults=True):
    """A place on the booth. Its `duration` and `mode` serve the demos that name none."""

    name: str = ""
    address: str
    duration: str | float = DEFAULT_DURATION
    mode: str | None = None
    demos: tuple[str | Turn, ...]

    @property
    def label(self) -> str:
        return self.name.strip() or self.address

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

    def moved(self, old: Path, new: Path) -> "ShowFile":
        """Returns the show for a file in another folder, with its clips still found."""

        def carry(turn: Turn) -> Turn:
            clip = _clip_here(turn.source, old) if isinstance(turn.source, str) else None
            return replace(turn, source=clip) if clip and old != new else turn

        roles = (role.with_turns([carry(turn) for turn in role.turns]) for role in self.boards)
        return replace(self, boards=tuple(roles))


class Origin(Struct, frozen=True):
    """Where a board or a demo stood in its file's list, so that its comments can follow it."""

    # None for one that is new.
    index: int | None = None
    demos: tuple["Origin", ...] = ()


def unmoved(show: ShowFile) -> tuple[Origin, ...]:
    counts = (len(role.demos) for role in show.boards)
    return tuple(Origin(n, tuple(map(Origin, range(count)))) for n, count in enumerate(counts))


class Mistake(Misuse):
    def __init__(self, place: Place, message: str, fix: str) -> None:
        super().__init__("bad-show", message, fix)
        self.place = place


def load_show(path: Path, *, new_names: bool = False) -> ShowFile:
    """Reads and checks a show file.

    With `new_names`, a role may name a board that is not saved yet, as for a ready card.
    """
    show = read_toml(path, ShowFile)
    try:
        check_plan(show, path.parent, new_names=new_names)
    except Mistake as error:
        problem = error.message[0].lower() + error.message[1:].rstrip(".")
        raise mistake(path, error.place, problem, error.fix) from error
    return show


def check_plan(show: ShowFile, folder: Path, *, new_names: bool = False) -> None:
    """Finds every kind of mistake that can be found with no board at hand."""
    accent_colour(show)
    if len(show.link.strip().encode()) > LONGEST_LINK:
        message = f"The link is over {LONGEST_LINK} characters, so its QR code would not fit."
        raise Mistake(("link",), message, "Use a shorter link.")
    if not 1 <= len(show.boards) <= MOST_BOARDS:
        fix = "Each board is a [[boards]] table with an address and its demos."
        raise Mistake((), f"A show has 1 to {MOST_BOARDS} boards, not {len(show.boards)}.", fix)
    for index, role in enumerate(show.boards):
        place, earlier = ("boards", index), show.boards[:index]
        address = check_role(role, place, new_names=new_names)
        if address and address in (destination(other.address, new_names) for other in earlier):
            message = f"Two boards have the address '{role.address}'."
            raise Mistake((*place, "address"), message, "Give each board an address of its own.")
        if role.label.casefold() in (other.label.casefold() for other in earlier):
            message = f"Two boards are called '{role.label}'."
            raise Mistake(place, message, "Give each board a name of its own.")
        choices(role, folder, place)


def accent_colour(show: ShowFile) -> str | None:
    """Returns it as #rrggbb, or None if the show has none."""
    if not (text := show.accent.strip().lower()):
        return None
    if not (found := re.fullmatch(r"#?([0-9a-f]{3}|[0-9a-f]{6})", text)):
        message = f"'{show.accent}' is not a colour."
        raise Mistake(("accent",), message, 'Write it in hex, such as "#e4002b".')
    digits = found[1]
    return "#" + (digits if len(digits) == 6 else "".join(digit + digit for digit in digits))


def check_role(role: Role, place: Place = (), *, new_names: bool = False) -> str | None:
    """Checks all of a role but its demos. Returns where its address leads."""
    with _at(*place, "duration"):
        parse_duration(role.duration)
    if role.mode is not None:
        with _at(*place, "mode"):
            check_mode(role.mode)
    with _at(*place, "address"):
        return destination(role.address, new_names)


def destination(text: str, new_names: bool = False) -> str | None:
    """Returns the same text for two spellings of one board, or None for sim:MODEL."""
    address = parse_address(text)
    if address is None:
        # Saved boards are told apart by their ids, and may well share an address.
        name = check_name(text) if new_names else _saved_name(text)
        return f"saved {name.casefold()}"
    if address.kind == "sim":
        board_model(address.place)
        return None
    return address.endpoint if address.port else address.place


def _saved_name(text: str) -> str:
    try:
        return book().load().named(text).name
    except Misuse as error:
        flash = f"'dpudeck flash --show FILE BOARD {FLASH_TARGET}'"
        error.fix += f" If its card is not written yet, {flash} saves the name."
        raise


def known_addresses() -> list[str]:
    saved = [board.name for board in book().load().boards]
    return [*saved, *(f"sim:{model.id}" for model in board_models())]


def choices(role: Role, folder: Path, place: Place = ()) -> list[Choice]:
    """Returns the role's playlist. A clip's name counts from `folder`, where the show file is."""
    if not 1 <= len(role.demos) <= MOST_DEMOS:
        message = f"'{role.label}' needs 1 to {MOST_DEMOS} demos, and has {len(role.demos)}."
        raise Mistake((*place, "demos"), message, "'dpudeck demos' lists them.")
    return [
        check_turn(turn, role, folder, (*place, "demos", n)) for n, turn in enumerate(role.turns)
    ]


def check_turn(turn: Turn, role: Role, folder: Path, place: Place = ()) -> Choice:
    with _at(*place, "duration"):
        seconds = parse_duration(role.duration if turn.duration is None else turn.duration)
    with _at(*place, "mode"):
        mode = role.mode if turn.mode is None else turn.mode
        mode = None if mode is None else check_mode(mode)
    source = None if turn.source is None else str(turn.source).strip()
    if source and not Choice(turn.demo, source).camera:
        source = _clip_here(source, folder) or source
    with _at(*place):
        return canonical(Choice(turn.demo, source, turn.threads, mode, seconds))


def _clip_here(source: str, folder: Path) -> str | None:
    with contextlib.suppress(OSError, RuntimeError, ValueError):
        if (clip := folder / Path(source).expanduser()).is_file():
            return str(clip.absolute())
    return None


@contextlib.contextmanager
def _at(*place: str | int) -> Iterator[None]:
    try:
        yield
    except DeckError as error:
        raise Mistake(place, error.message, error.fix) from error


def check_clips(show: ShowFile, folder: Path) -> list[str]:
    """Raises for a clip that cannot play. Returns a warning for each that only a board can have."""
    warnings = []
    for role in show.boards:
        for choice in choices(role, folder):
            if not choice.source or choice.camera:
                continue
            who = f"{role.label}, {choice.demo}"
            if file := local_file(choice.source):
                _check_contents(file, who)
                continue
            if re.search(r"[\b\t\n\f\r]", choice.source):
                raise Misuse("bad-source", f"{who}: {choice.source!r} is no path.", BACKSLASHES)
            wanted = folder / choice.source
            near = suggestion(wanted.name, (clip.name for clip in wanted.parent.glob("*")))
            missing = f"{who}: there is no file '{choice.source}' here."
            if ON_THIS_COMPUTER.match(choice.source) or os.path.isdir(wanted):
                fix = f"{near}A clip's path counts from {folder.absolute()}."
                raise Misuse("bad-source", missing, fix)
            warnings.append(f"{missing} {near}Unless the board has it, that demo is left out.")
    return warnings


def _check_contents(file: Path, who: str) -> None:
    try:
        with file.open("rb") as stream:
            start = stream.read(4096)
    except OSError as error:
        raise unreadable(file, error) from error
    # Such as a web page or a Git LFS pointer that was saved in the clip's place.
    if b"\0" not in start:
        what = "text, and not a video" if start else "empty"
        raise Misuse("bad-source", f"{who}: {file} is {what}.", "Copy the clip again.")

"""A show file with all that it names, and the checks that need no board."""

import asyncio
import contextlib
import itertools
import os
import re
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from assets.catalog.boards import platform_of
from assets.core.errors import DeckError, Misuse, Refused
from assets.core.events import Note
from assets.core.text import suggestion
from assets.files.error_log import as_deck_error
from assets.files.tomlfile import BACKSLASHES, mistake, read_toml
from assets.report.brand import Brand, read_logo
from demos.link.saved import Book
from demos.own.fit import check_fits
from demos.own.model import read_model
from demos.run.choice import Choice
from demos.run.launch import own_clip
from demos.show.file import (
    Mistake,
    Role,
    ShowFile,
    at,
    check_boards,
    check_saved,
    local_path,
    meant_model,
)
from demos.show.turns import DEMOS_FILE, PlannedTurn, TurnReader, demos_file, start_of, with_paths

# No clip on a board is named like this.
ON_THIS_COMPUTER = re.compile(r"\.\.?/|[A-Za-z]:/|.*\\")
# Seconds between two looks at the files of a show that is playing.
LOOK_EVERY, LOOKS_A_RETRY = 0.5, 8


class Booth(Struct, frozen=True):
    path: Path
    plan: ShowFile
    # For each role.
    playlists: tuple[tuple[PlannedTurn, ...], ...]
    brand: Brand = Brand()
    # Why it cannot play. Its playlists are then empty, but its boards can still be stopped.
    mistake: DeckError | None = None

    def checked(self) -> "Booth":
        if self.mistake:
            raise self.mistake
        return self

    def turns_of(self, role: Role) -> tuple[PlannedTurn, ...]:
        return self.playlists[self.plan.boards.index(role)]

    @property
    def every_turn(self) -> list[tuple[Role, PlannedTurn]]:
        return [(role, turn) for role in self.plan.boards for turn in self.turns_of(role)]

    @property
    def logo(self) -> Path | None:
        return local_path(self.plan.logo, self.path.parent) if self.plan.logo.strip() else None

    def stamps(self) -> dict[Path, tuple[int, int]]:
        """Returns what changes when any of its files does, or a folder of them gains one."""
        folder = Path(os.path.abspath(self.path.parent))
        files = {self.path.absolute(), self.logo, demos_file(folder)}
        for _, each in self.every_turn:
            files |= {*each.files, *each.source_files, each.labels}
        paths, found = set(filter(None, files)), {}
        # The booth's own folder changes with the logbook.
        for path in paths | {path.parent for path in paths} - {folder}:
            with contextlib.suppress(OSError):
                found[path] = path.stat().st_size, path.stat().st_mtime_ns
        return found


def read_booth(path: Path) -> Booth:
    """Raises only for a mistake that hides which boards the show has."""
    plan = read_toml(path, ShowFile)
    with _with_line(path):
        check_boards(plan)
    try:
        with _with_line(path):
            return check_plan(plan, path)
    except DeckError as error:
        brand = Brand(plan.company.strip())
        with contextlib.suppress(Mistake):
            brand = _brand(plan, path.parent)
        return Booth(path, plan, ((),) * len(plan.boards), brand, error)


def load_booth(path: Path) -> Booth:
    return read_booth(path).checked()


def check_names(booth: Booth) -> None:
    """Refuses a role whose board is not saved. One with a model may be waiting for its card."""
    for index, role in enumerate(booth.plan.boards):
        if not role.model.strip():
            with _with_line(booth.path), at("boards", index, "address"):
                check_saved(role)


def check_plan(plan: ShowFile, path: Path) -> Booth:
    """Finds the mistakes in a show that is to be this file."""
    check_boards(plan)
    reader = TurnReader(path.parent)
    playlists = tuple(reader.playlist(role, ("boards", n)) for n, role in enumerate(plan.boards))
    return Booth(path, plan, playlists, _brand(plan, path.parent))


def _brand(plan: ShowFile, folder: Path) -> Brand:
    with at("logo"):
        logo = read_logo(local_path(plan.logo, folder)) if plan.logo.strip() else ""
    return Brand(" ".join(plan.company.split()), logo)


def read_brand(path: Path) -> Brand:
    """Returns the company and the logo of a show, whatever its boards and demos."""
    with _with_line(path):
        return _brand(read_toml(path, ShowFile), path.parent)


@contextlib.contextmanager
def _with_line(path: Path) -> Iterator[None]:
    try:
        yield
    except Mistake as error:
        # A message may begin with a name.
        first, _, rest = error.message.rstrip(".").partition(" ")
        problem = f"{first.lower() if first.isalpha() and first.istitle() else first} {rest}"
        raise mistake(path, error.place, problem, error.fix) from error


async def changes(
    current: Callable[[], Booth], *, is_rehearsed: bool
) -> AsyncIterator[Booth | DeckError]:
    """Yields the booth each time that its files have changed and come to rest, or its mistake."""

    def read(playing: Booth) -> Booth | DeckError:
        try:
            booth = load_booth(playing.path)
            if not is_rehearsed:
                check_names(booth)
            had_clip = [each.turn for _, each in playing.every_turn if each.clip_stamp]
            for role, each in booth.every_turn:
                if each.turn in had_clip and not each.clip_stamp:
                    message = f"{role.label}'s clip {each.turn.source} is gone."
                    raise Misuse("bad-source", message, "Put it back, or name another.")
            for role, turns in zip(booth.plan.boards, booth.playlists, strict=True):
                if turns not in playing.playlists:
                    check_clips(booth, role)
        except Exception as error:
            # A file may go while it is being read, and the next change must still be taken up.
            return as_deck_error(error)
        return booth

    # The first look reads them again, since one may have changed while they were being read.
    seen, before, found = None, None, None
    for look in itertools.count():
        await asyncio.sleep(LOOK_EVERY)
        playing = current()
        now = await asyncio.to_thread(playing.stamps)
        # What a bad show lacks, such as a new model, is not among the files that are watched.
        is_due = now != seen or (found != playing and look % LOOKS_A_RETRY == 0)
        if is_due and now == before:
            seen, found = now, await asyncio.to_thread(read, playing)
            if current() is playing:
                yield found
        before = now


def renamed(booth: Booth, names: dict[Path, str]) -> ShowFile:
    """Returns the show, with these names for files and folders that it names on this computer."""
    plan = booth.plan
    for index, (role, turns) in enumerate(zip(plan.boards, booth.playlists, strict=True)):
        if (changed := [with_paths(each, names) for each in turns]) != role.turns:
            plan = plan.with_role(index, role.with_turns(changed))
    return replace(plan, logo=names[booth.logo]) if booth.logo in names else plan


def moved(booth: Booth, path: Path) -> ShowFile:
    """Returns the show for another file, with all that it names still found."""
    if os.path.abspath(path.parent) == os.path.abspath(booth.path.parent):
        return booth.plan
    paths = [booth.logo]
    for _, each in booth.every_turn:
        source = Path(each.choice.source or "") if each.source_files else None
        paths += [each.program, each.labels if each.turn.labels else None, source]
    plan = renamed(booth, {path: str(path) for path in paths if path})
    try:
        return check_plan(plan, path).plan
    except Mistake as error:
        fix = (
            f"Its {DEMOS_FILE} stays behind. Save it in the same folder, or copy the whole folder."
        )
        raise Misuse("bad-show", f"In that folder: {error.message}", fix) from error


def check_clips(booth: Booth, role: Role) -> list[str]:
    """Raises for a clip that cannot play. Returns a warning for each that only a board can have."""
    index, warnings = booth.plan.boards.index(role), []
    for n, each in enumerate(booth.playlists[index]):
        try:
            if doubt := _check_clip(each.choice, booth.path.parent):
                warnings.append(f"{role.label}, {each.choice.demo}: {doubt}")
        except Misuse as error:
            # Its status stays that of a missing input file, unlike a mistake in the show's text.
            place = "boards", index, "demos", n, "source"
            error.message = mistake(booth.path, place, error.message.rstrip("."), "").message
            raise
    return warnings


def _check_clip(choice: Choice, folder: Path) -> str | None:
    if not choice.source or choice.camera or choice.pictures:
        return None
    if file := own_clip(choice):
        _check_contents(file)
        return None
    if any(it.name.endswith(choice.source) for each in choice.uploads for it in each.files):
        return None
    if re.search(r"[\b\t\n\f\r]", choice.source):
        raise Misuse("bad-source", f"{choice.source!r} is no path.", BACKSLASHES)
    wanted = folder / choice.source
    near = suggestion(wanted.name, (clip.name for clip in wanted.parent.glob("*")))
    missing = f"there is no file '{choice.source}' here."
    if ON_THIS_COMPUTER.match(choice.source) or os.path.isdir(wanted):
        raise Misuse("bad-source", missing, f"{near}A clip's path counts from {folder.absolute()}.")
    return f"{missing} {near}Unless the board has it, that demo is left out."


def _check_contents(file: Path) -> None:
    start = start_of(file)
    # Such as a web page or a Git LFS pointer that was saved in the clip's place.
    if b"\0" not in start:
        what = "text, and not a video" if start else "empty"
        raise Misuse("bad-source", f"{file} is {what}.", "Copy the clip again.")


def check_models(booth: Booth, role: Role, known: Book) -> None:
    """Refuses a model of the user's that does not fit the role's `model`."""
    meant = meant_model(role, known) if role.model else None
    # On Ubuntu, only the board can say which design it has.
    if not meant or platform_of(meant).ubuntu:
        return
    for choice in (each.choice for each in booth.turns_of(role)):
        carried = choice.brought.models if choice.brought and choice.kind == "demo" else {}
        names = choice.model or next(iter(choice.row.models), ""), *choice.row.needs
        paths = (carried[name].source for name in names if name in carried)
        own = [read_model(path) for path in paths if isinstance(path, Path)]
        for model in filter(None, (choice.own, *own)):
            try:
                check_fits(model, f"{role.label}'s {meant.title}", meant.dpu.fingerprint)
            except Refused as refusal:
                refusal.fix = (
                    f"Change its 'model', which may be such as \"kv260@2.5\". Or: {refusal.fix}"
                )
                raise


def remarks(booth: Booth) -> list[Note]:
    """Returns what the user should know of the booth's own demos, each thing once."""
    notes = (
        replace(note, text=f"{each.choice.demo}: {note.text}")
        for _, each in booth.every_turn
        for note in each.notes
    )
    return list(dict.fromkeys(notes))

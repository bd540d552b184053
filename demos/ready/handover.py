"""A booth in one zip, for another laptop: its folder, its boards and perhaps the key."""

import contextlib
import hashlib
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from assets.core.errors import DeckError, Misuse, Refused
from assets.core.events import Note
from assets.core.text import size
from assets.files.store import Versioned, draft_folder, unreadable, unwritable, write_whole
from assets.system.files import replace_file
from demos.link.address import parse_address
from demos.link.discovery import lasting_name
from demos.link.login import Given, given_keys_folder, key_file, password_file
from demos.link.saved import Book, SavedBoard, book, check_name
from demos.ready.packing import is_safe, pack, safe_name
from demos.run.choice import remember_models
from demos.show import recent
from demos.show.booth import Booth, check_clips, check_names, load_booth
from demos.show.file import Role, destination, saved_board
from demos.show.logbook import Logbook, logbook_path

INDEX, SHOW_FOLDER = "handover.json", "show"
_KEY_LEFT_OUT = (
    "A key that came with an imported booth is left out. If that was this booth, your colleague "
    "cannot log in until you have run 'dpudeck lockdown --show FILE', which installs your key."
)
_LARGEST_INDEX = 64 << 20


class Handover(Versioned):
    # The show's file, its clips and all else, by their paths inside SHOW_FOLDER.
    show: str = ""
    clips: list[str] = []
    files: list[str] = []
    # The type of each model that the show names, and that only its boards have.
    models: dict[str, str] = {}
    boards: list[SavedBoard] = []
    host_keys: dict[str, list[str]] = {}
    private_keys: list[str] = []
    passwords: list[str] = []

    @property
    def with_key(self) -> bool:
        return bool(self.private_keys or self.passwords)


def hand_over(show_path: Path, target: Path, *, with_key: bool) -> tuple[Handover, list[Note]]:
    """Also returns what the user should know of it, such as a clip that is not on this computer."""
    check_names(booth := load_booth(show_path))
    show, packed, name = booth.plan, pack(booth), safe_name(show_path.name)
    notes = [Note(doubt, "warning") for role in show.boards for doubt in check_clips(booth, role)]
    if (log := Logbook(show_path).load()).roles:
        packed.files[logbook_path(Path(name)).name] = msgspec.json.encode(log)
    contents: dict[str, Path | bytes] = {name: show_path, **packed.files, **packed.clips}
    sources = [source for source in contents.values() if isinstance(source, Path)]
    if target.exists() and any(map(target.samefile, sources)):
        raise Refused("file-exists", f"{target} is part of the show.", "Choose another name.")
    known = book().load()
    addresses = [parse_address(role.address) for role in show.boards]
    endpoints = {address.endpoint for address in addresses if address}
    playing = [_board_in(role, known) for role in show.boards]
    imported, ids = password_file().load().given, {board.id for board in playing if board}
    came = [given for given in imported if ids & set(given.board_ids)]
    of_other_booths = _board_ids(imported) - _board_ids(came)
    # A board that plays in no other show may be this one's spare, and so may one that it has had.
    had = {holder.id for role in log.roles.values() for holder in role.holders}
    of_other_booths |= _in_recent_shows(known) - ids - had
    index = Handover(
        show=name,
        clips=list(packed.clips),
        files=[file for file in packed.files if file not in (name, *packed.clips)],
        models=_models_on_boards(booth),
        boards=[board for board in known.boards if board.id not in of_other_booths],
        host_keys={at: pins for at, pins in known.host_keys.items() if at in endpoints},
    )
    if left_out := [board.name for board in known.boards if board not in index.boards]:
        notes.append(Note(f"Left out, as part of another booth: {', '.join(left_out)}."))
    notes += _add_secrets(index, came, all_saved=all(playing)) if with_key else []
    if not index.with_key:
        kept = password_file()
        text = "It holds no key, so your colleague needs root's password for a locked board."
        where = f" The one that dpudeck made is in {kept.path}." if kept.load().password else ""
        notes.append(Note(text + where))
    try:
        with draft_folder(target) as folder:
            draft = folder / "draft"
            draft.touch(0o600)
            if packed.plan != show:
                from demos.show.saving import save_show

                contents[name] = save_show(folder / "show", packed.plan, show_path.read_bytes())
            _write_zip(draft, index, contents)
            replace_file(draft, target)
    except OSError as error:
        if error.filename and Path(error.filename) in sources:
            raise unreadable(error.filename, error) from error
        raise unwritable(target, error) from error
    return index, notes


def _write_zip(path: Path, index: Handover, contents: dict[str, Path | bytes]) -> None:
    with path.open("wb") as file:
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            archive.writestr(INDEX, msgspec.json.format(msgspec.json.encode(index)))
            for inside, source in contents.items():
                if isinstance(source, Path):
                    archive.write(source, f"{SHOW_FOLDER}/{inside}")
                else:
                    archive.writestr(f"{SHOW_FOLDER}/{inside}", source)
        # It is often saved on a stick, which is pulled out at once.
        file.flush()
        os.fsync(file.fileno())


def _models_on_boards(booth: Booth) -> dict[str, str]:
    choices = (each.choice for _, each in booth.every_turn)
    others = (it for it in choices if it.model and not it.own and it.model not in it.row.models)
    return {choice.model: choice.row.model_type for choice in others}


def _in_recent_shows(known: Book) -> set[str]:
    """Returns the ids of the boards that have a role in any."""
    found = set()
    for plan in recent.recent_plans().values():
        with contextlib.suppress(DeckError):
            found |= {it.id for role in plan.boards if (it := _board_in(role, known)) and it.id}
    return found


def _board_ids(booths: list[Given]) -> set[str]:
    return {board_id for booth in booths for board_id in booth.board_ids}


def _board_in(role: Role, known: Book) -> SavedBoard | None:
    """Returns the saved board that the show finds in this role."""
    board, address = saved_board(role, known), parse_address(role.address)
    # A board of the role's name that is elsewhere may be another booth's, and brings its keys.
    if board and address and address.kind != "sim":
        return (
            board if destination(board.address) == destination(lasting_name(role.address)) else None
        )
    return board


def _add_secrets(index: Handover, came: list[Given], *, all_saved: bool) -> list[Note]:
    """Adds this computer's key and password, and those that `came` with the show's boards."""
    kept = password_file().load()
    here = {path.name: path for path in sorted(given_keys_folder().glob("*"))}
    passed = {name for given in came for name in given.keys} & here.keys()
    for path in filter(Path.is_file, [key_file(), *map(here.__getitem__, sorted(passed))]):
        try:
            index.private_keys.append(path.read_text("utf-8"))
        except OSError as error:
            raise unreadable(path, error) from error
    index.passwords = replace(kept, given=came).every()
    notes = []
    if index.with_key:
        held = "dpudeck's private key" + (" and root's password" if index.passwords else "")
        text = f"It holds {held}: whoever has the file can log in to all of your boards."
        if passed:
            text += " It also holds what came with this booth, which opens its earlier owner's."
        notes.append(Note(text, "warning"))
    # Which boards a key came with is unknown if release 0.2.0 imported it, or they were here
    # before it. An unsaved board has no id.
    placed = {name for given in kept.given if given.board_ids and all_saved for name in given.keys}
    if here.keys() - passed - placed:
        notes.append(Note(_KEY_LEFT_OUT, "warning"))
    return notes


def read_handover(path: Path) -> Handover:
    with _opened(path) as archive, archive.open(INDEX) as file:
        data = file.read(_LARGEST_INDEX)
        if msgspec.json.decode(data, type=Versioned).format > Handover().format:
            raise DeckError("newer-format", f"A newer dpudeck wrote {path}.", "Upgrade dpudeck.")
        index = msgspec.json.decode(data, type=Handover)
        if not all(map(is_safe, (index.show, *index.clips, *index.files))):
            raise ValueError("it names a file outside its own folder")
        if not all(password.isprintable() for password in index.passwords):
            raise ValueError("a password in it cannot be typed")
        for board in index.boards:
            if not (check_name(board.name) and parse_address(board.address)):
                raise ValueError(f"'{board.name}' has no address")
    return index


def changes_to_saved_boards(index: Handover) -> list[str]:
    known, changes = book().load(), []
    for theirs in index.boards:
        named, same = known.find(theirs.name), known.with_id(theirs.id)
        if named and named is not same and named != theirs:
            changes.append(f"Another board is saved here as '{named.name}', and would be replaced.")
        if same and same is not named:
            changes.append(f"The board saved here as '{same.name}' would become '{theirs.name}'.")
            changes.append(recent.cost_of_forgetting(same.name))
        elif same and same.address != theirs.address and not same.address_is_guess:
            changes.append(f"'{same.name}' would move from {same.address} to {theirs.address}.")
    return list(filter(None, changes))


def take_over(path: Path, folder: Path) -> Path:
    """Unpacks into a new folder, and saves the boards and keys. Returns the show's file."""
    index = read_handover(path)
    if folder.exists():
        raise Refused("file-exists", f"{folder} already exists.", "Name a new folder.")
    try:
        with draft_folder(folder) as draft:
            _unpack(path, [index.show, *index.clips, *index.files], draft)
            _save_boards_and_keys(index)
            replace_file(draft / SHOW_FOLDER, folder)
    except OSError as error:
        raise unwritable(folder, error) from error
    remember_models(index.models)
    recent.remember(folder / index.show)
    return folder / index.show


def _unpack(path: Path, names: list[str], folder: Path) -> None:
    with _opened(path) as archive:
        members = [archive.getinfo(f"{SHOW_FOLDER}/{name}") for name in names]
        need, free = sum(member.file_size for member in members), shutil.disk_usage(folder).free
        if need > free:
            message = f"{path.name} holds {size(need)}, and this disk has {size(free)} free."
            raise Refused("no-space", message, "Name a folder on another disk.")
        for member in members:
            archive.extract(member, folder)


def _save_boards_and_keys(index: Handover) -> None:
    keys = {hashlib.sha256(key.encode()).hexdigest()[:12]: key for key in index.private_keys}
    with password_file().edit() as kept:
        # A board of our own may come back in a colleague's zip, and stays ours.
        ours = {board.id for board in book().load().boards} - _board_ids(kept.given)
        ids = [board.id for board in index.boards if board.id and board.id not in ours]
        given = Given(ids, list(keys), index.passwords)
        kept.given = [given, *(earlier for earlier in kept.given if earlier != given)]
    # Beside this laptop's own key, which its other boards trust.
    for name, key in keys.items():
        write_whole(given_keys_folder() / name, key.encode(), private=True)
    with book().edit() as known:
        for board in index.boards:
            if (same := known.with_id(board.id)) and same.name == known.last:
                known.last = board.name
            known.add(board)
        for endpoint, pins in index.host_keys.items():
            known.host_keys[endpoint] = [*dict.fromkeys(known.host_keys.get(endpoint, []) + pins)]


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise unreadable(path, error) from error
    damage = zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError
    try:
        with file, zipfile.ZipFile(file) as archive:
            yield archive
    except (*damage, msgspec.DecodeError) as error:
        raise Misuse(
            "bad-handover",
            f"{path.name} is not a whole handover file: {error}.",
            "Make it again with 'dpudeck handover export', and copy it again.",
        ) from error

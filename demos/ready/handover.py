"""A booth in one zip, for another laptop: the show, its clips, its boards and perhaps the key."""

import contextlib
import hashlib
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from assets.errors import DeckError, Misuse, Refused
from assets.store import Versioned, draft_folder, unreadable, unwritable, write_whole
from assets.system.files import replace_file
from assets.text import plural, size
from demos.link.address import parse_address
from demos.link.keys import given_keys_folder, key_file
from demos.link.saved import Saved, book, check_name
from demos.run.inventory import local_file
from demos.show import recent
from demos.show.clips import check_clips
from demos.show.file import ShowFile, check_turn, load_show, save_show

INDEX, SHOW_FOLDER = "handover.json", "show"
HOLDS_KEY = "It holds dpudeck's private key: whoever has the file can log in to your boards."
NO_KEY = "It holds no key, so a locked-down board will ask for its password."
_LARGEST_INDEX = 1 << 20
# One part of a path that is harmless on every system.
_SAFE_PART = r'(?!\.\.?(/|$))[^\x00-\x1f/\\:*?"<>|]+'


class Handover(Versioned):
    # The show's file and its clips, by their paths inside SHOW_FOLDER.
    show: str = ""
    clips: list[str] = []
    boards: list[Saved] = []
    host_keys: dict[str, list[str]] = {}
    private_keys: list[str] = []

    @property
    def summary(self) -> str:
        clips, boards = plural(len(self.clips), "clip"), plural(len(self.boards), "saved board")
        return f"{self.show}, {clips} and {boards}{', with the key' if self.private_keys else ''}"

    def fields(self) -> dict[str, object]:
        boards = [{"name": board.name, "address": board.address} for board in self.boards]
        return {"clips": self.clips, "boards": boards, "with_key": bool(self.private_keys)}


def hand_over(show_path: Path, target: Path, *, with_key: bool) -> tuple[Handover, list[str]]:
    """Also returns a warning for each clip that is not on this computer."""
    show = load_show(show_path)
    doubts = check_clips(show, show_path.parent)
    portable, clips = _with_clips_inside(show, show_path.parent)
    if target.exists() and any(map(target.samefile, (show_path, *clips.values()))):
        raise Refused("file-exists", f"{target} is part of the show.", "Choose another name.")
    known = book().load()
    addresses = [parse_address(role.address) for role in show.boards]
    endpoints = {address.endpoint for address in addresses if address}
    keys = [key_file(), *sorted(given_keys_folder().glob("*"))] if with_key else []
    index = Handover(
        show=_safe_name(show_path.name),
        clips=list(clips),
        # All of them, since a spare is in no role.
        boards=known.boards,
        host_keys={at: pins for at, pins in known.host_keys.items() if at in endpoints},
        private_keys=[key.read_text("utf-8") for key in keys if key.is_file()],
    )
    try:
        with draft_folder(target) as folder:
            draft = folder / "draft"
            draft.touch(0o600)
            if portable != show:
                save_show(show_path := folder / "show", portable)
            with zipfile.ZipFile(draft, "w", strict_timestamps=False) as archive:
                archive.writestr(INDEX, msgspec.json.format(msgspec.json.encode(index)))
                for name, path in {index.show: show_path, **clips}.items():
                    archive.write(path, f"{SHOW_FOLDER}/{name}")
            replace_file(draft, target)
    except OSError as error:
        if error.filename and Path(error.filename) in clips.values():
            raise unreadable(error.filename, error) from error
        raise unwritable(target, error) from error
    return index, doubts


def _with_clips_inside(show: ShowFile, folder: Path) -> tuple[ShowFile, dict[str, Path]]:
    """Returns the show with every clip below its folder, and those clips.

    A clip below the show's folder keeps its path, so that the file keeps its comments.
    """
    clips: dict[str, Path] = {}
    for index, role in enumerate(show.boards):
        turns = []
        for turn in role.turns:
            choice = check_turn(turn, role, folder)
            if choice.source and not choice.camera and (clip := local_file(choice.source)):
                name = str(turn.source)
                if not _is_safe(name) or name.startswith("~"):
                    place = hashlib.sha256(bytes(clip)).hexdigest()[:8]
                    name = f"clips/{place}/{_safe_name(clip.name)}"
                clips[name], turn = clip, replace(turn, source=name)
            turns.append(turn)
        if turns != role.turns:
            show = show.with_role(index, role.with_turns(turns))
    return show, clips


def _is_safe(path: str) -> bool:
    return bool(re.fullmatch(f"{_SAFE_PART}(/{_SAFE_PART})*", path))


def _safe_name(name: str) -> str:
    return re.sub(r'[\x00-\x1f\\:*?"<>|]', "_", name)


def read_handover(path: Path) -> Handover:
    with _opened(path) as archive, archive.open(INDEX) as file:
        data = file.read(_LARGEST_INDEX)
        if msgspec.json.decode(data, type=Versioned).format > Handover().format:
            raise DeckError("newer-format", f"A newer dpudeck wrote {path}.", "Upgrade dpudeck.")
        index = msgspec.json.decode(data, type=Handover)
        if not all(map(_is_safe, (index.show, *index.clips))):
            raise ValueError("it names a file outside its own folder")
        for board in index.boards:
            if not (check_name(board.name) and parse_address(board.address)):
                raise ValueError(f"'{board.name}' has no address")
    return index


def replacing_question(index: Handover) -> str | None:
    """Returns what to ask first, if this laptop has given one of the names to another board."""
    known = book().load()
    pairs = ((known.find(board.name), board) for board in index.boards)
    names = ", ".join(ours.name for ours, theirs in pairs if ours and ours.id != theirs.id)
    return f"Other boards are saved here as: {names}. Replace them?" if names else None


def take_over(path: Path, folder: Path) -> Path:
    """Unpacks into a new folder, and saves the boards and keys. Returns the show's file."""
    index = read_handover(path)
    if folder.exists():
        raise Refused("file-exists", f"{folder} already exists.", "Name a new folder.")
    try:
        with draft_folder(folder) as draft:
            _unpack(path, [index.show, *index.clips], draft)
            _save_boards_and_keys(index)
            replace_file(draft / SHOW_FOLDER, folder)
    except OSError as error:
        raise unwritable(folder, error) from error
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
    with book().edit() as known:
        for board in index.boards:
            known.add(board)
        for endpoint, pins in index.host_keys.items():
            known.host_keys[endpoint] = [*dict.fromkeys(known.host_keys.get(endpoint, []) + pins)]
    # Beside this laptop's own key, which its other boards trust.
    for key in map(str.encode, index.private_keys):
        write_whole(given_keys_folder() / hashlib.sha256(key).hexdigest()[:12], key, private=True)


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

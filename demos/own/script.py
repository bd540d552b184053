"""Which files of a script's folder go to the board with it."""

import fnmatch
import itertools
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import platformdirs
from msgspec import Struct

from assets.core.errors import Refused
from assets.core.text import plural, size
from assets.files.store import unreadable
from demos.own.files import full_path

# These go, however large they are and whatever lies beside them.
PROGRAM = {".py", ".xmodel", ".prototxt", ".so", ".bit", ".hwh", ".xclbin"}
# Hidden files hold a repository's history and its secrets.
NEVER = (
    *(".*", "__pycache__", "node_modules", "site-packages", "thumbs.db", "desktop.ini"),
    *("*.pyc", "*.log", "*~"),
    *("id_[rd]sa*", "id_ed25519*", "id_ecdsa*", "*.env", "*credentials*.json", "kaggle.json"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "*.ppk"),
)
_IS_NEVER = re.compile("|".join(map(fnmatch.translate, NEVER)), re.IGNORECASE).match
ENVIRONMENT_SIGNS = ("pyvenv.cfg", "conda-meta")
# Past either, the other files of a subfolder, or those of one kind, are taken for a data set.
DATA_FILES, DATA_BYTES = 100, 20_000_000
# A subfolder is not searched further than this.
MOST_SEARCHED = 2000
MOST_FILES, MOST_BYTES = 5000, 1_000_000_000


class ScriptFiles(Struct, frozen=True):
    sent: list[Path]
    # What was left out for its size, in words.
    left_out: list[str]
    # The words that name a file here, but none on the board.
    astray: list[str] = []


def _is_shared(folder: Path) -> bool:
    """Returns whether it is a folder in which people keep all sorts of things."""
    places = [
        platformdirs.user_desktop_dir(),
        platformdirs.user_documents_dir(),
        platformdirs.user_downloads_dir(),
        tempfile.gettempdir(),
        folder.anchor,
    ]
    shared = [*map(Path, places), Path.home(), *Path.home().parents]
    return folder.resolve() in map(Path.resolve, shared)


def _entries(folder: Path) -> Iterator[Path]:
    with os.scandir(folder) as entries:
        for entry in entries:
            path = Path(entry)
            if _IS_NEVER(entry.name):
                continue
            is_folder = entry.is_dir() and not any((path / it).exists() for it in ENVIRONMENT_SIGNS)
            if is_folder or entry.is_file():
                yield path


def _below(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for entry in _entries(path):
        if not (entry.is_symlink() and entry.is_dir()):
            yield from _below(entry)


def _paths(words: Sequence[str]) -> list[str]:
    """Returns what may be a path, also after an option's =."""
    parts = (word.partition("=")[2] if word.startswith("-") else word for word in words)
    return [part for part in parts if part and "\0" not in part]


def _named(folder: Path, words: Sequence[str]) -> list[Path]:
    paths = (full_path(folder / part) for part in _paths(words))
    return [path for path in paths if folder in path.parents and os.path.exists(path)]


def _astray(folder: Path, words: Sequence[str]) -> list[str]:
    def is_there(part: str) -> bool:
        return bool(_named(folder, [part])) and not os.path.isabs(part) and "\\" not in part

    here = (it for it in _paths(words) if os.path.isfile(it) or os.path.isfile(folder / it))
    return [part for part in here if not is_there(part)]


def _sort_out(folder: Path) -> ScriptFiles:
    groups: dict[str, list[Path]] = {}
    sent, left_out = [], []
    for entry in _entries(folder):
        if not entry.is_dir():
            groups.setdefault(f"*{entry.suffix.lower()}", []).append(entry)
        elif entry.is_symlink():
            left_out.append(f"{entry.name}/ (a link to another folder)")
        else:
            # Labels often lie at the top of the folder that holds a data set.
            own = (path for path in _entries(entry) if path.is_file())
            deeper = (path for path in _below(entry) if path.parent != entry)
            for name, paths in ((f"{entry.name}/", own), (f"{entry.name}/*/", deeper)):
                if len(files := [*itertools.islice(paths, MOST_SEARCHED + 1)]) > MOST_SEARCHED:
                    left_out.append(f"{name} (over {MOST_SEARCHED} files)")
                    break
                groups[name] = files
    for name, files in groups.items():
        sent += [path for path in files if path.suffix.lower() in PROGRAM]
        sizes = {path: path.stat().st_size for path in files if path.suffix.lower() not in PROGRAM}
        for path in [path for path, length in sizes.items() if length > DATA_BYTES]:
            left_out.append(f"{path.relative_to(folder).as_posix()} ({size(sizes.pop(path))})")
        if len(sizes) > DATA_FILES or sum(sizes.values()) > DATA_BYTES:
            left_out.append(f"{name} ({plural(len(sizes), 'file')}, {size(sum(sizes.values()))})")
        else:
            sent += sizes
    return ScriptFiles(sent, sorted(left_out))


def _named_in_text(script: Path) -> list[Path]:
    """Returns the modules and packages that it imports, and the files that those name in quotes."""
    folder, found = script.parent, [script]
    for path in found:
        text = path.read_text("utf-8-sig", "replace") if path.suffix == ".py" else ""
        lines = re.findall(r"(?m)^\s*(?:from +\w+|import +[\w., ]+)", text)
        names = re.findall(r"(?<![.\w])\w+", " ".join(lines))
        modules = _named(folder, [*(f"{name}.py" for name in names), *names])
        texts = re.findall(r"""["']([^"'\n]+)(?=["'])""", text)
        # PYNQ finds the rest of an overlay by its bitstream's name.
        texts += [it[:-3] + end for it in texts if it.endswith(".bit") for end in ("hwh", "xclbin")]
        quoted = _named(folder, texts)
        more = [it for module in modules for it in _below(module) if it.suffix in PROGRAM]
        for file in (*more, *filter(os.path.isfile, quoted)):
            if file not in found and not any(map(_IS_NEVER, file.relative_to(folder).parts)):
                found.append(file)
    return found


def all_files(folder: Path, parts: Sequence[Path] = ()) -> list[Path]:
    """Returns the files of the folder, or of these parts of it. Refuses too many."""
    try:
        below = (it for path in parts or [folder] for it in _below(path))
        files = sorted({*itertools.islice(below, 2 * MOST_FILES)})
        total = sum(path.stat().st_size for path in files)
    except OSError as error:
        raise unreadable(error.filename or folder, error) from error
    if len(files) > MOST_FILES or total > MOST_BYTES:
        message = f"{folder} has over {MOST_FILES} files or {size(MOST_BYTES)} to send."
        fix = "Move the program, with what it needs, to a folder of its own."
        raise Refused("too-large", message, fix)
    return files


def script_files(script: Path, words: Sequence[str], booth: Path | None = None) -> ScriptFiles:
    """What the script's `words` name goes in any case.

    The folder of a `booth` is not sent whole: it has reports, cards and perhaps keys.
    """
    folder = script.parent
    try:
        if _is_shared(folder):
            found = ScriptFiles([], [f"the rest of {folder}"])
        elif booth == folder:
            found = ScriptFiles(
                _named_in_text(script), ["the files that it neither imports nor names"]
            )
        elif booth and folder in booth.parents:
            message = f"{script.name} lies in a folder that holds the whole booth."
            raise Refused("bad-folder", message, "Move it into the booth's folder, or one below.")
        else:
            found = _sort_out(folder)
    except OSError as error:
        raise unreadable(error.filename or folder, error) from error
    named = _named(folder, words)
    sent = all_files(folder, [script, *found.sent, *named])
    names = tuple(f"{path.relative_to(folder).as_posix()}{end}" for path in named for end in "/ ")
    left_out = [it for it in found.left_out if not it.startswith(names)]
    return ScriptFiles(sent, left_out, _astray(folder, words))

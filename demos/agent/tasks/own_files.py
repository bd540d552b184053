"""Makes a folder hold the user's files, from what the board has already and what was just sent.

A record in the folder names the files that came from a laptop. Only those are ever deleted, and
only while they are as they came, so what a script has written is safe.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
import shutil
import subprocess
import zipfile
from pathlib import Path
from typing import Any, Dict, List

from ..files import lock_until_exit
from ..machine import load, read, save
from ..protocol import CARD, KEEP_FREE, OWN, RAM

RECORD = ".dpudeck-files"
# In the folder. It holds large files, each named by its sum, and zips of small ones.
INCOMING = ".dpudeck-incoming"
KEPT_FOLDERS = 10
# Each file's SHA-256, size and time, by its name.
Record = Dict[str, List[Any]]


def _record(folder: Path) -> Record:
    files: Record = load(f"{folder}/{RECORD}").get("files", {})
    return files


def _stamp(path: Path) -> list[int]:
    with contextlib.suppress(OSError):
        return [path.stat().st_size, path.stat().st_mtime_ns]
    return []


def _sum(path: Path) -> str:
    digest = hashlib.sha256()
    with contextlib.suppress(OSError), path.open("rb") as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
        return digest.hexdigest()
    return ""


def _is_as_sent(path: Path, row: list[Any] | None) -> bool:
    return row is not None and _stamp(path) == row[1:]


def _remove_sent(folder: Path, rows: Record) -> None:
    for name, row in rows.items():
        if _is_as_sent(folder / name, row):
            (folder / name).unlink()
            for parent in list(Path(name).parents)[:-1]:
                shutil.rmtree(folder / parent / "__pycache__", ignore_errors=True)
                with contextlib.suppress(OSError):
                    (folder / parent).rmdir()


def _prune(prefix: str, keep: int, wanted: list[str]) -> None:
    """Empties the folders that were used longest ago, except those that a playlist names."""
    in_use = " ".join([read(f"{prefix}{CARD}/playlist"), read(f"{prefix}{RAM}/playing"), *wanted])
    records = Path(prefix + OWN).glob(f"*/{RECORD}")
    # A board's clock starts afresh at each boot, so the records count their turns instead.
    for record in sorted(records, key=_turn, reverse=True)[keep:]:
        if record.parent.name not in in_use:
            _remove_sent(record.parent, _record(record.parent))
            record.unlink()
            for name in (INCOMING, "__pycache__"):
                shutil.rmtree(record.parent / name, ignore_errors=True)
            with contextlib.suppress(OSError):
                record.parent.rmdir()
    # Version 0.2.0 kept a copy of a model here for each change to it.
    for folder in Path(f"{prefix}{CARD}/models").glob("[0-9a-f]" * 12):
        if folder.name not in in_use:
            shutil.rmtree(folder, ignore_errors=True)


def _turn(record: Path) -> int:
    return int(load(str(record)).get("turn", 0))


def _gather(prefix: str, incoming: Path, sums: set[str]) -> set[str]:
    """Puts those that the board has in `incoming`, and returns them."""
    for parcel in incoming.glob("*.zip"):
        with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(parcel) as archive:
            archive.extractall(incoming, sums.intersection(archive.namelist()))
        parcel.unlink()
    for record in Path(prefix + OWN).glob(f"*/{RECORD}"):
        for name, row in _record(record.parent).items():
            is_wanted = row[0] in sums and not (incoming / row[0]).exists()
            if is_wanted and _is_as_sent(record.parent / name, row):
                shutil.copyfile(record.parent / name, incoming / row[0])
    return {each for each in sums if _sum(incoming / each) == each}


def _set_aside(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.~{number}~") for number in itertools.count(1))
    return path.rename(next(name for name in names if not os.path.lexists(name)))


def main(prefix: str, folder: str, files: Record, beside: list[str]) -> dict[str, Any]:
    """`files` has each one's SHA-256, size and mode. `beside` are folders that must stay.

    While any is `missing`, the folder is not changed.
    """
    top, incoming = Path(prefix + folder), Path(prefix + folder, INCOMING)
    lock_until_exit(Path(prefix + OWN))
    old = _record(top)
    kept = {name: row for name, row in old.items() if _is_as_sent(top / name, row)}
    kept = {name: row for name, row in kept.items() if name in files and files[name][0] == row[0]}
    due = {name: row for name, row in files.items() if name not in kept}
    incoming.mkdir(parents=True, exist_ok=True)
    turn = max(map(_turn, Path(prefix + OWN).glob(f"*/{RECORD}")), default=0) + 1
    sums = {row[0] for row in due.values()}
    if missing := sums - _gather(prefix, incoming, sums):
        # So that an upload that is never finished is pruned too.
        save(f"{top}/{RECORD}", {"turn": turn, "files": old})
        needed = KEEP_FREE + sum(row[1] for row in due.values() if row[0] in missing)
        if shutil.disk_usage(top).free < needed:
            _prune(prefix, 1, [folder, *beside])
        return {"missing": sorted(missing), "free": shutil.disk_usage(top).free - KEEP_FREE}
    _remove_sent(top, {name: row for name, row in old.items() if name not in kept})
    aside = []
    placed: dict[str, Path] = {}
    for name, (digest, _, _) in due.items():
        path = top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(path) and _sum(path) != digest:
            aside.append(str(_set_aside(path).relative_to(top)))
        if digest in placed:
            shutil.copyfile(placed[digest], incoming / digest)
        placed[digest] = (incoming / digest).replace(path)
        # Python knows its compiled copy only by the source's size and second.
        shutil.rmtree(path.parent / "__pycache__", ignore_errors=True)
        kept[name] = [digest, *_stamp(path)]
    for name, row in files.items():
        (top / name).chmod(row[2])
    shutil.rmtree(incoming)
    if due:
        subprocess.run(["sync"])
    save(f"{top}/{RECORD}", {"turn": turn, "files": kept})
    _prune(prefix, KEPT_FOLDERS, [folder, *beside])
    return {"aside": aside}

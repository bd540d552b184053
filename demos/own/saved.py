"""Brings a model's annotated pictures and its results back to a folder here."""

import contextlib
import io
import json
import os
import re
import secrets
import zipfile
from collections.abc import Iterator
from pathlib import Path

from assets.core.asking import Confirmation
from assets.core.errors import DeckError, Misuse, Refused
from assets.core.text import plural
from assets.files.store import lock_folder, unwritable, would_replace
from assets.system.files import is_forbidden
from demos.agent.protocol import FORMAT, RAM
from demos.board.shell import BoardPath, Shell
from demos.own.files import files_ending, local_pictures

RESULTS = "results.jsonl"
JPEG = (".jpg", ".jpeg")
# Bytes that may wait on the board. A serial line carries this much in about a minute.
BACKLOG, SERIAL_BACKLOG = 16_000_000, 500_000


def question_before_saving(folder: Path, source: str | None) -> Confirmation | None:
    """Raises if the folder cannot be used."""
    if not os.path.lexists(folder):
        return None
    if not folder.is_dir():
        raise Refused(
            "file-exists", f"{folder} exists, and is not a folder.", "Choose another name."
        )
    pictures = local_pictures(source)
    if pictures and folder.samefile(pictures if pictures.is_dir() else pictures.parent):
        message = f"The annotated pictures would replace the originals in {folder}."
        raise Misuse("same-file", message, "Save them to another folder.")
    if would_replace(folder / RESULTS):
        question = "Replace them, their pictures, and any other of the same name?"
        return Confirmation(f"{folder} holds earlier results.", question, "Replace")
    if there := files_ending(folder, *JPEG):
        situation = f"{folder} holds {plural(len(there), 'picture')} already."
        return Confirmation(situation, "Replace any of the same name?", "Replace")
    return None


def _is_plain_name(name: object) -> bool:
    is_one = isinstance(name, str) and re.fullmatch(r"[^/\\\0]+\.(?i:jpe?g)", name)
    return bool(is_one) and not is_forbidden(str(name))


@contextlib.contextmanager
def claim_folder(folder: Path) -> Iterator[None]:
    """Makes the folder, and keeps another copy of dpudeck from mixing its results in."""
    message = f"Another dpudeck is saving its results to {folder}."
    busy = Refused("busy", message, "Stop that one, or choose another folder.")
    held = lock_folder(lock := folder / ".dpudeck-lock", busy)
    try:
        with held:
            yield
    finally:
        with contextlib.suppress(OSError):
            os.unlink(lock)


class ResultSaver:
    """For one run. Earlier results stay until the first new ones have come."""

    def __init__(self, folder: Path, shell: Shell) -> None:
        self.folder = folder
        self.frames = 0
        self.unreadable: list[str] = []
        self._spool = f"{RAM}/saved-{secrets.token_hex(4)}"
        self._simulated = shell.facts.simulated
        self._names: set[str] = set()
        backlog = SERIAL_BACKLOG if shell.link.serial else BACKLOG
        self.words = ("--spool", shell.facts.path(self._spool), str(backlog))

    async def fetch(self, shell: Shell) -> None:
        """Takes all that the board has ready."""
        listed = await shell.output("ls", BoardPath(self._spool))
        for part in sorted(re.findall(r"\b\d{12}\.zip", listed)):
            path, data = BoardPath(f"{self._spool}/{part}"), io.BytesIO()
            # A part is named after its last frame. Its removal may have been cut short.
            if int(part[:12]) > self.frames:
                await shell.link.get(shell.facts.path(path), data)
                try:
                    self._store(zipfile.ZipFile(data))
                except OSError as error:
                    raise unwritable(self.folder, error) from error
            await shell.test("rm", "-f", path)

    async def tidy(self, shell: Shell) -> None:
        with contextlib.suppress(DeckError):
            await shell.test("rm", "-rf", BoardPath(self._spool))

    def _store(self, part: zipfile.ZipFile) -> None:
        if not self.frames:
            self._remove_earlier()
        while f"{(frame := self.frames + 1)}.json" in part.namelist():
            line = {"format": FORMAT, "frame": frame, **json.loads(part.read(f"{frame}.json"))}
            if "found" in line:
                name = self._name(line["source"], frame)
                self._write({**line, "picture": name}, name, part.read(f"{frame}.jpg"))
                self._names.add(name.casefold())
            else:
                self._write({**line, "error": "not a picture"})
                self.unreadable.append(line["source"])
            self.frames = frame

    def _write(self, line: dict[str, object], name: str = "", picture: bytes = b"") -> None:
        """On a full disk, it leaves neither half a line nor a picture without its line."""
        results = self.folder / RESULTS
        length = results.stat().st_size if self.frames else 0
        try:
            if name:
                (self.folder / name).unlink(missing_ok=True)
                (self.folder / name).write_bytes(picture)
            with results.open("a", encoding="utf-8", newline="\n") as file:
                print(json.dumps({**line, "simulated": self._simulated}), file=file)
        except OSError:
            with contextlib.suppress(OSError):
                if name:
                    (self.folder / name).unlink(missing_ok=True)
                os.truncate(results, length)
            raise

    def _name(self, source: str, frame: int) -> str:
        name = source if source.lower().endswith(JPEG) else f"{source}.jpg"
        is_free = source and _is_plain_name(name) and name.casefold() not in self._names
        return name if is_free else f"frame-{frame:06}.jpg"

    def _remove_earlier(self) -> None:
        """Or a shorter run would leave its pictures among those of a longer one."""
        if not (results := self.folder / RESULTS).exists():
            return
        with results.open("rb") as lines:
            for line in lines:
                with contextlib.suppress(ValueError, LookupError, TypeError):
                    record = json.loads(line)
                    if record["format"] == FORMAT and _is_plain_name(record["picture"]):
                        (self.folder / record["picture"]).unlink(missing_ok=True)
        results.unlink()

"""Brings a model's annotated pictures and its results back to a folder here."""

import contextlib
import io
import json
import os
import re
import secrets
import zipfile
from pathlib import Path
from typing import Any

from assets.core.asking import Confirmation
from assets.core.errors import DeckError, Misuse, Refused
from assets.core.text import plural
from assets.files.store import unwritable, would_replace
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
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise unwritable(folder, error) from error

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
        with (self.folder / RESULTS).open("a", encoding="utf-8", newline="\n") as results:
            while f"{self.frames + 1}.json" in part.namelist():
                self.frames += 1
                record = json.loads(part.read(f"{self.frames}.json"))
                line: dict[str, Any] = {"format": FORMAT, "frame": self.frames, **record}
                if "found" in record:
                    picture = self.folder / self._name(record["source"])
                    picture.unlink(missing_ok=True)
                    picture.write_bytes(part.read(f"{self.frames}.jpg"))
                    line["picture"] = picture.name
                else:
                    self.unreadable.append(record["source"])
                    line["error"] = "not a picture"
                print(json.dumps({**line, "simulated": self._simulated}), file=results)

    def _name(self, source: str) -> str:
        name = source if source.lower().endswith(JPEG) else f"{source}.jpg"
        if not (source and _is_plain_name(name)) or name.casefold() in self._names:
            return f"frame-{self.frames:06}.jpg"
        self._names.add(name.casefold())
        return name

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

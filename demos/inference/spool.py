"""Holds annotated pictures and results in RAM, until the laptop has fetched them.

They lie in numbered zip files, each of which the laptop deletes. A frame is N.json, and N.jpg.
"""

from __future__ import annotations

import contextlib
import glob
import json
import os
import shutil
import threading
import time
import zipfile

from .draw import annotate
from .pipeline import FrameResult
from .window import jpeg

QUALITY = 90
PARTS_A_BACKLOG = 8
SECONDS_A_PART = 1.0


class Spool:
    def __init__(self, folder: str, backlog: int, labels: list[str], stop: threading.Event) -> None:
        """Once `backlog` bytes wait for the laptop, so does the model."""
        # A laptop that went away has left its own.
        for earlier in glob.glob(f"{glob.escape(os.path.dirname(folder))}/saved-*"):
            shutil.rmtree(earlier, ignore_errors=True)
        os.makedirs(folder)
        self._folder, self._backlog, self._labels, self._stop = folder, backlog, labels, stop
        self._members: dict[str, bytes] = {}
        self._frames = 0
        self._has_picture = False
        self._flushed = time.monotonic()

    def add(self, result: FrameResult) -> None:
        self._frames += 1
        picture = result.frame.picture
        record: dict[str, object] = {"source": result.frame.name}
        if picture is not None:
            self._has_picture = True
            record.update(width=picture.shape[1], height=picture.shape[0], found=self._rows(result))
            self._members[f"{self._frames}.jpg"] = jpeg(annotate(result, self._labels), QUALITY)
        self._members[f"{self._frames}.json"] = json.dumps(record).encode()
        is_full = sum(map(len, self._members.values())) > self._backlog / PARTS_A_BACKLOG
        if is_full or time.monotonic() - self._flushed > SECONDS_A_PART:
            self.flush()
            while self._waiting() > self._backlog and not self._stop.wait(0.05):
                pass

    def _rows(self, result: FrameResult) -> list[dict[str, object]]:
        figure = "score" if result.found.mask is None else "share"
        rows = []
        for number, score, box in result.found.things:
            row = {"class": number, "label": self._labels[number], figure: round(score, 4)}
            rows.append({**row, "box": box} if box else row)
        return rows

    def flush(self) -> None:
        # The laptop keeps its earlier results, until there is a picture to replace them.
        if not (self._members and self._has_picture):
            return
        draft = f"{self._folder}/.draft"
        with zipfile.ZipFile(draft, "w") as archive:
            for name, data in self._members.items():
                # With no date, since a board's clock may be before any that zip can hold.
                archive.writestr(zipfile.ZipInfo(name), data)
        os.replace(draft, f"{self._folder}/{self._frames:012}.zip")
        self._members, self._flushed = {}, time.monotonic()

    def _waiting(self) -> int:
        total = 0
        for entry in os.scandir(self._folder):
            with contextlib.suppress(FileNotFoundError):
                total += entry.stat().st_size
        return total

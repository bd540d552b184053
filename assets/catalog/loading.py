"""A catalogue is a TOML file shipped here, and the user's own of that name."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from assets.core.errors import DeckError
from assets.files.paths import config_dir

Entries = TypeVar("Entries")


def catalog_files(name: str) -> list[Path]:
    """Returns the shipped file of that name, then the user's if there is one. Later entries win."""
    own = config_dir() / name
    return [Path(__file__).with_name(name), *([own] if own.exists() else [])]


class Catalogue(Generic[Entries]):
    """What its files say, read again once they change."""

    def __init__(self, name: str, read: Callable[[list[Path]], Entries]) -> None:
        self._name, self._read = name, read
        self._stamp: object = None
        self._good: dict[Path, Entries] = {}
        self._mistake: DeckError | None = None
        self._lock = threading.Lock()

    def check(self) -> None:
        self.entries()
        if self._mistake:
            raise self._mistake

    def entries(self) -> Entries:
        """Returns the entries as the files now have them.

        A mistake that is saved while a show or the app runs leaves the last good entries.
        """
        folder, files = config_dir(), catalog_files(self._name)
        stamp = folder, [(stat.st_mtime_ns, stat.st_size) for stat in map(Path.stat, files)]
        with self._lock:
            if stamp != self._stamp:
                try:
                    self._good[folder], self._mistake = self._read(files), None
                except DeckError as error:
                    if folder not in self._good:
                        raise
                    self._mistake = error
                self._stamp = stamp
            return self._good[folder]

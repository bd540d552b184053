"""The board models: `boards.toml` here, then the user's own in the config folder."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Generic, TypeVar

from msgspec import Meta

from assets.errors import DeckError, Misuse
from assets.paths import config_dir
from assets.text import suggestion
from assets.tomlfile import Table, read_toml

Entries = TypeVar("Entries")


class Image(Table, frozen=True):
    url: str
    md5: Annotated[str, Meta(pattern="^[0-9a-fA-F]{32}$")]


class Dpu(Table, frozen=True):
    arch: str
    fingerprint: int
    cores: int
    mhz: int


class Switch(Table, frozen=True):
    label: str
    on: tuple[bool, ...]


class BoardModel(Table, frozen=True, kw_only=True):
    id: Annotated[str, Meta(pattern="^[a-z0-9][a-z0-9_-]*$")]
    name: str
    hostname: str
    image: Image
    dpu: Dpu
    summary: str = ""
    aliases: tuple[str, ...] = ()
    make_target: str = ""
    sd_device: str = "mmcblk0"
    user: str = "root"
    password: str = "root"
    usb_bridge: str = ""
    default_addresses: tuple[str, ...] = ()
    boot_switch: Switch | None = None
    cables: tuple[tuple[str, str], ...] = ()
    power_on: str = "Switch the board on."
    power_button: bool = False
    wifi: bool = False
    pmic_check: bool = False
    usb3_camera_trouble: bool = False
    core_rail: str = ""


class _BoardFile(Table, frozen=True):
    format: int = 1
    boards: tuple[BoardModel, ...] = ()


def catalog_files(name: str) -> list[Path]:
    """The shipped file of that name, then the user's if there is one. Later entries win."""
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
        """A mistake that is saved while a show or the app runs leaves the last good entries."""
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


def _read_boards(paths: list[Path]) -> list[BoardModel]:
    files = (read_toml(path, _BoardFile) for path in paths)
    return list({model.id: model for file in files for model in file.boards}.values())


BOARDS = Catalogue("boards.toml", _read_boards)


def board_models() -> list[BoardModel]:
    return list(BOARDS.entries())


def find_model(name: str) -> BoardModel | None:
    """By id, full name, alias or hostname, in any letter case."""
    wanted = name.strip().lower()
    for model in board_models():
        if wanted in map(str.lower, (model.id, model.name, model.hostname, *model.aliases)):
            return model
    return None


def board_model(name: str) -> BoardModel:
    if model := find_model(name):
        return model
    ids = [model.id for model in board_models()]
    raise Misuse(
        "unknown-model",
        f"There is no board model '{name}'.",
        f"{suggestion(name, ids)}The models are {', '.join(ids)}.",
    )

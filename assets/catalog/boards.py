"""The board models: `boards.toml` here, then the user's own in the config folder."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import asdict, replace

from assets.catalog.loading import Catalogue
from assets.catalog.platforms import DEFAULT_PLATFORM, Platform, platforms
from assets.core.errors import Misuse
from assets.core.text import suggestion
from assets.files.tomlfile import Table, mistake, read_toml


class PublishedImage(Table, frozen=True):
    url: str
    md5: Annotated[str, Meta(pattern="^([0-9a-fA-F]{32})?$")] = ""
    # The name of the file that a browser saves, if `url` is a licence form.
    form_file: str = ""
    # Of the download in bytes, where it is known.
    size: int = 0
    # The card that its publisher asks for, where that is more than the image itself needs.
    card_gb: int = 0


class Dpu(Table, frozen=True):
    arch: str
    # `xdputil query` prints it in quotes, and people copy it that way.
    written_fingerprint: int | str = field(name="fingerprint")
    cores: int
    mhz: int

    def __post_init__(self) -> None:
        written = self.written_fingerprint
        if isinstance(written, str) and not re.fullmatch(r"\s*0[xX][0-9a-fA-F]+\s*", written):
            raise ValueError("the fingerprint is not a number such as 0x1000020f6014407")

    @property
    def fingerprint(self) -> int:
        written = self.written_fingerprint
        return int(written, 16) if isinstance(written, str) else written


class Switch(Table, frozen=True):
    label: str
    on: tuple[bool, ...]

    @property
    def setting(self) -> str:
        return ", ".join(f"{n} {'ON' if on else 'OFF'}" for n, on in enumerate(self.on, 1))


class _Release(Table, frozen=True, kw_only=True):
    """What changes from one release of a board's image to the next."""

    hostname: str
    image: PublishedImage
    dpu: Dpu
    platform: str = DEFAULT_PLATFORM
    # In `older`, the board's own hold unless these are given.
    user: str = ""
    password: str = ""


class BoardModel(_Release, frozen=True, kw_only=True):
    """A board with one release of its image. If it has several, the id is like kv260@2.5."""

    id: Annotated[str, Meta(pattern="^[a-z0-9][a-z0-9_-]*(@.+)?$")]
    name: str
    summary: str = ""
    aliases: tuple[str, ...] = ()
    older: tuple[_Release, ...] = ()
    device_tree: str = ""
    make_target: str = ""
    sd_device: str = "mmcblk0"
    user: str = "root"
    password: str = "root"
    usb_bridge: str = ""
    console_interface: int | None = None
    default_addresses: tuple[str, ...] = ()
    boot_switch: Switch | None = None
    cables: tuple[tuple[str, str], ...] = ()
    power_on: str = "Switch the board on."
    power_button: bool = False
    monitor: str = "Connect a DisplayPort monitor. HDMI needs an active adapter; passive ones fail."
    wifi: bool = False
    pmic_check: bool = False
    usb3_camera_trouble: bool = False
    core_rail: str = ""
    power_label: str = "FPGA core"
    hostname_word: str = ""
    dpu_app: str = ""
    shutdown_celsius: int | None = None

    @property
    def board(self) -> str:
        """The id without its release."""
        return self.id.partition("@")[0]

    @property
    def has_releases(self) -> bool:
        return self.id != self.board

    @property
    def release(self) -> str:
        return platform_of(self).tag

    @property
    def title(self) -> str:
        """The name, with the release if the board has several."""
        return f"{self.name} ({platform_of(self).title})" if self.has_releases else self.name


class _BoardFile(Table, frozen=True):
    format: int = 1
    boards: tuple[BoardModel, ...] = ()


def platform_of(model: BoardModel) -> Platform:
    return platforms()[model.platform]


def _releases(row: BoardModel) -> Iterator[BoardModel]:
    if not row.older:
        yield row
        return
    given = ({key: it for key, it in asdict(release).items() if it} for release in row.older)
    for model in (row, *(replace(row, **changes) for changes in given)):
        yield replace(model, id=f"{row.id}@{model.release}", older=())


def _read_boards(paths: list[Path]) -> dict[str, list[BoardModel]]:
    """Returns each board's releases, newest first."""
    found, known = {}, platforms()
    for path in paths:
        for index, row in enumerate(read_toml(path, _BoardFile).boards):
            if row.has_releases:
                fix = "Leave the release out: it follows from 'platform'."
                raise mistake(path, ("boards", index, "id"), "an id cannot have an @", fix)
            for name in (release.platform for release in (row, *row.older)):
                if name not in known:
                    fix = f"The platforms are {', '.join(known)}."
                    raise mistake(path, ("boards", index), f"there is no platform '{name}'", fix)
            # As people copy them, from `lsblk -p` and from Windows's Device Manager.
            device, bridge = row.sd_device.removeprefix("/dev/"), row.usb_bridge.lower()
            found[row.id] = list(_releases(replace(row, sd_device=device, usb_bridge=bridge)))
    return found


BOARDS = Catalogue("boards.toml", _read_boards)


def board_models() -> list[BoardModel]:
    """Returns each board, with its newest release."""
    return [releases[0] for releases in BOARDS.entries().values()]


def all_releases() -> list[BoardModel]:
    """Returns each board with each of its releases."""
    return [model for releases in BOARDS.entries().values() for model in releases]


def releases_of(model: BoardModel) -> list[BoardModel]:
    return BOARDS.entries()[model.board]


def find_model(name: str) -> BoardModel | None:
    """Finds one by id, full name, alias or hostname, in any letter case.

    NAME@RELEASE picks a release. Without it, the newest is meant.
    """
    wanted, at, release = name.strip().lower().partition("@")
    # An entry of the user's for one image goes before a shipped board with several.
    for model in sorted(all_releases(), key=lambda model: model.has_releases):
        # Ubuntu gives every board the same hostname.
        hostname = () if platform_of(model).ubuntu else (model.hostname,)
        names = map(str.lower, (model.board, model.name, *hostname, *model.aliases))
        if wanted in names and (not at or release == model.release):
            return model
    return None


def board_model(name: str) -> BoardModel:
    if model := find_model(name):
        return model
    if other := find_model(name.partition("@")[0]):
        known = ", ".join(model.id for model in releases_of(other))
        fix = f"The {other.name} has these: {known}."
    else:
        boards = [model.board for model in board_models()]
        fix = f"{suggestion(name, boards)}The models are {', '.join(boards)}."
    raise Misuse("unknown-model", f"There is no board model '{name}'.", fix)

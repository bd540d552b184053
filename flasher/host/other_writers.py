"""Finds and opens the programs that write cards on Windows and macOS. The user picks the drive."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec

from assets.core.errors import DeckError, Refused
from assets.files.paths import cache_dir
from assets.files.store import write_whole
from assets.system import by_system
from assets.system.files import for_other_programs

_NO_WINDOW = by_system(
    windows="If it has no window, end it in Task Manager.",
    macos="If it has no window, quit it from the Dock.",
    linux="",
)


class OtherWriter(msgspec.Struct, frozen=True):
    """`places` are where it may be installed. `clicks` is what to do in it, with {image}."""

    name: str
    short_name: str
    website: str
    places: tuple[str, ...]
    clicks: str

    def program(self) -> Path | None:
        places = (os.path.expanduser(os.path.expandvars(place)) for place in self.places)
        candidates = [*places, *_registered(self.places)]
        return next((Path(place) for place in candidates if os.path.isfile(place)), None)

    def check_closed(self) -> None:
        """Refuses while it runs, or the next ready card would become a copy of the last.

        Etcher ignores a new file on its last page, and on Windows no second Imager starts.
        Both then offer to write another card, from the old file.
        """
        import psutil

        names = {Path(place).name.lower() for place in self.places}
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process.name().lower() in names and process.status() != psutil.STATUS_ZOMBIE:
                    raise Refused(
                        "writer-open",
                        f"{self.name} is still open, and may write its last file again.",
                        f"Let it finish any card, close it, and try again. {_NO_WINDOW}",
                    )


def _applications(program: str) -> tuple[str, ...]:
    return f"/Applications/{program}", f"~/Applications/{program}"


ETCHER = OtherWriter(
    "balenaEtcher",
    "Etcher",
    "https://etcher.balena.io",
    by_system(
        windows=(
            r"%LOCALAPPDATA%\balena_etcher\balenaEtcher.exe",
            r"%LOCALAPPDATA%\Programs\balena-etcher\balenaEtcher.exe",
        ),
        macos=_applications("balenaEtcher.app/Contents/MacOS/balenaEtcher"),
        linux=(),
    ),
    "1. Check that it names {image}. If not, click Flash from file.\n"
    "2. Click Select target, and tick your card.\n"
    "3. Click Flash, and wait until it has validated the card. Then close it.",
)
IMAGER = OtherWriter(
    "Raspberry Pi Imager",
    "Imager",
    "https://www.raspberrypi.com/software",
    by_system(
        windows=(
            r"%ProgramFiles%\Raspberry Pi Ltd\Imager\rpi-imager.exe",
            r"%ProgramFiles%\Raspberry Pi Imager\rpi-imager.exe",
            r"%ProgramFiles(x86)%\Raspberry Pi Imager\rpi-imager.exe",
        ),
        macos=_applications("Raspberry Pi Imager.app/Contents/MacOS/rpi-imager"),
        linux=(),
    ),
    # With no network it reads no list, even ours, until Retry is clicked.
    "1. As the device take the only one, and as the OS {image}.\n"
    "   If it has no list, click Retry, or Use custom and choose the file.\n"
    "2. As the storage, choose your card. Decline any customisation.\n"
    "3. Write, and wait until it has checked the card. Then close it.",
)
WRITERS = (ETCHER, IMAGER)
# Neither system knows the card's Linux partition.
AFTERWARDS = by_system(
    windows="If Windows then offers to format the card, click Cancel.",
    macos="If macOS then calls the disk unreadable, click Eject, not Initialise.",
    linux="",
)


def installed_writers() -> list[OtherWriter]:
    return [writer for writer in WRITERS if writer.program()]


def open_writer(writer: OtherWriter, image: Path, unpacked_size: int) -> None:
    """Returns once the program has started. It outlives this one."""
    writer.check_closed()
    image = for_other_programs(image)
    arguments = [str(image)]
    if writer is IMAGER:
        # Up to 2.0.1 it selects the file that it is given. Later ones only offer what a list has.
        arguments = ["--repo", str(_imager_list(image, unpacked_size)), *arguments]
    try:
        _start(str(writer.program() or writer.name), arguments)
    except OSError as error:
        message = f"Cannot open {writer.name}: {error.strerror}."
        fix = "Open it yourself, and choose the file there."
        raise DeckError("missing-program", message, fix) from error


def _start(program: str, arguments: list[str]) -> None:
    if sys.platform == "win32":
        # Imager needs an administrator, and only the shell can ask for one.
        os.startfile(program, arguments=subprocess.list2cmdline(arguments))
    else:
        subprocess.Popen(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def _imager_list(image: Path, unpacked_size: int) -> Path:
    """Writes an image list for Imager.

    Imager 2 lets nobody past its first page without a device, so the list has one.
    """
    device = {"name": "Your board", "description": "", "tags": ["dpudeck"], "default": True}
    entry = {
        "name": image.name,
        "description": "Checked by dpudeck",
        "icon": "",
        "url": image.as_uri(),
        "extract_size": unpacked_size,
        "image_download_size": image.stat().st_size,
        "release_date": "",
        "devices": ["dpudeck"],
        "init_format": "none",
    }
    path = cache_dir() / "imager-list.json"
    write_whole(path, msgspec.json.encode({"imager": {"devices": [device]}, "os_list": [entry]}))
    return for_other_programs(path)


def _registered(places: tuple[str, ...]) -> Iterator[str]:
    """Yields the path that the installer recorded, as the user may have chosen the folder."""
    if sys.platform == "win32":
        import winreg

        key = rf"Software\Microsoft\Windows\CurrentVersion\App Paths\{Path(places[0]).name}"
        with contextlib.suppress(OSError):
            yield winreg.QueryValue(winreg.HKEY_LOCAL_MACHINE, key)
    yield from ()

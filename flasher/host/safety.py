"""Which drives may be erased. The app asks this first, and the writer asks it again."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, structs

from assets.core.errors import ErrorKind, Refused
from assets.core.text import size
from assets.files.paths import cache_dir
from flasher.host.drives import Drive
from flasher.host.sysfs import lies_under

LARGEST_CARD = 256_000_000_000
# The refusals that an option, or a yes in the app, can lift.
OVERRULABLE: set[ErrorKind] = {"fixed", "large"}
# The refusals that leave the other cards of a write to go ahead.
FAILS_ALONE: set[ErrorKind] = {"locked", "no-card", "too-small"}
_ANOTHER = "Choose an SD card instead."
_NO_SECURE_ERASE = (
    "Keys and passwords from dpudeck are overwritten where they can be found. Other old data may"
    " stay recoverable."
)


class Policy(Struct, frozen=True):
    """`keep` lists files and folders whose disk must survive, as real paths."""

    allow_fixed: bool = False
    allow_large: bool = False
    keep: tuple[str, ...] = ()

    def keeping(self, *paths: Path | None) -> "Policy":
        """Also guards these paths and the cache."""
        real = (os.path.realpath(path) for path in (*paths, cache_dir()) if path)
        return structs.replace(self, keep=tuple(dict.fromkeys((*self.keep, *real))))


class Unfit(Refused):
    """`reason` is the message without the drive's name, for a list of drives."""

    def __init__(self, kind: ErrorKind, drive: Drive, reason: str, fix: str) -> None:
        super().__init__(kind, f"{drive.path} {reason}.", fix)
        self.reason = reason


def refusal(drive: Drive, policy: Policy, need: int = 0, reading: bool = False) -> Unfit | None:
    """Returns why the drive may not be used.

    What no option can admit comes first, so that no fix leads to a second refusal.
    """
    if not drive.size:
        return Unfit("no-card", drive, "has no card in it", "Put a card in.")
    if drive.use:
        return Unfit("in-use", drive, f"is in use: it {drive.use}", _ANOTHER)
    if drive.kind in ("internal", "emmc", "virtual"):
        what = {"internal": "an internal disk", "emmc": "built-in eMMC storage"}
        kind: ErrorKind = "internal" if drive.kind in what else "virtual"
        return Unfit(kind, drive, f"is {what.get(drive.kind, 'not a card or disk')}", _ANOTHER)
    for path in policy.keep:
        if lies_under(path, drive.mounts) or _same_file(path, drive.backing_file):
            fix = "Move that to another disk first, or choose another card."
            return Unfit("holds-source", drive, f"holds {path}, which is needed", fix)
    if reading:
        return None
    if drive.locked:
        return locked(drive)
    return too_small(drive, need) or _unusual(drive, policy)


def worth_writing(drives: Sequence[Drive], policy: Policy) -> list[Drive]:
    """Returns the drives to go on with.

    A card that is locked or absent fails alone. A wrong kind of drive means a wrong command.
    """
    verdicts = [(drive, refusal(drive, policy)) for drive in drives]
    for _, unfit in verdicts:
        if unfit and unfit.kind not in FAILS_ALONE:
            raise unfit
    return [drive for drive, unfit in verdicts if not unfit]


def doubts_about(drives: Sequence[Drive], policy: Policy, need: int) -> list[Unfit]:
    """Returns what the user must overrule to write them. Raises for what nobody can overrule."""
    verdicts = [unfit for drive in drives if (unfit := refusal(drive, policy, need))]
    hopeless = [unfit for unfit in verdicts if unfit.kind not in OVERRULABLE]
    for unfit in hopeless:
        if unfit.kind not in FAILS_ALONE or len(hopeless) == len(drives):
            raise unfit
    return [unfit for unfit in verdicts if unfit.kind in OVERRULABLE]


def erase_warning(drives: Sequence[Drive]) -> str:
    """Returns what the user agrees to."""
    lines = [f"Everything on {'these drives' if len(drives) > 1 else 'this drive'} will be lost:"]
    for drive in drives:
        mounted = f", mounted at {', '.join(drive.mounts)}" if drive.mounts else ""
        lines.append(f"  {drive.name}: {drive.summary}{mounted}")
    return "\n".join([*lines, _NO_SECURE_ERASE])


def admitting(policy: Policy) -> Policy:
    """Lifts the two doubts that the user may overrule. The other rules still hold."""
    return structs.replace(policy, allow_fixed=True, allow_large=True)


def locked(drive: Drive) -> Unfit:
    fix = "Slide the lock switch on the card or its adapter towards the contacts, and reinsert it."
    return Unfit("locked", drive, "is write-protected (see its lock switch)", fix)


def too_small(drive: Drive, need: int) -> Unfit | None:
    if need <= drive.size:
        return None
    has, needs = size(drive.size), size(need)
    if has == needs or has.split()[1] != needs.split()[1]:
        has, needs = f"{drive.size:,} bytes", f"{need:,} bytes"
    reason = f"is too small: it holds {has} and the image needs {needs}"
    return Unfit("too-small", drive, reason, "Use a larger card. Cards sold as one size differ.")


def _unusual(drive: Drive, policy: Policy) -> Unfit | None:
    doubts: list[tuple[ErrorKind, str]] = []
    if drive.kind in ("external", "loop") and not policy.allow_fixed:
        reason = "is a loop device" if drive.kind == "loop" else "does not call itself removable"
        doubts.append(("fixed", reason))
    if drive.size > LARGEST_CARD and not policy.allow_large:
        doubts.append(("large", "is over 256 GB, so it may be someone's backup"))
    if not doubts:
        return None
    flags = " and ".join(f"--allow-{kind}" for kind, _ in doubts)
    reasons = ", and ".join(reason for _, reason in doubts)
    return Unfit(doubts[0][0], drive, reasons, f"If you do mean to erase it, add {flags}.")


def _same_file(one: str, other: str) -> bool:
    with contextlib.suppress(OSError):
        return os.path.samefile(one, other)
    return False

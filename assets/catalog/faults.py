"""What logs are searched for: the known faults, and the spellings of rates and times.

The user's own `faults.toml` and `rates.toml`, from the config folder, count too.
"""

import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import astuple

from assets.catalog.loading import Catalogue
from assets.files.tomlfile import Table, mistake, read_toml

# Matched in any letter case and spacing. A * stands for one word, such as a path.
Words = Annotated[str, Meta(pattern=r"^[!-)+-~][ -~]{2,200}$")]
Layer = Literal["boot loader", "kernel", "card", "shell", "runtime", "program"]
SYSTEM_LAYERS = ("boot loader", "kernel", "card")


class KnownFault(Table, frozen=True, kw_only=True):
    kind: Annotated[str, Meta(pattern="^[a-z0-9][a-z0-9-]*$")]
    cause: str
    fix: str
    layer: Layer = "program"
    text: tuple[Words, ...] = ()
    pattern: str = ""
    # Signs of the fault that are no reason to stop a running demo.
    warning: tuple[Words, ...] = ()
    warning_patterns: tuple[str, ...] = ()
    # Signs that healthy systems print too. They count only if the boot or command gets no further.
    suspect: tuple[Words, ...] = ()
    # An everyday mistake at the prompt, which is of no interest once the user has moved on.
    slip: bool = False
    # One cause prints many different lines, which are listed as one.
    merge: bool = False
    reboot: bool = False
    # A general entry yields to a specific one on its line; aftermath, to any just before it.
    rank: Literal["specific", "general", "aftermath"] = "specific"


class Harmless(Table, frozen=True):
    text: Words
    why: str


class FaultCatalog(Table, frozen=True):
    format: int = 1
    faults: tuple[KnownFault, ...] = ()
    harmless: tuple[Harmless, ...] = ()


def _read_faults(paths: list[Path]) -> FaultCatalog:
    """Returns the entries in order of precedence.

    A user's entry replaces the shipped one of the same kind.
    """
    faults: dict[str, KnownFault] = {}
    harmless: list[Harmless] = []
    for path in reversed(paths):
        catalog = read_toml(path, FaultCatalog)
        harmless += catalog.harmless
        for index, fault in enumerate(catalog.faults):
            faults.setdefault(fault.kind, fault)
            if fault.pattern:
                _check_pattern(fault.pattern, path, ("faults", index, "pattern"))
            for pattern in fault.warning_patterns:
                _check_pattern(pattern, path, ("faults", index, "warning_patterns"))
    return FaultCatalog(faults=tuple(faults.values()), harmless=tuple(harmless))


def _check_pattern(pattern: str, path: Path, place: tuple[str, int, str]) -> None:
    fix = "Correct it, or give plain words as 'text'."
    try:
        if re.match(pattern, ""):
            raise mistake(path, place, "the pattern matches every line", fix)
    except re.error as error:
        raise mistake(path, place, f"not a regular expression: {error}", fix) from error


class Spellings(Table, frozen=True):
    format: int = 1
    # Units, with their figure before or after them.
    rates: tuple[Words, ...] = ()
    # Words before the time of one frame or one DPU job.
    single_times: tuple[Words, ...] = ()
    # Words before a time that some programs print for a whole run.
    times: tuple[Words, ...] = ()
    # Words after the time of one frame.
    per_frame: tuple[Words, ...] = ()
    # Words that come once with each run's result, so that runs are not averaged together.
    summaries: tuple[Words, ...] = ()


def _read_spellings(paths: list[Path]) -> Spellings:
    files = [astuple(read_toml(path, Spellings))[1:] for path in paths]
    return Spellings(1, *(tuple(dict.fromkeys(sum(key, ()))) for key in zip(*files, strict=True)))


fault_catalog = Catalogue("faults.toml", _read_faults).entries
spellings = Catalogue("rates.toml", _read_spellings).entries

"""A role's playlist and clips, worked out with no board at hand."""

import posixpath
import tarfile
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from assets.catalog.platforms import ClipArchive, Platform
from assets.core.errors import Cancelled, DeckError
from assets.core.events import CancelFlag, Emit, Note
from assets.files.on_card import Found
from demos.agent.protocol import Entry, Plan
from demos.board import clips
from demos.board.facts import Facts
from demos.ready.payload import Payload
from demos.run import launch
from demos.run.choice import Choice, canonical
from demos.run.inventory import Inventory, local_file


class Samples(NamedTuple):
    """One of AMD's archives of clips and pictures, repacked for the board."""

    archive: ClipArchive
    parcel: Path
    # What it adds, by the paths on the board.
    files: dict[str, Found]


def fetch_samples(
    archive: ClipArchive, platform: Platform, folder: Path, emit: Emit, cancel: CancelFlag
) -> Samples | None:
    """Returns None after a warning, since a card is of use without them."""
    parcel = folder / archive.name.removesuffix(".gz")
    try:
        clips.repack(archive, clips.download(archive, emit, cancel), platform, parcel, None, cancel)
    except Cancelled:
        raise
    except DeckError as error:
        later = "'dpudeck setup' installs it later, over SSH."
        emit(Note(f"{archive.name} will not be on the cards: {error.message} {later}", "warning"))
        return None
    top = platform.expand(archive.folder)
    with tarfile.open(parcel) as packed:
        files = {posixpath.normpath(f"{top}/{m.name}"): Found(False, m.size) for m in packed}
    return Samples(archive, parcel, files)


def add_clips(choices: list[Choice], payload: Payload) -> dict[Path, str | None]:
    """Returns the place on the board of each clip of this computer's, or None if it has no room."""
    places: dict[Path, str | None] = {}
    for file in map(own_clip, choices):
        if file and file not in places:
            place, length = launch.upload_place(file)
            # Numbered, since the board may mount FAT with a character set that lacks the name.
            name = f"clip-{len(places) + 1}{file.suffix if file.suffix[1:].isalnum() else ''}"
            fits = payload.add_if_room(name.encode("ascii", "ignore").decode(), file, place, length)
            places[file] = place if fits else None
    return places


def make_plan(
    choices: list[Choice],
    places: dict[Path, str | None],
    facts: Facts,
    inventory: Inventory,
    watchdog: bool,
) -> tuple[Plan | None, list[str]]:
    """Returns the playlist, and why each demo that is not in it is left out."""
    entries: list[Entry] = []
    reasons = []
    for choice in choices:
        file = own_clip(choice)
        if file and not places[file]:
            # Until its clip is sent, the demo plays its usual one.
            choice, file = replace(choice, source=None), None
        if reason := inventory.why_not(choice):
            reasons.append(f"{choice.demo} is left out: {reason}.")
            continue
        clip = None
        if file and (clip := places[file]):
            inventory.clips.append(clip)
        elif choice.source and not choice.camera:
            clip = inventory.find_clip(choice.source)
        choice = canonical(choice, inventory.own_models)
        entries.append(launch.entry_for(choice, facts, inventory, clip, keep=True))
    plan = Plan.playlist(entries, watchdog, launch.spare(facts, inventory)) if entries else None
    return plan, reasons


def own_clip(choice: Choice) -> Path | None:
    return local_file(choice.source) if choice.source and not choice.camera else None

"""Puts a role's demos on its card: their files, AMD's samples and the playlist."""

import functools
import posixpath
import tarfile
from pathlib import Path

from msgspec.structs import replace

from assets.catalog.boards import BoardModel, platform_of
from assets.catalog.platforms import ClipArchive
from assets.core.errors import Cancelled, DeckError, Refused
from assets.core.events import CancelFlag, Emit, Note
from assets.core.text import size
from assets.files.on_card import Found, ImageContents
from assets.files.store import write_whole
from demos.agent.protocol import Entry, Plan
from demos.agent.tasks.own_files import INCOMING
from demos.board import clips
from demos.board.facts import Facts
from demos.own.fit import check_fits
from demos.own.send import zipped
from demos.ready.cards import PlannedCard
from demos.ready.image import demo_files, inventory_of
from demos.ready.payload import Payload
from demos.run import launch
from demos.run.choice import Choice
from demos.run.inventory import UPLOADS, local_file
from demos.show.booth import Booth
from demos.show.playlist import Placed, entries_for, left_out

_SENT_LATER = "'dpudeck show' sends it once it reaches the board."
_SET_UP_LATER = "Once the board is up, run 'dpudeck setup' over SSH to install it."


class CardDemos:
    """For the cards of one image. With no `booth`, they get only the samples."""

    def __init__(
        self,
        image: ImageContents,
        model: BoardModel,
        booth: Booth | None,
        scratch: Path,
        emit: Emit,
    ) -> None:
        self._image, self._model, self._platform = image, model, platform_of(model)
        self._booth, self._scratch, self._emit = booth, scratch, emit
        self.resumes = bool(booth and booth.plan.resume)
        self._every = [each.choice for _, each in booth.every_turn] if booth else []
        self._in_image = demo_files(image, self._platform, self._every) if booth else {}
        # AMD's archives of clips and pictures, each repacked for the board.
        self._samples: list[tuple[ClipArchive, Path]] = []
        # It reads the whole clip.
        self._place_of = functools.cache(lambda clip: launch.upload_place(clip)[0])

    def fetch_samples(self, cancel: CancelFlag) -> None:
        """Gets the sample clips and pictures that the image lacks. A card is of use without."""
        for wanted in self._platform.clips:
            if self._image.find([f"{self._platform.expand(wanted.folder)}/{wanted.holds}"]):
                continue
            parcel = self._scratch / wanted.name.removesuffix(".gz")
            try:
                file = clips.download(wanted, self._emit, cancel)
                clips.repack(wanted, file, self._platform, parcel, None, cancel)
                self._samples.append((wanted, parcel))
            except Cancelled:
                raise
            except DeckError as error:
                text = f"{wanted.name} will not be on the cards: {error.message} {_SET_UP_LATER}"
                self._emit(Note(text, "warning"))

    def _choices(self, card: PlannedCard) -> list[Choice]:
        turns = self._booth.turns_of(card.role) if self._booth and card.role else ()
        return [each.choice for each in turns]

    def uploads_used(self, card: PlannedCard) -> list[str]:
        """Returns the clips that were sent to a backup's board, and that this card's demos name."""
        sources = [it.source for it in self._choices(card) if it.source and not it.camera]
        endings = tuple(
            (self._place_of(file) if (file := local_file(it)) else f"/{it.lstrip('~/')}").lower()
            for it in sources
        )
        uploads = (path for path in self._in_image if path.startswith(f"{UPLOADS}/"))
        return [path for path in uploads if path.lower().endswith(endings)]

    def add_to(self, payload: Payload, card: PlannedCard) -> Plan | None:
        """Returns the playlist, if the card has anything to play."""
        choices, notes = [], []
        # Programs first, since a demo can do without its own clip.
        for choice in self._choices(card):
            try:
                if choice.own:
                    check_fits(choice.own, card.name, self._model.dpu.fingerprint)
            except Refused as misfit:
                notes += left_out([choice], [misfit])
            else:
                choices += [choice] if self._add_program(choice, payload, card) else []
        choices = [self._add_clip(choice, payload, card) for choice in choices]
        files = self._add_samples(payload, card)
        if not self._booth:
            return None

        kept = self.uploads_used(card)
        files |= {
            p: it for p, it in self._in_image.items() if p in kept or not p.startswith(UPLOADS)
        }
        inventory = inventory_of(files, self._platform, self._image.root_room, self._every)
        inventory.clips.extend(self._place_of(it) for it in map(launch.own_clip, choices) if it)

        def place(choice: Choice) -> Placed:
            if clip := launch.own_clip(choice):
                return self._place_of(clip)
            if choice.source and not (choice.pictures or choice.camera):
                return inventory.with_files_of(choice).find_clip(choice.source)
            return choice.pictures_on_board

        facts = Facts(self._model, "", "", False, "", 0, "", platform=self._platform)
        outcomes = entries_for(choices, list(map(place, choices)), facts, inventory)
        entries = [it for it in outcomes if isinstance(it, Entry)]
        notes += left_out(choices, outcomes)
        if not (entries or payload.later):
            raise Refused(
                "nothing-to-play",
                f"{card.name} would have nothing to play, and was not touched. {' '.join(notes)}",
                "Add a demo that needs no more than the image has, such as facedetect.",
            )
        for note in notes:
            self._emit(Note(f"{card.name}: {note}", "warning"))
        spare = launch.spare(facts, inventory)
        return Plan.playlist(entries, self._booth.plan.watchdog, spare) if entries else None

    def _add_program(self, choice: Choice, payload: Payload, card: PlannedCard) -> bool:
        """The first boot unpacks it as if a laptop had sent it. Returns whether it has room."""
        for upload in choice.uploads:
            parcel = self._scratch / f"{upload.build}.zip"
            if not parcel.exists():
                write_whole(parcel, zipped(upload.files))
            payload.own[upload.folder] = upload.rows
            length = sum(file.size for file in upload.files)
            if not payload.add_if_room(parcel, f"{upload.folder}/{INCOMING}/{parcel.name}", length):
                del payload.own[upload.folder]
                self._no_room(choice.demo, length, _SENT_LATER, payload, card)
                return False
        return True

    def _add_clip(self, choice: Choice, payload: Payload, card: PlannedCard) -> Choice:
        """Returns the choice, without its source if that has no room."""
        clip = launch.own_clip(choice)
        if not clip or payload.add_if_room(clip, self._place_of(clip)):
            return choice
        then = f"The demo plays its usual clip. {_SENT_LATER} Or shorten the clip and write again."
        self._no_room(clip.name, clip.stat().st_size, then, payload, card)
        return replace(choice, source=None)

    def _add_samples(self, payload: Payload, card: PlannedCard) -> dict[str, Found]:
        """Returns what they add, by the paths on the board."""
        files = {}
        for archive, parcel in self._samples:
            place, top = clips.parcel_path(archive), self._platform.expand(archive.folder)
            if not payload.add_if_room(parcel, place, parcel.stat().st_size):
                self._no_room(parcel.name, parcel.stat().st_size, _SET_UP_LATER, payload, card)
                continue
            payload.unpack.append({"parcel": place, "folder": top, "holds": archive.holds})
            with tarfile.open(parcel) as packed:
                for member in packed:
                    files[posixpath.normpath(f"{top}/{member.name}")] = Found(False, member.size)
        return files

    def _no_room(
        self, name: str, length: int, then: str, payload: Payload, card: PlannedCard
    ) -> None:
        if name not in payload.later:
            payload.later.append(name)
            where = f"the card of {card.name} before its first boot"
            self._emit(Note(f"{name} ({size(length)}) does not fit on {where}. {then}", "warning"))

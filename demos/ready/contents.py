"""What goes on each ready card of one image."""

import base64
import secrets
from pathlib import Path
from typing import NamedTuple

from assets.catalog.boards import platform_of
from assets.core.errors import Refused
from assets.core.events import CancelFlag, Emit, Note
from assets.core.text import size
from assets.files.on_card import RECORD, CardFiles, ImageContents
from demos.agent.protocol import CARD, MODE, PLATFORM_FILE, Plan, to_wire
from demos.agent.tasks.first_boot import PROGRAM, SECRETS, SETTINGS
from demos.board import clips
from demos.board.deploy import archive
from demos.board.facts import IDENTITY, Facts, stored_platform
from demos.board.identity import make_host_keys
from demos.board.network import supplicant_file
from demos.link.credentials import public_key
from demos.link.saved import SavedBoard
from demos.ready import playlist
from demos.ready.cards import PlannedCard, Wishes
from demos.ready.earlier_board import EarlierBoard, uploads_used
from demos.ready.image import Recognised, demo_files, inventory_of
from demos.ready.label import Label
from demos.ready.payload import Payload, as_text, first_boot_program, hook_files
from demos.run.choice import Choice, check_mode
from demos.run.inventory import UPLOADS
from demos.show.file import ShowFile, choices

PLAYLIST_FILE = f"{CARD}/playlist"


class Made(NamedTuple):
    files: CardFiles
    label: Label
    saved: SavedBoard


class CardMaker:
    def __init__(
        self,
        image: ImageContents,
        recognised: Recognised,
        wishes: Wishes,
        show: ShowFile | None,
        emit: Emit,
    ) -> None:
        self._image, self._recognised, self._wishes, self._show = image, recognised, wishes, show
        self._emit = emit
        self._model, self._platform = recognised.model, platform_of(recognised.model)
        self._demo_files = demo_files(image, self._platform) if show else {}
        self._samples: list[playlist.Samples] = []
        self._program = first_boot_program()
        self._earlier = EarlierBoard(image, recognised) if recognised.is_backup else None
        if self._earlier:
            emit(Note(self._earlier.note()))

    def fetch_samples(self, folder: Path, cancel: CancelFlag) -> None:
        """Gets the sample clips and pictures that the image lacks."""
        platform = self._platform
        for wanted in platform.clips:
            if self._image.find([f"{platform.expand(wanted.folder)}/{wanted.holds}"]):
                continue
            if samples := playlist.fetch_samples(wanted, platform, folder, self._emit, cancel):
                self._samples.append(samples)

    def make(self, card: PlannedCard) -> Made:
        model, board_id = self._model, secrets.token_hex(4)
        keys = make_host_keys(self._recognised.host_key_files)
        mode = (card.role.mode if card.role else None) or self._wishes.mode or MODE
        payload = Payload(self._image)
        payload.add(PROGRAM, self._program)
        payload.add(SECRETS, self._secrets(keys.files))
        payload.add("platform.json", stored_platform(model, self._platform), PLATFORM_FILE)
        payload.add("agent.pyz", archive().data, f"{CARD}/agent.pyz")
        agent_settings = as_text({"mode": check_mode(mode), "rail": model.core_rail})
        payload.add("agent.json", b" ".join(agent_settings.split()), f"{CARD}/settings")
        show_file = self._wishes.show
        wanted = choices(card.role, show_file.parent) if card.role and show_file else []
        uploads = uploads_used(wanted, self._demo_files)
        root, remove = self._earlier.changes(keys.files, uploads) if self._earlier else ([], [])
        plan, later = self._add_playlist(card, wanted, uploads, payload)
        payload.add(SETTINGS, self._settings(card, board_id, payload))

        hostname = card.hostname(model)
        address = card.address(model)
        is_guess = not (card.ip or card.has_own_address)
        reachable = self._recognised.announces_name or not is_guess
        plays = [entry.demo for entry in plan.entries] if plan else []
        role = card.role.label if card.role else ""
        return Made(
            CardFiles([*root, *hook_files(self._platform)], payload.files, remove),
            Label(card.name, hostname, address if reachable else None, board_id, plays, later),
            SavedBoard(card.name, address, model.id, board_id, keys.fingerprints, is_guess, role),
        )

    def _add_playlist(
        self, card: PlannedCard, wanted: list[Choice], uploads: list[str], payload: Payload
    ) -> tuple[Plan | None, list[str]]:
        """Adds the playlist and its clips. Returns it, and the names of what found no room."""
        show = self._show
        places = playlist.add_clips(wanted, payload)
        later = [file for file, place in places.items() if not place]
        for file in later:
            then = (
                "The demo plays its usual clip until 'dpudeck show' on this laptop reaches the "
                "board and sends this one. To need no laptop, shorten the clip and write again."
            )
            self._no_room(file, card, then)
        files = {
            path: found
            for path, found in self._demo_files.items()
            if path in uploads or not path.startswith(UPLOADS)
        }
        for samples in self._samples:
            parcel, place = samples.parcel, clips.parcel_path(samples.archive)
            # For a while the board holds both the parcel and its files.
            if payload.add_if_room(parcel.name, parcel, place, 2 * parcel.stat().st_size):
                files |= samples.files
            else:
                later.append(parcel)
                then = "Once the board is up, run 'dpudeck setup' over SSH to install it."
                self._no_room(parcel, card, then)
        names = [file.name for file in later]
        if not show:
            return None, names

        facts = Facts(self._model, "", "", False, "", 0, "", platform=self._platform)
        inventory = inventory_of(files, self._platform, self._image.root_room)
        plan, reasons = playlist.make_plan(wanted, places, facts, inventory, show.watchdog)
        if not (plan or later):
            raise Refused(
                "nothing-to-play",
                f"{card.name} would have nothing to play. {' '.join(reasons)} No card was touched.",
                "Add a demo that needs no more than the image has, such as facedetect.",
            )
        for reason in reasons:
            self._emit(Note(f"{card.name}: {reason}", "warning"))
        if plan:
            payload.add("playlist.json", as_text(to_wire(plan)), PLAYLIST_FILE)
        return plan, names

    def _no_room(self, file: Path, card: PlannedCard, then: str) -> None:
        what = f"{file.name} ({size(file.stat().st_size)})"
        where = f"the card of {card.name} before its first boot"
        self._emit(Note(f"{what} does not fit on {where}. {then}", "warning"))

    def _secrets(self, host_keys: dict[str, bytes]) -> bytes:
        wishes = self._wishes
        keys = {path: base64.b64encode(key).decode() for path, key in host_keys.items()}
        fields: dict[str, object] = {"host_keys": keys}
        if wishes.password is not None:
            fields["password_hash"] = hash_password(wishes.password)
        if wishes.wifi is not None:
            fields["wifi"] = supplicant_file(wishes.wifi, wishes.wifi_password).decode()
        return as_text(fields)

    def _settings(self, card: PlannedCard, board_id: str, payload: Payload) -> bytes:
        wishes, platform = self._wishes, self._platform
        unpack = [
            {"parcel": place, "folder": platform.expand(each.folder), "holds": each.holds}
            for each in platform.clips
            if (place := clips.parcel_path(each)) in payload.places.values()
        ]
        large = [name for name, content in payload.files.items() if isinstance(content, Path)]
        return as_text(
            {
                "name": card.name,
                "hostname": card.hostname(self._model),
                "address": card.ip,
                "interface": "eth0" if wishes.wifi is None else "wlan0",
                "wifi": wishes.wifi,
                "lockdown": wishes.password is not None,
                "ssh_key": public_key(),
                "id": board_id,
                "identity_file": IDENTITY,
                "home": platform.home,
                "resume": bool(self._show and self._show.resume),
                "files": payload.places,
                "unpack": unpack,
                "delete": [*large, RECORD],
            }
        )


def hash_password(password: str, salt: str | None = None) -> str:
    """Returns the hash for /etc/shadow. Python has none on Windows, nor from 3.13 on."""
    from passlib.hash import sha512_crypt

    return str(sha512_crypt.using(rounds=5000, salt=salt).hash(password))

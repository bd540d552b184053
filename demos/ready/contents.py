"""What goes on each ready card of one image, worked out with no board at hand."""

import base64
import json
import posixpath
import secrets
import tarfile
from pathlib import Path
from posixpath import normpath
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from assets.catalog.boards import BoardModel, platform_of
from assets.catalog.platforms import ClipArchive, Platform
from assets.core.errors import Cancelled, DeckError, Refused
from assets.core.events import CancelFlag, Emit, Note
from assets.core.text import size
from assets.files.on_card import FOLDER, RECORD, CardFiles, Found, ImageContents, RootFile
from assets.files.store import write_whole
from demos.agent.init import INITS, Hook
from demos.agent.protocol import CARD, MODE, PLATFORM_FILE, Entry, Plan, to_wire
from demos.agent.tasks.first_boot import FORMAT, HOOK, LOG, PROGRAM, SECRETS, SETTINGS, WHOLE
from demos.agent.tasks.own_files import INCOMING
from demos.board import clips
from demos.board.agent_client import archive, zip_program
from demos.board.facts import IDENTITY, Facts, own_home, stored_platform
from demos.board.identity import make_host_keys
from demos.board.network import supplicant_file
from demos.board.shell import sources
from demos.link.login import public_key
from demos.link.saved import SavedBoard
from demos.own.files import Upload
from demos.own.fit import check_fits
from demos.own.send import zipped
from demos.ready.cards import PlannedCard
from demos.ready.image import EarlierBoard, Recognised, demo_files, inventory_of, uploads_used
from demos.ready.payload import Payload
from demos.ready.seed import seed_files, user_data
from demos.ready.wishes import Label, Wishes
from demos.run import launch
from demos.run.choice import Choice, check_mode
from demos.run.inventory import UPLOADS, Inventory
from demos.show.booth import Booth


def as_text(fields: dict[str, object]) -> bytes:
    return f"{json.dumps({'format': FORMAT, **fields}, indent=2, ensure_ascii=False)}\n".encode()


# The images mount the FAT partition in different places and at different times, so this mounts it
# for itself, which Linux allows beside another mount. Where there are two, mmcblk1 is the SD card.
_SCRIPT = f"""at=/run/{HOOK}; mkdir -p $at
for part in {{parts}}; do
  card=${{{{part%1}}}}; card=${{{{card%p}}}}
  mount -t vfat /dev/$part $at || continue
  if [ -f $at/{FOLDER}/{PROGRAM} ]; then
    python3 $at/{FOLDER}/{PROGRAM} "" $card 2>$at.errors ||
      echo "failed  {WHOLE}: $(tail -n 1 $at.errors)" >>$at/{FOLDER}/{LOG}
    umount $at; break
  fi
  umount $at
done"""
_PARTS = "mmcblk1p1 mmcblk0p1"
# A KR260's card is behind USB, where a stick may come first. cloud-init goes by this label too.
_UBUNTU_PARTS = '$(basename "$(readlink /dev/disk/by-label/system-boot)")'


def hook_files(platform: Platform) -> list[RootFile]:
    """Returns a file and a link, which start the script in the background.

    No other file is changed.
    """
    init = INITS[platform.init]("")
    hook = Hook(
        HOOK,
        "Sets up a dpudeck ready card at its first boot, and then removes itself.",
        ["sh", "-c", _SCRIPT.format(parts=_UBUNTU_PARTS if platform.ubuntu else _PARTS)],
        {"HOME": own_home(platform), "PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"},
        after=["local-fs.target", "cloud-config" if platform.ubuntu else "network.target"],
    )
    file, link = init.hook_files(HOOK)
    folder = posixpath.dirname(link)
    # Not relpath, which on Windows looks at the working directory's drive.
    target = f"../{file.removeprefix(f'{posixpath.dirname(folder)}/')}"
    return [
        RootFile(file, init.hook_text(hook).encode(), init.HOOK_MODE),
        RootFile(link, target.encode(), is_link=True),
    ]


def first_boot_program() -> bytes:
    modules = sources("agent.tasks.first_boot")
    members = {f"{name.replace('.', '/')}.py": text for name, text in modules.items()}
    members |= {"agent/__init__.py": "", "agent/tasks/__init__.py": ""}
    main = "import sys\n\nfrom agent.tasks.first_boot import main\n\nmain(*sys.argv[1:])\n"
    return zip_program(members, main)


PLAYLIST_FILE = f"{CARD}/playlist"
SENT_LATER = "'dpudeck show' sends it once it reaches the board."
# What can run on Ubuntu depends on the design that is loaded, which only a running board tells.
_NO_DPU_YET = (
    "A new Ubuntu card has no DPU, and so no playlist. Once its board is up, with internet, run "
    "'dpudeck setup' to install one. 'dpudeck show' then sends the playlist."
)
_FROM_UBUNTU_BACKUP = (
    "An Ubuntu card has no playlist until 'dpudeck show' first reaches its board. If the earlier "
    "board had no DPU, run 'dpudeck setup' first."
)


class Made(NamedTuple):
    files: CardFiles
    label: Label
    saved: SavedBoard


class Samples(NamedTuple):
    """One of AMD's archives of clips and pictures, repacked for the board."""

    archive: ClipArchive
    parcel: Path
    # What it adds, by the paths on the board.
    files: dict[str, Found]


class CardPasswords(Struct):
    wifi: str = ""
    # None leaves the board open.
    root: str | None = None


class CardMaker:
    def __init__(
        self,
        image: ImageContents,
        recognised: Recognised,
        wishes: Wishes,
        passwords: CardPasswords,
        booth: Booth | None,
        scratch: Path,
        emit: Emit,
    ) -> None:
        self._image, self._recognised, self._wishes, self._booth = image, recognised, wishes, booth
        self._passwords, self._scratch, self._emit = passwords, scratch, emit
        self._model, self._platform = recognised.model, platform_of(recognised.model)
        if self._platform.ubuntu:
            emit(Note(_FROM_UBUNTU_BACKUP if recognised.is_backup else _NO_DPU_YET, "warning"))
            self._booth = booth = None
        self._choices = [each.choice for _, each in booth.every_turn] if booth else []
        self._demo_files = demo_files(image, self._platform, self._choices) if booth else {}
        self._samples: list[Samples] = []
        self._program = first_boot_program()
        self._earlier = EarlierBoard(image, recognised) if recognised.is_backup else None
        if self._earlier:
            emit(Note(self._earlier.note()))

    def fetch_samples(self, cancel: CancelFlag) -> None:
        """Gets the sample clips and pictures that the image lacks. A card is of use without."""
        for wanted in self._platform.clips:
            top = self._platform.expand(wanted.folder)
            if self._image.find([f"{top}/{wanted.holds}"]):
                continue
            parcel = self._scratch / wanted.name.removesuffix(".gz")
            try:
                file = clips.download(wanted, self._emit, cancel)
                clips.repack(wanted, file, self._platform, parcel, None, cancel)
            except Cancelled:
                raise
            except DeckError as error:
                left_out = f"{wanted.name} will not be on the cards: {error.message}"
                later = "'dpudeck setup' installs it later, over SSH."
                self._emit(Note(f"{left_out} {later}", "warning"))
                continue
            with tarfile.open(parcel) as packed:
                files = {normpath(f"{top}/{m.name}"): Found(False, m.size) for m in packed}
            self._samples.append(Samples(wanted, parcel, files))

    def make(self, card: PlannedCard, known: BoardModel | None) -> Made:
        """`known` is None where only the running board will tell which of the image's it is."""
        model, board_id = known or self._model, secrets.token_hex(4)
        model_id, hostname = known.id if known else "", card.hostname(model)
        keys = make_host_keys(self._recognised.host_key_files)
        mode = (card.role.mode if card.role else None) or self._wishes.mode or MODE
        locks = self._passwords.root is not None
        password_hash = hash_password(self._passwords.root or model.password)
        payload = Payload(self._image, own_home(self._platform))
        payload.add(PROGRAM, self._program)
        payload.add(SECRETS, self._secrets(keys.files, password_hash if locks else None))
        payload.add("platform.json", stored_platform(known, self._platform), PLATFORM_FILE)
        if not self._platform.ubuntu:
            payload.add("agent.pyz", archive().data, f"{CARD}/agent.pyz")
        agent_settings = as_text({"mode": check_mode(mode), "rail": model.core_rail})
        payload.add("agent.json", b" ".join(agent_settings.split()), f"{CARD}/settings")
        turns = self._booth.turns_of(card.role) if card.role and self._booth else ()
        wanted = [each.choice for each in turns]
        uploads = uploads_used(wanted, self._demo_files)
        root, remove = self._earlier.changes(keys.files, uploads) if self._earlier else ([], [])
        entries, later = self._add_playlist(card, wanted, uploads, payload)
        payload.add(SETTINGS, self._settings(card, board_id, payload))
        seed = {}
        if self._platform.ubuntu:
            text = user_data(hostname, model.user, public_key(), password_hash)
            seed = seed_files(text, hostname, board_id, card.ip)
            # The first boot comes minutes after sshd has started.
            replaced = {file.path for file in root}
            root += [
                RootFile(path, key, 0o644 if path.endswith(".pub") else 0o600)
                for path, key in keys.files.items()
                if path not in replaced
            ]

        address = card.address(model)
        is_guess = not (card.ip or card.has_own_address)
        reachable = self._recognised.announces_name or not is_guess
        plays = [entry.demo for entry in entries]
        role = card.role.label if card.role and not card.is_spare else ""
        root += [*hook_files(self._platform), *payload.in_root]
        shown = address if reachable else None
        return Made(
            CardFiles(root, payload.files, remove, seed),
            Label(card.name, hostname, shown, board_id, plays, later, model_id),
            SavedBoard(card.name, address, model_id, board_id, keys.fingerprints, is_guess, role),
        )

    def _add_playlist(
        self, card: PlannedCard, wanted: list[Choice], uploads: list[str], payload: Payload
    ) -> tuple[list[Entry], list[str]]:
        """Adds the playlist and its files. Returns its entries, and the files with no room."""
        later: list[str] = []

        def no_room(name: str, length: int, then: str) -> None:
            later.append(name)
            where = f"the card of {card.name} before its first boot"
            self._emit(Note(f"{name} ({size(length)}) does not fit on {where}. {then}", "warning"))

        # Programs first, since a demo can do without its own clip.
        reasons = {n: self._misfit(choice, card) for n, choice in enumerate(wanted)}
        for n, choice in enumerate(wanted):
            if not (reasons[n] or all(self._add_upload(it, payload) for it in choice.uploads)):
                reasons[n] = "its files have no room"
                length = sum(file.size for upload in choice.uploads for file in upload.files)
                no_room(choice.demo, length, SENT_LATER)
        places = _add_clips([it for n, it in enumerate(wanted) if not reasons[n]], payload)
        for file in (file for file, place in places.items() if not place):
            then = f"The demo plays its usual clip. {SENT_LATER}"
            no_room(file.name, file.stat().st_size, f"{then} Or shorten the clip and write again.")
        files = {
            path: found
            for path, found in self._demo_files.items()
            if path in uploads or not path.startswith(UPLOADS)
        }
        for samples in self._samples:
            parcel, place = samples.parcel, clips.parcel_path(samples.archive)
            if payload.add_if_room(parcel.name, parcel, place, parcel.stat().st_size):
                files |= samples.files
            else:
                then = "Once the board is up, run 'dpudeck setup' over SSH to install it."
                no_room(parcel.name, parcel.stat().st_size, then)
        if not self._booth:
            return [], later

        facts = Facts(self._model, "", "", False, "", 0, "", platform=self._platform)
        inventory = inventory_of(files, self._platform, self._image.root_room, self._choices)
        entries, left_out = _entries(wanted, reasons, places, facts, inventory)
        if not (entries or later):
            raise Refused(
                "nothing-to-play",
                f"{card.name} would have nothing to play. {' '.join(left_out)} It was not touched.",
                "Add a demo that needs no more than the image has, such as facedetect.",
            )
        for reason in left_out:
            self._emit(Note(f"{card.name}: {reason}", "warning"))
        if entries:
            plan = Plan.playlist(entries, self._booth.plan.watchdog, launch.spare(facts, inventory))
            payload.add("playlist.json", as_text(to_wire(plan)), PLAYLIST_FILE)
        return entries, later

    def _misfit(self, choice: Choice, card: PlannedCard) -> str:
        try:
            if choice.own:
                check_fits(choice.own, card.name, self._model.dpu.fingerprint)
        except Refused as refusal:
            return refusal.message.rstrip(".")
        return ""

    def _add_upload(self, upload: Upload, payload: Payload) -> bool:
        """The first boot unpacks it as if a laptop had sent it. Returns whether it has room."""
        parcel = self._scratch / f"{upload.build}.zip"
        if not parcel.exists():
            write_whole(parcel, zipped(upload.files))
        payload.own[upload.folder] = upload.rows
        name, place = f"own-{len(payload.places)}.zip", f"{upload.folder}/{INCOMING}/{parcel.name}"
        if not (
            fits := payload.add_if_room(name, parcel, place, sum(f.size for f in upload.files))
        ):
            del payload.own[upload.folder]
        return fits

    def _secrets(self, host_keys: dict[str, bytes], password_hash: str | None) -> bytes:
        network, passwords = self._wishes.wifi, self._passwords
        keys = {path: base64.b64encode(key).decode() for path, key in host_keys.items()}
        fields: dict[str, object] = {"host_keys": keys}
        if password_hash:
            fields["password_hash"] = password_hash
        if network is not None:
            fields["wifi"] = supplicant_file(network, passwords.wifi).decode()
        return as_text(fields)

    def _settings(self, card: PlannedCard, board_id: str, payload: Payload) -> bytes:
        wishes, platform = self._wishes, self._platform
        unpack = [
            {"parcel": place, "folder": platform.expand(each.folder), "holds": each.holds}
            for each in platform.clips
            if (place := clips.parcel_path(each)) in payload.places.values()
        ]
        model, on_ubuntu = self._model, {}
        if platform.ubuntu:
            on_ubuntu["stock_hash"] = hash_password(model.password)
            on_ubuntu["user_data"] = user_data(card.hostname(model), model.user, public_key(), None)
        return as_text(
            {
                "name": card.name,
                "role": card.role.label if card.role else "",
                "hostname": card.hostname(self._model),
                "address": card.ip,
                "interface": "eth0" if wishes.wifi is None else "wlan0",
                "wifi": wishes.wifi,
                "lockdown": self._passwords.root is not None,
                "ssh_key": public_key(),
                "id": board_id,
                "identity_file": IDENTITY,
                "home": platform.home,
                "account": model.user if platform.ubuntu else "",
                **on_ubuntu,
                "resume": bool(self._booth and self._booth.plan.resume),
                "files": payload.places,
                "own": payload.own,
                "unpack": unpack,
                "delete": [*payload.large, RECORD],
            }
        )


def hash_password(password: str, salt: str | None = None) -> str:
    """Returns the hash for /etc/shadow. Python has none on Windows, nor from 3.13 on."""
    from passlib.hash import sha512_crypt

    return str(sha512_crypt.using(rounds=5000, salt=salt).hash(password))


def _add_clips(choices: list[Choice], payload: Payload) -> dict[Path, str | None]:
    """Returns the place on the board of each clip of this computer's, or None if it has no room."""
    places: dict[Path, str | None] = {}
    for file in map(launch.own_clip, choices):
        if file and file not in places:
            place, _ = launch.upload_place(file)
            # Numbered, since the board may mount FAT with a character set that lacks the name.
            name = f"clip-{len(places) + 1}{file.suffix if file.suffix[1:].isalnum() else ''}"
            fits = payload.add_if_room(name.encode("ascii", "ignore").decode(), file, place)
            places[file] = place if fits else None
    return places


def _entries(
    choices: list[Choice],
    reasons: dict[int, str],
    places: dict[Path, str | None],
    facts: Facts,
    inventory: Inventory,
) -> tuple[list[Entry], list[str]]:
    """Returns the playlist's entries, and why each demo that has none is left out."""
    inventory.clips.extend(filter(None, places.values()))
    entries, left_out = [], []
    for n, choice in enumerate(choices):
        file = launch.own_clip(choice)
        if file and not places.get(file):
            # Until its clip is sent, the demo plays its usual one.
            choice, file = replace(choice, source=None), None
        if reason := reasons[n] or inventory.why_not(choice):
            left_out.append(f"{choice.demo} is left out: {reason}.")
            continue
        clip = places[file] if file else choice.pictures_on_board
        if choice.source and not (clip or choice.camera):
            clip = inventory.with_files_of(choice).find_clip(choice.source)
        entries.append(launch.entry_for(choice, facts, inventory, clip, keep=True))
    return entries, left_out

"""What goes on each ready card of one image, worked out with no board at hand."""

import functools
import posixpath
import secrets
from typing import NamedTuple

import msgspec
from msgspec import Struct

from assets.catalog.boards import BoardModel, platform_of
from assets.catalog.platforms import Platform
from assets.core.events import Emit, Note
from assets.files.on_card import FOLDER, RECORD, CardFiles, ImageContents, RootFile
from demos.agent.init import INITS, Hook
from demos.agent.protocol import CARD, MODE, PLATFORM_FILE, to_wire
from demos.agent.tasks.first_boot import FORMAT, HOOK, LOG, PROGRAM, SECRETS, SETTINGS, WHOLE
from demos.board.agent_client import archive, zip_program
from demos.board.facts import IDENTITY, own_home, stored_platform
from demos.board.identity import make_host_keys
from demos.board.shell import sources
from demos.link.login import public_key
from demos.link.saved import SavedBoard
from demos.ready.cards import PlannedCard
from demos.ready.image import EarlierBoard, Recognised
from demos.ready.payload import Payload
from demos.ready.playlist import CardDemos
from demos.ready.seed import seed_files, user_data
from demos.ready.wishes import Label, Wishes
from demos.run.choice import check_mode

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
# What can run on Ubuntu depends on the design that is loaded, which only a running board tells.
_NO_DPU_YET = (
    "A new Ubuntu card has no DPU, and so no playlist. Once its board is up, with internet, run "
    "'dpudeck setup' to install one. 'dpudeck show' then sends the playlist."
)
_FROM_UBUNTU_BACKUP = (
    "An Ubuntu card has no playlist until 'dpudeck show' first reaches its board. If the earlier "
    "board had no DPU, run 'dpudeck setup' first."
)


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


@functools.cache
def first_boot_program() -> bytes:
    modules = sources("agent.tasks.first_boot")
    members = {f"{name.replace('.', '/')}.py": text for name, text in modules.items()}
    members |= {"agent/__init__.py": "", "agent/tasks/__init__.py": ""}
    main = "import sys\n\nfrom agent.tasks.first_boot import main\n\nmain(*sys.argv[1:])\n"
    return zip_program(members, main)


class Made(NamedTuple):
    files: CardFiles
    label: Label
    saved: SavedBoard


class CardSecrets(Struct):
    # The text of wpa_supplicant.conf.
    wifi: str = ""
    # None leaves the board open.
    password: str | None = None


class CardMaker:
    def __init__(
        self,
        image: ImageContents,
        recognised: Recognised,
        wishes: Wishes,
        given: CardSecrets,
        demos: CardDemos,
        emit: Emit,
    ) -> None:
        self._image, self._recognised, self._wishes = image, recognised, wishes
        self._given, self._demos = given, demos
        self._platform = platform_of(recognised.models[0])
        self._earlier = EarlierBoard(image, recognised) if recognised.is_backup else None
        if self._platform.ubuntu:
            emit(Note(_FROM_UBUNTU_BACKUP if self._earlier else _NO_DPU_YET, "warning"))
        if self._earlier:
            emit(Note(self._earlier.note()))

    def make(self, card: PlannedCard, known: BoardModel | None) -> Made:
        """`known` is None where only the running board will tell which of the image's it is."""
        platform, model = self._platform, known or self._recognised.models[0]
        board_id, hostname = secrets.token_hex(4), card.hostname(model)
        keys = make_host_keys(self._recognised.host_key_files)
        password_hash = hash_password(self._given.password or model.password)
        mode = (card.role.mode if card.role else None) or self._wishes.mode or MODE

        payload = Payload(self._image, own_home(platform))
        payload.files[PROGRAM] = first_boot_program()
        payload.files[SECRETS] = self._secrets(keys.files, password_hash)
        payload.add("platform.json", stored_platform(known, platform), PLATFORM_FILE)
        for_agent = {"format": FORMAT, "mode": check_mode(mode), "rail": model.core_rail}
        payload.add("agent.json", msgspec.json.encode(for_agent), f"{CARD}/settings")
        settings = self._settings(card, hostname, board_id)
        root: dict[str, RootFile] = {}
        seed, plays, remove = {}, [], list[str]()
        if platform.ubuntu:
            text = user_data(hostname, model.user, public_key(), password_hash)
            seed = seed_files(text, hostname, board_id, card.ip)
            settings["account"], settings["stock_hash"] = model.user, hash_password(model.password)
            settings["user_data"] = user_data(hostname, model.user, public_key(), None)
            # The first boot comes minutes after sshd has started.
            for path, key in keys.files.items():
                root[path] = RootFile(path, key, 0o644 if path.endswith(".pub") else 0o600)
        else:
            payload.add("agent.pyz", archive().data, f"{CARD}/agent.pyz")
            if plan := self._demos.add_to(payload, card):
                payload.add("playlist.json", _as_text(to_wire(plan)), f"{CARD}/playlist")
                plays = [entry.demo for entry in plan.entries]
            settings["resume"] = self._demos.resumes
        settings |= {"files": payload.places, "own": payload.own, "unpack": payload.unpack}
        payload.files[SETTINGS] = _as_text({**settings, "delete": [*payload.places, RECORD]})
        if self._earlier:
            replaced, remove = self._earlier.changes(keys.files, self._demos.uploads_used(card))
            root |= {file.path: file for file in replaced}
        added = [*root.values(), *hook_files(platform), *payload.in_root]

        address, model_id = card.address(model), known.id if known else ""
        is_guess = not (card.ip or card.role_address)
        shown = None if is_guess and not self._recognised.announces_name else address
        role = card.role.label if card.role and not card.is_spare else ""
        return Made(
            CardFiles(added, payload.files, remove, seed),
            Label(card.name, hostname, shown, board_id, plays, payload.later, model_id),
            SavedBoard(card.name, address, model_id, board_id, keys.fingerprints, is_guess, role),
        )

    def _secrets(self, host_keys: dict[str, bytes], password_hash: str) -> bytes:
        # In JSON, bytes become base64.
        fields: dict[str, object] = {"host_keys": host_keys}
        if self._given.password:
            fields["password_hash"] = password_hash
        if self._wishes.wifi is not None:
            fields["wifi"] = self._given.wifi
        return _as_text(fields)

    def _settings(self, card: PlannedCard, hostname: str, board_id: str) -> dict[str, object]:
        return {
            "name": card.name,
            "role": card.role.label if card.role else "",
            "hostname": hostname,
            "address": card.ip,
            "interface": "eth0" if self._wishes.wifi is None else "wlan0",
            "wifi": self._wishes.wifi,
            "lockdown": bool(self._given.password),
            "ssh_key": public_key(),
            "id": board_id,
            "identity_file": IDENTITY,
            "home": self._platform.home,
        }


def _as_text(fields: dict[str, object]) -> bytes:
    return msgspec.json.format(msgspec.json.encode({"format": FORMAT, **fields})) + b"\n"


def hash_password(password: str) -> str:
    """Returns the hash for /etc/shadow. Python has none on Windows, nor from 3.13 on."""
    from passlib.hash import sha512_crypt

    return str(sha512_crypt.using(rounds=5000).hash(password))

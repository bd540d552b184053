"""What an image tells of its board, and what a ready card leaves out if it is a backup of one."""

import contextlib
import fnmatch
import glob
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from assets.catalog.boards import BoardModel, all_releases, find_model, platform_of
from assets.catalog.platforms import Platform
from assets.core.errors import Refused
from assets.files import on_card
from assets.files.on_card import Found, ImageContents, RootFile, cannot_be_ready
from demos.agent import boot
from demos.agent.init import INITS, UNITS
from demos.agent.protocol import CARD, HOME, HOOK, PLATFORM_FILE
from demos.agent.tasks import first_boot, lockdown, wifi
from demos.agent.tasks.host_keys import DROPBEAR_KEY
from demos.agent.tasks.inventory import Files, take
from demos.board.facts import own_home, signs_of_vitis_ai
from demos.board.identity import KEY_FILES
from demos.run.choice import Choice
from demos.run.inventory import UPLOADS, Inventory, request

_HOSTNAME, _OPENSSH, _DROPBEAR = "/etc/hostname", "/etc/ssh/sshd_config", "/etc/dropbear"
_OPENSSH_KEYS = [path for path in KEY_FILES if path != DROPBEAR_KEY]
_AVAHI = "/etc/avahi/avahi-daemon.conf"
_OWN_FILES = (CARD, f"/etc/init.d/{HOOK}*", f"{UNITS}/{HOOK}*")
_HOOKS = (HOOK, boot.ONCE, wifi.HOOK, first_boot.HOOK, first_boot.ADDRESS_HOOK)
_SHADOW, _HOSTS = "/etc/shadow", "/etc/hosts"
_OS_RELEASE, _BUILD, _MACHINE_ID = "/etc/os-release", "/.disk/info", "/etc/machine-id"
_CLOUD_INIT, _CLOUD_INIT_OFF = "/usr/bin/cloud-init", "/etc/cloud/cloud-init.disabled"
_INSTANCES, _XMUTIL = "/var/lib/cloud/instances/*", "/usr/bin/xmutil"
# What else an Ubuntu board leaves: its seeds, its networks with their keys, and a lock-down's mark.
_LEFT_BY_UBUNTU = (
    *(_INSTANCES, "/var/lib/cloud/instance", "/var/lib/cloud/data/*"),
    *("/etc/NetworkManager/system-connections/*", "/etc/netplan/50-cloud-init.yaml"),
    f"{HOME}/{lockdown.KEPT}/sudo",
)
_APPLIED = f"{CARD}/{first_boot.APPLIED}"


class Recognised(NamedTuple):
    # One Ubuntu image serves several boards, and any other image one.
    models: Sequence[BoardModel]
    host_key_files: list[str]
    # Whether the board will answer to HOSTNAME.local.
    announces_name: bool
    # Whether dpudeck has set it up before, as a board or as a ready card.
    is_backup: bool


def recognise(image: ImageContents) -> Recognised:
    """Refuses an image that is no board's in the catalogue."""
    signs = signs_of_vitis_ai()
    stock = [_OPENSSH, _DROPBEAR, _AVAHI, _CLOUD_INIT, _CLOUD_INIT_OFF, _XMUTIL, *signs]
    # All in one search, since each may have to unpack the image again.
    texts = [_HOSTNAME, _OS_RELEASE, _BUILD]
    patterns = [*stock, *_OWN_FILES, _INSTANCES, *KEY_FILES]
    found = image.find(patterns, read=[*texts, PLATFORM_FILE])
    hostname, release, build = (
        found[path].data.decode(errors="replace").strip() if path in found else "" for path in texts
    )
    if re.search(r'(?m)^ID="?ubuntu"?$', release):
        return _recognise_ubuntu(image, found, release, f"{hostname} {build}")
    model = find_model(hostname)
    if not (model and model.hostname.lower() == hostname.lower()):
        model = _stored_model(found)
    if not model:
        reason = f"its hostname '{hostname[:64]}' belongs to no image in the catalogue"
        raise cannot_be_ready(image.name, reason)
    if found.keys().isdisjoint(signs):
        raise Refused(
            "unknown-image",
            f"{image.name} cannot become a ready card: it has no Vitis-AI, neither xdputil nor "
            "the samples. No card was touched.",
            f"Use the board's Vitis-AI image: give {model.id} in place of this one.",
        )
    # Dropbear's folder may be made only with its first key.
    dropbear = _DROPBEAR in found or platform_of(model).ssh_server == "dropbear"
    keys = [DROPBEAR_KEY] if dropbear else []
    if _OPENSSH in found or not dropbear:
        keys += _OPENSSH_KEYS
    is_backup = bool(found.keys() - {*stock, *texts, *KEY_FILES})
    return Recognised([model], keys, _AVAHI in found, is_backup)


def _recognise_ubuntu(
    image: ImageContents, found: Mapping[str, Found], release: str, names: str
) -> Recognised:
    stated = re.search(r'(?m)^VERSION_ID="?([\d.]{1,8})', release)
    version = stated[1] if stated else "of no known version"
    models = [model for model in all_releases() if platform_of(model).ubuntu == version]
    stored, reason = _stored_model(found), ""
    if not models:
        reason = f"it is Ubuntu {version}, which no board in the catalogue runs"
    elif not (stored or "kria" in names or _XMUTIL in found):
        reason = "it is Ubuntu, but not for a Kria"
    elif not image.has_boot_file(on_card.IN_SEED):
        reason = f"its first partition has no cloud-init seed ({on_card.IN_SEED})"
    elif _CLOUD_INIT not in found or _CLOUD_INIT_OFF in found:
        reason = "its cloud-init is missing or switched off"
    if reason:
        raise cannot_be_ready(image.name, reason)
    models = [model for model in models if model == stored] or models
    # Any board that has booted counts, since its owner's keys and password are in it.
    used = (*_OWN_FILES, _INSTANCES, *_OPENSSH_KEYS)
    is_backup = any(fnmatch.filter(found, pattern) for pattern in used)
    return Recognised(models, _OPENSSH_KEYS, _AVAHI in found, is_backup)


def _stored_model(found: Mapping[str, Found]) -> BoardModel | None:
    """Returns the model recorded in a backup of a board that was given a name of its own."""
    with contextlib.suppress(KeyError, TypeError, ValueError):
        return find_model(str(json.loads(found[PLATFORM_FILE].data)["model"]))
    return None


def demo_files(
    image: ImageContents, platform: Platform, choices: Iterable[Choice]
) -> dict[str, Found]:
    """Finds, in one pass over the image, all that an inventory looks at."""
    asked = request(platform, choices)
    patterns = [f"{folder}/*" for folder in asked["clip_folders"]]
    patterns += [f"{platform.models}/*/*.xmodel"]
    for folder, names in asked["wanted"].items():
        patterns += [folder, *(f"{folder}/{name}" for name in (*names, "*", "video/*"))]
    return image.find(patterns, read=[f"{platform.models}/*/*.prototxt"])


def inventory_of(
    files: Mapping[str, Found], platform: Platform, free: int, choices: Iterable[Choice]
) -> Inventory:
    asked = request(platform, choices)
    found = take(_ListedFiles(files), asked["wanted"], asked["clip_folders"], asked["models"])
    inventory = msgspec.convert({**found, "free": free}, Inventory)
    return msgspec.structs.replace(inventory, platform=platform)


class _ListedFiles(Files):
    def __init__(self, files: Mapping[str, Found]) -> None:
        self._files = files
        self._names: dict[str, set[str]] = defaultdict(set)
        for path in files:
            while path.strip("/"):
                path, name = posixpath.split(path)
                self._names[path].add(name)

    def find(self, folder: str, pattern: str) -> list[str]:
        paths = ["/"]
        for part in posixpath.normpath(posixpath.join(glob.escape(folder), pattern)).split("/")[1:]:
            paths = [
                posixpath.join(path, name)
                for path in paths
                for name in self._names.get(path, ())
                if fnmatch.fnmatchcase(name, part)
            ]
        return sorted(paths)

    def is_folder(self, path: str) -> bool:
        return path in self._names or (path in self._files and self._files[path].is_folder)

    def size(self, path: str) -> int | None:
        return None if path not in self._files or self.is_folder(path) else self._files[path].size

    def text(self, path: str) -> str | None:
        return self._files[path].data.decode(errors="replace") if path in self._files else None


class EarlierBoard:
    def __init__(self, image: ImageContents, recognised: Recognised) -> None:
        self._name, self._model = image.name, recognised.models[0]
        platform = platform_of(self._model)
        self._is_ubuntu, home = bool(platform.ubuntu), own_home(platform)
        self._kept = f"{home}/{lockdown.KEPT}"
        private = [
            re.sub("^~", home if "/.dpudeck/" in path else platform.home, path)
            for path in (*on_card.SECRETS, *on_card.LOGIN_KEYS)
        ]
        hooks = [
            path for init in INITS.values() for name in _HOOKS for path in init("").hook_files(name)
        ]
        self._patterns = on_card.with_drafts([*private, *hooks, "/etc/ssh/ssh_host_*_key.pub"])
        self._patterns.append(f"{home}/{first_boot.LARGE}*")
        self._patterns += _LEFT_BY_UBUNTU if self._is_ubuntu else ()
        self._found = image.find(
            [*self._patterns, f"{CARD}/*", f"{CARD}/.*.new", f"{UPLOADS}/*"],
            read=[*private, _HOSTNAME, _HOSTS, _MACHINE_ID],
        )

    def note(self) -> str:
        whose = f"{self._model.user}'s password and" if self._is_ubuntu else "root's"
        return (
            f"{self._name} is a backup of a board. Its Wi-Fi network, host keys, {whose} "
            "authorized_keys, lock-down, playlist, journal, and uploads are left out."
        )

    def changes(
        self, host_keys: Mapping[str, bytes], clips: Collection[str]
    ) -> tuple[list[RootFile], list[str]]:
        """Returns the files to write and the patterns to remove. `clips` are uploads to keep."""
        texts = {**self._names(), wifi.SYSTEM_COPY: wifi.NO_NETWORK, _SHADOW: self._shadow()}
        if self._is_ubuntu:
            # systemd then makes a new one, from which the board's IPv6 addresses follow.
            texts[_MACHINE_ID] = ""
        # The card's own host keys go in at once, since not every image makes missing ones.
        contents = {path: text.encode("latin-1") for path, text in texts.items()} | dict(host_keys)
        files = [
            RootFile(path, data, 0o600) for path, data in contents.items() if path in self._found
        ]
        # The first boot needs the lock-down's list of services, to keep them off or start them.
        # The platform's file names the model of a board that its owner has renamed.
        stay = {self._kept, PLATFORM_FILE, UPLOADS, *map(posixpath.dirname, clips)}
        own = [p for p in self._found if posixpath.dirname(p) in (CARD, UPLOADS) and p not in stay]
        return files, [*self._patterns, *map(glob.escape, (*own, *(file.path for file in files)))]

    def _text(self, path: str) -> str:
        """Latin-1 gives every byte back as it was."""
        return self._found[path].data.decode("latin-1") if path in self._found else ""

    def _shadow(self) -> str:
        """Returns it with the password that root had before the lock-down."""
        text, earlier = self._text(_SHADOW), f"{self._kept}/hash"
        if self._is_ubuntu:
            # With none, until the seed sets one.
            return re.sub(f"(?m)^({re.escape(self._model.user)}):[^:]*", r"\1:!", text)
        if earlier not in self._found:
            return text
        return re.sub("(?m)^root:[^:]*", lambda _: f"root:{self._text(earlier)}", text)

    def _names(self) -> dict[str, str]:
        """Takes back the name that a ready card's first boot gave."""
        lines, own = self._text(_HOSTS).splitlines(True), f"127.0.0.1 {self._text(_HOSTNAME)}"
        if _APPLIED not in self._found or own not in lines:
            return {}
        hosts = "".join(line for line in lines if line != own)
        return {_HOSTNAME: f"{self._model.hostname}\n", _HOSTS: hosts}

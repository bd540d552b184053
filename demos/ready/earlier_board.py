"""What a ready card leaves out when its image is a backup of another board."""

import glob
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping

from assets.catalog.boards import platform_of
from assets.files import on_card
from assets.files.on_card import ImageContents, RootFile
from demos.agent import boot
from demos.agent.init import INITS
from demos.agent.protocol import CARD, HOOK, PLATFORM_FILE
from demos.agent.tasks import first_boot, lockdown, wifi
from demos.ready.image import Recognised
from demos.run.choice import Choice
from demos.run.inventory import UPLOADS, local_file
from demos.run.launch import upload_place

_HOOKS = (HOOK, boot.ONCE, wifi.HOOK, first_boot.HOOK, first_boot.ADDRESS_HOOK)
_SHADOW, _HOSTNAME, _HOSTS = "/etc/shadow", "/etc/hostname", "/etc/hosts"
_APPLIED = f"{CARD}/{first_boot.APPLIED}"


def uploads_used(choices: Iterable[Choice], paths: Iterable[str]) -> list[str]:
    """Returns those of `paths` that are clips sent to the earlier board, which the choices name."""
    uploads = [path for path in paths if path.startswith(f"{UPLOADS}/")]
    sources = [choice.source for choice in choices if choice.source and not choice.camera]
    endings = tuple(
        (upload_place(file)[0] if (file := local_file(text)) else f"/{text.lstrip('~/')}").lower()
        for text in (sources if uploads else ())
    )
    return [path for path in uploads if path.lower().endswith(endings)]


class EarlierBoard:
    def __init__(self, image: ImageContents, recognised: Recognised) -> None:
        self._name, self._model = image.name, recognised.model
        platform = platform_of(self._model)
        self._kept = f"{platform.home}/{lockdown.KEPT}"
        private = [platform.expand(p) for p in (*on_card.SECRETS, *on_card.LOGIN_KEYS)]
        hooks = [
            path for init in INITS.values() for name in _HOOKS for path in init("").hook_files(name)
        ]
        self._patterns = on_card.with_drafts([*private, *hooks, "/etc/ssh/ssh_host_*_key.pub"])
        self._found = image.find(
            [*self._patterns, f"{CARD}/*", f"{CARD}/.*.new", f"{UPLOADS}/*"],
            read=[*private, _HOSTNAME, _HOSTS],
        )

    def note(self) -> str:
        return (
            f"{self._name} is a backup of a board. Its Wi-Fi network, host keys, root's "
            "authorized_keys, lock-down, playlist, journal, and uploads are left out."
        )

    def changes(
        self, host_keys: Mapping[str, bytes], clips: Collection[str]
    ) -> tuple[list[RootFile], list[str]]:
        """Returns the files to write and the patterns to remove. `clips` are uploads to keep."""
        texts = {**self._names(), wifi.SYSTEM_COPY: wifi.NO_NETWORK, _SHADOW: self._shadow()}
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

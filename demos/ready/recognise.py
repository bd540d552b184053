"""Which board's image this is, and what its SSH server and network need."""

import contextlib
import json
from typing import NamedTuple

from assets.catalog.boards import BoardModel, find_model, platform_of
from assets.core.errors import Refused
from assets.files.on_card import ImageContents, cannot_be_ready
from demos.agent.init import UNITS
from demos.agent.protocol import CARD, HOOK, PLATFORM_FILE
from demos.agent.tasks.host_keys import DROPBEAR_KEY
from demos.board.facts import signs_of_vitis_ai
from demos.board.identity import KEY_FILES

_HOSTNAME, _OPENSSH, _DROPBEAR = "/etc/hostname", "/etc/ssh/sshd_config", "/etc/dropbear"
_AVAHI = "/etc/avahi/avahi-daemon.conf"
_OWN_FILES = (CARD, f"/etc/init.d/{HOOK}*", f"{UNITS}/{HOOK}*")


class Recognised(NamedTuple):
    model: BoardModel
    host_key_files: list[str]
    # Whether the board will answer to HOSTNAME.local.
    announces_name: bool
    # Whether dpudeck has set it up before, as a board or as a ready card.
    is_backup: bool


def recognise(image: ImageContents) -> Recognised:
    """Refuses an image that is no board's in the catalogue."""
    signs = signs_of_vitis_ai()
    stock = [_OPENSSH, _DROPBEAR, _AVAHI, *signs]
    found = image.find([*stock, *_OWN_FILES], read=[_HOSTNAME])
    hostname = found[_HOSTNAME].data.decode(errors="replace").strip() if _HOSTNAME in found else ""
    model = find_model(hostname)
    if not (model and model.hostname.lower() == hostname.lower()):
        model = _stored_model(image)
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
        keys += [path for path in KEY_FILES if path != DROPBEAR_KEY]
    is_backup = bool(found.keys() - {*stock, _HOSTNAME})
    return Recognised(model, keys, _AVAHI in found, is_backup)


def _stored_model(image: ImageContents) -> BoardModel | None:
    """Returns the model recorded in a backup of a board that was given a name of its own."""
    found = image.find([], read=[PLATFORM_FILE])
    with contextlib.suppress(KeyError, TypeError, ValueError):
        return find_model(str(json.loads(found[PLATFORM_FILE].data)["model"]))
    return None

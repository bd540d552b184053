"""Reads a ready card into a simulated board, with the filesystems' own tools.

The board keeps its simulated system, and takes from the card only what dpudeck added to the image.
"""

import contextlib
import json
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

from assets.catalog.boards import BoardModel, all_releases, board_model, platform_of
from assets.core.errors import DeckError, Misuse, Refused
from assets.files.on_card import FOLDER, IN_SEED
from assets.files.store import unreadable
from demos.agent.init import INITS
from demos.agent.tasks.first_boot import HOOK, PROGRAM, SETTINGS
from demos.agent.tasks.lockdown import SUDOERS
from demos.sim.system.faults import apply_fault
from demos.sim.system.programs import shadow
from demos.sim.system.programs.board import VENV
from demos.sim.system.tree import Tree

SECTOR, FIRST_STARTS = 512, (454, 470)
FAT_COPY = "/media/ready"
TOOLS = {"mcopy": "mtools", "debugfs": "e2fsprogs"}


class ReadyCard(NamedTuple):
    model: BoardModel
    # Empty for a card that was written with no show.
    role: str


def _tool(*words: str | Path) -> bytes:
    """Returns its output, which is empty if it failed."""
    folders = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/sbin"])
    if not (program := shutil.which(words[0], path=folders)):
        message = f"The simulator needs {words[0]} to read a card."
        raise Refused("missing-program", message, f"Install {TOOLS[str(words[0])]}.")
    # A KV260's FAT volume has a shape that mtools doubts.
    env = {**os.environ, "MTOOLS_SKIP_CHECK": "1"}
    done = subprocess.run([program, *words[1:]], capture_output=True, env=env)
    return b"" if done.returncode else done.stdout


def _partitions(path: Path) -> tuple[str, str]:
    """Returns the FAT and the root partition, as their tools name them."""
    try:
        with path.open("rb") as file:
            table = file.read(SECTOR).ljust(SECTOR, b"\0")
    except OSError as error:
        raise unreadable(path, error) from error
    fat, root = (struct.unpack_from("<I", table, at)[0] * SECTOR for at in FIRST_STARTS)
    return f"{path.absolute()}@@{fat}", f"{path.absolute()}?offset={root}"


def read_card(path: Path) -> ReadyCard:
    fat, _ = _partitions(path)
    texts = (
        _tool("mcopy", "-i", fat, f"::{FOLDER}/{it}", "-") for it in (SETTINGS, "platform.json")
    )
    try:
        settings, platform = map(json.loads, texts)
    except ValueError:
        fix = "Write one with 'dpudeck flash --show FILE --to-file card.img', or unpack it."
        raise Misuse("bad-source", f"{path} is no raw image of a ready card.", fix) from None
    # Only an Ubuntu card names none, and it suits every board that runs Ubuntu.
    name = platform["model"] or next(it.id for it in all_releases() if platform_of(it).ubuntu)
    return ReadyCard(board_model(name), settings.get("role", ""))


def insert(path: Path, tree: Tree, model: BoardModel) -> bool:
    """Returns whether it is a ready card for this model, and was copied."""
    with contextlib.suppress(DeckError):
        written_for, platform = read_card(path).model, platform_of(model)
        if written_for.id == model.id or (platform.ubuntu and platform == platform_of(written_for)):
            _copy(path, tree, model)
            if platform.ubuntu:
                _apply_seed(path, tree, model)
            return True
    return False


def _copy(path: Path, tree: Tree, model: BoardModel) -> None:
    fat, root = _partitions(path)
    _tool("mcopy", "-s", "-i", fat, f"::{FOLDER}", tree.folder(FAT_COPY))
    folder = tree / f"{FAT_COPY}/{FOLDER}"
    files = json.loads((folder / SETTINGS).read_bytes())["files"]
    # The hook's link stays behind, since its script would mount this computer's cards.
    for name in (_hook(model), *(name for name in files if name.startswith("/"))):
        if not re.fullmatch(r"(/\.?[\w-][\w.-]*)+", name):
            continue
        tree.folder(os.path.dirname(name))
        _tool("debugfs", "-R", f'dump {name} "{tree / name}"', root)
    # A simulated board's files lie in a folder, so every full path needs that in front.
    with contextlib.suppress(FileNotFoundError):
        playlist = (folder / "playlist.json").read_text("utf-8")
        moved = re.sub(r'"(?=/(home|usr/share|media|run/media|boot)/)', f'"{tree.root}', playlist)
        (folder / "playlist.json").write_text(moved, "utf-8")


def _apply_seed(path: Path, tree: Tree, model: BoardModel) -> None:
    """Stands in for cloud-init, as far as a seed of dpudeck's uses it."""
    fat, root = _partitions(path)
    if not _tool("debugfs", "-R", f"stat {VENV}", root):
        apply_fault(tree, "new-card")
    text, network = (
        _tool("mcopy", "-i", fat, f"::{it}", "-") for it in (IN_SEED, "network-config")
    )
    tree.write(f"{FAT_COPY}/{IN_SEED}", text.decode())
    tree.write("/etc/netplan/50-cloud-init.yaml", network.decode())
    seed = json.loads(text.removeprefix(b"#cloud-config"))
    (user,), (rule,) = seed["users"], seed["write_files"]
    tree.write("/etc/hostname", f"{seed['hostname']}\n")
    tree.write(SUDOERS, rule["content"])
    keys = "".join(f"{key}\n" for key in user["ssh_authorized_keys"])
    tree.write(f"{platform_of(model).home}/.ssh/authorized_keys", keys).chmod(0o600)
    if hashed := user.get("hashed_passwd"):
        shadow.store(str(tree.root), hashed, model.user)


def _hook(model: BoardModel) -> str:
    return INITS[platform_of(model).init]("").hook_files(HOOK)[0]


def first_boot_command(tree: Tree, model: BoardModel) -> tuple[str, ...]:
    """Returns what the card's hook would run. Empty once the first boot has removed that."""
    if not (tree / _hook(model)).exists():
        return ()
    program = tree / f"{FAT_COPY}/{FOLDER}/{PROGRAM}"
    return "sh", "-c", 'python3 "$0" "$@"', str(program), str(tree.root), model.sd_device

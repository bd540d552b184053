"""Which programs, models and clips a board really has, from one probe."""

import fnmatch
import os
import posixpath
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from shlex import quote
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from assets.catalog.demos import Demo, all_demos, stock_models
from assets.catalog.platforms import ZOO_RELEASE, Platform, default_platform
from assets.core.errors import DeckError, Refused
from assets.core.text import suggestion
from assets.system import command_line
from demos.agent.protocol import CARD
from demos.agent.tasks.inventory import VIDEO
from demos.own.files import local_pictures
from demos.run.choice import Choice, canonical, known_models

UPLOADS = f"{CARD}/clips"
CLIP_FOLDERS = [f"{UPLOADS}/*", "~", "~/Videos", "/media/*", "/run/media/*", "/boot"]
INSTALL_CLIPS = "They are a download of their own: run 'dpudeck setup' over SSH to install them."
GET_NOTEBOOKS = (
    "It comes with DPU-PYNQ's notebooks. On a board with PYNQ, run 'pynq-get-notebooks pynq-dpu "
    "-p /root/jupyter_notebooks' as root. Or bring your own: 'dpudeck run FILE.xmodel'."
)
VART_PICTURES = "../images/*"


class DemoFolder(Struct, frozen=True):
    path: str
    files: list[str]
    lists: list[str]


class Inventory(Struct, frozen=True):
    """Paths are the board's own, without the prefix."""

    folders: dict[str, DemoFolder]
    clips: list[str]
    # Each model's type. None if it has no prototxt.
    installed: dict[str, str | None]
    # Classifiers that pool on the CPU, between two DPU jobs.
    split: list[str]
    free: int
    # Models whose xmodel has no bytes, which is what a power cut leaves of a copy.
    empty: list[str] = []
    # True also where that is not known yet, as for a card or a show.
    has_camera: bool = True
    platform: Platform = field(default_factory=default_platform)
    # What advice gives as --board.
    board: str = "ADDRESS"

    @property
    def own_models(self) -> dict[str, str]:
        """The type of each model that the catalogue does not name."""
        named = {name for demo in all_demos().values() for name in (*demo.models, *demo.needs)}
        return {
            name: kind
            for name, kind in self.installed.items()
            if kind and name not in named and not name.endswith("_acc")
        }

    def models(self, demo: Demo) -> list[str]:
        """Returns the installed models that the demo can run."""
        known = known_models(demo, self.own_models)
        return [name for name in known if not self._model_trouble(demo, name)]

    def model_for(self, choice: Choice) -> str:
        """Returns the model that is named, or else the first that is installed."""
        demo = choice.row
        return choice.model or next(iter([*self.models(demo), *demo.models]), "")

    def folder(self, demo: Demo) -> DemoFolder | None:
        return self.folders.get(_pattern(demo, self.platform))

    def with_files_of(self, choice: Choice) -> "Inventory":
        """Returns what the board has once it has the folder of a booth's own demo."""
        own = choice.brought
        if not (own and own.kind == "demo" and own.upload.files):
            return self
        top, names = own.upload.folder, [file.name for file in own.upload.files]
        there = [it for it in _files(own.demo) if fnmatch.filter(names, posixpath.normpath(it))]
        folder = DemoFolder(top, there, fnmatch.filter(names, "*.list"))
        return replace(
            self,
            folders=self.folders | {top: folder},
            installed=self.installed | dict.fromkeys(own.models, own.demo.model_type),
            clips=[*(f"{top}/{name}" for name in names if VIDEO.match(name)), *self.clips],
        )

    def offers(self, demo: Demo) -> bool:
        """Returns whether the demo belongs to this image, or has been added to it."""
        if self.platform.ubuntu and demo.folder.startswith(("{vart}", "{samples}")):
            return bool(self.folder(demo))
        return not demo.platforms or self.platform.id in demo.platforms or bool(self.folder(demo))

    def list_file(self, demo: Demo) -> str | None:
        folder = self.folder(demo)
        lists = folder.lists if folder else []
        usual = f"{PurePosixPath(demo.command[0]).name}.list"
        return min(lists, key=lambda name: (name != usual, "perf" not in name), default=None)

    def default_clip(self, demo: Demo) -> str | None:
        """Suffixes differ between images, so the catalogue gives only a name."""
        folder = self.folder(demo)
        if demo.network:
            return f"{folder.path}/{name}" if folder and (name := demo.network.pictures) else None
        inside = f"{folder.path}/" if folder else "\0"

        def rank(clip: str) -> tuple[bool, bool, bool]:
            named = fnmatch.fnmatchcase(PurePosixPath(clip).stem, demo.clip)
            return not self.platform.plays(clip), not clip.startswith(inside), not named

        # On Ubuntu any other may be a private one of the owner's.
        ours = (inside, f"{UPLOADS}/") if self.platform.ubuntu else ""
        return min((it for it in self.clips if it.startswith(ours)), key=rank, default=None)

    def find_clip(self, source: str) -> str | None:
        """Finds a clip by path or name.

        A full path is taken on trust, as the probe sees few folders.
        """
        path = self.platform.expand(source)
        if path.startswith("/"):
            return path
        ending = f"/{path}".lower()
        return next((clip for clip in self.clips if clip.lower().endswith(ending)), None)

    def why_not(self, choice: Choice) -> str | None:
        """Returns a short phrase for a menu, or None if the choice can run."""
        try:
            found = self.with_files_of(choice)._lack(canonical(choice, self.own_models))
        except DeckError as error:
            return error.message.rstrip(".")
        return found[0] if found else None

    def lack(self, choice: Choice) -> DeckError | None:
        choice = canonical(choice, self.own_models)
        found = self.with_files_of(choice)._lack(choice)
        return cannot_run(choice, *found) if found else None

    def _lack(self, choice: Choice) -> tuple[str, str] | None:
        demo = choice.row
        if choice.kind != "demo" and not demo.network:
            return None if local_pictures(choice.source) else self._source_trouble(demo, choice)
        if not self.offers(demo):
            return "it is not part of this image", "Choose another demo."
        found = self._files_trouble(demo)
        chosen = "" if choice.own else self.model_for(choice)
        for name in filter(None, (chosen, *demo.needs)):
            found = found or self._model_trouble(demo, name)
        # With no model's name to look for, the catalogue's word stands.
        if demo.unavailable and (found or not (demo.models or demo.needs)):
            return demo.unavailable, "Choose another demo."
        if found or (choice.kind == "model" and local_pictures(choice.source)):
            return found
        return self._source_trouble(demo, choice)

    def _files_trouble(self, demo: Demo) -> tuple[str, str] | None:
        folder = self.folder(demo)
        restore = "Copy it to the board, or write the card again with 'dpudeck flash'."
        if self.platform.ubuntu:
            restore = GET_NOTEBOOKS if demo.platforms and demo.network else "Copy it to the board."
        if folder is None:
            return f"{self.platform.locate(demo.folder)} is not on the board", restore
        for name in _files(demo):
            if name == demo.command[0] and name not in folder.files:
                fix = f"In 'dpudeck shell', try: cd {quote(folder.path)} && sh build.sh"
                return f"{name.removeprefix('./')} is not built", fix
            if name not in folder.files and name == VART_PICTURES and self.platform.clips:
                return "the sample pictures are not installed", INSTALL_CLIPS
            if name not in folder.files:
                return f"{name} is missing from its folder", restore
        if "{list}" in demo.command and not folder.lists:
            fix = f"Unpack the Library's sample images: {folder.path} needs a .list file."
            return "it has no list of images", INSTALL_CLIPS if self.platform.clips else fix
        return None

    def how_to_add(self, name: str) -> str:
        """Says how the board gets a model that it lacks."""
        board, release = command_line(self.board), self.platform.release
        if name not in stock_models():
            first = f"Put {name}.xmodel, with any prototxt, in a folder {name}"
        elif release != ZOO_RELEASE:
            first = f"Unpack the Vitis-AI {release} Model Zoo's build of it, if there is one"
        else:
            return (
                f"Run 'dpudeck zoo build {name} --board {board}', "
                f"then 'dpudeck zoo install {name} --board {board}'."
            )
        return f"{first}, and run 'dpudeck zoo install ./{name} --board {board}'."

    def _model_trouble(self, demo: Demo, name: str) -> tuple[str, str] | None:
        if name not in self.installed:
            return f"model {name} is not installed", self.how_to_add(name)
        if name in self.empty:
            return f"model {name} is an empty file", self.how_to_add(name)
        # Of several models that work together, some have no prototxt by design.
        if self.installed[name] is None and demo.uses_library and name not in demo.needs:
            return f"model {name} has no prototxt", self.how_to_add(name)
        return None

    def _source_trouble(self, demo: Demo, choice: Choice) -> tuple[str, str] | None:
        if not demo.takes_source or choice.camera:
            return None
        if not choice.source:
            return None if self.default_clip(demo) else self._no_source(demo)
        if local_file(choice.source) or self.find_clip(choice.source):
            return None
        return no_clip(choice, [PurePosixPath(clip).name for clip in self.clips])

    def _no_source(self, demo: Demo) -> tuple[str, str] | None:
        if demo.takes_camera and self.has_camera:
            return None
        other = "give a video file as the source"
        if demo.takes_camera:
            other = f"plug in a USB webcam, or {other}"
        if not self.platform.clips:
            lack = "no camera and no clip" if demo.takes_camera else "no clip"
            return f"there is {lack} on the board", f"{other[0].upper()}{other[1:]}."
        lack = "no camera, and " if demo.takes_camera else ""
        return f"{lack}the sample clips are not installed", f"{INSTALL_CLIPS} Or {other}."


def no_clip(choice: Choice, names: list[str]) -> tuple[str, str]:
    source = choice.source or ""
    what = "clip" if choice.kind == "demo" else "clip, picture or folder"
    fix = f"{suggestion(source, ['camera', *names])}'dpudeck demos --check' lists the clips."
    return f"there is no {what} '{source}' here or on the board", fix


def cannot_run(choice: Choice, reason: str, fix: str) -> Refused:
    return Refused("cannot-run", f"{choice.demo} cannot run: {reason}.", fix)


def local_file(source: str) -> Path | None:
    path = os.path.expanduser(source)
    return Path(path) if os.path.isfile(path) else None


def _pattern(demo: Demo, platform: Platform) -> str:
    return platform.expand(demo.folder).rstrip("/") or "/."


def _files(demo: Demo) -> list[str]:
    return [*([demo.command[0]] if demo.command[0].startswith("./") else []), *demo.files]


def request(platform: Platform, choices: Iterable[Choice] = ()) -> dict[str, Any]:
    """Returns the arguments of the inventory task. `choices` may bring demos of their own."""
    wanted: dict[str, list[str]] = {}
    on_board = (it.brought.demo for it in choices if it.brought and not it.brought.upload.files)
    for demo in (*all_demos().values(), *on_board):
        wanted.setdefault(_pattern(demo, platform), []).extend(_files(demo))
    return {
        "wanted": wanted,
        "clip_folders": [platform.expand(folder) for folder in CLIP_FOLDERS],
        "models": platform.models,
        "home": platform.home,
    }

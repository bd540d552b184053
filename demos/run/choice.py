"""What the user asks to run, and the checks on it that need no board."""

import contextlib
import os
import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from assets.catalog.demos import MOST_THREADS, Demo, all_demos, find_demo
from assets.core.durations import LONGEST
from assets.core.errors import DeckError, Misuse, Refused
from assets.core.text import suggestion
from assets.files.paths import state_dir
from assets.files.store import Store, Versioned
from assets.system import command_line
from demos.agent.protocol import Kind
from demos.own.demo import OwnDemo, runner_upload
from demos.own.files import Upload, local_pictures
from demos.own.model import OwnModel, is_path, read_model
from demos.own.prototxt import check_prototxt

# Stands for the demo where the board's own tool times a bare model.
XDPUTIL = "xdputil"


class Choice(Struct, frozen=True):
    """`source` is "camera", "camera:N", a clip on the board, or a file here to upload."""

    demo: str
    source: str | None = None
    threads: int | None = None
    mode: str | None = None
    seconds: float | None = None
    # The model that `demo` names, if it is a file here and not one of the board's.
    own: OwnModel | None = None
    # In place of the catalogue's, if `demo` names a model, a script or a booth's own demo.
    brought: OwnDemo | None = None
    # Those that `source` names here, once they have been read.
    pictures: Upload | None = None

    @property
    def kind(self) -> Kind:
        if self.brought and self.brought.kind != "demo":
            return self.brought.kind
        row = self.brought.demo if self.brought else all_demos().get(self.id.lower())
        return "model" if row and row.network and row.takes_source else "demo"

    @property
    def row(self) -> Demo:
        return self.brought.demo if self.brought else find_demo(self.id)

    @property
    def uploads(self) -> list[Upload]:
        """What the board needs of the user's files, apart from a clip."""
        # A model that runs by itself lies among its runner's files.
        model = self.own.upload if self.own and self.kind == "demo" else None
        runner = runner_upload() if self.kind == "model" and self.row.network else None
        every = self.pictures, self.brought and self.brought.upload, model, runner
        return [upload for upload in every if upload and upload.files]

    @property
    def pictures_on_board(self) -> str | None:
        if not (self.pictures and (given := local_pictures(self.source))):
            return None
        return self.pictures.folder + ("" if given.is_dir() else f"/{given.name}")

    @property
    def id(self) -> str:
        return self.demo.partition(":")[0].strip()

    @property
    def model(self) -> str:
        return self.demo.partition(":")[2].strip()

    @property
    def camera(self) -> str:
        """Its number, or "any". Empty unless the source names a camera."""
        words = (self.source or "").strip().lower()
        number = re.fullmatch(r"(?:camera[: ]*|/dev/video)?([0-9]{1,3})", words)
        return str(int(number[1])) if number else "any" if words == "camera" else ""


class _SeenModels(Versioned):
    """Models met on boards that the catalogue does not name, with the type of each."""

    types: dict[str, str] = {}


def _seen() -> Store[_SeenModels]:
    return Store(state_dir() / "seen-models.json", _SeenModels)


def remember_models(types: dict[str, str]) -> None:
    """Stores a board's own models, so that a show file may name them while the board is away."""
    # Only a convenience: a read-only state folder must not stop a demo.
    with contextlib.suppress(DeckError):
        if types.items() - _seen().load().types.items():
            with _seen().edit() as seen:
                seen.types.update(types)


def known_models(demo: Demo, types: dict[str, str] | None = None) -> list[str]:
    """Returns the catalogue's models, then those of the demo's type in `types` or seen before."""
    types = _seen().load().types if types is None else types
    own = sorted(name for name, kind in types.items() if kind and kind == demo.model_type)
    return list(dict.fromkeys([*demo.models, *own]))


def _spell_model(demo: Demo, model: str, types: dict[str, str] | None) -> str:
    if not model or model in demo.models:
        return model
    if not demo.models:
        raise Misuse("unknown-model", f"{demo.id} has no choice of model.", f"Ask for '{demo.id}'.")
    known = known_models(demo, types)
    for name in known:
        if name.lower() == model.lower():
            return model if model in known else name
    users = [other.id for other in all_demos().values() if model in other.models]
    hint = f"It goes with '{users[0]}:{model}'. " if users else suggestion(model, known)
    fix = f"{hint}'dpudeck demos {demo.id}' lists its models; with --check, your own too."
    raise Misuse("unknown-model", f"{demo.id} has no model '{model}'.", fix)


def kind_of(word: str, folder: Path = Path()) -> Kind:
    """Returns what a word names. The catalogue's names come before those of files."""
    before_colon = word.partition(":")[0]
    is_demo = before_colon.strip().lower() in map(str.lower, all_demos())
    is_file = is_path(before_colon) or os.path.exists(folder / word) or os.path.isabs(word)
    if is_demo or not (word and is_file):
        return "demo"
    return "script" if word.lower().endswith(".py") else "model"


def with_own_model(choice: Choice, folder: Path = Path()) -> Choice:
    """Reads the model of a choice such as yolov3:./my_model. Any other is returned as it is."""
    demo, word = choice.row, choice.model
    path = folder / os.path.expanduser(word)
    if not word or not (is_path(word) or (os.path.isdir(path) and word not in known_models(demo))):
        return choice
    if not {"{model}", "{xmodel}"} & set(demo.command):
        raise Misuse("unknown-model", f"{demo.id} has no choice of model.", f"Ask for '{demo.id}'.")
    model = read_model(path, for_library=demo.uses_library)
    if demo.uses_library and model.prototxt is None:
        message = (
            f"{demo.id} needs a prototxt with {model.xmodel.name}: the Library's own file of "
            "settings, which the compiler does not make."
        )
        run = command_line("dpudeck", "run", word)
        fix = f"'{run}' needs none. Or write {model.xmodel.stem}.prototxt beside it."
        raise Refused("no-prototxt", message, fix)
    for name, text in model.prototxts:
        check_prototxt(name, text)
    if demo.model_type and model.model_type not in ("", demo.model_type):
        users = [each.id for each in all_demos().values() if each.model_type == model.model_type]
        raise Refused(
            "wrong-model-type",
            f"{demo.id} runs {demo.model_type} models, and the prototxt says {model.model_type}.",
            f"Ask for '{users[0]}:{word}'." if users else f"'dpudeck bench {word}' can time it.",
        )
    return replace(choice, demo=f"{demo.id}:{model.name}", own=model)


def check_mode(mode: str) -> str:
    """Returns the mode as xrandr spells it."""
    if found := re.fullmatch(r"\s*([0-9]{3,4})\s*[x×]\s*([0-9]{3,4}i?)\s*", mode.lower()):
        return f"{found[1]}x{found[2]}"
    raise Misuse("bad-mode", f"'{mode}' is not a display mode.", "Write it like 1280x720.")


def canonical(choice: Choice, types: dict[str, str] | None = None) -> Choice:
    """Returns the choice in the catalogue's spelling. Raises Misuse if no board could run it."""
    demo, model = choice.row, choice.model
    if choice.brought and choice.kind != "demo":
        # Its name is a path, in which a colon brings no model.
        model = ""
    elif not choice.own:
        model = _spell_model(demo, model, types)
    if choice.source and not demo.takes_source:
        raise Misuse("bad-source", f"{demo.id} brings its own input.", "Leave the source out.")
    if choice.camera and not demo.takes_camera:
        fix = "Give it a clip, or choose a demo such as facedetect."
        raise Misuse("bad-source", f"{demo.id} cannot read a camera.", fix)
    if choice.threads is not None and not demo.takes_threads:
        message = f"{demo.id} has a fixed number of threads."
        raise Misuse("bad-threads", message, "Leave the threads out.")
    if choice.threads is not None and not 1 <= choice.threads <= MOST_THREADS:
        message = f"Cannot run {choice.threads} threads."
        raise Misuse("bad-threads", message, f"Choose 1 to {MOST_THREADS}.")
    if choice.seconds is not None and not 0 < choice.seconds <= LONGEST:
        message = f"Cannot run for {choice.seconds:g} seconds."
        raise Misuse("bad-duration", message, "Choose a time above zero, and up to 30 days.")
    mode = None if choice.mode is None else check_mode(choice.mode)
    return replace(choice, demo=f"{demo.id}:{model}" if model else demo.id, mode=mode)


def check_demo(choice: Choice) -> Demo:
    return canonical(choice).row


def title(choice: Choice) -> str:
    name = find_demo(choice.id).title
    return f"{name} ({choice.model})" if choice.model else name


def menu_choices() -> list[Choice]:
    """Returns a line for each demo. The tutorial runs each model of its Library samples."""
    choices: list[Choice] = []
    for demo in all_demos().values():
        if demo.tutorial and demo.model_type and len(demo.models) > 1:
            choices += [Choice(f"{demo.id}:{model}") for model in demo.models]
        elif demo.listed:
            choices.append(Choice(demo.id))
    return choices


def matches(choice: Choice, search: str) -> bool:
    """Returns whether every word is in the demo's names, task, models or talking point."""
    demo = find_demo(choice.id)
    models = [choice.model] if choice.model else demo.models
    text = " ".join([choice.demo, demo.title, demo.group, demo.talking_point, *models, *demo.needs])
    return all(word in text.casefold() for word in search.casefold().split())

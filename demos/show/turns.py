"""Reads what each turn of a playlist names: a demo, or the user's model, script or program."""

import ast
import contextlib
import os
import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from assets.catalog.demos import Demo, find_demo, read_demos
from assets.core.durations import parse_duration
from assets.core.errors import Misuse
from assets.core.events import Note
from assets.core.text import decode_text, suggestion
from assets.files.store import unreadable
from assets.system import command_line
from demos.agent.protocol import SOURCE
from demos.own.demo import OwnDemo, folder_demo, model_demo, script_demo
from demos.own.files import Upload, files_ending, local_pictures
from demos.own.model import read_model
from demos.run.choice import Choice, canonical, check_mode, kind_of, with_own_model
from demos.run.launch import own_clip, with_pictures
from demos.show.file import Mistake, Role, Turn, at, local_path

DEMOS_FILE = "demos.toml"
# What visitors read of a model with no title, by its family.
TASKS = {"classifier": "Name that picture", "segmentation": "Segmentation"}
DETECTION = "Object detection"


class PlannedTurn(Struct, frozen=True):
    """Its `choice` is the same on any laptop, but for the paths that it is read from."""

    turn: Turn
    choice: Choice
    title: str
    # The model or script that the turn's `demo` names here, and the model's labels.
    program: Path | None = None
    labels: Path | None = None
    # All that the demo is read from, apart from its source and its labels.
    files: tuple[Path, ...] = ()
    notes: tuple[Note, ...] = ()
    # The size and time of its clip, which is read only when it is sent.
    clip_stamp: tuple[int, int] | None = None

    @property
    def source_files(self) -> list[Path]:
        if self.choice.pictures:
            return self.choice.pictures.paths
        return [clip] if (clip := own_clip(self.choice)) else []


def demos_file(folder: Path) -> Path | None:
    """Returns the demos.toml beside a show. One of that name may itself be a show."""
    with contextlib.suppress(OSError):
        for path in files_ending(folder, ".toml"):
            if path.name.lower() == DEMOS_FILE:
                text = decode_text(path.read_bytes())
                return None if re.search(r"(?m)^[\s\[]*boards\b", text) else path
    return None


class TurnReader:
    """For a show in this folder. What several turns name is read once."""

    def __init__(self, folder: Path) -> None:
        self.folder = Path(os.path.abspath(folder))
        file = demos_file(self.folder)
        rows = read_demos(file, beside_show=True) if file else {}
        self.rows: Mapping[str, Demo] = {name: demo for name, (_, demo) in rows.items()}
        self._read: dict[Turn, PlannedTurn] = {}

    def playlist(self, role: Role, place: tuple[str | int, ...] = ()) -> tuple[PlannedTurn, ...]:
        turns = [self.read(turn, role, (*place, "demos", n)) for n, turn in enumerate(role.turns)]
        return tuple(_told_apart(turns))

    def read(self, turn: Turn, role: Role, place: tuple[str | int, ...] = ()) -> PlannedTurn:
        with at(*place, "duration"):
            seconds = parse_duration(role.duration if turn.duration is None else turn.duration)
        with at(*place, "mode"):
            mode = role.mode if turn.mode is None else turn.mode
            mode = None if mode is None else check_mode(mode)
        if turn not in self._read:
            self._check_keys(turn, place)
            with at(*place):
                self._read[turn] = self._plan(turn)
        planned = self._read[turn]
        return replace(planned, choice=replace(planned.choice, mode=mode, seconds=seconds))

    def _row(self, turn: Turn) -> Demo | None:
        return self.rows.get(Choice(turn.demo).id.lower())

    def _kind(self, turn: Turn) -> str:
        word = turn.demo.strip().replace("\\", "/")
        return "demo" if self._row(turn) else kind_of(word, self.folder)

    def _check_keys(self, turn: Turn, place: tuple[str | int, ...]) -> None:
        for key, kind in (("labels", "model"), ("words", "script")):
            if getattr(turn, key) and self._kind(turn) != kind:
                message = f"'{key}' is only for a demo that is the path of a {kind}."
                raise Mistake((*place, key), message, "Leave it out.")

    def _plan(self, turn: Turn) -> PlannedTurn:
        kind, notes = self._kind(turn), list[Note]()
        choice = Choice(turn.demo, self._source(turn, kind), turn.threads)
        if kind == "demo":
            planned = self._demo(turn, choice)
        elif kind == "model":
            planned = self._model(turn, choice)
        else:
            # With no words of its own, a script is told of its source by the first.
            path = local_path(turn.demo, self.folder)
            words = turn.words or ((SOURCE,) if choice.source else ())
            own = script_demo(str(path), words, bool(choice.source), self.folder)
            _check_syntax(path)
            title = re.sub(r"[\W_]+", " ", path.stem).strip().capitalize()
            planned = PlannedTurn(turn, replace(choice, brought=own), title, path)
        choice = with_pictures(canonical(planned.choice), notes.append)
        uploaded = (path for it in replace(choice, pictures=None).uploads for path in it.paths)
        stat = clip.stat() if (clip := own_clip(choice)) else None
        return replace(
            planned,
            choice=_portable(choice),
            title=" ".join(turn.title.split()) or planned.title,
            files=(*planned.files, *uploaded),
            notes=(*(choice.brought.notes if choice.brought else ()), *notes),
            clip_stamp=(stat.st_size, stat.st_mtime_ns) if stat else None,
        )

    def _source(self, turn: Turn, kind: str) -> str | None:
        source = None if turn.source is None else str(turn.source).strip()
        if source and not Choice(turn.demo, source).camera:
            path = local_path(source, self.folder)
            if os.path.isfile(path) or (kind != "demo" and local_pictures(str(path))):
                return str(path)
        return source

    def _demo(self, turn: Turn, choice: Choice) -> PlannedTurn:
        if row := self._row(turn):
            choice = replace(choice, brought=self._own_row(row))
        else:
            find_demo(choice.id, self.rows)
        word = choice.model.replace("\\", "/")
        choice = with_own_model(replace(choice, demo=f"{choice.id}:{word}"), self.folder)
        if not (model := choice.own):
            return PlannedTurn(turn, choice, choice.row.title or choice.row.id)
        prototxts = tuple(files_ending(model.xmodel.parent, ".prototxt"))
        path = local_path(word, self.folder)
        return PlannedTurn(turn, choice, choice.row.title or choice.row.id, path, files=prototxts)

    def _own_row(self, row: Demo) -> OwnDemo:
        if not row.is_local:
            return OwnDemo("demo", row, Upload(row.folder, ()))
        folder, whose = local_path(row.folder, self.folder), f"{row.id}'s folder '{row.folder}'"
        if self.folder not in folder.parents:
            fix = (
                f"Give it a folder of its own inside {self.folder}, and name that in {DEMOS_FILE}."
            )
            raise Misuse("bad-folder", f"{whose} does not lie below the show's.", fix)
        if not os.path.isdir(folder):
            near = suggestion(folder.name, (path.name for path in folder.parent.glob("*/")))
            fix = f"{near}It counts from {self.folder}. A folder on the board begins with / or ~/."
            raise Misuse("bad-folder", f"{whose} is not here.", fix)
        own = folder_demo(row, folder)
        if not own.upload.files:
            raise Misuse("bad-folder", f"{whose} is empty.", "Put its program there.")
        if row.command[0].startswith("./"):
            _check_program(folder / row.command[0])
        names = {file.name for file in own.upload.files}
        for name in own.models.keys() & {*row.models, *row.needs} if row.uses_library else ():
            # Of several models that work together, some have no prototxt by design.
            endings = ["xmodel"] if name in row.needs else ["xmodel", "prototxt"]
            if not names >= (wanted := {f"{name}/{name}.{ending}" for ending in endings}):
                message = f"The Library would not find {name} in {whose}."
                raise Misuse("bad-folder", message, f"It looks for {' and '.join(sorted(wanted))}.")
        return own

    def _model(self, turn: Turn, choice: Choice) -> PlannedTurn:
        # Late, since they load numpy.
        from demos.own.guess import Unsettled
        from demos.own.settings import read_settings, settings_path
        from demos.own.settle import assess

        model = read_model(path := local_path(turn.demo, self.folder))
        labels = local_path(turn.labels, self.folder) if turn.labels else None
        found = assess(model, settings := read_settings(model.xmodel, labels, None, None))
        if isinstance(found.obstacle, Unsettled):
            command = command_line("dpudeck", "inspect", model.xmodel, "--write")
            found.obstacle.fix = f"A show asks nothing. Answer once with: {command}"
        if found.obstacle:
            raise found.obstacle
        assert found.setup
        own = model_demo(model, found.setup, [Note(it, "warning") for it in found.warnings])
        return PlannedTurn(
            turn,
            replace(choice, own=model, brought=own),
            TASKS.get(found.setup.family, DETECTION),
            path,
            Path(settings.labels) if settings.labels else None,
            tuple(filter(Path.exists, [settings_path(model.xmodel)])),
        )


def _check_syntax(script: Path) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(script.read_bytes(), script.name)
    except (OSError, SyntaxError, ValueError) as error:
        raise Misuse(
            "bad-demo", f"{script.name} is not valid Python: {error}.", "Correct the script."
        ) from error


def start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(4096)
    except OSError as error:
        raise unreadable(path, error) from error


def _check_program(path: Path) -> None:
    first = start_of(path).partition(b"\n")[0]
    if b"#!" in first[:5] and not re.fullmatch(rb"#![^\r]*", first):
        message = f"{path} has Windows line ends or a byte-order mark, so Linux cannot start it."
        raise Misuse("bad-demo", message, "Save it as plain UTF-8, with LF line ends.")


def _portable(choice: Choice) -> Choice:
    """A show's files get folders of their own on the board, which no `run` changes."""
    own, model, pictures = choice.brought, choice.own, choice.pictures
    if own and own.upload.files:
        upload = own.upload.portable(Path(own.demo.id).stem)
        own = replace(own, upload=upload, demo=replace(own.demo, folder=upload.folder))
    if model:
        model = replace(model, upload=model.upload.portable(model.name))
    pictures = pictures.portable("pictures") if pictures else None
    return replace(choice, brought=own, own=model, pictures=pictures)


def _told_apart(turns: Sequence[PlannedTurn]) -> list[PlannedTurn]:
    """Numbers the turns that have no title of their own, and would share one."""
    counts, seen, found = Counter(it.title for it in turns), Counter[str](), []
    for each in turns:
        seen[each.title] += 1
        is_alike = counts[each.title] > 1 and not each.turn.title.strip()
        found.append(replace(each, title=f"{each.title} {seen[each.title]}") if is_alike else each)
    return found


def with_paths(planned: PlannedTurn, names: Mapping[Path, str]) -> Turn:
    """Returns the turn, with these names for the files and folders that it names here."""
    turn, choice = planned.turn, planned.choice
    if planned.program and planned.program in names:
        before = f"{Choice(turn.demo).id}:" if choice.kind == "demo" else ""
        name = names[planned.program]
        # A folder's bare name could be taken for a demo's, or a model's.
        turn = replace(turn, demo=before + (name if "/" in name or "." in name else f"./{name}"))
    if planned.labels and planned.labels in names:
        turn = replace(turn, labels=names[planned.labels])
    if choice.source and Path(choice.source) in names:
        turn = replace(turn, source=names[Path(choice.source)])
    return turn

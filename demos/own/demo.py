"""Makes a demo of the user's model or script: a row like the catalogue's, and its files."""

import dataclasses
import functools
import json
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from assets.catalog.demos import Demo
from assets.core.errors import Misuse
from assets.core.events import Note
from demos import inference
from demos.agent.protocol import SOURCE, Kind
from demos.inference.setup import SETUP_FILE, ModelSetup
from demos.own.files import OwnFile, Upload, folder_for, full_path, made_file, read_file, safe_name
from demos.own.model import OwnModel
from demos.own.script import all_files, script_files

RUNNER = "runner.pyz"
# Python holds back what it prints, if the script passes it through a pipe.
SCRIPT_ENV = {"PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"}
MOST_NAMED = 6


class OwnDemo(Struct, frozen=True):
    """Of the kind "demo" is a row from beside a show file. It may have no files to upload."""

    kind: Kind
    demo: Demo
    upload: Upload
    # What the user should know before it starts.
    notes: tuple[Note, ...] = ()

    @property
    def models(self) -> dict[str, OwnFile]:
        """The xmodels among its files, by name. Of two with one name, the outer counts."""
        files = sorted(self.upload.files, key=lambda file: -file.name.count("/"))
        return {Path(file.name).stem: file for file in files if file.name.endswith(".xmodel")}


def own_name(path: Path) -> str:
    """Returns the name that a model or a script has as a demo."""
    return safe_name(path.stem) + (".py" if path.suffix.lower() == ".py" else ".xmodel")


@functools.cache
def runner_program() -> bytes:
    from demos.board.agent_client import zip_program

    folder = Path(inference.__file__).parent
    names = sorted(path.relative_to(folder.parent).as_posix() for path in folder.rglob("*.py"))
    members = {name: (folder.parent / name).read_text("utf-8") for name in names}
    # Not packed, since zlibs differ, and a show's folder on a board is named after its bytes.
    return zip_program(members, "from inference.main import main\n\nmain()\n", zipfile.ZIP_STORED)


@functools.cache
def runner_upload() -> Upload:
    """Returns the runner alone, for a model that is on the board already."""
    return Upload("", (made_file(RUNNER, runner_program()),)).portable("runner")


def model_demo(model: OwnModel, setup: ModelSetup, notes: Sequence[Note] = ()) -> OwnDemo:
    files = (
        model.upload.files[0],
        made_file(SETUP_FILE, json.dumps(dataclasses.asdict(setup)).encode()),
        made_file(RUNNER, runner_program()),
    )
    demo = Demo(
        id=own_name(model.xmodel),
        title=model.name,
        folder=model.upload.folder,
        command=("python3", f"./{RUNNER}", f"./{files[0].name}", SOURCE, "{threads}"),
        camera="default",
        display=True,
        frames=len(model.operations) == 1,
        loops=True,
    )
    return OwnDemo("model", demo, Upload(demo.folder, files), tuple(notes))


def _read_files(paths: Sequence[Path], folder: Path) -> tuple[OwnFile, ...]:
    return tuple(read_file(path.relative_to(folder).as_posix(), path) for path in paths)


def script_demo(
    given: str, words: Sequence[str], has_source: bool, booth: Path | None = None
) -> OwnDemo:
    script = full_path(given)
    if not os.path.isfile(script):
        raise Misuse("no-such-file", f"There is no script {given}.", "Check the file's name.")
    if has_source and SOURCE not in words:
        place = "'words'" if booth else "words, after --,"
        fix = f"Put {SOURCE} among its {place} where the camera's number or the path goes."
        raise Misuse("bad-source", f"{script.name} would not be told of the source.", fix)
    found, folder = script_files(script, words, booth), folder_for(script.parent)
    files = _read_files(found.sent, script.parent)
    notes = []
    if left := found.left_out:
        more = f", and {len(left) - MOST_NAMED} more" if len(left) > MOST_NAMED else ""
        put = "" if booth else f", or copy it with 'dpudeck put PATH {folder}/'"
        fix = f"To send a file, name it among the script's words{put}."
        notes.append(Note(f"Not sent: {', '.join(left[:MOST_NAMED])}{more}. {fix}"))
    for word in found.astray:
        text = f"'{word}' names a file here, and none on the board."
        fix = "Keep it in the script's folder, and give its path from there, with / between parts."
        notes.append(Note(f"{text} {fix}", "warning"))
    demo = Demo(
        id=own_name(script),
        title=script.stem,
        folder=folder,
        command=("python3", f"./{script.name}", *words),
        env=SCRIPT_ENV,
        camera="default",
        display=True,
    )
    return OwnDemo("script", demo, Upload(folder, files), tuple(notes))


def folder_demo(row: Demo, folder: Path) -> OwnDemo:
    """Gives a row of demos.toml all the files of its folder on this computer."""
    files = _read_files(all_files(folder), folder)
    return OwnDemo("demo", row, Upload(folder_for(folder), files))

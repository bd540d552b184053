"""Turns a choice into the exact command that the agent runs, and sends the files that it needs."""

import asyncio
import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path, PurePath, PurePosixPath

import msgspec
from msgspec.structs import replace

from assets.catalog.advice import use_ssh
from assets.catalog.demos import RUNNER, Demo, find_demo
from assets.core.durations import CLOCK_STEP, LONGEST
from assets.core.errors import Refused
from assets.core.events import Emit, Note, ignore
from assets.core.text import duration, plural, size
from assets.system import command_line
from demos.agent.protocol import KEEP_FREE, Entry
from demos.agent.tasks import clip_size
from demos.agent.tasks.inventory import VIDEO
from demos.board.facts import Facts
from demos.board.inference import timer
from demos.board.shell import CARD_UNWRITABLE, BoardPath, Shell
from demos.board.transfer import announce_time, make_room
from demos.link.base import SERIAL_SPEED, source_changed
from demos.own.demo import runner_upload
from demos.own.files import local_pictures, read_pictures
from demos.own.send import send
from demos.run.choice import Choice, canonical
from demos.run.inventory import UPLOADS, Inventory, cannot_run, local_file, no_clip

BENCHMARK_SECONDS = 30
SERIAL_PATIENCE = 600
SPARES = ("facedetect:densebox_320_320", "facedetect", "pose_detection", "resnet50")


def with_pictures(choice: Choice, emit: Callable[[Note], None]) -> Choice:
    """Reads the pictures that a model or a script has as its source, if it has."""
    can_have = choice.kind != "demo" and not (choice.camera or choice.pictures)
    if not (can_have and (given := local_pictures(choice.source))):
        return choice
    pictures, others = read_pictures(given)
    if others:
        count = plural(len(others), "other item")
        emit(Note(f"Left out {count} of {given.name}, such as {others[0].name}.", "warning"))
    return replace(choice, pictures=pictures)


async def send_files(
    choice: Choice,
    shell: Shell,
    inventory: Inventory,
    emit: Emit = ignore,
    *,
    patience: float | None = None,
    beside: Iterable[Choice] = (),
) -> str | None:
    """Refuses a choice that cannot run, or sends what it needs. Returns its source's path there.

    What would take over `patience` seconds on a serial line is refused. With none, only a clip has
    a limit. The files of the choices `beside` stay on the board.
    """
    choice = canonical(choice, inventory.own_models)
    if error := inventory.lack(choice):
        raise error
    choice = await asyncio.to_thread(with_pictures, choice, emit)
    clip = choice.pictures_on_board or await _clip(choice, shell, inventory, emit, patience)
    kept = [upload.folder for each in (choice, *beside) for upload in each.uploads]
    allow = partial(_check_wait, choice.demo, shell, inventory, patience or math.inf)
    for upload in choice.uploads:
        await send(upload, shell, emit, kept, allow)
    return clip


async def _clip(
    choice: Choice, shell: Shell, inventory: Inventory, emit: Emit, patience: float | None
) -> str | None:
    demo, own = choice.row, inventory.with_files_of(choice)
    if not choice.source or choice.camera:
        if (found := own.default_clip(demo)) and PurePosixPath(found).stem != demo.clip:
            # Its own clip is missing, so it gets any other.
            await _check_board_clip(demo, found, shell, emit)
        return None
    if file := local_file(choice.source):
        await check_local_clip(demo, file, emit)
        clip = await _upload(file, shell, inventory, emit, patience or SERIAL_PATIENCE)
    elif await _has_contents(clip := own.find_clip(choice.source) or "", shell):
        await _check_board_clip(demo, clip, shell, emit)
    else:
        is_on_its_way = clip in own.clips and clip not in inventory.clips
        is_folder = choice.kind != "demo" and await shell.test("test", "-d", BoardPath(clip))
        if not (is_on_its_way or is_folder):
            raise cannot_run(choice, *no_clip(choice, []))
    if (VIDEO.match(clip) or choice.kind == "demo") and not inventory.platform.plays(clip):
        endings = " and ".join(inventory.platform.clip_endings)
        emit(Note(f"This image is made to play {endings} clips, and may not open this one."))
    return clip


def endless(choice: Choice) -> Choice:
    """Has a demo that would end with its clip play until it is stopped."""
    demo = choice.row
    if choice.seconds is None and demo.loops and not demo.is_benchmark:
        return replace(choice, seconds=LONGEST)
    return choice


def spare(facts: Facts, inventory: Inventory) -> Entry | None:
    """Returns a light demo, for when every one in the playlist keeps resetting the board."""
    for choice in map(Choice, SPARES):
        if not (inventory.why_not(choice) or find_demo(choice.id).heavy):
            return entry_for(choice, facts, inventory, None, keep=True)
    return None


def entry_for(
    choice: Choice, facts: Facts, inventory: Inventory, clip: str | None, keep: bool
) -> Entry:
    """Returns what the agent needs to run the choice.

    `keep` is for a playlist, where nobody is at hand to mend a camera.
    """
    choice, inventory = canonical(choice, inventory.own_models), inventory.with_files_of(choice)
    demo, kind = choice.row, choice.kind
    folder = inventory.folder(demo)
    assert folder or choice.brought
    model = inventory.model_for(choice)
    camera = choice.camera
    if demo.takes_source and not clip:
        if keep or not camera:
            clip = inventory.default_clip(demo)
        if demo.takes_camera and (demo.camera == "default" or not clip):
            camera = camera or "any"
    turn, timed = _times(demo, choice.seconds, keep)
    env, own = dict(demo.env), choice.own
    # A model from elsewhere may be cut into several DPU jobs.
    is_one_job = model in ("", *demo.models) and model not in inventory.split
    carried = choice.brought.models if choice.brought and kind == "demo" else {}
    if carried:
        env.setdefault("VAI_LIBRARY_MODELS_DIR", facts.path(demo.folder))
    if own:
        env["VAI_LIBRARY_MODELS_DIR"] = facts.path(own.upload.folder)
        is_one_job = own.is_one_job or kind == "model"

    def xmodel(name: str) -> str:
        if own and name == own.name:
            return facts.path(own.path_on_board)
        if name in carried:
            return facts.path(f"{demo.folder}/{carried[name].name}")
        return facts.path(f"{inventory.platform.models}/{name}/{name}.xmodel")

    # A model's runner keeps each of the DPU's cores busy.
    threads = facts.model.dpu.cores if kind == "model" and facts.model else demo.threads
    words = {
        "{model}": [model],
        "{xmodel}": [xmodel(model)],
        "{models}": list(demo.needs),
        "{xmodels}": [xmodel(name) for name in demo.needs],
        "{list}": [f"./{inventory.list_file(demo)}"],
        "{threads}": [str(choice.threads or threads)],
        "{seconds}": [str(timed)],
    }
    if demo.network:
        words[RUNNER] = _runner_words(demo, facts)
    argv = [part for word in demo.command for part in words.get(word, [word])]
    if kind == "script":
        argv, turn = list(demo.command), choice.seconds
    # It starts its clip again by itself, without loading the model anew.
    if kind == "model" and (keep or turn):
        argv.append("--repeat")
    return Entry(
        demo=choice.demo,
        folder=facts.path(folder.path if folder else demo.folder),
        argv=argv,
        env=env,
        camera=camera,
        clip=facts.path(clip) if clip else "",
        display=demo.display,
        mode=choice.mode or "",
        seconds=turn,
        startup=demo.startup,
        pause=demo.pause,
        figure=demo.figure,
        noise=demo.noise,
        frames=demo.frames and is_one_job,
        loops=demo.loops and kind == "demo",
        heavy=demo.heavy,
        kind=kind,
    )


def _runner_words(demo: Demo, facts: Facts) -> list[str]:
    if demo.is_benchmark:
        return timer()
    assert demo.network
    program = runner_upload()
    path = facts.path(f"{program.folder}/{program.files[0].name}")
    return ["python3", path, "--network", msgspec.json.encode(demo.network).decode()]


def _times(demo: Demo, seconds: float | None, keep: bool) -> tuple[float | None, int]:
    """Returns when the agent ends the demo, and what the demo itself is told."""
    if seconds is None or "{seconds}" not in demo.command:
        return seconds, BENCHMARK_SECONDS
    # Stopped from outside it prints no result, so leave the ending to it where that is on time.
    if not keep and (seconds % CLOCK_STEP == 0 or demo.network):
        return None, math.ceil(seconds)
    return seconds, (math.floor(seconds / CLOCK_STEP) + 1) * CLOCK_STEP


async def _has_contents(path: str, shell: Shell) -> bool:
    """Returns False also for an empty file, which is what a power cut leaves of an upload."""
    return await shell.test("test", "-f", BoardPath(path), "-a", "-s", BoardPath(path))


def upload_place(file: Path) -> tuple[str, int]:
    """Returns a clip's path on a board, and its length.

    The folder is named after the contents, so a clip goes over once, and a changed one again.
    """
    try:
        with file.open("rb") as stream:
            digest, length = hashlib.file_digest(stream, "sha256").hexdigest()[:12], stream.tell()
    except OSError as error:
        message = f"Cannot read {file}: {error.strerror}."
        raise Refused("bad-source", message, "Check the file's permissions.") from error
    if not length:
        raise Refused("bad-source", f"{file} is empty.", "Choose another clip.")
    # OpenCV takes a name with % for a series of pictures, and GStreamer splits one at !.
    name = "".join(c if c.isalnum() or c in "._-" else "_" for c in file.name).lstrip(".")
    return f"{UPLOADS}/{digest}/{name}", length


def _check_wait(name: str, shell: Shell, inventory: Inventory, patience: float, due: int) -> None:
    """Refuses to send these bytes, if that takes too long on a serial line."""
    if shell.link.serial and due > SERIAL_SPEED * patience:
        message = f"{name} ({size(due)}) takes {duration(due / SERIAL_SPEED)} over serial."
        stick = " Or give the board the clip on a USB stick." if VIDEO.match(name) else ""
        raise Refused("too-slow", message, use_ssh(inventory.board) + stick)


async def _upload(
    file: Path, shell: Shell, inventory: Inventory, emit: Emit, patience: float
) -> str:
    path, length = await asyncio.to_thread(upload_place, file)
    if await _has_contents(path, shell):
        return path
    if length > inventory.free - KEEP_FREE:
        message = f"{file.name} is {size(length)}, and the board has {size(inventory.free)} free."
        fix = f"{make_room(inventory.platform)} Earlier clips are in {UPLOADS}."
        raise Refused("board-full", message, fix)
    _check_wait(file.name, shell, inventory, patience, length)
    announce_time(length, shell, emit)
    await shell.link.put(file, shell.facts.path(path), emit)
    if await asyncio.to_thread(upload_place, file) != (path, length):
        await shell.run("rm", "-f", BoardPath(path), error=CARD_UNWRITABLE)
        raise source_changed(file)
    inventory.clips.append(path)
    return path


async def check_local_clip(demo: Demo, file: Path, emit: Emit) -> None:
    if demo.clip_size:
        _judge_size(demo, file, await asyncio.to_thread(clip_size.main, "", str(file)), emit)


async def _check_board_clip(demo: Demo, path: str, shell: Shell, emit: Emit) -> None:
    if demo.clip_size:
        found = await shell.task("clip_size", {"path": path}, reply=tuple[int, int])
        _judge_size(demo, PurePath(PurePosixPath(path).name), found, emit)


def _conversion_command(demo: Demo, clip: PurePath) -> str:
    """Returns the ffmpeg command that makes a clip which the demo can play."""
    # VP8 in WebM is the one compressed format that every image is meant to play.
    words = ["ffmpeg", "-i", str(clip), "-an", "-pix_fmt", "yuv420p"]
    if demo.clip_size:
        words += ["-vf", "scale={}:{}".format(*demo.clip_size)]
    words += ["-c:v", "libvpx", "-b:v", "4M", str(clip.with_name(f"{clip.stem}-converted.webm"))]
    return command_line(*words)


def _judge_size(demo: Demo, clip: PurePath, found: Sequence[int], emit: Emit) -> None:
    """Refuses a clip that is too small, and warns of another size.

    The demo copies its overlay into each frame byte by byte, and so overruns a smaller one.
    """
    assert demo.clip_size
    width, height = demo.clip_size
    needs = f"{demo.id} needs a {width}x{height} clip"
    has = "{} is {}x{}".format(clip.name, *found)
    fix = f"Make one with: {_conversion_command(demo, clip)}"
    if 0 in found:
        emit(Note(f"{needs}, and the size of {clip.name} could not be read."))
    elif math.prod(found) < width * height:
        raise Refused("cannot-run", f"{needs}. {has}, and would crash it.", fix)
    elif tuple(found) != demo.clip_size:
        emit(Note(f"{needs}. {has}, so its colours will smear. {fix}"))


def own_clip(choice: Choice) -> Path | None:
    """Returns the source, if it is a clip on this computer."""
    if not choice.source or choice.camera:
        return None
    is_picture = choice.kind != "demo" and local_pictures(choice.source)
    return None if is_picture else local_file(choice.source)


def how_to_convert(choice: Choice) -> str:
    """Empty unless the source is a clip on this computer."""
    if not (clip := own_clip(choice)) or local_pictures(choice.source):
        return ""
    command = _conversion_command(choice.row, clip)
    return f"Convert the clip, and give the new file as the source: {command}"

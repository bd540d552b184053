"""Checks a clip against the size that a demo needs, and says how to convert it."""

import asyncio
from pathlib import Path, PurePath, PurePosixPath
from typing import NamedTuple

from assets.catalog.demos import Demo
from assets.core.errors import Refused
from assets.core.events import Emit, Note
from assets.system import command_line
from demos.agent.tasks import clip_size
from demos.board.shell import Shell


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


async def check_local_clip(demo: Demo, file: Path, emit: Emit) -> None:
    if demo.clip_size:
        found = await asyncio.to_thread(clip_size.main, "", str(file))
        _judge(demo, file, Size(*found), emit)


async def check_board_clip(demo: Demo, path: str, shell: Shell, emit: Emit) -> None:
    if demo.clip_size:
        found = await shell.task("clip_size", {"path": path}, reply=Size)
        _judge(demo, PurePath(PurePosixPath(path).name), found, emit)


def conversion_command(demo: Demo, clip: PurePath) -> str:
    """Returns the ffmpeg command that makes a clip which the demo can play."""
    # VP8 in WebM is the one compressed format that every image is meant to play.
    words = ["ffmpeg", "-i", str(clip), "-an", "-pix_fmt", "yuv420p"]
    if demo.clip_size:
        words += ["-vf", "scale={}:{}".format(*demo.clip_size)]
    words += ["-c:v", "libvpx", "-b:v", "4M", str(clip.with_name(f"{clip.stem}-converted.webm"))]
    return command_line(*words)


def _judge(demo: Demo, clip: PurePath, found: Size, emit: Emit) -> None:
    """Refuses a clip that is too small, and warns of another size.

    The demo copies its overlay into each frame byte by byte, and so overruns a smaller one.
    """
    assert demo.clip_size
    width, height = demo.clip_size
    needs = f"{demo.id} needs a {width}x{height} clip"
    fix = f"Make one with: {conversion_command(demo, clip)}"
    if 0 in found:
        emit(Note(f"{needs}, and the size of {clip.name} could not be read."))
    elif found.width * found.height < width * height:
        message = f"{needs}. {clip.name} is {found}, and would crash it."
        raise Refused("cannot-run", message, fix)
    elif found != demo.clip_size:
        emit(Note(f"{needs}. {clip.name} is {found}, so its colours will smear. {fix}"))

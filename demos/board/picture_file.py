"""A board's screen as a file: a PNG of one moment, or a GIF of several seconds."""

import asyncio
import contextlib
import io
import itertools
import time
from pathlib import Path

from PIL import Image, ImageOps

from assets.core.errors import Misuse
from assets.core.events import Emit, Note, Progress
from assets.core.text import duration
from assets.files.store import write_whole
from assets.system import clock
from demos.board import picture
from demos.board.grabber import NO_PICTURE
from demos.board.shell import Shell

# Seconds. A minute of video is about 90 MB as a GIF.
LONGEST_RECORDING = 60
MOST_PIXELS = 4096 * 4096


def picture_path(given: Path | None = None, seconds: float | None = None) -> Path:
    suffix = ".gif" if seconds else ".png"
    if seconds and seconds > LONGEST_RECORDING:
        message = f"A recording lasts {LONGEST_RECORDING} s at most."
        raise Misuse("usage", message, "Give a shorter time, or watch with --web.")
    if given and given.suffix.lower() != suffix:
        message = f"{given} is not a {suffix[1:].upper()}'s name."
        fix = "End the name in .png for one picture, or in .gif with --seconds for a recording."
        raise Misuse("unknown-format", message, fix)
    return given or Path(time.strftime(f"monitor-%Y%m%d-%H%M%S{suffix}")).absolute()


def decode(jpeg: bytes, within: tuple[int, int] | None = None) -> Image.Image:
    """With `within`, the picture is made as large as fits that size."""
    try:
        image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
        if image.width * image.height > MOST_PIXELS:
            raise ValueError("it is too large")
        if not within:
            return image.convert("RGB")
        scale = min(within[0] / image.width, within[1] / image.height)
        size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
        image.draft("RGB", size)
        # Each pixel is a mean, since sampling would lose the demos' thin boxes.
        return image.convert("RGB").resize(size, Image.Resampling.BOX)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise NO_PICTURE.error("its frame is damaged") from error


def in_few_colours(image: Image.Image) -> Image.Image:
    return image.quantize(256, Image.Quantize.FASTOCTREE)


async def save_still(shell: Shell, path: Path) -> list[bytes]:
    """Returns the frame."""
    jpeg, file = await picture.one_frame(shell, "whole"), io.BytesIO()
    await asyncio.to_thread(lambda: decode(jpeg).save(file, "PNG"))
    await asyncio.to_thread(write_whole, path, file.getvalue())
    return [jpeg]


async def save_recording(shell: Shell, path: Path, seconds: float, emit: Emit) -> list[bytes]:
    """Returns the frames. The time counts from the first."""
    jpegs: list[bytes] = []
    times: list[float] = []
    with contextlib.suppress(TimeoutError):
        async with (
            contextlib.aclosing(picture.frames(shell, "large")) as frames,
            asyncio.timeout(picture.FIRST_FRAME_PATIENCE) as deadline,
        ):
            async for jpeg in frames:
                if not jpegs:
                    deadline.reschedule(asyncio.get_running_loop().time() + seconds)
                jpegs.append(jpeg)
                times.append(clock.now())
                emit(Progress("Recording", times[-1] - times[0], seconds, "seconds"))
    if not jpegs:
        raise NO_PICTURE.error("")
    emit(Progress("Recording", seconds, seconds, "seconds"))
    # A GIF counts in hundredths of a second, and browsers slow down a frame of only one.
    marks = [round(100 * (then - times[0])) for then in (*times, times[0] + seconds)]
    lengths = [10 * max(2, end - start) for start, end in itertools.pairwise(marks)]
    if shell.link.serial:
        emit(Note("A serial line carries one small picture every few seconds.", "warning"))
    elif (gap := max(lengths) / 1000) > picture.STALLED_OVER_SSH:
        emit(Note(f"The picture stopped for {duration(gap)} of the recording.", "warning"))
    await asyncio.to_thread(lambda: write_whole(path, _gif(jpegs, lengths)))
    return jpegs


def _gif(jpegs: list[bytes], lengths: list[int]) -> bytes:
    # A change of mode, or a model's next picture, changes the frames' shape.
    size, file = decode(jpegs[0]).size, io.BytesIO()
    first, *rest = (in_few_colours(ImageOps.pad(decode(jpeg), size)) for jpeg in jpegs)
    first.save(file, "GIF", save_all=True, append_images=rest, duration=lengths, loop=0)
    return file.getvalue()

"""As much of cv2 as a model's runner and simple scripts use, on Pillow. What it shows is marked."""

from __future__ import annotations

import contextlib
import io
import os
import time
from typing import Any

import numpy
from PIL import Image, ImageDraw, ImageFont, ImageOps

from . import board
from .runtime import has_frames, is_video, open_window
from .screen import drawn_frame

CAP_PROP_FRAME_WIDTH, CAP_PROP_FRAME_HEIGHT, IMREAD_COLOR, IMWRITE_JPEG_QUALITY = 3, 4, 1, 1
CAP_PROP_FPS, CAP_PROP_FRAME_COUNT = 5, 7
COLOR_BGR2RGB, COLOR_BGR2GRAY, COLOR_GRAY2BGR, COLOR_RGB2BGR = 4, 6, 8, 4
INTER_NEAREST, INTER_LINEAR, BORDER_CONSTANT = 0, 1, 0
FONT_HERSHEY_SIMPLEX, FILLED, LINE_AA = 0, -1, 16
WINDOW_NORMAL, WINDOW_FULLSCREEN, WND_PROP_FULLSCREEN = 0, 1, 0
MARK = "SIMULATED: the results are made up"
CAMERA_RATE = 30
Point = tuple[int, int]
error = RuntimeError


def _nothing(*arguments: object) -> None:
    pass


setNumThreads = resizeWindow = setWindowProperty = destroyAllWindows = _nothing


def imdecode(data: Any, flags: int = IMREAD_COLOR) -> Any:
    with contextlib.suppress(OSError, ValueError):
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(bytes(data))))
        return cvtColor(numpy.asarray(image.convert("RGB")), COLOR_RGB2BGR)
    return None


def imread(path: str) -> Any:
    return imdecode(numpy.fromfile(path, numpy.uint8)) if os.path.isfile(path) else None


def imencode(ending: str, picture: Any, options: object = None) -> tuple[bool, Any]:
    image, file = Image.fromarray(picture), io.BytesIO()
    if picture.ndim == 3:
        image = Image.fromarray(cvtColor(picture, COLOR_BGR2RGB))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(max(6, image.width // 32))
    tall = round(font.getbbox(MARK)[3] * 1.4)
    pen.rectangle((0, image.height - tall, image.width, image.height), "#f2b84b")
    pen.text((tall / 3, image.height - 0.9 * tall), MARK, "black", font)
    image.save(file, "PNG" if ending == ".png" else "JPEG")
    return True, numpy.frombuffer(file.getvalue(), numpy.uint8)


def imwrite(path: str, picture: Any) -> bool:
    imencode(os.path.splitext(path)[1], picture)[1].tofile(path)
    return True


def resize(picture: Any, size: Point, interpolation: int = INTER_LINEAR) -> Any:
    how = Image.Resampling.BILINEAR if interpolation else Image.Resampling.NEAREST
    return numpy.array(Image.fromarray(picture).resize(size, how))


def cvtColor(picture: Any, code: int) -> Any:
    if code == COLOR_BGR2GRAY:
        return picture.mean(2).astype(numpy.uint8)
    return numpy.dstack([picture] * 3) if code == COLOR_GRAY2BGR else picture[..., ::-1].copy()


def copyMakeBorder(picture: Any, *sides: int, value: tuple[int, ...]) -> Any:
    widths = [sides[:2], sides[2:4], (0, 0)][: picture.ndim]
    return numpy.pad(picture, widths, constant_values=value[0])


def LUT(picture: Any, table: Any) -> Any:
    if table.shape[2] == 1:
        return table.ravel().take(picture)
    return numpy.dstack([table[0, :, n].take(picture[..., n]) for n in range(3)])


def addWeighted(first: Any, weight: float, second: Any, other: float, more: float) -> Any:
    return (first * weight + second * other + more).astype(numpy.uint8)


def rectangle(picture: Any, start: Point, end: Point, ink: Any, width: int = 1) -> None:
    (left, top), (right, bottom) = numpy.maximum(0, [start, end])
    inside = picture[top : bottom + 1, left : right + 1]
    edges = inside[:width], inside[-width:], inside[:, :width], inside[:, -width:]
    for part in [inside] if width == FILLED else edges:
        part[...] = ink


def getTextSize(text: str, face: int, scale: float, weight: int) -> tuple[Point, int]:
    return (round(ImageFont.load_default(30 * scale).getlength(text)), round(22 * scale)), 0


def putText(picture: Any, text: str, at: Point, face: int, scale: float, ink: Any, *_: int) -> None:
    image, font = Image.fromarray(picture), ImageFont.load_default(30 * scale)
    ImageDraw.Draw(image).text(at, text, tuple(ink), font, anchor="ls")
    picture[...] = numpy.asarray(image)


def namedWindow(name: str, flags: int = 0) -> None:
    open_window()


def imshow(name: str, picture: Any) -> None:
    path = f"{board.ROOT}{board.WINDOW}.{os.getpid()}"
    if not os.path.exists(path):
        open_window()
    elif time.time() - os.path.getmtime(path) < 0.2:
        return
    imencode(".jpg", picture)[1].tofile(f"{path}.new")
    os.replace(f"{path}.new", path)


def waitKey(milliseconds: int = 0) -> int:
    time.sleep(milliseconds / 1000)
    return -1


class VideoCapture:
    """Every clip and camera shows the same cartoon."""

    def __init__(self, source: int | str) -> None:
        self._is_camera = isinstance(source, int)
        if isinstance(source, int):
            self._is_open = board.exists(f"/sys/class/video4linux/video{source}")
            self._left = -1 if self._is_open else 0
        else:
            self._is_open = is_video(source)
            frames = round(board.settings()["clip"] * CAMERA_RATE)
            self._left = frames if self._is_open and has_frames(source) else 0

    set = release = _nothing

    def get(self, what: int) -> int:
        sizes = {CAP_PROP_FRAME_WIDTH: 640, CAP_PROP_FRAME_HEIGHT: 480}
        return {**sizes, CAP_PROP_FPS: CAMERA_RATE, CAP_PROP_FRAME_COUNT: self._left}.get(what, 0)

    def isOpened(self) -> bool:
        return self._is_open

    def read(self) -> tuple[bool, Any]:
        if not self._left:
            return False, None
        self._left -= 1
        if self._is_camera:
            time.sleep(-time.time() % (1 / CAMERA_RATE))
        return True, imdecode(drawn_frame("camera", 640, 480))

"""Frames from a camera, a clip, a picture or a folder of pictures."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import time
from typing import Iterator, NamedTuple

import cv2
import numpy

from .heads import Array
from .setup import PICTURE_ENDINGS

CAMERA = re.compile(r"(?:.*/dev/video)?(\d+)")
# Left alone, a webcam may choose its largest size, at a few frames a second.
CAMERA_SIZE = {cv2.CAP_PROP_FRAME_WIDTH: 640, cv2.CAP_PROP_FRAME_HEIGHT: 480}
# Seconds for which a picture stays in view. The model keeps running, so that the rate is its own.
HOLD = 2.0


class Frame(NamedTuple):
    # None if the file is no picture.
    picture: Array | None
    # Of its file, or empty for a video's frame.
    name: str = ""
    is_repeat: bool = False


def frames(source: str, repeat: bool) -> Iterator[Frame]:
    if camera := CAMERA.fullmatch(source):
        return _camera(int(camera[1]))
    if os.path.isdir(source):
        names = [name for name in sorted(os.listdir(source)) if not name.startswith(".")]
        return _pictures([f"{source}/{name}" for name in names if _is_picture(name)], repeat)
    return _pictures([source], repeat) if _is_picture(source) else _clip(source, repeat)


def _is_picture(name: str) -> bool:
    return name.lower().endswith(PICTURE_ENDINGS)


def _camera(number: int) -> Iterator[Frame]:
    video = cv2.VideoCapture(number)
    for setting, value in CAMERA_SIZE.items():
        video.set(setting, value)
    yield from _video(video, is_repeat=False)
    sys.exit(f"Failed to open camera {number}, or it gives no more frames.")


def _clip(path: str, repeat: bool) -> Iterator[Frame]:
    played = 0
    while not played or repeat:
        video, before = cv2.VideoCapture(path), played
        if not video.isOpened():
            sys.exit(f"Failed to open video: {os.path.basename(path)}")
        # It is only an estimate, from the clip's length and rate.
        expected = video.get(cv2.CAP_PROP_FRAME_COUNT)
        for frame in _video(video, is_repeat=bool(before)):
            played += 1
            yield frame
        if not before and 0 < played < 0.9 * expected:
            print(f"The clip gave {played} of its {expected:.0f} frames. It may be cut short.")
        if played == before:
            return


def _video(video: cv2.VideoCapture, is_repeat: bool) -> Iterator[Frame]:
    try:
        while (read := video.read())[0]:
            yield Frame(read[1], is_repeat=is_repeat)
    finally:
        video.release()


def _read(path: str) -> Array | None:
    # imread cannot open every name.
    with contextlib.suppress(OSError, cv2.error):
        return cv2.imdecode(numpy.fromfile(path, numpy.uint8), cv2.IMREAD_COLOR)
    return None


def _pictures(paths: list[str], repeat: bool) -> Iterator[Frame]:
    readable = []
    for path in paths:
        frame = Frame(_read(path), os.path.basename(path))
        readable += [] if frame.picture is None else [path]
        yield frame
    if not readable:
        sys.exit("The source holds no picture that OpenCV can read.")
    while repeat:
        for path in readable:
            frame, until = Frame(_read(path), is_repeat=True), time.monotonic() + HOLD
            while time.monotonic() < until:
                yield frame

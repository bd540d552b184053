"""The Vitis-AI-Library samples: test_video_*, test_performance_* and the single-picture ones."""

from __future__ import annotations

import math
import os
import signal
import sys
import time
from collections import deque

from . import board
from .board import complain, fail, faulty, say
from .runtime import (
    Clip,
    DpuDevice,
    begin,
    die,
    fatal,
    freeze,
    is_video,
    library_model,
    log,
    open_window,
    prefix,
)
from .speeds import frame_rate, latency

CAMERA_RATE = 30
CLOCK_STEP = 10
DEBUG = os.environ.get("DEBUG_DEMO", "0") != "0"
# These read the word after the models by its position, so a flag there is taken for the list.
POSITIONAL = ("centerpoint", "clocs", "pointpainting", "pointpillars_nuscenes")


def _parse(letters: str) -> tuple[dict[str, str], list[str]]:
    """Reads the arguments as GNU getopt does: flags may stand anywhere."""
    options, words, rest = {}, [], iter(sys.argv[1:])
    for word in rest:
        if len(word) < 2 or word[0] != "-":
            words.append(word)
        elif word[1] in letters and (value := word[2:] or next(rest, "")):
            options[word[1]] = value
        else:
            fail(f"{sys.argv[0]}: invalid option -- '{word[1]}'")
    return options, words


def _number(text: str) -> int:
    if not text.isdigit():
        complain("terminate called after throwing an instance of 'std::invalid_argument'")
        complain("  what():  stoi")
        die(signal.SIGABRT)
    return int(text)


def _named_models(takes: int, fixed: list[str]) -> list[str]:
    if len(sys.argv) <= takes:
        die(signal.SIGSEGV)
    return sys.argv[1 : 1 + takes] or fixed


def _camera_node(source: str) -> str:
    if len(source) == 1 and source.isdigit():
        return f"/sys/class/video4linux/video{source}"
    folder, _, name = source.rpartition("/")
    return f"/sys/class/video4linux/{name}" if folder.endswith("/dev") else ""


def _give_up(source: str) -> None:
    if len(source) == 1:
        complain(
            "[ WARN:0] global cap_v4l.cpp (893) open"
            f" VIDEOIO(V4L2:/dev/video{source}): can't open camera by index"
        )
    log("demo.hpp:233", f"cannot open file {source}", "E")
    _wait_for_frames()


def _wait_for_frames() -> None:
    """Waits as a Library demo does for a source that gives nothing.

    With no frames coming it ends by itself, and with status 0.
    """
    board.wait(5.5)
    _debug(444, "no frame_info to show")


def video(takes: int, fixed: list[str]) -> None:
    begin()
    names = _named_models(takes, fixed)
    options, words = _parse("tc")
    if len(words) <= takes:
        fail("Expected argument after options")
    source, threads = words[takes], _number(options.get("t", "1"))
    dpu = DpuDevice([library_model(name) for name in names])
    for _ in range(threads):
        log("demo.hpp:744", f"DPU model size={'320x320' if '320' in names[0] else '640x360'}")
    signal.signal(signal.SIGINT, lambda *_: setattr(dpu, "stopped", True))
    workers = ["DedodeThread-0", "GUIThread", *(f"DPU-{n}" for n in range(threads)), "SORT-0"]
    for name in workers:
        _debug(155, f"thread [{name}] is starting")
        _debug(128, f"thread [{name}] is started")
    _play(dpu, source, threads)
    for name in workers:
        _debug(161, f"thread [{name}] is stopped.")
    # Each thread notices the stop only after a wait on its queue.
    board.wait(1.3)
    for name in workers:
        _debug(168, f"waiting for [{name}] ended")
        _debug(136, f"thread [{name}] is ended")
    _debug(968, "BYEBYE")


def _debug(line: int, text: str) -> None:
    if DEBUG:
        log(f"demo.hpp:{line}", text)


def _play(dpu: DpuDevice, source: str, threads: int) -> None:
    camera = _camera_node(source)
    if not (board.read(f"{camera}/index") == "0" if camera else is_video(source)):
        return _give_up(source)
    if camera:
        complain(
            "[ WARN:0] global cap_gstreamer.cpp (935) open OpenCV | GStreamer warning:"
            " Cannot query video position: status=0, value=-1, duration=-1"
        )
        if faulty("usb3-camera"):
            freeze()
    if os.environ.get("DEMO_USE_VIDEO_WRITER", "0") == "0":
        open_window()
    elif "fakesink" not in (pipeline := os.environ.get("DEMO_VIDEO_WRITER", "kmssink")):
        fatal("demo.hpp:398", f"cannot open gst: {pipeline}")
    if not camera and not Clip(source).has_frames:
        return _wait_for_frames()
    average, frame_id = LaggingAverage(), 0
    for frames in dpu.work(frame_rate(dpu.names, threads, CAMERA_RATE if camera else math.inf)):
        if camera and not board.exists(camera):
            return _give_up(source)
        start, lines = prefix(), ""
        for _ in frames:
            # A clip's reader takes a new id each time that it has waited 500 ms on a full queue.
            frame_id += 1 if camera else math.ceil(2 / dpu.rate)
            lines += _frame_lines(start, frame_id, average.add(1 / dpu.rate))
        if DEBUG:
            complain(lines, end="")
    return None


class LaggingAverage:
    """The demo's own FPS. Its window grows to 2 s of frames at the best rate, and never shrinks."""

    def __init__(self) -> None:
        self._now = 0.0
        self._times: deque[float] = deque()

    def add(self, seconds: float) -> float:
        self._now += seconds
        span = self._now - self._times[0] if self._times else 0
        fps = len(self._times) / span if span else -1
        self._times.append(self._now)
        if span > 2:
            self._times.popleft()
        return fps


def _frame_lines(start: str, frame_id: int, fps: float) -> str:
    return (
        f"{start}demo.hpp:208] decode queue size 1\n"
        f"{start}demo.hpp:784] dpu queue size 0\n"
        f"{start}demo.hpp:849] thread [SORT-0]  frame id {frame_id} sorting queue size 0"
        f"   FPS: {fps:g}\n"
        f"{start}demo.hpp:453]  gui queue size 0, state = running\n"
    )


def _images(path: str) -> list[str]:
    try:
        with open(path, errors="replace") as file:
            return file.read().split()
    except OSError:
        return []


def performance(takes: int, fixed: list[str]) -> None:
    begin()
    names = _named_models(takes, fixed)
    options, words = _parse("tsl")
    threads, seconds = _number(options.get("t", "1")), _number(options.get("s", "30"))
    if sys.argv[0].endswith(POSITIONAL) and not _images("".join(sys.argv[takes + 1 :][:1])):
        die(signal.SIGSEGV)
    images = _images(words[-1] if words else "")
    if not images:
        fatal("image_list.hpp:49", "list of images are empty []")
    for image in images:
        if not os.path.isfile(image):
            log("image_list.hpp:71", f"cannot read image: {image}", "W")
    log("benchmark.hpp:184", f"writing report to {options.get('l', '<STDOUT>')}")
    dpu = DpuDevice([library_model(name) for name in names])
    rate, frames = frame_rate(dpu.names, threads), 0.0
    steps = range(0, max(seconds, 1), CLOCK_STEP)
    for now in steps:
        log("benchmark.hpp:211", f"waiting for {now}/{seconds} seconds, {threads} threads running")
        # Work stops on time, but the clock runs on to the next step.
        busy = min(CLOCK_STEP, seconds - now)
        dpu.finish(rate, busy * dpu.settings["clock"])
        time.sleep((CLOCK_STEP - busy) * dpu.settings["clock"])
        frames += rate * busy
    log("benchmark.hpp:219", "waiting for threads terminated")
    report = f"FPS={frames / len(steps) / CLOCK_STEP:g}\n"
    if threads == 1:
        inside = sum(latency(name)[0] for name in dpu.names)
        report += f"E2E_MEAN={1e6 / rate:g}\nDPU_MEAN={min(inside, 1e6 / rate):g}\n"
    if "l" in options:
        with open(options["l"], "w") as file:
            file.write(report)
    else:
        say(report, end="")


def still(takes: int, fixed: list[str]) -> None:
    begin()
    if len(sys.argv) <= takes + 1:
        fail(f"usage : {sys.argv[0]}{' <model_name>' * takes} <image_url> [<image_url> ...]")
    dpu = DpuDevice([library_model(name) for name in _named_models(takes, fixed)])
    image = sys.argv[takes + 1]
    if not os.path.isfile(image):
        fatal("demo.hpp:1165", f"cannot read image from {image}")
    dpu.finish(CAMERA_RATE, 0)
    log("demo.hpp:1183", f"batch: 0     image: {image}")
    # The 0_ goes in front of the whole path, so a picture in another folder leaves no result.
    result = f"0_{os.path.splitext(image)[0]}_result.jpg"
    if not os.path.dirname(result):
        with open(image, "rb") as source, open(result, "wb") as target:
            target.write(source.read())

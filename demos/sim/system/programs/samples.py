"""Xilinx's samples: the Vitis-AI-Library's, VART's, and the point-cloud demo."""

from __future__ import annotations

import getopt
import math
import os
import signal
import sys
import threading
import time
from collections import deque

from . import board
from .board import complain, fail, faulty, say
from .runtime import (
    DpuDevice,
    LoadedModel,
    begin,
    die,
    fatal,
    freeze,
    has_frames,
    is_video,
    library_model,
    locate,
    log,
    open_window,
    prefix,
    press_q,
)
from .speeds import frame_rate, latency

CAMERA_RATE = 30
CLOCK_STEP = 10
DEBUG = os.environ.get("DEBUG_DEMO", "0") != "0"
# These read the word after the models by its position, so a flag there is taken for the list.
POSITIONAL = ("centerpoint", "clocs", "pointpainting", "pointpillars_nuscenes")


def _parse(letters: str) -> tuple[dict[str, int], list[str]]:
    """Returns the flags' numbers, and the other arguments."""
    flags, words = getopt.gnu_getopt(sys.argv[1:], letters)
    return {flag: int(value) for flag, value in flags}, words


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
    """With no frames coming, a Library demo ends by itself, and with status 0."""
    board.wait(5.5)
    _debug(444, "no frame_info to show")


def test_video(takes: int, fixed: list[str]) -> None:
    begin()
    options, words = _parse("t:")
    if len(words) <= takes:
        fail("Expected argument after options")
    source, threads = words[takes], options.get("-t", 1)
    dpu = DpuDevice([library_model(name) for name in words[:takes] or fixed])
    log("demo.hpp:744", f"DPU model size={'320x320' if '320' in dpu.names[0] else '640x360'}")
    signal.signal(signal.SIGINT, lambda *_: setattr(dpu, "stopped", True))
    _debug(128, "thread [DPU-0] is started")
    _play(dpu, source, threads)
    # Each thread notices the stop only after a wait on its queue.
    board.wait(1.3)
    _debug(168, "waiting for [DPU-0] ended")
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
    open_window()
    if not camera and not has_frames(source):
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


def test_performance(takes: int, fixed: list[str]) -> None:
    begin()
    options, words = _parse("t:s:")
    threads, seconds = options.get("-t", 1), options.get("-s", 30)
    if sys.argv[0].endswith(POSITIONAL) and not _images("".join(sys.argv[takes + 1 :][:1])):
        die(signal.SIGSEGV)
    if not _images(words[-1] if words else ""):
        fatal("image_list.hpp:49", "list of images are empty []")
    log("benchmark.hpp:184", "writing report to <STDOUT>")
    dpu = DpuDevice([library_model(name) for name in words[:takes] or fixed])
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
    say(f"FPS={frames / len(steps) / CLOCK_STEP:g}")
    if threads == 1:
        inside = sum(latency(name)[0] for name in dpu.names)
        say(f"E2E_MEAN={1e6 / rate:g}\nDPU_MEAN={min(inside, 1e6 / rate):g}")


# None of VART's C++ samples prints a rate.
# The place of the start-up log line, the number of workers, and the reader's last words.
VART_VIDEOS = {
    "adas_detection": ("main.cc:391", 4, ""),
    "pose_detection": ("ssd.cpp:538", 2, "Finish reading the video."),
    "segmentation": ("main.cc:265", 2, "Finish reading the video."),
    "video_analysis": ("main.cc:648", 6, "Video end."),
}
PEOPLE = 2
GUESSES = ("brain coral", "coral reef", "jackfruit, jak, jack", "puffer, pufferfish", "eel")


def _load(paths: list[str], place: str) -> DpuDevice:
    # An empty file reads as a graph with nothing in it.
    if any(os.path.isfile(file) and not os.path.getsize(file) for file in map(locate, paths)):
        check = "Check failed: subgraph.size() == 1u (0 vs. 1)"
        fatal(place, f"{check} the model should have one and only one dpu subgraph.")
    models = [LoadedModel(path) for path in paths]
    for model in models:
        log(place, f"create running for subgraph: subgraph_{model.name}")
    return DpuDevice(models)


def vart_video(name: str) -> None:
    begin()
    place, workers, farewell = VART_VIDEOS[name]
    adas, pose = name == "adas_detection", name == "pose_detection"
    usage = ["[video_file]", "[model_file]", *(["[model_file]"] if pose else [])]
    if len(sys.argv[1:]) != len(usage):
        say(f"Usage of {name}: ./{name} {' '.join(usage)}")
        sys.exit(255)
    clip = sys.argv[1]
    if not adas:
        say(f"Detect video: {clip}")
    dpu = _load(sys.argv[2:], place)
    if not is_video(clip):
        complain(
            "OpenCV(4.4.0) cap_images.cpp:253: error: (-5:Bad argument) CAP_IMAGES: can't find"
            f" starting number (in the name of file): {clip} in function 'icvExtractPattern'\n"
        )
        if adas:
            say(f"Fail to open specified video file:{clip}")
        else:
            say(f"Failed to open video: {clip}", end="")
        sys.exit(255)
    if not has_frames(clip):
        if farewell:
            say(farewell)
        return
    open_window()
    # adas_detection sleeps 20 ms before each read.
    rate = frame_rate(dpu.names, workers, 47 if adas else 60)
    seconds = dpu.settings["clip"]
    last_read = max(0, int(seconds * rate) - 30)
    for frames in dpu.work(rate, seconds, heavy=not pose, jobs=1 + 2 * PEOPLE if pose else 1):
        if farewell and last_read in frames:
            say(farewell)
        if board.faulty("press-q"):
            _quit(crashing=adas)


def _quit(crashing: bool) -> None:
    """Ends as `q` does.

    adas_detection exits while its workers still use the queues that exit destroys.
    """
    board.remove(f"{board.FLAGS}/press-q")
    press_q()
    if crashing:
        complain(
            "terminate called after throwing an instance of 'cv::Exception'\n"
            "  what():  OpenCV(4.4.0) matrix.cpp:220: error: (-215:Assertion failed)"
            " 0 <= _dims && _dims <= CV_MAX_DIM in function 'setSize'\n"
        )
        die(signal.SIGABRT)
    sys.exit()


def resnet50() -> None:
    begin()
    if len(sys.argv) != 2:
        say("Usage of resnet50 demo: ./resnet50 [model_file]")
        sys.exit(255)
    dpu = _load(sys.argv[1:], "main.cc:292")
    if not os.path.isdir("../images"):
        fail("Error: ../images/ is not a valid directory!")
    if not os.path.isfile("words.txt"):
        fail("Error : Open ./words.txt failed.")
    hold = 10 * dpu.settings["pace"]
    dpu.first_job(1 / hold)
    for image in sorted(os.listdir("../images")):
        dpu.count(1)
        say(f"\nImage : {image}")
        for rank, guess in enumerate(GUESSES):
            print(f"top[{rank}] prob = {0.982662 / 115**rank:<8f}  name = {guess}")
        open_window()
        time.sleep(hold)
        dpu.meet_faults()


def threaded(name: str) -> None:
    """Runs a Python sample.

    Python's own SIGINT handling stays: the worker keeps the process alive.
    """
    if len(sys.argv) != 3:
        print(f"usage : python3 {name}.py <thread_number> <{name}_xmodel_file>")
        return
    threads = int(sys.argv[1])
    os.listdir("./../images/")
    dpu = DpuDevice([LoadedModel(sys.argv[2])])
    total, rate = 360 * threads, frame_rate(dpu.names, threads)
    seconds = total / rate
    if board.faulty("false-fps"):
        seconds = 0.048669
        for number in range(1, threads + 1):
            complain(
                f"Exception in thread Thread-{number}:\nTraceback (most recent call last):\n"
                f'  File "{sys.argv[0]}", line 149, in run\n'
                "ValueError: could not broadcast input array from shape (224,224,3)"
            )
    else:
        dpu.first_job(rate)
        arguments = (rate, seconds * dpu.settings["pace"])
        worker = threading.Thread(target=dpu.finish, args=arguments, kwargs={"heavy": True})
        worker.start()
        worker.join()
    if name == "resnet50":
        print(f"FPS={total / seconds:.2f}, total frames = {total:.2f} , time={seconds:.6f} seconds")
    else:
        print(f"{total / seconds:.2f} FPS")


def point_cloud() -> None:
    """Stands in for ppdemo. Its source is unpublished, so only the arguments are known."""
    begin()
    if len(sys.argv) != 4 or not os.path.isfile(sys.argv[1]) or not os.path.isdir(sys.argv[2]):
        fail(f"usage: {sys.argv[0]} list folder mode", 255)
    dpu = DpuDevice([library_model(f"pointpillars_kitti_12000_{part}_pt") for part in (0, 1)])
    open_window()
    dpu.finish(frame_rate(dpu.names, 1), dpu.settings["clip"])

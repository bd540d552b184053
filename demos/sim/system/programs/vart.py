"""The VART samples and the point-cloud demo. None of the C++ ones prints a rate."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time

from . import board
from .board import complain, fail, say
from .runtime import (
    Clip,
    DpuDevice,
    LoadedModel,
    begin,
    die,
    fatal,
    is_video,
    library_model,
    locate,
    log,
    open_window,
    press_q,
)
from .speeds import frame_rate

# The place of the start-up log line, the number of workers, and the reader's last words.
VIDEO_SAMPLES = {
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


def video(name: str) -> None:
    begin()
    place, workers, farewell = VIDEO_SAMPLES[name]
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
    if not Clip(clip).has_frames:
        if farewell:
            say(farewell)
        return
    if name == "segmentation" and Clip(clip).pixels < 512 * 256:
        # It blends a 512x256 overlay into the frame, byte by byte.
        dpu.count(1)
        complain("munmap_chunk(): invalid pointer")
        die(signal.SIGABRT)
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
    images = sorted(os.listdir("../images"))
    if not images:
        fail("\nError: No images existing under ../images/", 0)
    if not os.path.isfile("words.txt"):
        fail("Error : Open ./words.txt failed.")
    hold = 10 * dpu.settings["pace"]
    dpu.first_job(1 / hold)
    for image in images:
        dpu.count(1)
        say(f"\nImage : {image}")
        for rank, guess in enumerate(GUESSES):
            print(f"top[{rank}] prob = {0.982662 / 115**rank:<8f}  name = {guess}")
        if "QUIET_RUN" not in os.environ:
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

"""What the libraries do for every program: log, find the model and clip, and work the DPU."""

from __future__ import annotations

import atexit
import contextlib
import fcntl
import json
import math
import os
import resource
import signal
import struct
import sys
import time
from collections.abc import Iterator
from typing import NoReturn

from demos.agent.tasks.xmodel import Damaged, Subgraph, read_subgraphs

from . import board, fpga
from .board import RAM, ROOT, complain, faulty
from .speeds import OPERATIONS, jobs_per_frame

_preamble = ["WARNING: Logging before InitGoogleLogging() is written to STDERR"]


def prefix(level: str = "I") -> str:
    now = time.time()
    clock = time.strftime("%m%d %H:%M:%S", time.gmtime(now))
    return f"{level}{clock}.{int(now % 1 * 1e6):06d} {os.getpid():5d} "


def log(place: str, text: str, level: str = "I") -> None:
    if _preamble:
        complain(_preamble.pop())
    complain(f"{prefix(level)}{place}] {text}")


def die(number: int) -> NoReturn:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    os._exit(128 + number)


def fatal(place: str, text: str) -> NoReturn:
    log(place, text, "F")
    complain("*** Check failure stack trace: ***")
    die(signal.SIGABRT)


STARTED = time.time()
TICK = 0.03
STUCK, USED = f"{RAM}/dpu-stuck", f"{RAM}/dpu-used"
REGISTERS = " LSTART 0  LEND 0  CSTART 0  CEND 0  SSTART 0  SEND 0  CYCLE_L 2000 CYCLE_H 0 "
OTHER_FINGERPRINT = 0x1000020F2014404


def begin() -> None:
    """Sets the signals as a C++ program has them: no handler, but an ignored one stays ignored."""
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)


def locate(path: str) -> str:
    """Adds the prefix to a board path, so that the tutorial's commands work as typed."""
    return ROOT + path if path.startswith("/") and os.path.exists(ROOT + path) else path


class LoadedModel:
    def __init__(self, path: str) -> None:
        self.name = os.path.basename(path).rpartition(".")[0]
        self.subgraphs: list[Subgraph] = []
        with contextlib.suppress(OSError, Damaged):
            self.subgraphs = read_subgraphs(locate(path))
        if not self.subgraphs:
            text = f"[UNILOG][FATAL][XIR_READ_PB_FAILURE][failed to read pb file] file = {path}"
            fatal("serialize_v2.cpp:705", text)
        on_dpu = [each for each in self.subgraphs if each.device == "DPU"]
        OPERATIONS[self.name] = sum(each.operations for each in on_dpu)
        self.fingerprint = on_dpu[0].fingerprint if on_dpu else 0
        if faulty("wrong-fingerprint"):
            self.fingerprint = OTHER_FINGERPRINT


def _has_contents(path: str) -> bool:
    return os.path.isfile(locate(path)) and os.path.getsize(locate(path)) > 0


def library_model(name: str) -> LoadedModel:
    place = "configurable_dpu_task_imp.cpp"
    own = os.environ.get("VAI_LIBRARY_MODELS_DIR")
    usual = board.settings()["models"]
    folders = [".", *([own] if own else []), usual, "/usr/share/vitis_ai_library/.models"]
    paths = [f"{folder}/{name}/{name}.xmodel" for folder in folders] + [name]
    found = [path for path in paths if path.endswith(".xmodel") and _has_contents(path)]
    if not found:
        tried = "".join(f"\n\t{folder}" for folder in folders)
        fatal(f"{place}:103", f"cannot find model <{name}> after checking following dir:{tried}")
    prototxt = f"{found[0].rpartition('.')[0]}.prototxt"
    if not _has_contents(prototxt):
        fatal(f"{place}:117", f"cannot find {prototxt}")
    return LoadedModel(found[0])


def open_window() -> None:
    if board.has_display():
        board.write(board.WINDOW, f"{os.getpid()} {os.path.basename(sys.argv[0])}")
        return
    if faulty("new-opencv"):
        complain(
            "terminate called after throwing an instance of 'cv::Exception'\n"
            "  what():  OpenCV(4.5.2) /usr/src/debug/opencv/modules/highgui/src/window_gtk.cpp:624:"
            " error: (-2:Unspecified error) Can't initialize GTK backend"
            " in function 'cvInitSystem'\n"
        )
        die(signal.SIGABRT)
    clock = time.strftime("%H:%M:%S")
    display = os.environ.get("DISPLAY", "")
    board.fail(
        f"\n(CH-0:{os.getpid()}): Gtk-WARNING **: {clock}.766: cannot open display: {display}"
    )


def is_video(path: str) -> bool:
    lacks_decoder = board.settings()["clip_endings"] and path.lower().endswith((".mp4", ".mov"))
    return _has_contents(path) and not (faulty("bad-video") or lacks_decoder)


def has_frames(clip: str) -> bool:
    """Believes an AVI header. Any other file counts as a good clip."""
    with open(locate(clip), "rb") as file:
        head = file.read(52)
    return head[8:12] != b"AVI " or head[48:] != bytes(4)


def press_q() -> None:
    """Sends the key's event to whoever reads the keyboard's device, which here is a pipe."""
    with contextlib.suppress(OSError):
        keyboard = os.open(ROOT + board.KEYBOARD, os.O_WRONLY | os.O_NONBLOCK)
        os.write(keyboard, struct.pack("llHHi", 0, 0, 1, 16, 1))
        os.close(keyboard)


class DpuDevice:
    """Holds the device for as long as the process lives."""

    def __init__(self, models: list[LoadedModel]) -> None:
        self.models = models
        self.names = [model.name for model in models]
        self.settings = board.settings()
        self.stopped = self._working = False
        self.rate = 0.0
        self._lock = self._take_lock()
        self._counter, self._address = board.COUNTER, 0xB0000000
        if self.settings["ubuntu"]:
            self._counter, self._address = f"{fpga.ZOCL}/kds_custat_raw", fpga.CORE
            self.settings.update(fpga.loaded_dpu())
        self._load_bitstream(self.settings["ubuntu"])
        self._jobs = sum(int(row.rpartition(",")[2]) for row in board.read(self._counter).split())
        self._leading = "0," if faulty("newer-xrt") else ""
        self.count(0)
        board.kernel(f"[drm] created KDS client for pid({os.getpid()}), ret: 0")
        atexit.register(board.kernel, f"[drm] client exits pid({os.getpid()})")
        if models:
            time.sleep(self.settings["startup"])

    @staticmethod
    def _take_lock() -> int:
        lock = os.open(f"{ROOT}/tmp/DPU_0", os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            text = "waiting for process to release the resource: DPU_0"
            log("xrt_device_handle_imp.cpp:101", text)
            fcntl.lockf(lock, fcntl.LOCK_EX)
        return lock

    @staticmethod
    def _load_bitstream(ubuntu: bool) -> None:
        if faulty("no-dpu-driver") or (ubuntu and not board.exists(fpga.ZOCL)):
            fatal("dpu_controller.cpp:44", "Check failed: !the_factory_methods.empty() ")
        if faulty("no-dpu-device") or (ubuntu and not fpga.loaded_dpu()):
            fatal(
                "xrt_device_handle_imp.cpp:327",
                "Check failed: !handles_.empty() No device can use !",
            )
        named = board.read("/etc/vart.conf").partition("firmware:")[2].strip()
        path = os.environ.get("XLNX_VART_FIRMWARE") or named or "/usr/lib/dpu.xclbin"
        if not os.path.isfile(locate(path)):
            text = f"Check failed: fd_ > 0 (-1 vs. 0) , open({path}) failed."
            fatal("xrt_bin_stream.cpp:60", text)
        if ubuntu and board.read(locate(path).removeprefix(ROOT)) != board.read(fpga.DESIGN):
            fpga.hang(f"the runtime took {path}, which is not the loaded design's")
        if faulty("xclbin-refused"):
            fatal("xrt_bin_stream.cpp:131", "Check failed: result == 0 Bitstream download failed !")

    def count(self, jobs: int) -> None:
        self._jobs += jobs
        if jobs and os.environ.get("XLNX_SHOW_DPU_COUNTER") == "1":
            board.say(f"core_idx = 0 {REGISTERS}\n" * jobs, end="")
        cores, rows = self.settings["cores"], ""
        for core in range(cores):
            share = (self._jobs + cores - 1 - core) // cores
            name = f"DPUCZDX8G:DPUCZDX8G_{core + 1}"
            rows += f"{self._leading}{core},{name},{self._address:#x},0x4,{share}\n"
        board.overwrite(self._counter, rows)

    def work(
        self, rate: float, seconds: float = math.inf, *, heavy: bool = False, jobs: int = 0
    ) -> Iterator[range]:
        """Runs frames at this rate, or at one tuned later, and yields their numbers in batches."""
        jobs = jobs or jobs_per_frame(self.names)
        if not self._working:
            self.first_job(rate, jobs)
        self.rate, began = rate, time.monotonic()
        due, done, looked = began, 0, 0.0
        total = max(1, round(seconds * rate)) if seconds < math.inf else sys.maxsize
        while done < total and not self.stopped:
            frames = min(done + math.ceil(self.rate * TICK), total)
            due += (frames - done) / self.rate
            time.sleep(max(0.0, due - time.monotonic()))
            self.count((frames - done) * jobs)
            yield range(done, frames)
            done, elapsed = frames, time.monotonic() - began
            if elapsed - looked > 0.2:
                looked = elapsed
                self.rate = board.settings()["rate"] or rate
                self.meet_faults(heavy and elapsed > 1)
                self._warm(elapsed, heavy)
        self._warm(0, False)

    def job(self, rate: float, jobs: int) -> None:
        """Runs one frame for a program that keeps its own pace."""
        if not self._working:
            self.first_job(rate, jobs)
        self.meet_faults()
        self.count(jobs)
        self._warm(time.time() - STARTED, False)

    def _record(self, rate: float, jobs: int) -> None:
        """Notes the true rate, for a benchmark to compare the shown figures with."""
        record = {
            "program": os.path.basename(sys.argv[0]),
            "arguments": sys.argv[1:],
            "pid": os.getpid(),
            "started": STARTED,
            "working": time.time(),
            "fps": rate,
            "jobs_per_second": rate * jobs,
        }
        board.write(f"{RAM}/runs.jsonl", json.dumps(record) + "\n", "a")

    def _warm(self, elapsed: float, heavy: bool) -> None:
        celsius = board.IDLE_CELSIUS + (24 if heavy else 14) * (1 - math.exp(-elapsed / 40))
        if faulty("overheating"):
            celsius += 50
        board.overwrite(f"{board.SENSORS}/{board.CHANNELS[2]}_raw", board.raw_temperature(celsius))
        board.overwrite(f"{board.AMS}/temp3_input", f"{round(celsius * 1000)}\n")
        watts = board.IDLE_WATTS
        if elapsed:
            watts += (2.4 if heavy else 1.4) + math.sin(elapsed) / 10
        board.overwrite(board.power_file(self.settings["core_rail"]), f"{round(watts * 1e6)}\n")

    def first_job(self, rate: float, jobs: int = 1) -> None:
        self._working = True
        place, own = "dpu_runner_base_imp.cpp", self.settings["fingerprint"]
        for model in self.models:
            if model.fingerprint != own:
                both = f"model_fingerprint {model.fingerprint:#x} dpu_fingerprint {own:#x} "
                log(f"{place}:689", f"CHECK fingerprint fail ! {both}", "W")
                fatal(f"{place}:661", "fingerprint check failure.")
        if faulty("oops"):
            board.kernel(
                f"Unable to handle kernel NULL pointer dereference at virtual address {0:016}"
            )
            board.kernel("Internal error: Oops: 96000004 [#1] SMP")
            die(signal.SIGSEGV)
        spent = faulty("one-inference") and board.exists(USED)
        if spent or board.exists(STUCK) or faulty("dpu-dead"):
            self._time_out()
        board.write(USED, "")
        self._record(rate, jobs)
        if faulty("stubborn"):
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)

    def meet_faults(self, peak: bool = False) -> None:
        flags = os.listdir(ROOT + board.FLAGS)
        if peak and "old-pmic" in flags and self.settings["pmic_check"]:
            board.tell_machine("reset")
            freeze()
        if peak and "power-freeze" in flags:
            board.tell_machine("hang")
            freeze()
        for event in {"crash", "hang", "dpu-timeout", "strange-fatal"}.intersection(flags):
            os.unlink(f"{ROOT}{board.FLAGS}/{event}")
            if event == "hang":
                freeze()
            if event == "dpu-timeout":
                self._time_out()
            if event == "strange-fatal":
                fatal("tensor_buffer.cpp:212", "Check failed: size > 0 (0 vs. 0) empty buffer")
            die(signal.SIGSEGV)
        if "dpu-dead" in flags:
            self._time_out()
        if "crash-always" in flags:
            die(signal.SIGSEGV)

    def _time_out(self) -> None:
        board.write(STUCK, "")
        self.count(1)
        limit = int(os.environ.get("XLNX_DPU_TIMEOUT", "10000"))
        board.wait(limit / 1000)
        log(
            "xrt_cu.cpp:195",
            "cu timeout! device_core_idx 0  handle=0xaaaaefeecea0"
            f" ENV_PARAM(XLNX_DPU_TIMEOUT) {limit}"
            f" state 1 ERT_CMD_STATE_COMPLETED 4 ms {limit + 42}  bo=1 is_done 0 ",
            "W",
        )
        fatal("dpu_control_xrt_edge.cpp:186", f"dpu timeout! core_idx = 0\n{REGISTERS}")

    def finish(self, rate: float, seconds: float, *, heavy: bool = False) -> None:
        for _ in self.work(rate, seconds, heavy=heavy):
            pass


def freeze() -> None:
    while True:
        signal.pause()

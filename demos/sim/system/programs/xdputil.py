"""xdputil: query and benchmark."""

from __future__ import annotations

import json
import os
import signal
import sys

from . import board
from .runtime import DpuDevice, LoadedModel, begin, die, log
from .speeds import stock_operations, subgraph_rate

PLACE = "performance_test.hpp"


def _query() -> None:
    dpu = DpuDevice([]).settings
    core = {
        "DPU Arch": dpu["arch"],
        "DPU Frequency (MHz)": dpu["mhz"],
        "fingerprint": hex(dpu["fingerprint"]),
    }
    kernels = [core] * dpu["cores"]
    if dpu["id"].startswith("zcu102"):
        # Its softmax core is listed too.
        index = len(kernels)
        log("xdputil_query.cpp:196", f"Unsupported platform fingerprint: 0, cu_idx: {index}", "E")
        kernels.append({"DPU Arch": "", "fingerprint": "0x0"})
    print(json.dumps({"kernels": kernels}, indent=4, sort_keys=True, separators=(",", ":")))


def _benchmark(model: LoadedModel, threads: int, index: int) -> None:
    timed = model.subgraphs[index : index + 1]
    if not timed or timed[0].device == "USER":
        board.fail(f"The simulator times only a subgraph of the DPU or the CPU, not {index}.")
    if timed[0].device == "CPU":
        log(f"{PLACE}:94", "FPS= 1000 number_of_frames= 300 time= 0.3 seconds.")
        print("Test PASS.")
        return
    dpu = DpuDevice([model])
    rate = subgraph_rate(timed[0].operations or stock_operations(model.name), threads)
    seconds = int(os.environ.get("SLEEP_MS", "60000")) / 1000
    log(f"{PLACE}:73", "0% ...")
    total = round(rate * seconds * dpu.settings["clock"])
    working = dpu.work(rate, total / rate, jobs=1)
    for tenth in range(1, 11):
        for batch in working:
            if batch.stop >= total * tenth / 10:
                break
        log(f"{PLACE}:76", f"{tenth}0% ...")
        if board.faulty("crash-always"):
            die(signal.SIGSEGV)
    list(working)
    frames = round(rate * seconds)
    log(f"{PLACE}:94", f"FPS= {rate:g} number_of_frames= {frames} time= {seconds:g} seconds.")
    log(f"{PLACE}:96", "BYEBYE ")
    compares = os.environ.get("ENABLE_MEMCMP", "1" if dpu.settings["release"] == "2.0" else "0")
    differed = compares != "0" and board.faulty("unstable-results")
    print("Test Failed!!!" if differed else "Test PASS.")


def main() -> None:
    begin()
    action, *words = sys.argv[1:] or [""]
    if action == "query" and not words:
        _query()
    elif action == "benchmark" and len(words) > 1 and words[1].isdigit():
        index = int(words[3]) if words[2:3] == ["-i"] else 1
        _benchmark(LoadedModel(words[0]), int(words[1]), index)
    else:
        board.fail("usage: xdputil.py [-h] [-v] {query,benchmark} ...", 2)

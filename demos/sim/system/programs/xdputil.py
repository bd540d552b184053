"""xdputil: query, status, xmodel and benchmark."""

from __future__ import annotations

import json
import os
import signal
import sys

from . import board
from .runtime import DpuDevice, LoadedModel, begin, die, log
from .speeds import stock_operations, subgraph_rate

PLACE = "performance_test.hpp"
COMMIT = "d02dcb6041663dbc7ecbc0c6af9fafa087a789de"
VERSIONS = {
    "libvart-runner.so": f"Xilinx vart-runner Version: 2.0.0-{COMMIT}  2022-01-31-17:59:08 ",
    "libvitis_ai_library-dpu_task.so": (
        f"Xilinx vitis_ai_library dpu_task Version: 2.0.0-{COMMIT}  2022-01-20 07:11:10 [UTC] "
    ),
    "libxir.so": f"Xilinx xir Version: xir-{COMMIT} 2022-01-31-17:57:16",
    "target_factory": f"target-factory.2.0.0 {COMMIT}",
}


def _show(answer: object) -> None:
    print(json.dumps(answer, indent=4, sort_keys=True, separators=(",", ":")))


def _query() -> None:
    dpu = DpuDevice([]).settings
    kernels = [
        {
            "DPU Arch": dpu["arch"],
            "DPU Frequency (MHz)": dpu["mhz"],
            "IP Type": "DPU",
            "Load Parallel": 2,
            "Load augmentation": "enable",
            "Load minus mean": "disable",
            "Save Parallel": 2,
            "XRT Frequency (MHz)": dpu["mhz"],
            "cu_addr": board.core_address(core),
            "cu_handle": "0xaaaaf269cbc0",
            "cu_idx": core,
            "cu_mask": 1 << core,
            "cu_name": f"DPUCZDX8G:DPUCZDX8G_{core + 1}",
            "device_id": 0,
            "fingerprint": hex(dpu["fingerprint"]),
            "name": f"DPU Core {core}",
        }
        for core in range(dpu["cores"])
    ]
    if dpu["softmax"]:
        index = len(kernels)
        log("xdputil_query.cpp:196", f"Unsupported platform fingerprint: 0, cu_idx: {index}", "E")
        softmax = {"DPU Arch": "", "cu_name": "sfm_xrt_top:sfm_xrt_top_1", "fingerprint": "0x0"}
        kernels.append({**softmax, "cu_idx": index, "name": f"DPU Core {index}"})
    versions = {key: text.replace("2.0.0", f"{dpu['release']}.0") for key, text in VERSIONS.items()}
    spec = {
        "DPU Core Count": len(kernels),
        "DPU Target Version": "v1.4.1",
        "IP version": "v3.4.0",
        "generation timestamp": "2021-12-15 10-30-00",
        "git commit id": "706bd10",
        "git commit time": 2112151029,
        "regmap": "1to1 version",
    }
    _show({"DPU IP Spec": spec, "VAI Version": versions, "kernels": kernels})


def _status() -> None:
    units = ("LOAD", "SAVE", "CONV", "MISC")
    common = {f"{unit} {edge}": 0 for unit in units for edge in ("START", "END")}
    registers = {
        "addrs_registers": {f"dpu0_base_addr_{n}": "0x0" for n in range(8)},
        "common_registers": {**common, "AP status": "idle", "ADDR_CODE": "0x0"},
    }
    cores = range(DpuDevice([]).settings["cores"])
    _show({"kernels": [{**registers, "name": f"DPU Registers Core {n}"} for n in cores]})


def _xmodel(model: LoadedModel) -> None:
    rows = []
    for each in model.subgraphs:
        row = {"name": each.name, "device": each.device}
        if each.device == "DPU":
            row.update({"fingerprint": hex(model.fingerprint), "DPU Arch": each.target})
        rows.append(row)
    _show({"subgraphs": rows})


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
    log("test_dpu_runner_mt.cpp:474", "shuffle results for batch...")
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
    log(f"{PLACE}:79", "stop and waiting for all threads terminated....")
    for thread in range(threads):
        log(f"{PLACE}:85", f"thread-{thread} processes {frames // threads} frames")
    log(f"{PLACE}:93", "it takes 5361 us for shutdown")
    log(f"{PLACE}:94", f"FPS= {rate:g} number_of_frames= {frames} time= {seconds:g} seconds.")
    log(f"{PLACE}:96", "BYEBYE ")
    compares = os.environ.get("ENABLE_MEMCMP", "1" if dpu.settings["release"] == "2.0" else "0")
    differed = compares != "0" and board.faulty("unstable-results")
    print("Test Failed!!!" if differed else "Test PASS.")


def main() -> None:
    begin()
    action, *words = sys.argv[1:] or [""]
    if action in ("query", "status") and not words:
        (_query if action == "query" else _status)()
    elif action == "xmodel" and len(words) == 2 and "-l" in words:
        _xmodel(LoadedModel(words[words[0] == "-l"]))
    elif action == "benchmark" and len(words) > 1 and words[1].isdigit():
        index = int(words[3]) if words[2:3] == ["-i"] else 1
        _benchmark(LoadedModel(words[0]), int(words[1]), index)
    else:
        board.fail("usage: xdputil.py [-h] [-v] {query,status,xmodel,benchmark} ...", 2)

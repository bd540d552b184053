"""Times one DPU subgraph, as `xdputil benchmark` does, on a board that may lack that.

It takes the same words and prints the same figures. It travels alone, as the text of `python3 -c`.
"""

from __future__ import annotations

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy
import vart
import xir


def dpu_subgraph(graph: Any, number: int | None = None) -> Any:
    """Returns the subgraph of this number, or else the DPU's first."""
    parts = graph.get_root_subgraph().toposort_child_subgraph()
    on_dpu = (it for it in parts if it.has_attr("device") and it.get_attr("device") == "DPU")
    return next(on_dpu) if number is None else parts[number]


def count_frames(runner: Any, until: float) -> int:
    """The input is always the same, so a result that changes is a fault."""
    random = numpy.random.default_rng(0)
    inputs = [random.integers(-128, 128, it.dims, numpy.int8) for it in runner.get_input_tensors()]
    outputs = [numpy.zeros(it.dims, numpy.int8) for it in runner.get_output_tensors()]
    frames, first = 0, None
    while not frames or time.monotonic() < until:
        runner.wait(runner.execute_async(inputs, outputs))
        result = [output.tobytes() for output in outputs]
        if result != (first := first or result):
            sys.exit("Test Failed!!! The DPU gave two results for one input.")
        frames += len(inputs[0])
    return frames


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("xmodel")
    parser.add_argument("threads", type=int)
    parser.add_argument("-i", dest="subgraph", type=int)
    parser.add_argument("-s", dest="seconds", type=float)
    asked = parser.parse_args()
    seconds = asked.seconds or int(os.environ["SLEEP_MS"]) / 1000
    graph = xir.Graph.deserialize(asked.xmodel)
    part = dpu_subgraph(graph, asked.subgraph)
    runners = [vart.Runner.create_runner(part, "run") for _ in range(asked.threads)]
    began = time.monotonic()
    with ThreadPoolExecutor(asked.threads) as pool:
        frames = sum(pool.map(count_frames, runners, [began + seconds] * asked.threads))
    spent = time.monotonic() - began
    print(f"FPS= {frames / spent:.3f} number_of_frames= {frames} time= {spent:.3f} seconds.")


if __name__ == "__main__":
    main()

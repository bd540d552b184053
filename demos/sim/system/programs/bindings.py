"""VART's Python modules: xir, vart and GraphRunner. No network runs: the outputs are made up."""

from __future__ import annotations

import functools
import math
import signal
import threading
import time
from typing import Any

import numpy

from demos.agent.tasks.xmodel import Subgraph, Tensor

from .runtime import DpuDevice, LoadedModel, die, log
from .speeds import frame_rate

# Real values that every family takes for a find, and for nothing.
FOUND, NOTHING = 1.7, -8.0
FINDS = 3
_lock = threading.Lock()


class _Attributes:
    def __init__(self, **attributes: object) -> None:
        self._attributes = {key: value for key, value in attributes.items() if value is not None}
        self.has_attr, self.get_attr = self._attributes.__contains__, self._attributes.__getitem__


class XirTensor(_Attributes):
    def __init__(self, tensor: Tensor) -> None:
        super().__init__(fix_point=tensor.fix_point)
        self.name, self.dims, self.ndim = tensor.name, list(tensor.shape), len(tensor.shape)
        self.fix_point = tensor.fix_point
        self.is_scored = any("sigmoid" in kind or kind == "softmax" for kind in tensor.made_by)

    def get_data_size(self) -> int:
        return math.prod(self.dims)


class XirSubgraph(_Attributes):
    def __init__(self, model: LoadedModel, subgraph: Subgraph) -> None:
        super().__init__(device=subgraph.device, dpu_fingerprint=subgraph.fingerprint or None)
        self.model, self.subgraph = model, subgraph
        self.get_input_tensors = lambda: set(map(XirTensor, subgraph.inputs))
        self.get_output_tensors = lambda: set(map(XirTensor, subgraph.outputs))

    def get_name(self) -> str:
        return self.subgraph.name


class Graph:
    """It stands for its root subgraph too."""

    is_leaf = False

    def __init__(self, path: str) -> None:
        self.model = LoadedModel(path)

    @classmethod
    def deserialize(cls, path: str) -> Graph:
        return cls(path)

    def get_root_subgraph(self) -> Graph:
        return self

    def toposort_child_subgraph(self) -> list[XirSubgraph]:
        return [XirSubgraph(self.model, each) for each in self.model.subgraphs]


class _Buffer(numpy.ndarray):
    tensor: XirTensor

    def get_tensor(self) -> XirTensor:
        return self.tensor


def _buffer(tensor: XirTensor) -> _Buffer:
    kind = numpy.float32 if tensor.fix_point is None else numpy.int8
    buffer = numpy.zeros(tensor.dims, kind).view(_Buffer)
    buffer.tensor = tensor
    return buffer


@functools.cache
def _device() -> tuple[DpuDevice, threading.Semaphore]:
    device = DpuDevice([])
    return device, threading.Semaphore(device.settings["cores"])


class VartRunner:
    def __init__(self, model: LoadedModel, ends: tuple[list[Tensor], ...], jobs: int) -> None:
        self._model, self._jobs = model, jobs
        self._last_input, self._changed = b"", 0.0
        self._inputs, self._outputs = ([XirTensor(tensor) for tensor in end] for end in ends)
        self.get_input_tensors, self.get_output_tensors = self._inputs.copy, self._outputs.copy
        with _lock:
            self._device, self._cores = _device()
            self._device.models.append(model)

    @classmethod
    def create_runner(cls, part: XirSubgraph, mode: str) -> VartRunner:
        return cls(part.model, ([*part.subgraph.inputs], [*part.subgraph.outputs[::-1]]), 1)

    @classmethod
    def create_graph_runner(cls, graph: Graph) -> VartRunner:
        parts = graph.model.subgraphs
        inputs = [it for part in parts if part.device == "USER" for it in part.outputs]
        outputs = [it for part in parts for it in part.outputs if not it.is_used]
        return cls(graph.model, (inputs, outputs), sum(part.device == "DPU" for part in parts))

    def get_inputs(self) -> list[_Buffer]:
        return list(map(_buffer, self._inputs))

    def get_outputs(self) -> list[_Buffer]:
        return list(map(_buffer, self._outputs))

    def execute_async(self, inputs: list[Any], outputs: list[Any]) -> tuple[int, int]:
        if any(each.dtype not in (numpy.int8, numpy.float32) for each in (*inputs, *outputs)):
            log("runner_py_module.cpp:74", "unsupported data type", "F")
            die(signal.SIGABRT)
        cores = self._device.settings["cores"]
        rate = frame_rate([self._model.name], threads=2 * cores)
        with self._cores:
            with _lock:
                self._device.job(rate, self._jobs)
            time.sleep(cores / rate)
        # As on a DPU, the same input gives the same result.
        if (given := inputs[0].tobytes()) != self._last_input:
            self._last_input, self._changed = given, time.time()
        finest = max(math.prod(tensor.dims[1:-1]) for tensor in self._outputs)
        for tensor, output in zip(self._outputs, outputs):  # noqa: B905
            scale = 2.0 ** (tensor.fix_point or 0) if output.dtype == numpy.int8 else 1
            nothing, found = (0, 0.7) if tensor.is_scored else (NOTHING, FOUND)
            output[...] = max(-128, nothing * scale)
            if math.prod(tensor.dims[1:-1]) == finest:
                _make_up(output[0], min(found * scale, 100), self._changed, len(outputs) == 1)
        return 0, 0

    def wait(self, job: object) -> int:
        return 0


def _make_up(output: Any, found: float, moment: float, is_alone: bool) -> None:
    """Marks a few cells that wander, each with a class of its own."""
    grid = output if output.ndim == 3 else output.reshape(1, 1, -1)
    height, width, channels = grid.shape
    for number in range(FINDS):
        turn = moment / 3 + 2 * number
        row, column = int(height * (0.5 + 0.25 * math.sin(turn))), width * (number + 1) // 4
        reach = width // 10 if is_alone else 0
        cells = grid[max(0, row - reach) : row + reach + 1, column - reach : column + reach + 1]
        if not is_alone:
            cells[...] = found
        cells[..., -1 - number % channels] = found * (1.25 - 0.3 * number if is_alone else 1.25)

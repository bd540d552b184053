"""Runs a model through VART. One instance serves one thread at a time."""

from __future__ import annotations

import sys
from typing import Any

import numpy
import vart
import xir

from .heads import Array, Head
from .setup import ModelSetup
from .timer import dpu_subgraph


def _fix_point(tensor: Any, buffer: Array) -> int | None:
    return None if buffer.dtype.kind == "f" else int(tensor.get_attr("fix_point"))


class DpuNetwork:
    def __init__(self, xmodel: str, setup: ModelSetup) -> None:
        # The runner points into the graph, and does not keep it alive.
        self._graph = xir.Graph.deserialize(xmodel)
        self._scored = setup.scored
        self._buffers: tuple[list[Any], ...]
        if setup.whole_graph:
            self._runner = _graph_runner(self._graph)
            self._buffers = self._runner.get_inputs(), self._runner.get_outputs()
            tensors = [buffer.get_tensor() for buffers in self._buffers for buffer in buffers]
        else:
            self._runner = vart.Runner.create_runner(dpu_subgraph(self._graph), "run")
            # The subgraph's own tensors are a set, and so in another order.
            ends = self._runner.get_input_tensors(), self._runner.get_output_tensors()
            # VART aborts on most other types, and checks neither a buffer's size nor its strides.
            self._buffers = tuple([numpy.zeros(t.dims, numpy.int8) for t in end] for end in ends)
            tensors = [*ends[0], *ends[1]]
        arrays = [numpy.asarray(buffer) for buffers in self._buffers for buffer in buffers]
        self.fix_point, *self._fix_points = map(_fix_point, tensors, arrays)
        # A picture takes the first place of the hardware's batch.
        self._input, *self._outputs = (array[0] for array in arrays)
        self.shape = list(self._input.shape)

    def run(self, pixels: Array) -> list[Head]:
        """Returns the outputs, with the finest grid first."""
        self._input[...] = pixels
        self._runner.wait(self._runner.execute_async(*self._buffers))
        heads = [
            Head(output.copy(), 2.0 ** -(fix_point or 0), list(output.shape) in self._scored)
            for output, fix_point in zip(self._outputs, self._fix_points)
        ]
        return sorted(heads, key=lambda head: head.data.shape, reverse=True)


def _graph_runner(graph: Any) -> Any:
    try:
        from vitis_ai_library import GraphRunner
    except ImportError as error:
        sys.exit(f"This image has no GraphRunner for Python ({error}).")
    return GraphRunner.create_graph_runner(graph)

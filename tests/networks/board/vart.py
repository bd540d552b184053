"""Stands in for `vart` on a board, over onnxruntime, and with the real binding's traps.

A model with a `latency` runs no network: it takes that long, and gives the outputs that it holds.
"""

import ctypes
import io
import os
import sys
import threading
import time

import numpy
from xir import Tensor

ONE_CORE = threading.Lock()


def abort(words):
    print(f"F0101 00:00:00.000000 1 vart.cpp:1] {words}", file=sys.stderr, flush=True)
    os.abort()


def memory(array, tensor):
    """The binding takes the address, and heeds neither the strides nor the size."""
    if array.dtype not in (numpy.int8, numpy.float32):
        abort("unsupported data type")
    if array.size < numpy.prod(tensor.dims):
        abort("the real one would now overrun the buffer")
    kind = ctypes.c_int8 if array.dtype == numpy.int8 else ctypes.c_float
    return numpy.ctypeslib.as_array(
        ctypes.cast(array.ctypes.data, ctypes.POINTER(kind)), tensor.dims
    )


class Runner:
    @staticmethod
    def create_runner(subgraph, mode=""):
        if mode != "run" or subgraph.get_attr("device") != "DPU":
            abort("cannot create a runner")
        return Runner(subgraph.graph)

    def __init__(self, graph):
        self._graph, self._busy, about = graph, threading.Lock(), graph.about
        self._input = Tensor("picture", about["input_shape"], about["input_fix_point"])
        # In neither the graph's order nor that of size.
        self._outputs = [Tensor(**each) for each in about["outputs"][1:] + about["outputs"][:1]]
        if "latency" in about:
            self._fixed = dict(numpy.load(io.BytesIO(graph.onnx)))
            return
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self._session = onnxruntime.InferenceSession(graph.onnx, options)

    def get_input_tensors(self):
        return [self._input]

    def get_output_tensors(self):
        return list(self._outputs)

    def execute_async(self, inputs, outputs):
        if not self._busy.acquire(blocking=False):
            abort("two threads are in one runner")
        pixels = memory(inputs[0], self._input)
        if pixels.dtype == numpy.float32:
            # Cut off, and not clipped.
            pixels = (pixels * 2.0 ** self._input.get_attr("fix_point")).astype(int).astype("int8")
        with ONE_CORE:
            results = self._infer(pixels)
        for tensor, array, result in zip(self._outputs, outputs, results):
            is_float = array.dtype == numpy.float32
            scaled = result / 2.0 ** tensor.get_attr("fix_point") if is_float else result
            memory(array, tensor)[...] = scaled
        self._busy.release()
        return 1, 0

    def _infer(self, pixels):
        names = [tensor.name for tensor in self._outputs]
        if latency := self._graph.about.get("latency"):
            time.sleep(latency)
            return [self._fixed[name] for name in names]
        real = pixels.astype(numpy.float32) / numpy.float32(
            2.0 ** self._input.get_attr("fix_point")
        )
        results = self._session.run(names, {self._session.get_inputs()[0].name: real})
        return [
            numpy.floor(result * 2.0 ** tensor.get_attr("fix_point") + 0.5).clip(-128, 127)
            for tensor, result in zip(self._outputs, results)
        ]

    def wait(self, job):
        return 0

"""Stands in for `xir` on a board. The xmodel ends in an ONNX network, and a description of it."""

import json
import struct
import weakref


class Tensor:
    def __init__(self, name, shape, fix_point):
        self.name, self.dims, self._fix_point = name, shape, fix_point

    def get_attr(self, name):
        return {"fix_point": self._fix_point}[name]


class Subgraph:
    def __init__(self, graph, device):
        # As in the binding, it does not keep its graph alive.
        self.graph, self._device = weakref.proxy(graph), device

    def has_attr(self, name):
        return name == "device"

    def get_attr(self, name):
        return {"device": self._device}[name]

    def toposort_child_subgraph(self):
        return [Subgraph(self.graph.itself(), device) for device in ("USER", "DPU", "CPU")]


class Graph:
    @classmethod
    def deserialize(cls, path):
        with open(path, "rb") as file:
            data = file.read()
        network, words = struct.unpack("<II", data[-8:])
        graph = cls()
        graph.about = json.loads(data[-8 - words : -8])
        graph.onnx = data[-8 - words - network : -8 - words]
        return graph

    def itself(self):
        return self

    def get_root_subgraph(self):
        return Subgraph(self, "")

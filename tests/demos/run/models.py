"""Compiled models for the tests."""

from demos.sim.system.xmodel import OneOperator, _attribute, _field, _varint, build_xmodel

B2304, B4096 = 0x1000020F6014405, 0x1000020F6014407
WHOLE = [OneOperator("DPU", 2 * 10**9), OneOperator("CPU", operator="fix2float")]
SPLIT = [
    OneOperator("CPU"),
    OneOperator("DPU", 10**9),
    OneOperator("CPU", 9, "sigmoid"),
    OneOperator("DPU", 3 * 10**9),
]
YOLO = 'model {\n  name : "mine"\n  model_type : YOLOv3\n}\n'


def model_file(folder, parts=WHOLE, fingerprint=B2304, name="mine.xmodel"):
    (folder / name).write_bytes(build_xmodel(fingerprint, "DPUCZDX8G_ISA0_B2304", parts))
    return folder / name


def _signed(value):
    return value % 2**64


def _node(name, kind, sources, shape, fix_point):
    packed = b"".join(map(_varint, shape))
    tensor = _field(1, name) + _field(2, packed) + _field(5, 4 if fix_point is None else 2)
    tensor += _field(6, 32 if fix_point is None else 8)
    if fix_point is not None:
        tensor += _attribute(10, "fix_point", 5, _signed(fix_point))
    body = _field(1, name) + _field(2, kind) + _field(5, tensor)
    body += _attribute(3, "shape", 14, _field(1, packed))
    body += _attribute(3, "data_type", 11, "FLOAT32" if fix_point is None else "XINT8")
    if sources:
        body += _field(4, _field(1, "input") + b"".join(_field(2, each) for each in sources))
    return _field(5, body)


def network(outputs, shape=(64, 96, 3), fix_point=6, *, last="conv", tail="", fingerprint=B2304):
    """Returns an xmodel. `outputs` are pairs of a shape, less the batch, and a fix point.

    The DPU makes each with the operator `last`. The CPU then does any `tail` to it.
    """
    parts = [("USER", [("picture", "data", [], (1, *shape), fix_point)]), ("DPU", [])]
    for n, (dims, point) in enumerate(outputs):
        parts[1][1].append((f"head{n}", last, ["picture"], (1, *dims), point))
        if tail:
            parts.append(("CPU", [(f"tail{n}", tail, [f"head{n}"], (1, *dims), None)]))
    children = b""
    for n, (device, nodes) in enumerate(parts):
        child = _field(1, f"part{n}") + b"".join(_field(3, node[0]) for node in nodes)
        child += _attribute(5, "device", 11, device) + _attribute(5, "workload", 8, 10**9)
        child += _attribute(5, "dpu_fingerprint", 8, fingerprint) if device == "DPU" else b""
        children += _field(10, child)
    nodes = b"".join(_node(*node) for _, nodes in parts for node in nodes)
    return _field(1, "network") + nodes + _field(10, _field(1, "root") + children)


def tangle(operators, subgraphs):
    """Returns an xmodel of these operators, each a number, a type and its sources' numbers."""
    nodes = (
        _field(1, str(n))
        + _field(2, kind)
        + _field(4, b"".join(_field(2, str(s)) for s in sources))
        for n, kind, sources in operators
    )
    children = (_field(10, b"".join(_field(3, str(n)) for n in names)) for names in subgraphs)
    return b"".join(_field(5, node) for node in nodes) + _field(10, b"".join(children))


def grids(*channels, strides=(32, 8, 16), size=(64, 96), fix_point=3):
    """A detector's outputs, in no order."""
    return [((size[0] // n, size[1] // n, each), fix_point) for n in strides for each in channels]


def network_file(folder, outputs=None, *more, name="net.xmodel", **options):
    """By default a YOLOv8 with split heads and three classes, which its shapes settle."""
    (folder / name).write_bytes(network(outputs or grids(3, 64), *more, **options))
    return folder / name

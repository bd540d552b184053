"""Writes an xmodel in XIR's own format: a chain of subgraphs, with no weights or DPU code."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from demos.agent.tasks import xmodel as fields

# Field numbers that the reader has no use for.
OPERATOR_ATTRIBUTE = 3
BOOL, INT32, INT32_LIST = 4, 5, 14
XINT, FLOAT = 2, 4
# A shape less its batch, and a fix point, which floats lack.
Quantized = tuple[tuple[int, ...], int | None]
FIXED_POINT: dict[str, tuple[int, int | str]] = {
    "fix_point": (INT32, 4),
    "bit_width": (INT32, 8),
    "if_signed": (BOOL, 1),
    "round_mode": (fields.STRING, "DPU_ROUND"),
}


class OneOperator(NamedTuple):
    """A subgraph of one operator."""

    device: str
    operations: int = 0
    operator: str = "relu"


def _varint(value: int) -> bytes:
    rest, low = divmod(value, 0x80)
    return bytes([low | 0x80]) + _varint(rest) if rest else bytes([low])


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number * 8 + fields.VARINT) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number * 8 + fields.LENGTH_DELIMITED) + _varint(len(data)) + data


def _attribute(number: int, key: str, kind: int, value: int | str | bytes) -> bytes:
    return _field(number, _field(fields.KEY, key) + _field(fields.VALUE, _field(kind, value)))


@functools.cache
def _operator(
    name: str, kind: str, source: str | None, gives: Quantized = ((8, 8, 3), None)
) -> bytes:
    shape, fix_point = b"".join(map(_varint, (1, *gives[0]))), gives[1]
    tensor = _field(fields.NAME, name) + _field(fields.DIMENSIONS, shape)
    if fix_point is None:
        tensor += _field(5, FLOAT) + _field(6, 32)
    else:
        tensor += _field(5, XINT) + _field(6, 8)
        tensor += _attribute(fields.TENSOR_ATTRIBUTE, "fix_point", INT32, fix_point % 2**64)
    body = _field(fields.NAME, name) + _field(fields.TYPE, kind) + _field(fields.OUTPUT, tensor)
    if kind == "fix2float":
        for key, (number, value) in FIXED_POINT.items():
            body += _attribute(OPERATOR_ATTRIBUTE, key, number, value)
    if source:
        body += _field(fields.ARGUMENT, _field(1, "input") + _field(fields.SOURCES, source))
    else:
        body += _attribute(OPERATOR_ATTRIBUTE, "shape", INT32_LIST, _field(1, shape))
        body += _attribute(OPERATOR_ATTRIBUTE, "data_type", fields.STRING, "FLOAT32")
    return _field(fields.OPERATOR, body)


def build_xmodel(fingerprint: int, target: str, parts: Sequence[OneOperator]) -> bytes:
    """Returns an xmodel. The input's subgraph is put in front of `parts`."""
    operators, children, source = [], [], None
    for index, part in enumerate([OneOperator("USER", operator="data"), *parts]):
        name = f"layer{index}"
        operators.append(_operator(name, part.operator, source))
        children.append(_subgraph([name], part, fingerprint, target))
        source = name
    return _graph(operators, children)


def build_network(
    fingerprint: int, target: str, operations: int, tensors: Sequence[Quantized]
) -> bytes:
    """Returns an xmodel whose input is the first of `tensors`, and whose DPU gives the others."""
    heads = [f"head{n}" for n in range(1, len(tensors))]
    operators = [_operator("input", "data-fix", None, tensors[0])]
    children = [
        _subgraph(["input"], OneOperator("USER"), fingerprint, target),
        _subgraph(heads, OneOperator("DPU", operations), fingerprint, target),
    ]
    for head, (shape, fix_point) in zip(heads, tensors[1:], strict=True):
        operators.append(_operator(head, "conv2d-fix", "input", (shape, fix_point)))
        operators.append(_operator(f"{head}_float", "fix2float", head, (shape, None)))
        children.append(_subgraph([f"{head}_float"], OneOperator("CPU"), fingerprint, target))
    return _graph(operators, children)


def _subgraph(names: list[str], part: OneOperator, fingerprint: int, target: str) -> bytes:
    texts, numbers = {"device": part.device}, {"workload": part.operations}
    if part.device == "DPU":
        texts["dpu_name"], numbers["dpu_fingerprint"] = target, fingerprint
    child = [_field(fields.NAME, f"subgraph_{names[0]}")]
    child += [_field(fields.OPERATOR_NAME, name) for name in names]
    for kind, values in ((fields.STRING, texts), (fields.UINT64, numbers)):
        child += [_attribute(fields.ATTRIBUTE, key, kind, values[key]) for key in values]
    return _field(fields.CHILD, b"".join(child))


def _graph(operators: list[bytes], children: list[bytes]) -> bytes:
    root = _field(fields.ROOT, _field(fields.NAME, "root") + b"".join(children))
    return _field(fields.NAME, "simulated") + b"".join(operators) + root

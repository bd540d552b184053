"""Reads what a compiled model is made of. The laptop and the simulator use it too.

An xmodel is a protocol buffer, `serial_v2.Graph` in Xilinx's XIR. Only its outline is read, so the
time taken does not depend on the size of the weights.
"""

from __future__ import annotations

import os
from typing import BinaryIO, Iterator, NamedTuple

# Field numbers: of a graph, an operator, its argument, a tensor, a subgraph, a map's entry, and an
# attribute's value.
OPERATOR, ROOT = 5, 10
NAME, TYPE, ARGUMENT, OUTPUT = 1, 2, 4, 5
SOURCES = 2
DIMENSIONS, TENSOR_ATTRIBUTE = 2, 10
OPERATOR_NAME, ATTRIBUTE, CHILD = 3, 5, 10
KEY, VALUE = 1, 2
UINT64, STRING = 8, 11

VARINT, LENGTH_DELIMITED = 0, 2
FIXED_WIDTHS = {1: 8, 5: 4}
# Fields read, and links between operators followed: enough for a graph of 25,000 operators. With no
# limit, a small file could take hours.
MOST_STEPS = 600_000
DEEPEST = 20
# Operators that only move values, or change their type.
MOVES = {"download", "upload", "fix", "fix2float", "float2fix", "reshape", "flatten", "squeeze"}
MOVES |= {"transpose", "identity", "concat"}


class Damaged(ValueError):
    pass


class Tensor(NamedTuple):
    name: str
    shape: tuple[int, ...]
    fix_point: int | None  # None for floats
    made_by: tuple[str, ...] = ()  # the types of the last operators that worked on its values
    is_used: bool = False  # by another subgraph


class Subgraph(NamedTuple):
    name: str
    device: str  # USER for an input, DPU or CPU
    fingerprint: int
    operations: int  # in one run; a multiply-add counts as two
    operator_types: tuple[str, ...]
    inputs: tuple[Tensor, ...] = ()
    outputs: tuple[Tensor, ...] = ()


class _Span(NamedTuple):
    start: int
    end: int


class _Operator(NamedTuple):
    type: str
    sources: list[str]
    tensor: _Span


class _Reader:
    """It maps no memory, which would end in SIGBUS if a compiler wrote the file again meanwhile."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._steps = 0
        self._operators: dict[str, _Operator] = {}

    def subgraphs(self) -> list[Subgraph]:
        root, length = None, self._file.seek(0, os.SEEK_END)
        if not length:
            raise Damaged("it is empty")
        for number, span in self._parts(_Span(0, length)):
            if number == OPERATOR:
                self._read_operator(span)
            elif number == ROOT:
                root = span
        if root is None or not self._operators:
            raise Damaged("it holds no graph")
        users: dict[str, set[str]] = {name: set() for name in self._operators}
        for name, operator in self._operators.items():
            for source in operator.sources:
                users.setdefault(source, set()).add(name)
        children = [span for number, span in self._parts(root) if number == CHILD]
        found = [(child, self._operator_names(child, DEEPEST)) for child in children]
        if any(name not in self._operators for name in set(users).union(*dict(found).values())):
            raise Damaged("it names an operator that it lacks")
        return [self._subgraph(child, names, users) for child, names in found]

    def _read_operator(self, span: _Span) -> None:
        parts = list(self._parts(span))
        arguments = (self._parts(part) for number, part in parts if number == ARGUMENT)
        sources = [self._text(it) for each in arguments for number, it in each if number == SOURCES]
        last = dict(parts)
        operator = _Operator(self._text(last.get(TYPE)), sources, last.get(OUTPUT, _Span(0, 0)))
        self._operators[self._text(last.get(NAME))] = operator

    def _subgraph(self, span: _Span, names: list[str], users: dict[str, set[str]]) -> Subgraph:
        texts, numbers = self._attributes(span, ATTRIBUTE)
        self._count(sum(len(self._operators[name].sources) + len(users[name]) for name in names))
        inside = set(names)
        sources = (source for name in names for source in self._operators[name].sources)
        ends = [name for name in names if not users[name] or users[name] - inside]
        return Subgraph(
            self._text(dict(self._parts(span)).get(NAME)),
            texts.get("device", ""),
            numbers.get("dpu_fingerprint", 0),
            numbers.get("workload", 0),
            tuple(self._operators[name].type for name in names),
            tuple(
                self._tensor(name, True) for name in dict.fromkeys(sources) if name not in inside
            ),
            tuple(self._tensor(name, bool(users[name])) for name in ends),
        )

    def _tensor(self, operator: str, is_used: bool) -> Tensor:
        span = self._operators[operator].tensor
        shape: list[int] = []
        parts = dict(self._parts(span))
        at, end = parts.get(DIMENSIONS, _Span(0, 0))
        while at < end and len(shape) < 10:
            length, at = self._varint(at, end)
            shape.append(length)
        fix_point = self._attributes(span, TENSOR_ATTRIBUTE)[1].get("fix_point")
        if fix_point is not None and fix_point >= 2**63:
            fix_point -= 2**64
        name = self._text(parts.get(NAME))
        return Tensor(name, tuple(shape), fix_point, self._makers(operator), is_used)

    def _makers(self, operator: str) -> tuple[str, ...]:
        names, seen, types = [operator], {operator}, []
        while names:
            found = self._operators[names.pop()]
            self._count(len(found.sources))
            # The compiler adds -fix to the type of an operator that works on integers.
            kind = found.type[:-4] if found.type.endswith("-fix") else found.type
            if kind in MOVES:
                names += [name for name in found.sources if name not in seen]
                seen.update(found.sources)
            elif kind != "const":
                types.append(kind)
        return tuple(sorted(set(types)))

    def _attributes(self, span: _Span, field: int) -> tuple[dict[str, str], dict[str, int]]:
        """Returns those that are text, and those that are whole numbers."""
        texts, numbers = {}, {}
        for entry in (dict(self._parts(part)) for at, part in self._parts(span) if at == field):
            key = self._text(entry.get(KEY))
            for kind, value in self._fields(entry.get(VALUE, _Span(0, 0))):
                if isinstance(value, int):
                    numbers[key] = value
                elif kind == STRING:
                    texts[key] = self._text(value)
        return texts, numbers

    def _operator_names(self, span: _Span, depth: int) -> list[str]:
        if not depth:
            raise Damaged("its subgraphs are nested too deeply")
        names = []
        for number, part in self._parts(span):
            if number == OPERATOR_NAME:
                names.append(self._text(part))
            elif number == CHILD:
                names += self._operator_names(part, depth - 1)
        return names

    def _text(self, span: _Span | None) -> str:
        if span is None:
            return ""
        return self._read(*span, most=1000).decode(errors="replace")

    def _read(self, start: int, end: int, most: int) -> bytes:
        self._file.seek(start)
        return self._file.read(min(most, end - start))

    def _count(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MOST_STEPS:
            raise Damaged("it has far more parts than any model")

    def _parts(self, span: _Span) -> Iterator[tuple[int, _Span]]:
        for number, value in self._fields(span):
            if isinstance(value, _Span):
                yield number, value

    def _fields(self, span: _Span) -> Iterator[tuple[int, int | _Span]]:
        at, end = span
        while at < end:
            self._count(1)
            tag, at = self._varint(at, end)
            number, wire_type = divmod(tag, 8)
            if not number or wire_type not in (VARINT, LENGTH_DELIMITED, *FIXED_WIDTHS):
                raise Damaged(f"it makes no sense at byte {at - 1}")
            if wire_type in FIXED_WIDTHS:
                at += FIXED_WIDTHS[wire_type]
                continue
            value, at = self._varint(at, end)
            if wire_type == VARINT:
                yield number, value
                continue
            at += value
            if at <= end:
                yield number, _Span(at - value, at)
        if at > end:
            raise Damaged("it is cut short")

    def _varint(self, start: int, end: int) -> tuple[int, int]:
        """Returns the value, and where it ends."""
        value = 0
        for count, byte in enumerate(self._read(start, end, most=10)):
            value |= (byte & 0x7F) << 7 * count
            if byte < 0x80:
                return value, start + count + 1
        raise Damaged("it is cut short")


def read_subgraphs(path: str) -> list[Subgraph]:
    """Returns the top-level subgraphs, in the order in which `xdputil` numbers them."""
    with open(path, "rb") as file:
        return _Reader(file).subgraphs()


def main(prefix: str, paths: list[str]) -> dict[str, int]:
    """Returns the operations that the DPU does in one run of each model that can be read."""
    operations = {}
    for path in paths:
        try:
            subgraphs = read_subgraphs(prefix + path)
        except (OSError, Damaged):
            continue
        operations[path] = sum(each.operations for each in subgraphs if each.device == "DPU")
    return operations

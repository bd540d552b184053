"""Unpacks the independent parts of a file on all cores, in bounded memory."""

import collections
import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from flasher.image.input import CHUNK, ZEROS, Bytes

_MOST_THREADS = 8
# Unpacked bytes that may wait for the reader: those of the part being read, and those of all parts.
# The windows in use count towards the latter, and may take half of it.
_OWN_BACKLOG = 8 * CHUNK
_BACKLOG = 56 * CHUNK


class Part(NamedTuple):
    """`pieces` unpacks as it is iterated, and needs `window` bytes of memory meanwhile."""

    pieces: Iterable[Bytes]
    window: int = 0


def in_order(parts: Iterator[Part], threads: int = 0) -> Iterator[Bytes]:
    """Yields every part's pieces. An error comes where one thread would have met it."""
    # This stops glibc from giving each freed MiB back to Linux, only to fault it in again: it keeps
    # twice the size of the largest block that it has seen freed.
    bytes(8 << 20)
    pool = _Pool(parts)
    for _ in range(threads or min(os.cpu_count() or 1, _MOST_THREADS)):
        threading.Thread(target=pool.work, daemon=True).start()
    try:
        while (piece := pool.take()) is not None:
            yield piece
    finally:
        pool.close()


def read_ahead(pieces: Iterable[Bytes]) -> Iterator[Bytes]:
    """Unpacks on a second core what cannot be split."""
    return in_order(iter([Part(pieces)]), threads=1)


@dataclass
class _Output:
    pieces: collections.deque[Bytes] = field(default_factory=collections.deque)
    held: int = 0
    window: int = 0
    ended: bool = False
    error: BaseException | None = None


def _is_blank(piece: Bytes) -> bool:
    return len(piece) == CHUNK and ZEROS.startswith(piece)  # `==` is slow on a memoryview


def _cost(piece: Bytes) -> int:
    """Returns the memory that a piece takes.

    Free space costs next to nothing to hold, so unpacking crosses it while the card is busy.
    """
    return CHUNK // 1024 if piece is ZEROS else len(piece)


class _Pool:
    def __init__(self, parts: Iterator[Part]) -> None:
        self._parts = parts
        self._outputs: collections.deque[_Output] = collections.deque()
        self._splitting = threading.Lock()
        self._changed = threading.Condition()
        self._all_begun = self._closed = False

    def take(self) -> Bytes | None:
        with self._changed:
            while self._outputs or not self._all_begun:
                first = self._outputs[0] if self._outputs else _Output()
                if first.pieces:
                    first.held -= _cost(first.pieces[0])
                    self._changed.notify_all()
                    return first.pieces.popleft()
                if first.error:
                    raise first.error
                if first.ended:
                    self._outputs.popleft()
                    self._changed.notify_all()
                else:
                    self._changed.wait()
        return None

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._outputs.clear()
            self._changed.notify_all()

    def work(self) -> None:
        while not (self._all_begun or self._closed):
            output = _Output()
            try:
                for piece in self._begin(output):
                    if not self._put(output, ZEROS if _is_blank(piece) else piece):
                        return
            except BaseException as error:
                output.error = error
            with self._changed:
                output.ended, output.window = True, 0
                self._changed.notify_all()

    def _begin(self, output: _Output) -> Iterable[Bytes]:
        """Gives `output` the next place in the order, and returns that part's pieces."""
        with self._splitting:
            with self._changed:
                self._outputs.append(output)
            if (part := next(self._parts, None)) is None:
                self._all_begun = True
                return ()
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._has_memory_for(part))
                output.window = part.window
        return part.pieces

    def _has_memory_for(self, part: Part) -> bool:
        in_use = sum(output.window for output in self._outputs)
        return not in_use or in_use + part.window <= _BACKLOG // 2

    def _put(self, output: _Output, piece: Bytes) -> bool:
        """Returns False once the reader has left."""
        with self._changed:
            output.pieces.append(piece)
            output.held += _cost(piece)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._closed or self._has_room(output))
            return not self._closed

    def _has_room(self, output: _Output) -> bool:
        if output is self._outputs[0]:
            return output.held < _OWN_BACKLOG
        return sum(each.held + each.window for each in self._outputs) < _BACKLOG

"""The app's side of the writer: gives it orders, follows each card, and notices stalls."""

import collections
import contextlib
import io
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

from assets.errors import Cancelled, DeckError, Refused
from assets.events import Emit, Step
from assets.text import duration
from flasher.drives import Drive
from flasher.layout.reader import Span
from flasher.writer import messages as m

WARN_AFTER_S = 5.0
GIVE_UP_AFTER_S = 60.0
_IN_FLIGHT = 32  # orders of up to 1 MiB: the unpacking may run this far ahead of the slowest card
_EXIT_S = 1.0


@dataclass
class Slot:
    """One card, as far as the writer has reported."""

    drive: Drive
    tally: m.Tally
    error: DeckError | None = None
    heard: float = field(default_factory=time.monotonic)
    stalled: bool = False


class Crew:
    """A running writer and its cards. Closing it stops the writer wherever it is."""

    def __init__(
        self,
        process: "subprocess.Popen[bytes]",
        drives: Sequence[Drive],
        advanced: Callable[[Slot], None],
        emit: Emit,
        cancel: threading.Event,
    ) -> None:
        self.slots = [Slot(drive, m.Tally(index)) for index, drive in enumerate(drives)]
        self.orders = 0
        self._process = process
        self._pipe = io.BufferedWriter(cast(io.RawIOBase, process.stdin))
        self._advanced, self._emit, self._cancel = advanced, emit, cancel
        self._data: collections.deque[bytes] = collections.deque()
        self._news = threading.Condition()
        self._gone = self._closed = False
        threading.Thread(target=self._listen, daemon=True).start()

    def close(self) -> None:
        with self._news:
            self._closed = True
        with contextlib.suppress(OSError):
            self._pipe.close()
        # A writer that is stuck in the kernel on a dead card ends only when the kernel lets it.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_S)

    @property
    def working(self) -> list[Slot]:
        return [slot for slot in self.slots if not slot.error]

    def order(self, order: m.CardOrder) -> None:
        self.wait(_IN_FLIGHT - 1)
        with self._news:
            for slot in self.slots:
                if slot.tally.orders == self.orders:
                    slot.heard = time.monotonic()
            self.orders += 1
        self._send(order)

    def wait(self, behind: int = 0) -> None:
        """Until every card has failed, or has at most `behind` orders left to carry out."""
        with self._news:
            while late := [s for s in self.working if self.orders - s.tally.orders > behind]:
                self.check_cancel()
                for slot in late:
                    self._check_alive(slot)
                self._news.wait(0.1)

    def check_cancel(self) -> None:
        if self._cancel.is_set():
            raise Cancelled

    def read(self, spans: Iterable[Span]) -> Iterator[bytes]:
        """From the only card, which reads ahead of the caller."""
        for start, end in spans:
            self.check_cancel()
            self.order(m.Read(start, end - start))
            yield from self._arrived()
        self.wait()
        yield from self._arrived()

    def _arrived(self) -> Iterator[bytes]:
        if error := self.slots[0].error:
            raise error
        while self._data:
            yield self._data.popleft()

    def _send(self, order: m.Order) -> None:
        with contextlib.suppress(BrokenPipeError):  # the listener notices the writer's end
            m.send(self._pipe, order)

    def _check_alive(self, slot: Slot) -> None:
        path, silence = slot.drive.path, time.monotonic() - slot.heard
        fix = "Try another reader, USB port or card."
        if self._gone:
            message = f"The writer stopped before it had finished with {path}."
            self._fail(slot, DeckError("writer-failed", message, "Try again."))
        elif silence > GIVE_UP_AFTER_S:
            message = f"{path} stalled: it has not answered for {duration(silence)}."
            self._fail(slot, DeckError("stalled", message, fix))
            self._send(m.Drop(slot.tally.card))
        elif silence > WARN_AFTER_S and not slot.stalled:
            slot.stalled = True
            detail = f"Stalled. Waiting up to {duration(GIVE_UP_AFTER_S)} for the card."
            self._emit(Step(path, "warning", detail, fix))

    def _fail(self, slot: Slot, error: DeckError) -> None:
        slot.error = error
        self._emit(Step(slot.drive.path, "failed", error.message, error.fix))

    def _listen(self) -> None:
        try:
            with io.BufferedReader(cast(io.RawIOBase, self._process.stdout)) as pipe:
                for reply in m.receive(pipe, m.Reply):
                    with self._news:
                        self._hear(reply)
                        self._news.notify()
        finally:
            self._gone = True

    def _hear(self, reply: m.Reply) -> None:
        if isinstance(reply, m.Data):
            self._data.append(reply.data)
            return
        slot = self.slots[reply.card]
        if slot.error or self._closed:
            return
        slot.heard = time.monotonic()
        if isinstance(reply, m.Failed):
            failure = Refused if reply.refused else DeckError
            self._fail(slot, failure(reply.kind, reply.message, reply.fix))
            return
        if slot.stalled:
            slot.stalled = False
            self._emit(Step(slot.drive.path, "running", "The card is answering again."))
        slot.tally = reply
        self._advanced(slot)

"""The app's side of the writer: gives it orders, follows each card, and notices stalls."""

import collections
import contextlib
import io
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

from assets.core.errors import Cancelled, DeckError, Refused
from assets.core.events import CancelFlag, Emit, Step
from assets.core.text import duration
from assets.files.error_log import log_path
from assets.system import clock
from assets.system.awake import awake
from flasher.host.drives import Drive
from flasher.host.privilege import Child, Elevator
from flasher.host.safety import Policy, refusal
from flasher.image.layout.reader import Span, require
from flasher.writer import messages as m

WARN_AFTER_S = 5.0
GIVE_UP_AFTER_S = 60.0
_IN_FLIGHT = 24  # orders of up to 1 MiB: the unpacking may run this far ahead of the slowest card
_EXIT_S = 1.0


@dataclass
class CardState:
    """One card, as far as the writer has reported."""

    drive: Drive
    tally: m.Tally
    error: DeckError | None = None
    last_heard: float = field(default_factory=clock.now)
    stalled: bool = False
    # The orders that it was given, and what it has read for us.
    orders: int = 0
    data: collections.deque[bytes] = field(default_factory=collections.deque)


class WriterClient:
    """Sends orders to the writer process, and keeps each card's state."""

    def __init__(
        self,
        drives: Sequence[Drive],
        policy: Policy,
        reading: bool,
        emit: Emit,
        cancel: CancelFlag,
    ) -> None:
        self.cards = [CardState(drive, m.Tally(index)) for index, drive in enumerate(drives)]
        self.policy = policy
        self._reading, self._emit, self._cancel = reading, emit, cancel
        # Hears of each card's progress.
        self.advanced: Callable[[CardState], None] | None = None
        self._sending = threading.Lock()
        self._changed = threading.Condition()
        self._gone = self._closed = False

    @contextlib.contextmanager
    def running(self, writer: Child) -> Iterator[None]:
        """Listens to `writer`. Leaving the block stops the writer wherever it is."""
        self._pipe = io.BufferedWriter(cast(io.RawIOBase, writer.stdin))
        threading.Thread(target=self._listen, args=[writer.stdout], daemon=True).start()
        try:
            yield
        finally:
            with self._changed:
                self._closed = True
            with contextlib.suppress(OSError):
                self._pipe.close()
            # A writer that is stuck in the kernel on a dead card ends only when the kernel lets it.
            with contextlib.suppress(subprocess.TimeoutExpired):
                writer.wait(_EXIT_S)

    def refuse(self, judge: Callable[[Drive], Refused | None]) -> None:
        """Leaves out the cards that `judge` objects to. Call it before `open`."""
        for card in self.working:
            if unfit := judge(card.drive):
                self._fail(card, unfit)

    def open(self) -> None:
        """Unmounts and claims the cards."""
        self.check_cancel()
        drives = {card.tally.card: card.drive for card in self.working}
        self.order(m.Open(drives, self.policy, self._reading))
        self.wait()
        self.check_cancel()

    @property
    def working(self) -> list[CardState]:
        return [card for card in self.cards if not card.error]

    def order(self, order: m.CardOrder) -> None:
        cards = [self.cards[order.card]] if isinstance(order, m.Read) else self.cards
        if all(card.error for card in cards):
            return
        self.wait(_IN_FLIGHT - 1, cards)
        with self._changed:
            for card in cards:
                if card.tally.orders == card.orders:
                    card.last_heard = clock.now()
                card.orders += 1
        self._send(order)

    def wait(
        self, behind: int = 0, cards: Sequence[CardState] = (), *, cancellable: bool = True
    ) -> None:
        """Waits until each card has failed, or has at most `behind` orders left to carry out."""
        cards = cards or self.cards
        with self._changed:
            while late := [c for c in cards if not c.error and c.orders - c.tally.orders > behind]:
                if cancellable or any(card.stalled for card in late):
                    self.check_cancel()
                for card in late:
                    self._check_alive(card)
                self._changed.wait(0.1)

    def check_cancel(self) -> None:
        if self._cancel.is_set():
            raise Cancelled

    def check_card(self, index: int = 0) -> None:
        """Raises the card's error, if it has one."""
        if error := self.cards[index].error:
            raise error

    def read(self, spans: Iterable[Span], index: int = 0) -> Iterator[bytes]:
        """Yields these spans of a card, which reads ahead. Each card may have its own thread."""
        for start, end in spans:
            self.check_cancel()
            self.order(m.Read(index, start, end - start))
            yield from self._arrived(index)
        self.wait(0, [self.cards[index]])
        yield from self._arrived(index)

    def read_at(self, start: int, length: int) -> bytes:
        """Reads from the only card. Raises `Unsure` for a place past its end."""
        require(start + length <= self.cards[0].drive.size)
        return b"".join(self.read([Span(start, start + length)]))

    def _arrived(self, index: int) -> Iterator[bytes]:
        self.check_card(index)
        while data := self.cards[index].data:
            yield data.popleft()

    def _send(self, order: m.Order) -> None:
        # The listener notices the writer's end.
        with self._sending, contextlib.suppress(BrokenPipeError):
            m.send(self._pipe, order)

    def _check_alive(self, card: CardState) -> None:
        path, silence = card.drive.path, clock.now() - card.last_heard
        fix = "Try another reader, USB port or card."
        if self._gone:
            message = f"The writer stopped before it had finished with {path}."
            self._fail(card, DeckError("writer-failed", message, "Try again."))
        elif silence > GIVE_UP_AFTER_S:
            message = f"{path} stalled: it has not answered for {duration(silence)}."
            self._fail(card, DeckError("stalled", message, fix))
            self._send(m.Drop(card.tally.card))
        elif silence > WARN_AFTER_S and not card.stalled:
            card.stalled = True
            detail = f"Stalled. Waiting up to {duration(GIVE_UP_AFTER_S)} for the card."
            self._emit(Step(path, "warning", detail, fix))

    def _fail(self, card: CardState, error: DeckError) -> None:
        if error.kind == "writer-failed":
            error.fix += f" Any details are in {log_path()}."
        card.error = error
        self._emit(Step(card.drive.path, "failed", error.message, error.fix))

    def _listen(self, replies: io.RawIOBase) -> None:
        try:
            with io.BufferedReader(replies) as pipe:
                for reply in m.receive(pipe, m.Reply):
                    with self._changed:
                        self._hear(reply)
                        self._changed.notify_all()
        finally:
            self._gone = True

    def _hear(self, reply: m.Reply) -> None:
        card = self.cards[reply.card]
        if isinstance(reply, m.Data):
            card.data.append(reply.data)
            return
        if card.error or self._closed:
            return
        card.last_heard = clock.now()
        if isinstance(reply, m.Failed):
            failure = Refused if reply.refused else DeckError
            self._fail(card, failure(reply.kind, reply.message, reply.fix))
            return
        if card.stalled:
            card.stalled = False
            self._emit(Step(card.drive.path, "running", "The card is answering again."))
        card.tally = reply
        if self.advanced:
            self.advanced(card)


@contextlib.contextmanager
def start_writer(
    drives: Sequence[Drive],
    policy: Policy,
    elevator: Elevator,
    emit: Emit,
    cancel: CancelFlag,
    *,
    reading: bool = False,
) -> Iterator[WriterClient]:
    """Starts the writer at once, so that a password is asked for before a download, not after."""
    writer = WriterClient(drives, policy, reading, emit, cancel)
    writer.refuse(lambda drive: refusal(drive, policy, reading=reading))
    with contextlib.ExitStack() as stack:
        if fit := [card.drive for card in writer.working]:
            stack.enter_context(writer.running(elevator.start(fit, cancel)))
            stack.enter_context(awake())
        yield writer

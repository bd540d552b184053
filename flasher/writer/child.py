"""The writer's main loop, with a thread for each card so that a slow one fails alone."""

import contextlib
import os
import queue
import signal
import sys
import threading
import time
import traceback

from assets.core.errors import Cancelled, DeckError, Refused
from flasher.writer import messages as m
from flasher.writer.card import Card
from flasher.writer.claim import claim, eject
from flasher.writer.disk import Disk

_BEAT_S = 0.1
_speaking = threading.Lock()


def main(*, elevated: bool) -> None:
    """Never waits for a card: the app limits what is in flight, and cancels by closing stdin."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _widen_pipes()
    workers: dict[int, _Worker] = {}
    for order in m.receive(sys.stdin.buffer, m.Order):
        if isinstance(order, m.Drop):
            workers[order.card].drop()
            continue
        if isinstance(order, m.Open):
            workers = {card: _Worker(card, order, elevated) for card in order.drives}
        for worker in [workers[order.card]] if isinstance(order, m.Read) else workers.values():
            worker.give(order)
    os._exit(0)


def _widen_pipes() -> None:
    """Makes room for a whole order, so that the two processes need not take turns every 64 KiB."""
    if sys.platform == "linux":
        import fcntl

        for pipe in (0, 1):
            with contextlib.suppress(OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)


def _reply(message: m.Reply) -> None:
    with _speaking, contextlib.suppress(BrokenPipeError):
        m.send(sys.stdout.buffer, message)


class _Worker:
    def __init__(self, index: int, request: m.Open, elevated: bool) -> None:
        self._elevated = elevated
        self._tally = m.Tally(index)
        self._orders: queue.SimpleQueue[m.CardOrder] = queue.SimpleQueue()
        self._dropped = False
        self._last_beat = 0.0
        threading.Thread(target=self._run, args=[request], daemon=True).start()

    def give(self, order: m.CardOrder) -> None:
        if not self._dropped:
            self._orders.put(order)

    def drop(self) -> None:
        self._dropped = True

    def _run(self, request: m.Open) -> None:
        drive = request.drives[self._tally.card]
        try:
            descriptor = claim(
                drive, request.policy, reading=request.reading, elevated=self._elevated
            )
            with contextlib.closing(Disk(descriptor, drive, self._beat)) as disk:
                self._obey(Card(disk, self._tally))
            self._tally.not_ejected = eject(drive)
            self._done()
        except DeckError as error:
            self._fail(error)
        except Exception as error:
            traceback.print_exc()
            message = f"The writer failed on {drive.path}: {error!r}."
            self._fail(DeckError("writer-failed", message, "Try again."))

    def _obey(self, card: Card) -> None:
        while not isinstance(order := self._orders.get(), m.Finish):
            self._beat()
            match order:
                case m.Erase():
                    card.erase(order.extent, order.secrets[self._tally.card])
                case m.Put() if order.card in (None, self._tally.card):
                    (card.hold if order.last else card.put)(order.start, order.data)
                case m.ReadBack():
                    card.discard_rest()
                    card.read_back()
                case m.Compare():
                    card.compare(order.start, order.data)
                case m.Read():
                    _reply(m.Data(order.card, card.disk.read(order.start, order.length)))
            self._done()
        card.finish()

    def _done(self) -> None:
        self._tally.orders += 1
        _reply(self._tally)

    def _fail(self, error: DeckError) -> None:
        self._dropped = True
        refused = isinstance(error, Refused)
        _reply(m.Failed(self._tally.card, error.kind, error.message, error.fix, refused))

    def _beat(self) -> None:
        """Follows every read and write, so a dropped card that wakes up goes no further."""
        if self._dropped:
            raise Cancelled
        if time.monotonic() - self._last_beat > _BEAT_S:
            self._last_beat = time.monotonic()
            _reply(self._tally)

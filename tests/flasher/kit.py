"""Small images, files as cards, and the writer run on them."""

import contextlib
import http.server
import random
import struct
import threading
import zipfile

from assets.core.asking import NOBODY, Nobody
from assets.core.events import ignore
from assets.core.running import ONE_COMMAND, run_loop
from dpudeck.verify import VerifyRequest, verify
from flasher.flash import write_cards
from flasher.host.drives import file_drive, find_drive
from flasher.host.privilege import Elevator
from flasher.host.safety import Policy
from flasher.image.input import in_chunks
from flasher.source.naming import parse_source
from flasher.write_plan import WritePlan
from tests.rig.fixtures import MIB, Card

DIRT = b"\xa5"
LOOPS = Policy(allow_fixed=True)


def mbr(*partitions):
    """Each partition is (type, start, length), in bytes."""
    entries = (struct.pack("<4xB3xII", kind, at // 512, n // 512) for kind, at, n in partitions)
    return bytes(446) + b"".join(entries).ljust(64, b"\0") + b"\x55\xaa"


def plain_image(size=3 * MIB, seed=0):
    """A table and one partition of noise, which no filesystem accounts for."""
    return mbr((0x83, 4096, size - 4096)) + random.Random(seed).randbytes(size - 512)


def saved(path, data):
    path.write_bytes(data)
    return path


def zipped(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def file_card(path, size=8 * MIB):
    return saved(path, DIRT * size)


def untouched(card):
    if isinstance(card, Card):
        return card.stats()["written"] == 0
    return not card.read_bytes().strip(DIRT)


def has_table(card):
    start = card.read(0, 512) if isinstance(card, Card) else card.read_bytes()[:512]
    return start[510:] == b"\x55\xaa"


def drive_of(card):
    return find_drive(card.device) if isinstance(card, Card) else file_drive(card)


def write(source, *cards, md5=None, cancel=None, elevator=None, **options):
    source, cancel = parse_source(str(source), md5), cancel or threading.Event()
    with contextlib.closing(elevator or Elevator()) as elevator:
        drives = list(map(drive_of, cards))
        return write_cards(
            source, drives, policy=LOOPS, elevator=elevator, cancel=cancel, **options
        )


class Agreeing(Nobody):
    async def confirm(self, confirmation):
        pass


def call(verb, request, emit=ignore, asker=NOBODY):
    """Runs a verb as a command does, so that SIGINT stops it."""

    async def as_command():
        ONE_COMMAND.set(True)
        return await verb(request, emit, asker)

    return run_loop(as_command())


def check(source, card, **options):
    return call(verify, VerifyRequest(str(source), (drive_of(card),), **options)).verified[0]


def on_dirty_card(image):
    """What a used card holds once the planned pieces, and no others, are on it."""
    card = bytearray(DIRT * len(image))
    plan = WritePlan(in_chunks(iter([image])), len(image), exact=False)
    for pieces in plan.chunks():
        for piece in pieces:
            card[piece.start : piece.start + len(piece.data)] = piece.data
    return bytes(card), plan.used


@contextlib.contextmanager
def served(data, name="card.zip", gate=None):
    """With a gate, the last third of the data waits until it is set."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(data[: len(data) * 2 // 3])
                if not gate or gate.wait(100):
                    self.wfile.write(data[len(data) * 2 // 3 :])

        def log_message(self, *words):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{name}"
        finally:
            server.shutdown()

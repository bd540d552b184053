"""Reads a card as an image that flashes back."""

from collections.abc import Iterator

from assets.core.errors import Refused
from assets.core.events import Emit, Progress
from flasher.image.input import CHUNK
from flasher.image.layout.reader import Span, merged, parts_within
from flasher.image.layout.survey import free_spans, looks_like_image
from flasher.image.layout.table import read_table
from flasher.writer_client import WriterClient


class CardReader:
    """Reads up to the last partition's end, with free space as zeros, unless `exact`."""

    def __init__(self, writer: WriterClient, exact: bool, emit: Emit) -> None:
        drive = writer.cards[0].drive
        self._writer, self._drive, self._emit = writer, drive, emit
        head = writer.read_at(0, min(CHUNK, drive.size))
        if not looks_like_image(head):
            message = f"{drive.path} has neither a partition table nor a filesystem to back up."
            raise Refused("blank-card", message, "Check that it is the right card.")
        table = read_table(head)
        if table.extent > drive.size:
            message = f"The partitions on {drive.path} reach past its end, so no copy would flash."
            raise Refused("damaged-card", message, "Repair its partition table with fdisk.")
        end = max(table.extent, table.backup_header.end if table.backup_header else 0)
        self.size = drive.size if exact or not end else min(end, drive.size)
        self._free = [] if exact else merged(free_spans(head, self.size, writer.read_at))

    def chunks(self) -> Iterator[bytes]:
        spans = [Span(at, min(at + CHUNK, self.size)) for at in range(0, self.size, CHUNK)]
        used = [span for span in spans if parts_within(self._free, span) != [span]]
        total, done = sum(end - start for start, end in used), 0
        arriving, blank = self._writer.read(used), bytes(CHUNK)
        for span in spans:
            self._writer.check_cancel()
            if (gaps := parts_within(self._free, span)) == [span]:
                yield blank[: span.end - span.start]
                continue
            chunk = bytearray(next(arriving))
            for start, end in gaps:
                chunk[start - span.start : end - span.start] = blank[: end - start]
            done += len(chunk)
            self._emit(Progress("Read card", done, total, subject=self._drive.path))
            yield bytes(chunk)

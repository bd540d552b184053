"""Whether a file holds a whole card image, and how large a card that needs."""

import contextlib
from collections.abc import Iterable, Iterator

from msgspec import Struct, structs

from assets.core.errors import Cancelled, Refused
from assets.core.events import CancelFlag, Emit, Note, Progress
from assets.files.endings import PART
from assets.net.checksum import Digest, algorithm_of, new_digest
from flasher.image.archive import Contents, ImageCandidate, Passing, SeveralImages, as_it_is, is_in
from flasher.image.compression import compression_of
from flasher.image.formats import (
    AGAIN,
    DMG,
    Advice,
    incomplete,
    is_dmg,
    is_packed,
    lacks_part,
    named_file,
)
from flasher.image.input import ZEROS, Bytes, Input, in_chunks
from flasher.image.layout.reader import Span, zeroed
from flasher.image.layout.survey import LayoutSurvey, extent_of
from flasher.image.layout.table import HEAD, PartitionTable, read_table
from flasher.image.pinned import CHECKING, PinnedFile, StoredFile, WholeImage

_CUT_BEFORE_PACKING = Advice(
    "It unpacks without a fault, so the image was cut before it was packed. If it has other parts,"
    " unpack each and join them in order. Otherwise tell its publisher."
)


class CardImage(Struct, frozen=True):
    """A checked image. `extent` is where its partitions end, or 0 if that is unknown."""

    file: StoredFile
    member: str
    size: int
    extent: int
    cancel: CancelFlag
    is_trimmed: bool = False

    @property
    def need(self) -> int:
        """What a card must hold: more than `size` if the image leaves out free space."""
        return max(self.size, self.extent)

    def chunks(self) -> Iterator[bytes]:
        """Yields the image by the MiB. Raises rather than yield other bytes than were checked."""
        for candidate, data in Contents(self.file.input(self.cancel), self.member):
            if candidate.name == self.member:
                yield from in_chunks(data.pieces(self.size) if self.is_trimmed else data.rest())
                return
        raise self.file.changed()

    def table(self) -> PartitionTable:
        return read_table(next(self.chunks()))

    def fitted(self, room: int, emit: Emit) -> "CardImage":
        """Leaves out the zeros after the last partition, if only they exceed `room` bytes.

        A GPT's backup that lies past `room` goes too, as the card gets one of its own.
        """
        if not 0 < self.extent <= room < self.size:
            return self
        at, end, table = 0, self.extent, self.table()
        backup = Span(table.disk_size - table.backup_length, table.disk_size)
        for whole in self.chunks():
            chunk = zeroed(whole, at, backup) if table.need(room) else whole
            if at + len(chunk) > end and not ZEROS.startswith(chunk):
                end = max(end, at + len(chunk.rstrip(b"\0")))
            if end > room:
                return self
            at += len(chunk)
            emit(Progress(CHECKING, at, self.size))
        emit(Note(f"The last {self.size - end:,} bytes are unpartitioned zeros, and left out."))
        return structs.replace(self, size=end, is_trimmed=True)


def inspect(
    file: StoredFile, member: str, emit: Emit, cancel: CancelFlag, *, sound: bool = False
) -> CardImage:
    """Unpacks the file once as a trial, unless an earlier one is remembered.

    A zip needs no trial if a checksum has shown it `sound`.
    """
    with file.checking(emit, cancel):
        _require_readable(file, cancel)
        found = file.findings.images.get(member)
        if not found:
            trial = Trial(file, member, "", emit, cancel)
            trial.run(sound=sound)
            found = trial.verdict()
    if found.extent > found.size:
        short = f"{file.name} ends {found.extent - found.size:,} bytes before its last partition"
        emit(Note(f"{short} does. Only free space is missing, so the card will be whole."))
    return CardImage(file, found.member, found.size, found.extent, cancel)


def inner_sums(file: StoredFile, wanted: str, emit: Emit, cancel: CancelFlag) -> dict[str, str]:
    """Returns the sum of each packed image by its name, in the algorithm of the `wanted` sum.

    The wanted sum counts as an image's if it is that of a packing around it, such as an .xz in a
    zip. If no image has that sum, this raises for a file that holds none whole.
    """
    algorithm, layers = algorithm_of(wanted), list[tuple[str, Digest]]()

    def sums_of(images: Iterable[WholeImage]) -> dict[str, str]:
        return {image.member: image.sums[algorithm] for image in images if algorithm in image.sums}

    def summing(name: str, data: Input) -> Input:
        if not is_packed(data.peek(HEAD)) and not compression_of(data.peek(8)):
            return data
        layers.append((name, digest := new_digest(algorithm)))
        return Input(data.name, _digesting(data, digest))

    with file.checking(emit, cancel):
        _require_readable(file, cancel)
        if wanted in (known := sums_of(file.findings.images.values())).values():
            return known
        trial = Trial(file, "", wanted, emit, cancel, summing)
        trial.run()
        for name in (name for name, digest in layers if digest.hexdigest() == wanted):
            for image in trial.measured.values():
                if not name or is_in(image.member, name):
                    image.sums[algorithm] = wanted
        sums = sums_of(trial.measured.values())
        with contextlib.suppress(Refused if wanted in sums.values() else SeveralImages):
            trial.verdict()
    return sums


def _digesting(data: Input, digest: Digest) -> Iterator[Bytes]:
    for piece in data.rest():
        digest.update(piece)
        yield piece


def _require_readable(file: StoredFile, cancel: CancelFlag) -> None:
    """Refuses what cannot be told from the file's start."""
    if file.parts.missing:
        raise lacks_part(file.name, f"{file.parts.missing} is missing")
    if is_dmg(file.input(cancel).at(max(0, (file.size or 0) - 512)).peek(512)):
        raise named_file(file.name, *DMG)


class Trial:
    """Unpacks each image in a file, to measure it. With a `checksum`, it also sums each."""

    def __init__(
        self,
        file: PinnedFile,
        member: str,
        checksum: str,
        emit: Emit,
        cancel: CancelFlag,
        passing: Passing = as_it_is,
    ) -> None:
        source = file.input(cancel)
        self.contents, self.xz_checks = Contents(source, member, passing), source.xz_checks
        self.measured: dict[str, WholeImage] = {}
        self._file, self._member, self._checksum = file, member, checksum
        self._emit, self._cancel = emit, cancel
        self._pass = iter(self.contents)
        self._cut_short: set[str] = set()
        self._taken_on_trust: set[str] = set()

    def next_image(self) -> tuple[ImageCandidate, Iterator[bytes]] | None:
        """Returns the next candidate and its chunks, which measure it as they are read."""
        found = next(self._pass, None)
        return (found[0], self._measuring(*found)) if found else None

    def run(self, *, sound: bool = False) -> None:
        """Goes through what is left of the file."""
        while found := self.next_image():
            self.measure(*found, sound=sound)
        findings = self._file.findings
        findings.xz_checks = tuple(sorted({*findings.xz_checks, *self.xz_checks}))

    def measure(
        self, candidate: ImageCandidate, chunks: Iterator[bytes], *, sound: bool = False
    ) -> None:
        name, size, extent = candidate.name, candidate.size, extent_of(candidate.head)
        was_packed = bool(name) or size is None
        must_sum = bool(self._checksum) and was_packed
        known = self._file.findings.images.get(name)
        if not candidate.is_image:
            return
        if known and known.member == name and not must_sum:
            self.measured[name] = known
        elif size is not None and size >= extent and (sound or not was_packed):
            self.measured[name] = WholeImage(name, size, extent)
            self._taken_on_trust.add(name)
        else:
            with self.contents.forgiving(name, matters=candidate.is_card):
                self._drain(chunks)

    def verdict(self) -> WholeImage:
        """Returns the image that is meant, if it is whole. The file remembers those that are."""
        try:
            chosen = self.contents.choose()
        except SeveralImages as several:
            for name in several.members:
                if several.members.count(name) == 1:
                    self._remember(name, name)
            raise
        name, image = chosen.name, self.measured[chosen.name]
        if name in self._cut_short:
            why = f"it has {image.size:,} bytes, but its partitions reach {image.extent:,}"
            advice = _CUT_BEFORE_PACKING if self.contents.was_packed(chosen) else AGAIN
            raise incomplete(name if PART.search(name) else self._file.name, why, advice)
        self._remember(self._member, name)
        self._remember(name, name)
        return image

    def _remember(self, asked_as: str, name: str) -> None:
        if name in self.measured and name not in self._cut_short | self._taken_on_trust:
            self._file.findings.images[asked_as] = self.measured[name]

    def _drain(self, chunks: Iterator[bytes]) -> None:
        file, furthest = self._file, 0
        for _ in chunks:
            if self._cancel.is_set():
                raise Cancelled
            if furthest < file.last_read != file.size:
                furthest = file.last_read
                self._emit(Progress(CHECKING, furthest, file.size))
        self._emit(Progress(CHECKING, file.size or file.last_read, file.size))

    def _measuring(self, candidate: ImageCandidate, data: Input) -> Iterator[bytes]:
        """Passes the data on, and counts it.

        Only unpacking tells the size: gzip states it modulo 4 GiB, and a file may be cut.
        """
        size, extent = 0, extent_of(candidate.head)
        survey = LayoutSurvey(candidate.head, extent)
        algorithm = algorithm_of(self._checksum) if self._checksum else ""
        digests = {algorithm: new_digest(algorithm)} if algorithm else {}
        for chunk in in_chunks(data.rest()):
            if self._file.findings.sums.get(algorithm) == self._checksum:
                digests.clear()  # the download has ended, and the sum was the archive's
            for digest in digests.values():
                digest.update(chunk)
            survey.used(size, chunk)
            size += len(chunk)
            yield chunk
        sums = {name: digest.hexdigest() for name, digest in digests.items()}
        self.measured[candidate.name] = WholeImage(candidate.name, size, extent, sums)
        if not survey.is_needless(Span(size, extent)):
            self._cut_short.add(candidate.name)

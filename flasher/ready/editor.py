"""An image that can become ready cards: what it holds, and the patches for each card."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from assets.core.errors import Cancelled
from assets.core.events import Emit, Progress
from assets.files.on_card import FOLDER, RECORD, CardFiles, Fill, Found, cannot_be_ready
from flasher.image.inspect import CardImage
from flasher.image.layout.ext4 import is_ext4
from flasher.image.layout.fat import is_fat
from flasher.image.layout.reader import Span, Unsure, merged, parts_within, require
from flasher.image.layout.table import HEAD, read_table
from flasher.ready.blocks import PackedImage
from flasher.ready.ext4_edit import edit_files
from flasher.ready.ext4_files import Ext4Files
from flasher.ready.ext4_map import largest_file
from flasher.ready.fat_edit import FatVolume
from flasher.ready.mount_marks import MountMarks
from flasher.ready.patches import (
    LARGEST_RECORD,
    NoRoom,
    Patch,
    Record,
    blanks,
    checksum_of,
    patched,
)

_TASK = "Look into image"
_RECORD_SIZES = (4096, 1 << 16, LARGEST_RECORD)
# The first boot writes its log beside the files.
_LOG_ROOM = 1 << 16
_REPAIR = (
    "Write it plain, run 'sudo fsck.vfat -a' on the card's first partition, save the card with"
    " 'dpudeck backup', and use that backup."
)


def patches_for(name: str, image: CardImage, fill: Fill, emit: Emit) -> list[list[Patch]]:
    """Returns each card's patches, or refuses the image."""

    def chunks() -> Iterator[bytes]:
        done = 0
        for chunk in image.chunks():
            if image.cancel.is_set():
                raise Cancelled
            done += len(chunk)
            emit(Progress(_TASK, done, image.size))
            yield chunk

    editor = ImageEditor(name, chunks, image.size)
    patches = [editor.patches(files) for files in fill(editor)]
    emit(Progress(_TASK, image.size, image.size))
    return patches


class ImageEditor:
    """An `ImageContents`. Whatever it cannot do is `Refused`, and the image is only ever read."""

    def __init__(self, name: str, chunks: Callable[[], Iterator[bytes]], size: int) -> None:
        self.name, self._size, self._chunks = name, size, chunks
        self._image = image = PackedImage(chunks)
        with self._refusing("it has no FAT partition with an ext4 partition after it"):
            partitions = read_table(image.read(0, HEAD)).partitions
            require(len(partitions) >= 2 and is_fat(image.read(partitions[0].start, 512)))
        self._spans = partitions[:2]
        with self._refusing("its FAT partition needs repair", _REPAIR):
            # Now, while the unpacking is there.
            FatVolume(image.read, partitions[0]).require_sound()
            self._boot_volume()
        with self._refusing("its second partition is not a cleanly unmounted ext4 that we know"):
            require(is_ext4(image.read(partitions[1].start, 2048)))
            self._root = Ext4Files(image, partitions[1])

    @property
    def root_room(self) -> int:
        system = self._root.system
        left_out = max(0, system.offset(system.blocks) - self._size)
        return max(0, sum(group.free for group in self._root.groups) * system.block - left_out)

    @property
    def largest_root_file(self) -> int:
        return largest_file(self._root.system)

    def find(self, patterns: Sequence[str], read: Sequence[str] = ()) -> dict[str, Found]:
        with self._refusing("its root filesystem is damaged, or has a feature that we cannot read"):
            return self._root.find(patterns, read)

    def has_boot_file(self, name: str) -> bool:
        return self._boot_volume().has(name)

    def fits(self, boot: Mapping[str, bytes | Path]) -> bool:
        try:
            self._boot_volume().add_folder(FOLDER, {**boot, RECORD: bytes(2 * _LOG_ROOM)})
        except NoRoom:
            return False
        return True

    def patches(self, files: CardFiles) -> list[Patch]:
        """Returns the changes, in the order of the image. No two overlap."""
        try:
            with self._refusing("its root filesystem has a feature that we cannot edit"):
                root = edit_files(self._root, files.root, files.remove)
                deleted = self._deleted if files.remove else []
            # An image may leave out the free space at its end.
            if any(patch.span.end > self._size for patch in root):
                raise NoRoom
        except NoRoom as error:
            raise cannot_be_ready(self.name, "its root filesystem is full", "no-room") from error
        except FileNotFoundError as error:
            raise cannot_be_ready(self.name, f"it has no folder {error}") from error
        except FileExistsError as error:
            raise cannot_be_ready(self.name, f"it has a file {error} already") from error
        for size in _RECORD_SIZES if self.fits(files.boot) else ():
            with contextlib.suppress(NoRoom):
                return self._with_boot_files(root, deleted, files, size)
        raise cannot_be_ready(self.name, "its FAT partition is full", "no-room")

    @functools.cached_property
    def _deleted(self) -> list[Span]:
        """The unused bytes that are not zeros. A backup by dpudeck has them only in the journal."""
        unused = merged([*self._boot_volume().unused(), *self._root.unused()])
        found, at = [], 0
        for chunk in self._chunks():
            for start, end in parts_within(unused, Span(at, at + len(chunk))):
                if chunk[start - at : end - at] != bytes(end - start):
                    found.append((start, end))
            at += len(chunk)
        return merged(found)

    def _with_boot_files(
        self, root: list[Patch], deleted: list[Span], files: CardFiles, record_size: int
    ) -> list[Patch]:
        volume = self._boot_volume()
        volume.replace_files(files.seed)
        own = volume.add_folder(FOLDER, {**files.boot, RECORD: bytes(record_size)})[RECORD]
        changes = [*root, *volume.patches()]
        changes += blanks(deleted, changes)
        changes.sort(key=lambda patch: patch.span)
        patches = [patch for patch in changes if patch.span not in own]
        spans = [patch.span for patch in patches]
        marks = MountMarks(lambda at, n: patched(patches, at, self._image.read(at, n)), self._spans)
        sums = checksum_of(patches), checksum_of(patches, marks.blanked)
        text = Record(spans, own, *sums).text()
        if len(text) > record_size:
            raise NoRoom
        text = text.ljust(record_size)
        for start, end in own:
            patches.append(Patch.of(start, text[: end - start]))
            text = text[end - start :]
        return sorted(patches, key=lambda patch: patch.span)

    def _boot_volume(self) -> FatVolume:
        volume = FatVolume(self._image.read, self._spans[0])
        # A backup of a ready card has the folder of its own first boot.
        volume.remove(FOLDER)
        return volume

    @contextlib.contextmanager
    def _refusing(self, reason: str, fix: str = "") -> Iterator[None]:
        try:
            yield
        except Unsure as error:
            refusal = cannot_be_ready(self.name, reason)
            refusal.fix = fix or refusal.fix
            raise refusal from error

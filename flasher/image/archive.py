"""The images in a file, be that raw, compressed or an archive, and which of them is meant."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from assets.core.errors import ErrorKind, Misuse, Refused
from assets.files.endings import PART
from flasher.image import formats
from flasher.image.archives import Member
from flasher.image.archives.zip import zip_members
from flasher.image.compression import unwrapped
from flasher.image.formats import BadImage, archive_of, is_packed
from flasher.image.input import FileInput, Input
from flasher.image.layout.survey import is_whole_card, looks_like_image
from flasher.image.layout.table import HEAD

# Formats that we do not write are among these, so that a refusal can name them.
_IMAGE_NAME = re.compile(
    r"(?i)\.(img|wic|raw|iso|sdcard|sdimg|simg|qcow2|vmdk|vhdx?|vdi)(\.(gz|xz|zst|bz2|lz\w*))?$"
)
_MOST_LOOKED_INTO = 200
_DEEPEST = 3
_ABOUT_THE_WHOLE_FILE: set[ErrorKind] = {"source-changed", "cannot-read"}

# Is given each unpacked form, and the name of the file that it is of. Returns what to read instead.
Passing = Callable[[str, Input], Input]


def as_it_is(name: str, data: Input) -> Input:
    return data


class SeveralImages(Refused):
    def __init__(self, name: str, members: list[str]) -> None:
        message = f"{name} holds {len(members)} images: {', '.join(members)}."
        super().__init__("several-images", message, "Choose one with --member NAME.")
        self.members = members


class ImageCandidate(NamedTuple):
    """A file that may be the image. `name` is empty for the content of what is no archive.

    An archive inside an archive is named as a folder would be.
    """

    name: str
    size: int | None
    head: bytes

    @property
    def is_image(self) -> bool:
        return looks_like_image(self.head) and not is_packed(self.head)

    @property
    def is_card(self) -> bool:
        return self.is_image and is_whole_card(self.head)

    @property
    def rank(self) -> tuple[bool, bool, bool, bool]:
        """Puts a partition table before a name, and that before a filesystem."""
        return self.is_card, _has_image_name(self.name), self.is_image, is_packed(self.head)


class Contents:
    """The images in a file. With `wanted`, only the members of that name are looked at."""

    def __init__(self, source: FileInput, wanted: str = "", passing: Passing = as_it_is) -> None:
        self.names: list[str] = []
        self._source, self._wanted, self._passing = source, wanted, passing
        self._candidates: list[ImageCandidate] = []
        self._forgiven: list[Refused] = []
        self._goes_deep = False

    def __iter__(self) -> Iterator[tuple[ImageCandidate, Input]]:
        """Opens the archives inside the archive only if the image is nowhere else."""
        yield from self._within("", self._source.at(0), self._source.size, 0)
        found = self._candidates
        if self._wanted:
            self._goes_deep = not found
        elif not any(each.is_card for each in found):
            self._goes_deep = any(name and _may_hold_image(name, head) for name, _, head in found)
        if self._goes_deep:
            self.names, self._candidates = [], []
            yield from self._within("", self._source.at(0), self._source.size, 0)

    def choose(self) -> ImageCandidate:
        """Returns the image, once the pass has ended."""
        archive, found = self._source.name, self._candidates
        if self._wanted and not found:
            fix = f"Choose from what it holds: {formats.listing(self.names)}."
            raise Misuse("unknown-member", f"{archive} has no file '{self._wanted}'.", fix)
        if not self._wanted or not any(self._is_named(each.name) for each in found):
            found = self._likeliest(found)
        if len(found) == 1:  # a tar may hold several versions under one name
            found = [each for each in self._candidates if each.name == found[0].name]
        if len(found) > 1 and any(each.is_image or _has_image_name(each.name) for each in found):
            raise SeveralImages(archive, [candidate.name for candidate in found])
        if not found[0].is_image:
            raise self.refusal(found[0])
        return found[0]

    def refusal(self, candidate: ImageCandidate) -> BadImage:
        if self.was_packed(candidate):
            return formats.not_an_image(candidate.name, candidate.head, self._source.name)
        return formats.not_an_image(self._source.name, candidate.head)

    def was_packed(self, candidate: ImageCandidate) -> bool:
        return candidate.head != self._source.at(0).peek(HEAD)

    @contextlib.contextmanager
    def forgiving(self, name: str, *, matters: bool = False) -> Iterator[None]:
        """Keeps a readme that is broken, or cannot be unpacked, from spoiling the image."""
        try:
            yield
        except Refused as error:
            matters = matters or not name or _has_image_name(name) or self._is_wanted(name)
            if matters or error.kind in _ABOUT_THE_WHOLE_FILE:
                raise
            self._candidates = [each for each in self._candidates if not is_in(each.name, name)]
            self._forgiven.append(error)

    def _likeliest(self, found: Sequence[ImageCandidate]) -> list[ImageCandidate]:
        archive = self._source.name
        best = max((candidate.rank for candidate in found), default=())
        if not any(best[:1]) and (refusal := formats.loose_files(archive, self.names)):
            raise refusal
        if self._forgiven and not any(best[:2]):
            raise self._forgiven[0]  # that may have been the image
        if not found or (not any(best) and len(self.names) > 1):
            raise formats.no_image(archive, self.names)
        return [candidate for candidate in found if candidate.rank == best]

    def _within(
        self, name: str, packed: Input, size: int | None, depth: int
    ) -> Iterator[tuple[ImageCandidate, Input]]:
        """Yields this file, unpacked, or else the files in it."""
        data = unwrapped(packed, lambda layer: self._passing(name, layer))
        head, listed = data.peek(HEAD), len(self.names)
        is_opened = not depth or (name and is_in(self._wanted, name))
        if is_opened or (self._goes_deep and _may_hold_image(name, head)):
            for member in _members(data) if depth < _DEEPEST else ():
                path = f"{name}/{member.name}" if name else member.name
                if self._is_looked_into(path):
                    # An error in a part is told as the part's.
                    stored = Input(path if PART.search(path) else data.name, member.pieces)
                    with self.forgiving(path):
                        yield from self._within(
                            path, self._passing(path, stored), member.size, depth + 1
                        )
            if len(self.names) > listed or (archive_of(head) and data is packed and not depth):
                if not isinstance(data, FileInput):
                    data.drain()
                return
        if not (name and self._wanted) or self._is_wanted(name):
            self._candidates.append(ImageCandidate(name, size if data is packed else None, head))
            yield self._candidates[-1], data

    def _is_looked_into(self, name: str) -> bool:
        if name.endswith("/") or name.rpartition("/")[2].startswith("._"):
            return False  # macOS adds a ._NAME file of metadata for each file that it packs
        self.names.append(name)
        if name and self._wanted and not self._goes_deep:
            return self._is_wanted(name)
        matters = _has_image_name(name) or self._is_wanted(name)
        return matters or len(self.names) <= _MOST_LOOKED_INTO

    def _is_named(self, name: str) -> bool:
        return self._wanted in (name, name.rpartition("/")[2])

    def _is_wanted(self, name: str) -> bool:
        """Returns whether this is the wanted file, an archive around it, or a file in it."""
        wanted = self._wanted
        return bool(wanted) and (self._is_named(name) or is_in(wanted, name) or is_in(name, wanted))


def is_in(name: str, archive: str) -> bool:
    return f"{name}/".startswith(f"{archive}/")


def _has_image_name(name: str) -> bool:
    return bool(_IMAGE_NAME.search(name))


def _may_hold_image(name: str, head: bytes) -> bool:
    return archive_of(head) in ("zip", "tar") and "rootfs" not in name.lower()


def _members(source: Input) -> Iterator[Member]:
    """Yields nothing for what is no archive, or one that cannot be read from the front."""
    kind = archive_of(source.peek(HEAD))
    if kind == "zip":
        yield from zip_members(source)
    elif kind == "tar":
        from flasher.image.archives.tar import tar_members

        yield from tar_members(source)
    elif kind == "7z" and isinstance(source, FileInput):
        from flasher.image.archives.sevenzip import sevenzip_members

        yield from sevenzip_members(source)

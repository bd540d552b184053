"""One compressed stream, unpacked in bounded memory."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol, cast

from assets.core.errors import DeckError, Refused
from assets.core.text import size
from flasher.image.formats import damaged, incomplete, unsupported
from flasher.image.input import CHUNK, Bytes, Input

_SMALL_WINDOW = 16 << 20
_INPUT = 256 * 1024

Filters = Sequence[dict[str, Any]]


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: Any, max_length: int, /) -> bytes: ...


def one_stream(kind: str, source: Input, filters: Filters = ()) -> Iterator[bytes]:
    """Leaves `source` just past the stream's end. `filters` describe LZMA that has no header."""
    # This also joins the pieces of a gzip header, as isal may misread one that comes in two.
    start = source.peek(1024)
    window = window_of(kind, start) if kind in ("xz", "zst") else 0
    require_memory(source.name, window)
    failure: type[Exception] = ValueError
    done = 0
    try:
        decompressor, failure = _decompressor(kind, filters)
        while not decompressor.eof:
            needs_input = decompressor.needs_input
            data = source.some(_INPUT) if needs_input else b""
            # Pieces that end where a chunk does need not be copied to become chunks.
            piece = decompressor.decompress(data, CHUNK - done % CHUNK)
            done += len(piece)
            if needs_input and not (data or piece or decompressor.eof):
                raise incomplete(source.name)
            yield piece
    except MemoryError as error:
        raise out_of_memory(source.name, window) from error
    except failure as error:
        raise _explained(source.name, error, window) from error
    source.put_back(decompressor.unused_data)


def bare_lzma(
    source: Input, version: int, settings: bytes, size: int, before: Filters = ()
) -> Iterator[Bytes]:
    """Unpacks LZMA as 7z and zip store it: with `settings` for a header, and ended by its size."""
    import lzma

    first = settings[0] if settings else 0
    if version == 2:
        window, packer = _lzma2_window(first), {"id": lzma.FILTER_LZMA2}
    else:
        window = int.from_bytes(settings[1:5], "little")
        packer = {"id": lzma.FILTER_LZMA1, "lc": first % 9, "lp": first // 9 % 5, "pb": first // 45}
    packer["dict_size"] = min(window, max(size, 4096))
    require_memory(source.name, packer["dict_size"])
    return Input(source.name, one_stream("lzma", source, [*before, packer])).pieces(size)


def deflate64(source: Input, length: int) -> Iterator[Bytes]:
    import inflate64

    inflater = inflate64.Inflater()
    for data in source.pieces(length):
        # The output cannot be capped, and a byte of this format can stand for over 20 kB.
        for at in range(0, len(data), 1024):
            try:
                yield inflater.inflate(bytes(data[at : at + 1024]))
            except ValueError as error:
                raise damaged(source.name, error) from error


def window_of(kind: str, start: bytes) -> int:
    """Returns the memory that the header of a zstd frame or an xz stream asks for, or else 0."""
    start = start.ljust(64, b"\0")
    if kind == "xz":
        # The first block's header ends with the LZMA2 filter, padding and a CRC.
        filters = start[12 : 12 + start[12] * 4]
        _, found, setting = filters.rpartition(b"\x21\x01")
        return _lzma2_window(setting[0]) if found and setting else 0
    if not start.startswith(b"\x28\xb5\x2f\xfd"):
        return 0
    flags = start[4]
    at = 5 + (0, 1, 2, 4)[flags & 3]
    stated_width = (0, 2, 4, 8)[flags >> 6]
    if flags & 0x20:  # a single segment: the window is the whole content
        return int.from_bytes(start[at : at + stated_width], "little")
    window = (8 + (start[5] & 7)) << 7 + (start[5] >> 3)
    content = int.from_bytes(start[at + 1 : at + 1 + stated_width], "little")
    return min(window, content or window)


def _lzma2_window(setting: int) -> int:
    return min((2 | setting & 1) << setting // 2 + 11, 0xFFFFFFFF)


def _explained(name: str, error: Exception, window: int) -> DeckError:
    if "memory" in str(error).lower():  # zstd has one error type for everything
        return out_of_memory(name, window)
    if "unsupported options" in str(error).lower():
        return unsupported(name, "uses an xz filter that dpudeck cannot read")
    return damaged(name, error)


def _decompressor(kind: str, filters: Filters) -> tuple[_Decompressor, type[Exception]]:
    if kind in ("gz", "deflate"):
        from isal import igzip_lib

        flag = igzip_lib.DECOMP_GZIP if kind == "gz" else igzip_lib.DECOMP_DEFLATE
        # isal's stubs declare its error as an instance.
        return igzip_lib.IgzipDecompressor(flag=flag), cast(type[Exception], igzip_lib.IsalError)
    if kind in ("xz", "lzma"):
        import lzma

        if not filters:
            return lzma.LZMADecompressor(), lzma.LZMAError
        try:
            return lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=filters), lzma.LZMAError
        except lzma.LZMAError as error:
            raise ValueError(error) from error
    if kind == "bz2":
        import bz2

        return bz2.BZ2Decompressor(), OSError
    from flasher.image.zstandard import zstd

    long_windows = {zstd.DecompressionParameter.window_log_max.value: 31}
    return zstd.ZstdDecompressor(options=long_windows), zstd.ZstdError


def memory_at_hand() -> int:
    import psutil

    return min([psutil.virtual_memory().available, *_container_limits()])


def require_memory(name: str, window: int) -> None:
    """Asks first, as Linux grants more memory than it has, and kills the process later."""
    if window > _SMALL_WINDOW and window > memory_at_hand():
        raise out_of_memory(name, window)


def out_of_memory(name: str, window: int) -> Refused:
    needs = f"a window of {size(window)}" if window else "a large window"
    return Refused(
        "out-of-memory",
        f"{name} was packed with {needs}, and unpacking it needs more memory than is at hand.",
        "Close other programs, or unpack it on a computer with more memory and choose the image.",
    )


def _container_limits() -> list[int]:
    """Returns the limits of this process's control group and its parents, where Linux sets any."""
    limits = []
    with contextlib.suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().strip().rpartition("::/")[2])
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):
                limits.append(int(Path("/sys/fs/cgroup", folder, "memory.max").read_text()))
    return limits

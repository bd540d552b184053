"""Unpacking on several threads, and the parsers that find the parts."""

import lzma
import random
import struct
import subprocess
import threading
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assets.core.errors import Refused
from flasher.image import compression, parallel
from flasher.image.archive import Contents
from flasher.image.compression import decompressed
from flasher.image.input import CHUNK, FileInput
from flasher.image.parallel import Part, in_order
from flasher.image.zstandard import zstd
from tests.flasher.kit import plain_image, saved
from tests.rig.fixtures import tool
from tests.support import need

IMAGE = plain_image(4608)[:1500] + bytes(5000)


def as_file(data):
    return FileInput("x", lambda index: data[index * CHUNK :][:CHUNK], len(data))


def xz(data, *options):
    need("xz")
    return subprocess.run(["xz", "-0", *options], input=data, capture_output=True).stdout


def parts_of(split, data):
    source, parts = as_file(data), []
    while source.peek(1):
        parts += [b"".join(part.pieces) for part in split(source)]
    return parts


@pytest.mark.parametrize("threads", ["-T1", "-T2"])
def test_each_xz_block_is_a_part(threads):
    data = xz(IMAGE, threads, "--block-size=2000")
    assert parts_of(compression.split_xz, data) == [
        IMAGE[at:][:2000] for at in range(0, 6500, 2000)
    ]


def test_each_zstd_frame_is_a_part():
    contents = [IMAGE, bytes(300_000), random.Random(1).randbytes(200_000), b"", b"a" * 300]
    summed = {zstd.CompressionParameter.checksum_flag: 1}
    data = b"".join(zstd.compress(each) + zstd.compress(each, options=summed) for each in contents)
    assert parts_of(compression.split_zst, data) == [each for each in contents for _ in range(2)]


@pytest.mark.parametrize(("kind", "pack"), [("xz", lzma.compress), ("zst", zstd.compress)])
def test_a_part_too_long_to_search_is_unpacked_in_one_piece(kind, pack, monkeypatch):
    monkeypatch.setattr(compression, "_LONGEST_SEARCH", 1000)
    noise = random.Random(1).randbytes(300_000)
    data = pack(b"short") + pack(noise) + pack(b"end")
    assert b"".join(decompressed(kind, as_file(data))) == b"short" + noise + b"end"


def test_a_repeated_blank_block_is_unpacked_once_and_other_repeats_keep_their_bytes(monkeypatch):
    image = bytes(3 * CHUNK) + b"\xff" * 2 * CHUNK + bytes(CHUNK + 5)
    real, unpacked = compression.one_stream, []
    monkeypatch.setattr(
        compression, "one_stream", lambda *given: unpacked.append(1) or real(*given)
    )
    assert b"".join(parts_of(compression.split_xz, xz(image, "-T2", "--block-size=1MiB"))) == image
    assert len(unpacked) == 4


def test_an_xz_that_has_lost_a_whole_block_is_damaged():
    data = xz(IMAGE, "-T2", "--block-size=2000")
    source = as_file(data)
    blocks = compression.split_xz(source)
    ends = [source.position for _ in blocks]
    with pytest.raises(Refused):
        b"".join(decompressed("xz", as_file(data[: ends[1]] + data[ends[2] :])))


def test_parts_run_at_once_and_an_error_keeps_its_place():
    second_failed = threading.Event()

    def first():
        assert second_failed.wait(60)
        yield b"first"

    def second():
        yield b"second"
        second_failed.set()
        raise OSError

    pieces = in_order(iter([Part(first()), Part(second())]), threads=2)
    assert [next(pieces), next(pieces)] == [b"first", b"second"]
    with pytest.raises(OSError):
        next(pieces)


def test_unpacking_waits_for_a_slow_reader_and_ends_when_it_leaves():
    made, piece, before = [], b"x" * CHUNK, set(threading.enumerate())

    def endless():
        while True:
            made.append(1)
            yield piece

    pieces = in_order((Part(endless()) for _ in range(9)), threads=4)
    for taken in range(1, 300):
        next(pieces)
        assert (len(made) - taken) * CHUNK <= parallel._BACKLOG + parallel._OWN_BACKLOG + 4 * CHUNK
    pieces.close()
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()


@pytest.mark.parametrize(("window", "at_once"), [(8 * CHUNK, 3), (64 * CHUNK, 1)])
def test_large_windows_limit_how_many_parts_run_at_once(window, at_once):
    together, running, counts = threading.Barrier(at_once, timeout=60), [], []

    def part():
        running.append(1)
        together.wait()
        yield from [b"x" * CHUNK] * 20
        counts.append(len(running))
        running.pop()

    parts = (Part(part(), window) for _ in range(6))
    assert sum(map(len, in_order(parts, threads=8))) == 120 * CHUNK
    assert max(counts) == at_once


@pytest.mark.parametrize(("exponent", "at_hand"), [(21, 1 << 30), (25, 1 << 60)])
def test_a_window_beyond_the_memory_is_not_called_damage(exponent, at_hand, monkeypatch):
    monkeypatch.setattr("flasher.image.decoders.memory_at_hand", lambda: at_hand)
    frame = b"\x28\xb5\x2f\xfd\0" + bytes([exponent << 3]) + b"\x09\0\0x"
    with pytest.raises(Refused, match="a window of") as caught:
        b"".join(decompressed("zst", as_file(frame)))
    assert caught.value.kind == "out-of-memory"


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    need("7z", "xz", "pzstd")
    folder = tmp_path_factory.mktemp("packed")
    saved(folder / "card.img", IMAGE)
    saved(folder / "README", b"Hello")
    commands = {
        "7z": "7z a -mhc=off out.7z README card.img >/dev/null && cat out.7z",
        "tar.gz": "tar cz README card.img",
        "xz": "xz -0 -T2 --block-size=2000 <card.img",
        "xz of unstated sizes": "xz -0 -T1 --block-size=2000 <card.img",
        "zst": "split -b 2000 --filter='zstd -q' card.img",
    }
    for name, command in commands.items():
        tool("sh", "-c", f'cd "$0" && ({command}) > "$1"', folder, name)
    return [(folder / name).read_bytes() for name in commands]


def with_7z_sums_mended(data):
    """Lets damage reach the parser of the list of files."""
    start = 32 + struct.unpack_from("<Q", data, 12)[0]
    data[28:32] = struct.pack("<I", zlib.crc32(data[start:]))
    data[8:12] = struct.pack("<I", zlib.crc32(data[12:32]))


@pytest.mark.slow
@settings(max_examples=250)
@given(st.integers())
def test_damage_gives_the_right_bytes_or_a_refusal(packed, seed):
    rng = random.Random(seed)
    data = bytearray(rng.choice(packed))
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(rng.choice([8, len(data) - 150]), len(data))
        data[at] = rng.choice([0, 1, 255, rng.randrange(256)])
    if data.startswith(b"7z"):
        with_7z_sums_mended(data)
    contents = Contents(as_file(bytes(data)))
    try:
        found = {each.name: b"".join(image.rest()) for each, image in contents}
        assert found[contents.choose().name] == IMAGE
    except Refused as error:
        assert error.fix

"""Images as publishers and users pack them."""

import bz2
import gzip
import hashlib
import io
import lzma
import random
import struct
import threading
import zipfile
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from isal import igzip, isal_zlib

from assets.core.errors import DeckError, Refused
from assets.core.events import ignore
from flasher.flash import prepare
from flasher.image.archive import Contents, SeveralImages
from flasher.image.compression import decompressed
from flasher.image.input import CHUNK, FileInput, Input, in_chunks
from flasher.image.inspect import inspect
from flasher.image.pinned import StoredFile
from flasher.image.zstandard import zstd
from flasher.source.naming import parse_source
from tests.flasher.kit import file_card, mbr, plain_image, saved, served, untouched, write, zipped
from tests.rig.fixtures import MIB, tool
from tests.support import need

IMAGE = plain_image(64 * 1024) + bytes(MIB) + b"an end that is not a whole sector"
PACKERS = {"gz": gzip.compress, "xz": lzma.compress, "bz2": bz2.compress, "zst": zstd.compress}
TOOLS = {
    "zip": "zip -q out card.img",
    "zip, stored": "zip -q0 out card.img",
    "zip64": "zip -q -fz out card.img",
    "zip from a pipe": "cat card.img | zip -q | cat > out",
    "zip to a pipe": "zip -q - card.img | cat > out",
    "zip, bzip2": "zip -q -Z bzip2 out card.img",
    "7-Zip's zip": "7z a -tzip out card.img",
    "Deflate64": "7z a -tzip -mm=Deflate64 out card.img",
    "zip, xz": "7z a -tzip -mm=xz out card.img",
    "zip, LZMA": "7z a -tzip -mm=lzma out README card.img",
    "gzip": "gzip -c card.img > out",
    "xz in blocks": "xz -0 -T2 --block-size=256k -c card.img > out",
    "zstd, long": "cat card.img | zstd -q --long=30 > out",
    "pzstd": "pzstd -q card.img -o out",
    "bzip2": "bzip2 -c card.img > out",
    "xz in blocks of unstated size": "xz -0 -T1 --block-size=256k -C sha256 -c card.img > out",
    "xz with no check": "xz -0 -T2 --block-size=16k -C none --arm --lzma2=preset=0 <card.img >out",
    "lzma": "xz -0 --format=lzma -c card.img > out",
    "zst in frames": "split -b 100k --filter='zstd -q' card.img > out",
    "gzip with metadata": "(gzip -c card.img; printf '\\0\\0{\"version\":1}FWx0') > out",
    "xz with a signature": "(xz -0 -T2 -c card.img; echo signed) > out",
    "tar": "tar cf out README card.img",
    "tar.gz": "tar czf out README card.img card.img.md5",
    "tar.xz": "tar -I 'xz -0 -T2 --block-size=256k' -cf out ./card.img ./README",
    "tar.zst, sparse": "fallocate -d card.img && tar -S -H pax --zstd -cf out card.img README",
    "tar, GNU sparse": "fallocate -d card.img && tar -S -H gnu -cf out card.img README",
    "tar of an xz": "xz -0 card.img && tar cf out README card.img.xz card.img.md5",
    "zip of a gz": "gzip card.img && zip -q out README card.img.gz",
    "gzip twice": "gzip -c card.img | gzip > out",
    "tar.gz, gzipped": "tar cz card.img | gzip > out",
    "zip, gzipped": "zip -q - card.img | gzip > out",
    "zip of a zip64": "zip -q0 -fz in.zip card.img && zip -q out README in.zip",
    "zip of a tar.gz": "tar czf in.tgz card.img && zip -q out in.tgz README",
    "tar of the oldest kind": "tar -H v7 -cf out card.img",
    "gzip padded as flash is": "(gzip -c card.img; head -c 99k /dev/zero | tr '\\0' '\\377') > out",
    "zip, padded": "zip -q in card.img && (cat in.zip; head -c 99k /dev/zero) > out",
    "zip with a locked readme": "zip -q out card.img && zip -q -P secret out README",
    "zip with PPMd notes": "seq 999 > a && 7z a -tzip -mm=PPMd out a && zip -q out card.img",
    "zip with a cut .gz": "seq 9999 | gzip | head -c 500 > a.gz && zip -q out a.gz card.img",
    "7z": "mkdir in && touch in/empty && mv README card.* in && 7z a out in",
    "7z, one file": "7z a -mhc=off out card.img",
    "7z, not solid": "7z a -ms=off -m0=lzma out README card.img card.img.md5",
    "7z, branch filter": "7z a -mf=BCJ out README card.img",
    "7z, stored": "7z a -mx=0 out README card.img",
    "7z, Deflate": "7z a -m0=deflate out README card.img",
    "7z, bzip2": "7z a -m0=bzip2 out README card.img",
}


def unpacked(path, member=""):
    image = inspect(StoredFile.at(path), member, ignore, threading.Event())
    data = b"".join(image.chunks())
    assert image.size == len(data)
    return data


def as_it_arrives(data):
    file = FileInput("x", lambda index: data[index * CHUNK :][:CHUNK], None)
    return [b"".join(image.rest()) for found, image in Contents(file) if found.is_image]


def refusal(path):
    with pytest.raises(Refused) as caught:
        unpacked(path)
    return caught.value


def blames_the_download(error):
    return any(word in f"{error.message} {error.fix}" for word in ("damaged", "again"))


def packed_by(command, folder):
    need("zip", "7z", "xz", "zstd", "pzstd", "bzip2")
    for name, data in {"card.img": IMAGE, "README": b"Hello", "card.img.md5": b"0" * 32}.items():
        saved(folder / name, data)
    tool("sh", "-c", f'cd "$0" && {command}', folder)
    return next(folder.glob("out*")).rename(folder / "misnamed.img")


@pytest.mark.parametrize("name", TOOLS)
def test_what_real_tools_make_is_recognised_by_content(name, tmp_path):
    path = packed_by(TOOLS[name], tmp_path)
    assert unpacked(path) == IMAGE
    assert as_it_arrives(path.read_bytes()) == ([] if name.startswith("7z") else [IMAGE])


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("zip -q -P secret out card.img", "password"),
        ("7z a -tzip -mm=PPMd out card.img", "method 98"),
        ("7z a -psecret out card.img", "password"),
        ("7z a -psecret -mhe out card.img", "password"),
        ("7z a -m0=PPMd out card.img", "method 030401"),
        ("7z a -mf=BCJ2 out card.img", "method"),
        ("7z a in.7z card.img && zip -q out README in.7z", "archive inside an archive"),
        ("mv card.img disk && zip -q -P secret out disk && zip -q out README", "password"),
        ("(gzip -c card.img; seq 20000) > out", "other data after the end"),
        ("(printf 'LZIP'; tail -c +5 card.img) > out", "lzip"),
        ("(cat card.img; printf 'koly\\0\\0\\0\\4%0504d' 0) > out", "DMG"),
        ("echo '{\"error\": 404}' > out", "error message"),
        ("touch BOOT.BIN image.ub && zip -q out BOOT.BIN image.ub README", "boot files"),
        ("touch Image && mke2fs -q root.ext4 1M && tar cf out Image root.ext4", "boot files"),
        ("mkdir etc && touch etc/passwd && tar czf out ./etc", "root filesystem"),
        ("printf 'QFI\\373' | xz > out", "QCOW2"),
        ("printf 'QFI\\373' > a.qcow2 && zip -q out README a.qcow2", "QCOW2"),
        ("printf 'Rar!' > out", "RAR"),
        ("md5sum card.img > out", "checksum file"),
    ],
)
def test_what_cannot_be_unpacked_is_explained(command, cause, tmp_path):
    error = refusal(packed_by(command, tmp_path))
    assert cause in error.message and not blames_the_download(error)


SPLIT = plain_image(200 * 1024)


def split_by(command, folder):
    need("zip", "7z")
    saved(folder / "card.img", SPLIT)
    tool("sh", "-c", f'cd "$0" && echo Hello > README && {command} && rm card.img', folder)
    return sorted(folder.glob("out*"))


def checked(path, checksum=None):
    fetched, image = prepare(parse_source(str(path), checksum), cancel=threading.Event())
    assert b"".join(image.chunks()) == SPLIT
    return fetched.matched


def md5(data):
    return hashlib.md5(data).hexdigest()


@pytest.mark.parametrize(
    "command",
    [
        "7z a -v80k out.img.7z card.img",
        "7z a -tzip -v80k out card.img",
        "zip -q -s 64k out README card.img",
        "zip -q -fz -s 64k out card.img README",
        "gzip -c card.img | split -b 80k - out.img.gz.",
        "xz -0 -c card.img | split -b 80k - out.img.xz.part",
        "split -d -b 18k card.img out_",
        "split -b 80k --filter='gzip > $FILE' card.img out.gz.",
    ],
)
def test_a_split_file_is_read_from_any_part_and_a_lost_part_is_named_as_that(command, tmp_path):
    parts = split_by(command, tmp_path)
    assert len(parts) > 2
    for lost in parts[0], parts[1], parts[-1]:
        assert checked(lost, md5(SPLIT))
        lost.rename(tmp_path / "aside")
        for part in set(parts) - {lost}:
            for checksum in (None, md5(SPLIT)):
                with pytest.raises(Refused, match="part of a split file") as caught:
                    checked(part, checksum)
                assert not blames_the_download(caught.value)
        (tmp_path / "aside").rename(lost)


def test_a_sum_vouches_for_a_split_file_only_if_it_covers_every_part(tmp_path):
    first, second, _ = parts = split_by("7z a -mx0 -v80k out.img.7z card.img", tmp_path)
    assert checked(first, md5(b"".join(part.read_bytes() for part in parts))) == "archive"
    assert checked(first, md5(first.read_bytes())) == ""
    sums = saved(tmp_path / "MD5SUMS", f"{md5(SPLIT)}  out.img".encode())
    assert checked(first) == "image"
    sums.write_text("".join(f"{md5(part.read_bytes())}  {part.name}\n" for part in parts))
    assert checked(first) == "archive"
    saved(second, second.read_bytes()[::-1])
    with pytest.raises(Refused, match=r"but out\.img\.7z\.002 has") as caught:
        checked(first)
    assert blames_the_download(caught.value)


def test_a_zip64_that_leaves_its_part_number_to_the_zip64_record_is_whole(tmp_path):
    (path,) = split_by("zip -q -fz out card.img", tmp_path)
    front, mark, end = path.read_bytes().rpartition(b"PK\5\6")
    assert unpacked(saved(path, front + mark + b"\xff" * 4 + end[4:])) == SPLIT


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_numbered_copies_are_not_taken_for_parts(pack, tmp_path):
    images = {saved(tmp_path / f"x.img.{n}", pack(plain_image(8192, n))): n for n in (1, 2)}
    assert all(unpacked(path) == plain_image(8192, n) for path, n in images.items())


def test_a_sum_of_another_form_is_matched_or_explained(tmp_path):
    xz = lzma.compress(SPLIT, preset=0)
    artefact = zipped(tmp_path / "artefact.zip", {"x.img.xz": xz})
    assert checked(artefact, md5(xz)) == "image"
    assert checked(saved(tmp_path / "encoded.xz", gzip.compress(xz)), md5(xz)) == "image"
    with served(SPLIT, "x.img.xz") as link:
        for source, other, cause in [
            (saved(tmp_path / "x.img", SPLIT), xz, "compressed download"),
            (link, xz, "compressed download"),
            (artefact, b"another", "another version"),
            (saved(tmp_path / "x.lz", b"LZIP"), SPLIT, "lzip -d"),
        ]:
            with pytest.raises(Refused) as caught:
                checked(source, md5(other))
            assert (caught.value.kind, cause in caught.value.fix) == ("md5-mismatch", True)
            assert not blames_the_download(caught.value)
    with pytest.raises(Refused) as caught:
        checked(saved(tmp_path / "x.xz", xz[:9999] + b"harm" + xz[10003:]), md5(xz))
    assert blames_the_download(caught.value)


def test_an_image_in_an_inner_archive_can_be_chosen(tmp_path):
    inner = zipped(io.BytesIO(), {"a.img": plain_image(8192), "b.img": IMAGE}).getvalue()
    other = zipped(io.BytesIO(), {"c.img": SPLIT}).getvalue()
    path = zipped(tmp_path / "x.zip", {"one.zip": inner, "two.zip": other})
    assert refusal(path).members == ["one.zip/a.img", "one.zip/b.img", "two.zip/c.img"]
    assert unpacked(path, "one.zip/b.img") == unpacked(path, "b.img") == IMAGE
    assert unpacked(path, "two.zip") == SPLIT


@pytest.mark.parametrize("kind", PACKERS)
def test_streams_in_a_row_are_all_read(kind, tmp_path):
    parts = [IMAGE[:100], b"", IMAGE[100:70_000], IMAGE[70_000:]]
    data = b"".join(map(PACKERS[kind], parts)) + bytes(512)
    assert unpacked(saved(tmp_path / "x", data)) == IMAGE


@pytest.mark.parametrize("step", [1, 511, 4097])
@pytest.mark.parametrize("kind", ["raw", *PACKERS])
def test_odd_pieces_become_whole_chunks(kind, step):
    image = IMAGE[:5000] if step == 1 else IMAGE
    file = io.BytesIO(PACKERS.get(kind, bytes)(image))
    source = Input("x", iter(lambda: file.read(step), b""))
    chunks = list(in_chunks(source.rest() if kind == "raw" else decompressed(kind, source)))
    assert b"".join(chunks) == image
    assert all(len(chunk) == CHUNK for chunk in chunks[:-1])


def test_a_gzip_header_may_lie_across_two_pieces():
    plain = gzip.compress(b"data")
    data = (plain[:3] + b"\x18" + plain[4:10] + b"name\0comment\0" + plain[10:]) * 2
    for cut in range(len(data)):
        assert b"".join(decompressed("gz", Input("x", [data[:cut], data[cut:]]))) == b"data" * 2


@pytest.mark.parametrize("name", ["x.img", "Folder/X.IMG", "x.wic", "sdcard.bin"])
def test_the_image_is_found_among_other_files(name, tmp_path):
    files = {"README": b"Hello", "__MACOSX/._x.img": b"\0\5\26\7", name: IMAGE, "x.img.md5": b"0"}
    assert unpacked(zipped(tmp_path / "x.zip", files)) == IMAGE


def test_two_images_need_a_choice(tmp_path):
    path = zipped(tmp_path / "x.zip", {"a.img": plain_image(8192), "in/b.img": IMAGE})
    with pytest.raises(SeveralImages) as caught:
        unpacked(path)
    assert caught.value.members == ["a.img", "in/b.img"]
    assert unpacked(path, "b.img") == IMAGE


@pytest.mark.slow
def test_sizes_past_4_gib_are_not_wrapped(tmp_path, monkeypatch):
    size = 4097 * MIB
    start, zeros = mbr((0x83, MIB, size - MIB)).ljust(MIB, b"\0"), bytes(MIB)
    monkeypatch.setattr(zipfile, "zlib", isal_zlib)
    monkeypatch.setattr(zipfile, "crc32", isal_zlib.crc32)
    with (
        zipfile.ZipFile(tmp_path / "x.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("x.img", "w", force_zip64=True) as inner,
    ):
        for chunk in [start, *[zeros] * 4096]:
            inner.write(chunk)
    # The gzip takes the zip's packed bytes, which lie just before its directory.
    (info,) = archive.infolist()
    packed = (tmp_path / "x.zip").read_bytes()[: archive.start_dir][-info.compress_size :]
    trailer = struct.pack("<II", info.CRC, size % 2**32)
    (tmp_path / "x.gz").write_bytes(b"\x1f\x8b\x08" + bytes(7) + packed + trailer)
    card = file_card(tmp_path / "card")
    for name in ("x.zip", "x.gz"):
        error = write(tmp_path / name, card).error
        assert (error.kind, error.status) == ("too-small", 3)
        assert f"{size:,}" in error.message
    assert untouched(card)


def without_zip64(path, files):
    """Writes a zip as macOS's Archive Utility did: sizes after the data, and all modulo 4 GiB.

    Each file is its name, method, CRC, size, and packed bytes or the length of a hole.
    """
    listing = b""
    with path.open("wb") as file:
        for name, method, crc, size, packed in files:
            offset, length = file.tell(), packed if isinstance(packed, int) else len(packed)
            file.write(struct.pack("<4s3H16xH2x", b"PK\3\4", 20, 8, method, len(name)) + name)
            file.seek(length, io.SEEK_CUR) if isinstance(packed, int) else file.write(packed)
            sizes = struct.pack("<3I", crc, length % 2**32, size % 2**32)
            file.write(b"PK\7\x08" + sizes)
            listing += struct.pack("<4s4H4x", b"PK\1\2", 20, 20, 8, method) + sizes
            listing += struct.pack("<H12xI", len(name), offset % 2**32) + name
        counts = len(files), len(files), len(listing), file.tell() % 2**32
        file.write(listing + struct.pack("<4s4x2H2I2x", b"PK\5\6", *counts))
    return path


@pytest.mark.slow
def test_a_zip_past_4_gib_with_no_zip64(tmp_path):
    def deflated(data, end=zlib.Z_FULL_FLUSH):
        packer = zlib.compressobj(wbits=-15)
        return packer.compress(data) + packer.flush(end)

    # The size that it states covers the partition, so only unpacking shows it wrong.
    zeros, crc = bytes(MIB), zlib.crc32(SPLIT)
    for _ in range(4096):
        crc = isal_zlib.crc32(zeros, crc)
    packed = deflated(SPLIT) + deflated(zeros) * 4096 + deflated(b"", zlib.Z_FINISH)
    metadata = (b"__MACOSX/._x.img", 0, zlib.crc32(b"x"), 1, b"x")
    size = len(SPLIT) + 2**32
    path = without_zip64(tmp_path / "a.zip", [(b"x.img", 8, crc, size, packed), metadata])
    assert inspect(StoredFile.at(path), "", ignore, threading.Event(), sound=True).size == size

    image = (b"x.img", 8, zlib.crc32(SPLIT), len(SPLIT), deflated(SPLIT, zlib.Z_FINISH))
    far = [metadata, (b"film", 0, 0, 2**32 + 5, 2**32 + 5), image, metadata]
    assert unpacked(without_zip64(tmp_path / "b.zip", far)) == SPLIT


def broken_sources():
    image = plain_image()
    whole = zipped(io.BytesIO(), {"x.img": image}).getvalue()
    stated_size = whole.rindex(b"PK\1\2") + 24
    low = whole[:stated_size] + struct.pack("<I", len(image) - 512) + whole[stated_size + 4 :]
    return {
        "cut zip": (whole[: len(whole) * 9 // 10], "incomplete-image"),
        "cut raw": (image[:-512], "incomplete-image"),
        "cut gz": (igzip.compress(image)[:-9], "incomplete-image"),
        "gz of a cut raw": (igzip.compress(image[:-512]), "incomplete-image"),
        "size stated too low": (low, "damaged-image"),
        "one wrong byte in a zip": (
            whole[: 2 * MIB] + b"?" + whole[2 * MIB + 1 :],
            "damaged-image",
        ),
        "web page": (b"\n<!DOCTYPE html><title>Sign in</title>", "not-an-image"),
        "empty": (b"", "not-an-image"),
        "noise": (image[512:], "not-an-image"),
        "bad second gzip": (igzip.compress(image) + b"\x1f?\x08" + bytes(20), "damaged-image"),
        "empty zip": (zipped(io.BytesIO(), {}).getvalue(), "no-image-in-zip"),
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", broken_sources())
def test_a_bad_source_leaves_the_card_alone(name, tmp_path):
    data, kind = broken_sources()[name]
    card = file_card(tmp_path / "card")
    with pytest.raises(DeckError) as caught:
        write(saved(tmp_path / "x.zip", data), card)
    assert (caught.value.kind, caught.value.status) == (kind, 3)
    assert untouched(card)


@pytest.mark.slow
@settings(max_examples=400)
@given(st.sampled_from(["zip", "zip of a zip", "gz", "xz", "bz2"]), st.integers())
def test_a_damaged_archive_gives_the_right_bytes_or_a_refusal(tmp_path, kind, seed):
    image, rng = plain_image(4608)[:600] + bytes(5000), random.Random(seed)
    files = {"README": b"Hello", "x.img": image}
    data = zipped(io.BytesIO(), files).getvalue() if "zip" in kind else PACKERS[kind](image)
    if kind == "zip of a zip":
        data = zipped(io.BytesIO(), {"in.zip": data, "notes": b"Hi"}, zipfile.ZIP_STORED).getvalue()
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        data[rng.randrange(8, len(data))] = rng.choice([0, 255, rng.randrange(256)])
    try:
        assert unpacked(saved(tmp_path / f"x{seed}.{kind}", data)) == image
    except Refused as error:
        assert error.fix

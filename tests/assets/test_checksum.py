"""Checksums as people paste and save them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assets.core.errors import Misuse
from assets.net.checksum import read_checksum, sum_beside
from flasher.source.naming import parse_source

SUM, OTHER = "93b09d8d0f1e90f7f8faaaa9096875cf", "46db09af415267d82281cc2b2163ee20"
SPACED = " ".join(SUM[at : at + 2] for at in range(0, 32, 2))
FORMS = [
    SUM,
    f"  {SUM.upper()}\n",
    f"(MD5SUM = {SUM})",
    f"md5:{SUM}",
    f'"{SUM}".',
    f"{SUM}  card.zip\n",
    f"{SUM} *renamed.zip\n",
    f"MD5 (card.zip) = {SUM}\n",
    f"Checksums for 2.0\n\n{OTHER}  sdcard.zip\n{SUM}  ./images/Card.zip\n",
    f"{OTHER}  card.zip.sig\n{SUM}  card.img\n",
    f"MD5 hash of card.zip:\n{SPACED}\nCertUtil: -hashfile command completed successfully.\n",
    f"Hash : {OTHER}\nPath : C:\\a.zip\n\nHash : {SUM.upper()}\nPath : C:\\card.zip\n",
    f"{SUM}  {OTHER}.zip\n",
]


@pytest.mark.parametrize("text", FORMS)
def test_a_sum_reads_the_same_pasted_or_saved(text, tmp_path):
    assert read_checksum(text, "card.zip") == SUM
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        for ending in ("\n", "\r\n", "\r"):
            (tmp_path / "sums").write_bytes(text.replace("\n", ending).encode(encoding))
            assert read_checksum(str(tmp_path / "sums"), "card.zip") == SUM


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SUM[:-1], "31 digits"),
        (SUM + "0", "33 digits"),
        ("", "holds no MD5"),
        ("missing.md5", "is not a file"),
        (f"{SUM}  a.zip\n{OTHER}  b.zip", "2 sums"),
        (f"{SUM}  card.zip\n{OTHER}  card.zip", "2 sums"),
    ],
)
def test_anything_else_is_refused_with_the_cause(text, cause):
    with pytest.raises(Misuse, match=cause):
        read_checksum(text, "card.zip")


@pytest.mark.parametrize("digits", [32, 40, 64, 128])
@pytest.mark.parametrize("text", FORMS)
def test_every_algorithm_reads_alike(text, digits):
    ours, other = (SUM * 4)[:digits], (OTHER * 4)[:digits]
    spaced = " ".join(ours[at : at + 2] for at in range(0, digits, 2))
    for old, new in ((SUM, ours), (SUM.upper(), ours.upper()), (OTHER, other), (SPACED, spaced)):
        text = text.replace(old, new)
    assert read_checksum(text, "card.zip") == ours


@pytest.mark.parametrize(
    ("text", "taken"),
    [
        (f"MD5 {SUM}\nSHA256 {OTHER * 2}", OTHER * 2),
        (f"{OTHER * 2}  other.zip\n{SUM}  card.zip", SUM),
        (f"Built from commit {(OTHER * 2)[:40]}\nMD5: {SUM}", SUM),
    ],
)
def test_among_algorithms_the_name_counts_first_and_then_strength(text, taken):
    assert read_checksum(text, "card.zip") == taken


@pytest.mark.parametrize(
    ("image", "name", "text", "taken"),
    [
        ("card.img.xz", "card.img.xz.sha256", SUM * 2, SUM * 2),
        ("card.img.xz", "card.img.md5", f"{SUM}  card.img", SUM),
        ("card.img.xz", "SHA256SUMS", f"{OTHER * 2}  a.img.xz\n{SUM * 2} *card.img.xz", SUM * 2),
        ("card.zip", "MD5SUMS", f"{OTHER}  card.img\n{SUM}  card.zip", SUM),
        ("card.img", "CARD.IMG.SHA256", f"\ufeff{SUM.upper() * 2}  -\r\n\r\n", SUM * 2),
        ("card.img", "card.md5", SUM, SUM),
        ("card.img", "checksums.txt", f"MD5 hash of card.img:\n{SUM}\nCertUtil: done", SUM),
        ("card.img.xz", "SHA256SUMS", f"{OTHER * 2}  a.img.xz", None),
        ("card.img.xz", "card.img.gz.md5", f"{SUM}  card.img.gz", None),
        ("card.img.xz", "card.img.gz.md5", SUM, None),
        ("card.img.xz", "other.img.xz.sha256", SUM * 2, None),
        ("card.img.xz", "card.img.xz.sha256", "404: Not Found", None),
        ("card.img", "SHA256SUMS", SUM * 2, None),
        ("card.img", "card.md5", f"{SUM}  card.zip", None),
        ("card.img", "card.img.md5", f"{SUM}  card.img.xz", None),
        ("card.img", "MD5SUMS", f"{SUM}  card reader.pdf", None),
        ("card.wic", "MD5SUMS", f"{SUM}  card.img", None),
    ],
)
def test_a_sum_beside_the_image_is_taken_only_if_it_names_it(image, name, text, taken, tmp_path):
    (tmp_path / name).write_text(text, "utf-8")
    assert sum_beside(tmp_path / image) == (taken and (taken, tmp_path / name))


def test_a_link_to_an_image_has_the_sum_beside_its_target(tmp_path):
    (tmp_path / "card.img").touch()
    (tmp_path / "card.img.md5").write_text(SUM)
    (tmp_path / "latest.img").symlink_to("card.img")
    assert parse_source(str(tmp_path / "latest.img")).checksum == SUM


def test_a_bare_sum_that_may_be_the_archives_is_not_taken_for_the_unpacked_image(tmp_path):
    (tmp_path / "card.md5").write_text(SUM)
    (tmp_path / "card.zip").touch()
    assert sum_beside(tmp_path / "card.img") is None
    assert sum_beside(tmp_path / "card.zip") == (SUM, tmp_path / "card.md5")


def test_the_image_given_as_its_own_checksum_file_is_refused(tmp_path):
    (tmp_path / "card.zip").write_bytes(bytes(1_000_001))
    with pytest.raises(Misuse, match="too large"):
        read_checksum(str(tmp_path / "card.zip"))


@given(st.lists(st.sampled_from([SUM, OTHER, "card.zip", " ", "\n", "a"]) | st.text(max_size=4)))
def test_no_sum_is_invented(parts):
    try:
        found = read_checksum(text := "".join(parts), "card.zip")
        # Parts that touch can make a longer sum.
        assert found in (SUM, OTHER) if len(found) == 32 else found in text.lower()
    except Misuse as error:
        assert error.kind == "bad-checksum"


@pytest.mark.parametrize("name", ["u96v2", " U96V2 ", "u96v2_sbc_base", "Ultra96-V2"])
def test_a_board_brings_its_published_sum(name):
    assert parse_source(name).checksum == SUM
    assert parse_source(name, OTHER).checksum == OTHER


@pytest.mark.parametrize("form", ["{}", "'{}' ", '"{}"', "file://{}"])
def test_a_path_may_be_pasted_or_dropped(form, tmp_path):
    path = tmp_path / "my [card] é.img"
    path.touch()
    assert parse_source(form.format(path)).path == path

"""Images whose GPT was made for a disk that is larger than the card."""

import gzip
import random

import pytest

from assets.core.errors import DeckError
from dpudeck.backup import BackupRequest, backup
from dpudeck.other_writer import PrepareFileRequest, prepare_file
from flasher.source.naming import parse_source
from tests.flasher.kit import (
    DIRT,
    call,
    check,
    drive_of,
    file_card,
    saved,
    served,
    untouched,
    write,
)
from tests.rig.fixtures import MIB, tool
from tests.support import need

CONTENTS = random.Random(1).randbytes(2 * MIB)
BACKUP = 33 * 512


@pytest.fixture
def whole(tmp_path):
    need("sfdisk")
    disk = saved(tmp_path / "whole.img", (bytes(MIB) + CONTENTS).ljust(16 * MIB, b"\0"))
    tool("sfdisk", "-q", disk, stdin="label: gpt\n1M,2M\n")
    return disk


@pytest.fixture
def cut(whole):
    return saved(whole.with_name("cut.img"), whole.read_bytes()[: 3 * MIB])


def assert_sound(disk):
    """Both tables are as sfdisk itself would write them for this disk."""
    data = disk.read_bytes()
    assert data[MIB : 3 * MIB] == CONTENTS
    assert tool("partx", "--noheadings", "--output=START,SECTORS", disk).split() == ["2048", "4096"]
    table = tool("sfdisk", "--dump", disk)
    assert f"last-lba: {(len(data) - BACKUP) // 512 - 1}\n" in table
    model = saved(disk.with_name("model"), bytes(len(data)))
    tool("sfdisk", "-q", model, stdin=table)
    assert data[: 34 * 512] == model.read_bytes()[: 34 * 512]
    assert data[-BACKUP:] == model.read_bytes()[-BACKUP:]


@pytest.mark.slow
@pytest.mark.parametrize("kept", [3 * MIB, 4 * MIB - 512, 16 * MIB])
def test_each_card_gets_a_table_of_its_own_size(kept, whole, tmp_path):
    image = saved(whole, whole.read_bytes()[:kept])
    cards = [file_card(tmp_path / str(n), n) for n in (4 * MIB, 4 * MIB - 512)]
    assert not write(image, *cards).error
    for card in cards:
        assert_sound(card)
        check(image, card)
    saved(cards[0], cards[0].read_bytes()[:-512] + bytes(512))
    with pytest.raises(DeckError, match="differs"):
        check(image, cards[0])


@pytest.mark.slow
def test_a_card_that_holds_the_whole_disk_gets_the_table_as_it_is(cut, tmp_path):
    small, large = file_card(tmp_path / "small"), file_card(tmp_path / "large", 16 * MIB)
    with served(gzip.compress(cut.read_bytes(), 1)) as url:
        assert not write(url, large, small, stream=True).error
    assert large.read_bytes().startswith(cut.read_bytes())
    assert_sound(small)


@pytest.mark.slow
def test_a_card_with_no_room_for_the_backup_is_refused(cut, tmp_path):
    short = file_card(tmp_path / "short", 3 * MIB + BACKUP - 512)
    fitting = file_card(tmp_path / "fitting", 3 * MIB + BACKUP)
    result = write(cut, short, fitting, exact=True)
    assert [card.error and card.error.kind for card in result.cards] == ["too-small", None]
    assert untouched(short)
    assert_sound(fitting)


def test_a_card_with_the_table_as_it_was_is_not_verified(cut, tmp_path):
    with pytest.raises(DeckError, match="differs"):
        check(cut, saved(tmp_path / "card", cut.read_bytes() + DIRT * MIB))


@pytest.mark.slow
def test_another_writer_gets_a_file_that_suits_any_card_that_holds_it(cut, tmp_path):
    file = call(prepare_file, PrepareFileRequest(parse_source(str(cut))))
    assert file.unpacked_size == file.path.stat().st_size == 3 * MIB + BACKUP
    assert_sound(file.path)
    check(cut, saved(tmp_path / "card", file.path.read_bytes() + DIRT * MIB))


@pytest.mark.slow
def test_a_backup_goes_onto_a_smaller_card(whole, tmp_path):
    copy, card = tmp_path / "copy.img.gz", file_card(tmp_path / "card")
    call(backup, BackupRequest(drive_of(whole), str(copy)))
    assert not write(copy, card).error
    assert_sound(card)

"""What a tile says as reports come in and time passes, and how it is laid out."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from textual.geometry import Size

from assets.catalog.boards import board_model
from assets.core.errors import DeckError
from demos.link.base import LinkDown
from demos.run.status import Rate, Status
from demos.show.board_keeper import BoardKeeper
from demos.show.file import Role, ShowFile
from demos.show.tile import Caption, Face, Lineup, Tile, summarise
from tui.widgets.wall import body, grid

RUNNING = Status(
    state="running",
    demo="facedetect",
    running="facedetect",
    playlist=("facedetect", "resnet50"),
    rate=Rate(29.94, "fps", "demo"),
    recent=(29.0, 30.0),
    temperature=51.0,
    power=3.25,
    restarts=2,
)
LINEUP = Lineup((Caption("Faces", "Look at the camera."), Caption("Pictures")))


def tile_after(*reports, model="u96v2", **state):
    """Everything arrives at time 100."""
    tile = replace(Tile(100, board_model(model), preparing=True, lineup=LINEUP), **state)
    for report in reports:
        if isinstance(report, DeckError):
            tile.take_error(report)
        else:
            tile.take_status(report, 100)
    return tile


def drawn(tile, now, width=38, height=20):
    face = Face.of(summarise("Left", tile, now), tile)
    return " ".join(" ".join(text for text, _ in body(face, width, height)).split())


def test_a_figure_goes_stale_though_no_report_says_so():
    tile = tile_after(RUNNING)
    for words in ("Faces", "Look at the camera.", "FPS · the demo's own", "51 °C", "2 restarts"):
        assert words in drawn(tile, 101)
    assert "STALE" not in drawn(tile, 101)
    assert "STALE" in drawn(tile, 104)
    assert "STALE 29.9 FPS" in drawn(tile, 104, 18, 3)


def test_a_silent_board_calls_a_person_within_thirty_seconds():
    lost = replace(RUNNING, link="lost", stale=True)
    ultra96, ultrazed = tile_after(RUNNING, lost), tile_after(RUNNING, lost, model="uz7ev")
    assert summarise("Left", ultra96, 110).needs_person is None
    assert "NEEDS A PERSON" in drawn(ultra96, 128)
    assert "power button" in summarise("Left", ultra96, 128).needs_person
    assert "power button" not in summarise("Left", ultrazed, 128).needs_person
    assert (
        "button"
        not in summarise("Left", tile_after(RUNNING, lost, model="kv260"), 128).needs_person
    )
    ultra96.take_status(RUNNING, 129)
    assert summarise("Left", ultra96, 129).needs_person is None


def test_an_announced_reboot_gets_time_to_boot_and_no_more():
    tile = tile_after(replace(RUNNING, state="rebooting"))
    assert summarise("Left", tile, 160).needs_person is None
    assert summarise("Left", tile, 230).needs_person


def test_a_board_that_was_shut_down_is_no_alarm_and_shows_no_rate():
    gone = DeckError("no-answer", "No answer.", "Check it.")
    board = summarise("Left", tile_after(RUNNING, gone, off=True), 9999)
    assert (board.state, board.rate, board.needs_person, board.notes) == ("off", None, None, ())


def test_a_refused_password_is_not_blamed_on_the_power():
    refused = DeckError("login-refused", "Refused.", "Run this in a terminal to be asked.")
    alarm = summarise("Left", tile_after(refused), 200).needs_person
    assert "DPUDECK_PASSWORD" in alarm and "power" not in alarm and "terminal" not in alarm


def test_a_power_cut_during_set_up_calls_for_the_power_button():
    cut, failed = LinkDown("silent", "Silent.", ""), DeckError("no-dpu", "No DPU.", "")
    assert "power button" in summarise("Left", tile_after(cut), 200).needs_person
    assert "power button" not in summarise("Left", tile_after(failed), 200).needs_person


def test_a_role_that_waits_for_its_card_is_told_so():
    role = Role(address="left", model="kv260", demos=())
    with pytest.raises(DeckError) as caught:
        BoardKeeper(role, (), ShowFile(), None, role.address).open()
    alarm = summarise("Left", tile_after(caught.value, preparing=False), 200).needs_person
    assert "flash --show" in alarm and "power" not in alarm


def test_a_stand_in_demo_does_not_borrow_the_talking_point():
    text = drawn(tile_after(replace(RUNNING, demo="pose_detection")), 100)
    assert "pose" in text and "Look at the camera" not in text


@given(st.integers(1, 200), st.integers(0, 60), st.floats(0, 99999), st.sampled_from([100, 200]))
def test_a_tile_of_any_size_has_its_rate_or_its_alarm(width, height, value, now):
    tile = tile_after(replace(RUNNING, rate=Rate(value, "fps", "demo"), notes=("long " * 40,)))
    rows = body(Face.of(summarise("Left", tile, now), tile), width, height)
    if width >= 12 and height >= 3:
        assert {"figure", "alarm"} & {style for _, style in rows[:height]}


@given(st.integers(1, 24), st.integers(80, 300), st.integers(21, 90))
def test_every_board_gets_a_tile_of_three_rows_or_more(count, width, height):
    columns, rows = grid(count, Size(width - 1, height))
    assert columns * rows >= count
    assert height // rows >= 3 and width // columns >= 13

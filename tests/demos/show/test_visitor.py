"""What a visitor is told, and how the menu is laid out."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from textual.geometry import Size

from assets.core.errors import DeckError
from demos.run.status import Rate
from demos.show.file import LONGEST_LINK, Role, ShowFile
from demos.show.tile import Caption, Face, Lineup, ShowSnapshot, Stage, stage, summarise
from tests.demos.show.test_tiles import RUNNING, tile_after
from tui.widgets.canvas import Canvas
from tui.widgets.visitor_menu import Menu, draw, qr_code

ROLE = Role(address="ssh://10.0.0.7", demos=())


def told(*reports, now=101, **state):
    tile = tile_after(*reports, **state)
    return stage(2, ROLE, summarise(ROLE.label, tile, now), tile)


def menu(stages, title="Stand", link="", link_open=False):
    tile = tile_after(RUNNING, simulated=True)
    faces = (Face.of(summarise(ROLE.label, tile, 101), tile),) * len(stages)
    plan = ShowFile(title=title, subtitle="Hall 4", link=link)
    return Menu(ShowSnapshot(plan, faces, tuple(stages)), 0, link_open)


def drawn(menu, size):
    draw(menu, canvas := Canvas(size))
    return canvas


def text(canvas):
    return "\n".join(map("".join, canvas.characters))


@pytest.mark.parametrize(("jobs_per_frame", "fps"), [(2, 32.5), (None, None)])
def test_jobs_become_frames_only_where_their_number_is_known(jobs_per_frame, fps):
    caption = Caption("Pose", jobs_per_frame=jobs_per_frame)
    status = replace(RUNNING, rate=Rate(65, "jobs/s", "DPU job counter"))
    shown = told(status, lineup=Lineup((caption, caption)))
    assert shown.fps == fps and "Ultra96-V2" in shown.sentence
    assert ("32 pictures a second" in shown.sentence) == bool(fps) and "watt" not in shown.sentence
    quiet = told(status, lineup=Lineup((replace(caption, figure=False),) * 2))
    assert quiet.fps is None and "32" not in quiet.sentence


def test_an_old_figure_is_not_shown():
    assert told(RUNNING).fps == 29.94
    assert told(RUNNING, now=105).fps is None


def test_a_choice_shows_before_the_board_has_heard_of_it():
    shown = told(RUNNING, chosen=1)
    assert (shown.phase, shown.caption.title, shown.fps) == ("starting", "Pictures", None)


@pytest.mark.parametrize(
    "trouble",
    [
        DeckError("host-key-changed", "SHA256:abc at 10.0.0.7.", "Run dpudeck boards."),
        replace(RUNNING, needs_person="Run dpudeck doctor."),
        replace(RUNNING, link="lost", stale=True),
    ],
)
def test_a_board_in_trouble_is_only_back_shortly(trouble):
    shown = text(drawn(menu([told(RUNNING, trouble)]), Size(80, 24)))
    assert "Board 2 will be back shortly" in shown
    assert "dpudeck" not in shown and "10.0.0.7" not in shown


@settings(max_examples=40)
@given(
    st.integers(1, 24),
    st.integers(1, 50),
    st.tuples(st.integers(1, 200), st.integers(1, 60)) | st.sampled_from([(80, 24), (160, 48)]),
    st.text() | st.just("顔認識 e\u0301 👩‍🔬 " * 9),
)
def test_every_board_and_demo_has_a_button_of_its_own_in_sight(boards, demos, size, words):
    caption = Caption(words, words)
    stages = [Stage(words, "playing", (caption,) * demos, caption, 0, 1234.5, words)] * boards
    canvas = drawn(menu(stages, words, "https://example.com"), size := Size(*size))
    targets = canvas.targets
    assert {len(row) for row in canvas.characters} == {size.width}
    if size.width >= 80 and size.height >= 24:
        assert sum(action.startswith("choose") for action in targets.values()) == demos
        buttons = sum(action.startswith("board") for action in targets.values())
        assert buttons == (boards if boards > 1 else 0)
        for place in targets:
            assert place.area and size.region.contains_region(place)
            assert sum(place.overlaps(other) for other in targets) == 1


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
def test_the_longest_link_has_its_whole_code_on_the_screen(size):
    link = "https://example.com/".ljust(LONGEST_LINK, "x")
    shown = text(drawn(menu([told(RUNNING)] * 24, link=link, link_open=True), Size(*size)))
    assert all(row in shown for row in qr_code(link))

"""Show files as people write them."""

import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from assets.core.durations import LONGEST, parse_duration
from assets.core.errors import DeckError, Misuse
from demos.run.choice import Choice
from demos.show.booth import check_clips, check_plan, load_booth, moved
from demos.show.file import Role, ShowFile, Turn
from demos.show.saving import save_change, save_show
from demos.show.turns import TurnReader
from dpudeck.show import ManageShowRequest, plan_to_play
from tests.support import dpudeck

BOOTH = Path(__file__).with_name("booth.toml").read_text()
LEFT = [
    Choice("facedetect:densebox_320_320", "camera", None, "1280x720", 120),
    Choice("adas_detection", None, None, "640x480", 90),
]


def load_show(path):
    return load_booth(path).plan


def choices(role, folder):
    return [each.choice for each in TurnReader(folder).playlist(role)]


def write(folder, text):
    path = folder / "booth.toml"
    path.write_bytes(text.encode())
    return path


def swap(path, show, index):
    def with_spare(plan):
        return plan.with_role(index, replace(plan.boards[index], address="sim:uz3eg"))

    save_change(path, show, with_spare)


def set_resume(path, show, resume):
    save_change(path, show, lambda plan: replace(plan, resume=resume))


def test_a_name_that_is_not_saved_yet_points_to_ready_cards(tmp_path):
    path = write(tmp_path, '[[boards]]\naddress = "left"\ndemos = ["segmentation"]\n')
    with pytest.raises(DeckError, match=r"line 2 .* no board is saved as 'left'") as refusal:
        plan_to_play(ManageShowRequest(path))
    assert "card is not written yet" in refusal.value.fix
    assert plan_to_play(ManageShowRequest(path, rehearse=True)).boards[0].address == "left"


@pytest.mark.parametrize(
    "text",
    [
        BOOTH,
        "\ufeff" + BOOTH.replace("\n", "\r\n"),
        BOOTH.replace("\n", "\r"),
        "# Our stand\n\n" + BOOTH.replace("\n", "  \n\n").rstrip(),
        BOOTH.replace("facedetect:densebox", " FaceDetect : DenseBox").replace("1280x", "1280 X "),
        BOOTH.replace('"2 min"', "120").replace("1 min 30 s", "1,5 Minutes"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text):
    show = load_show(write(tmp_path, text))
    assert (show.title, show.resume, show.watchdog) == ("Stand 4B", True, False)
    assert choices(show.boards[0], tmp_path) == LEFT
    assert [choice.seconds for choice in choices(show.boards[1], tmp_path)] == [300, 300]


@pytest.mark.parametrize(
    ("right", "wrong", "place", "advice"),
    [
        ('"segmentation"', '"segmantation"', "line 17 (boards 2 demos 1)", "'segmentation'?"),
        ("320_320", "320_32", "line 10 (boards 1 demos 1)", "'densebox_320_320'?"),
        ('duration = "2', 'duraton = "2', "line 7 (boards 1 duraton)", "'duration'?"),
        ("2 min", "2:30", "line 7 (boards 1 duration)", '"2 min 30 s" or "2 h 30 min"'),
        ("2 min", "soon", "line 7", '"5 min"'),
        ("1280x720", "720p", "line 8 (boards 1 mode)", "1280x720"),
        ("sim:uz7ev", "sim:uz7e", "line 16 (boards 2 address)", "uz7ev"),
        ('"Right"', '"left"', "line 14 (boards 2)", "name of its own"),
        ('address = "sim:uz7ev"', "", "'address' is missing", "address = "),
        ("resume = true", 'resume = "yes"', "line 2", "true or false"),
        ('"Stand 4B"', "“Stand 4B”", "line 1", "left double quotation mark"),
        ('"Stand 4B"', "Stand 4B", "line 1", "straight quotes"),
        ('"Stand 4B"', r'"C:\Users\me"', "line 1", "backslash is special"),
        ('"Stand 4B"', r'"D:\clips"', "line 1", "backslash is special"),
        ("resume = ", "resume =\xa0", "line 2", "no-break space"),
        ("title = ", "```toml\ntitle = ", "line 1", "Delete the lines of ```"),
        ('mode = "640x480"', 'source = "camera"', "line 11 (boards 1 demos 2)", "Give it a clip"),
        ('["segmentation", "pose_detection"]', "[]", "line 17", "dpudeck demos"),
        ("resume = true", "format = 2", "format 2", "Upgrade"),
    ],
)
def test_a_mistake_comes_with_its_place_and_advice(tmp_path, right, wrong, place, advice):
    with pytest.raises(DeckError) as caught:
        load_show(write(tmp_path, BOOTH.replace(right, wrong)))
    assert place in caught.value.message
    assert advice in caught.value.message + caught.value.fix


def largest_show(form):
    turn = '{ demo = "facedetect" },\n'
    demos = f"demos = [\n{turn * 50}]\n"
    if form == "tables":
        demos = '[[boards.demos]]\ndemo = "facedetect"\n' * 50
    return "".join(f'[[boards]]\naddress = "ssh://127.0.0.{n + 1}"\n{demos}' for n in range(24))


@pytest.fixture
def parsed(monkeypatch):
    """The length of each text that is parsed as TOML."""
    lengths, loads = [], tomllib.loads
    monkeypatch.setattr(tomllib, "loads", lambda text: lengths.append(len(text)) or loads(text))
    return lengths


@pytest.mark.parametrize(("form", "line"), [("list", 24 * 54 - 1), ("tables", 24 * 102 - 1)])
def test_the_last_mistake_of_the_largest_show_takes_few_parses(tmp_path, parsed, form, line):
    load_show(write(tmp_path, BOOTH))
    parsed.clear()
    text = "facedetcet".join(largest_show(form).rsplit("facedetect", 1))
    with pytest.raises(DeckError, match=rf"line {line} \(boards 24 demos 50\)"):
        load_show(write(tmp_path, text))
    assert len(text) < sum(parsed) < 15 * len(text)


def test_a_swap_in_the_largest_show_takes_few_parses(tmp_path, parsed):
    show = load_show(path := write(tmp_path, text := largest_show("list")))
    parsed.clear()
    swap(path, show, 23)
    assert len(parsed) <= 3
    assert path.read_text() == text.replace("ssh://127.0.0.24", "sim:uz3eg")


TRICKY = "\n".join(
    [
        'title = """A [stand',
        'address = "x" \\""" # {',
        '""""  # it\'s ] "',
        "subtitle = '''it's \\",
        "[[boards]]'''",
        "boards = [  # address = 'sim:uz7ev'",
        "  { name = 'address = \"', 'address' = 'sim:u96v2', demos = [",
        '    "resnet50", { demo = "facedetect", talk = "\\"] # \\\\" },',
        '  ] }, { "address" = "sim:uz7ev", demos = [',
        "",
        '    "segmentation"] }]',
    ]
)


@pytest.mark.parametrize(
    ("right", "wrong", "line"),
    [("subtitle", "subtitel", 4), ("talk", "tlak", 8), ('uz7ev"', 'uz7"', 9), ("segm", "sgm", 11)],
)
def test_brackets_and_keys_in_text_do_not_move_the_line(tmp_path, right, wrong, line):
    with pytest.raises(DeckError, match=f"line {line} "):
        load_show(write(tmp_path, TRICKY.replace(right, wrong)))


def test_a_change_by_the_app_keeps_an_edit_made_meanwhile(tmp_path):
    show = load_show(write(tmp_path, TRICKY))
    path = write(tmp_path, edited := TRICKY.replace("resnet50", "pose_detection"))
    swap(path, show, 1)
    set_resume(path, show, False)
    edited = edited.replace("\nboards = [", "\nresume = false\nboards = [")
    assert path.read_text() == edited.replace('uz7ev"', 'uz3eg"')


@pytest.mark.parametrize("text", ["", "title = oops", BOOTH.replace("Right", "Far")])
def test_a_change_to_a_file_that_is_broken_or_has_lost_its_board_is_refused(tmp_path, text):
    def change(plan):
        return replace(plan, title=plan.boards[plan.find("Right")].address)

    show = load_show(write(tmp_path, BOOTH))
    with pytest.raises(DeckError):
        save_change(path := write(tmp_path, text), show, change)
    assert path.read_text() == text
    path.unlink()
    save_change(path, show, change)
    assert load_show(path) == change(show)


def test_the_size_limit_counts_bytes(tmp_path):
    with pytest.raises(DeckError, match="over the limit"):
        load_show(write(tmp_path, f"# {'é' * 500_000}\n{BOOTH}"))


def test_one_board_cannot_have_two_roles_under_two_spellings(tmp_path):
    text = BOOTH.replace("sim:u96v2", "ssh://127.0.0.1")
    with pytest.raises(DeckError, match="two boards have the address"):
        load_show(write(tmp_path, text.replace("sim:uz7ev", "ssh://root@127.0.0.1:22")))


def test_the_command_checks_a_file_without_a_board(tmp_path):
    good = dpudeck("show", write(tmp_path, BOOTH), "--check", "--json")
    assert [board["name"] for board in good.result["boards"]] == ["Left", "Right"]
    many = "".join(
        f'[[boards]]\nname="{n}"\naddress="sim:uz3eg"\ndemos=["resnet50"]\n' for n in range(25)
    )
    bad = dpudeck("show", write(tmp_path, many), "--check")
    assert (bad.status, bad.out) == (3, "")
    assert "1 to 24 boards, not 25" in bad.err


def test_a_clip_counts_from_the_file_and_is_still_found_after_a_move(tmp_path):
    (clip := tmp_path / "my clip.mp4").write_bytes(b"clip")
    role = Role(address="sim:u96v2", demos=(Turn(demo="facedetect", source=clip.name),))
    plan = moved(check_plan(ShowFile(boards=(role,)), tmp_path / "a"), tmp_path / "other/a")
    assert choices(role, tmp_path)[0].source == str(clip)
    assert choices(plan.boards[0], tmp_path / "other")[0].source == str(clip)


@pytest.mark.parametrize(
    "text",
    [
        BOOTH.replace("\n", "\r\n"),
        BOOTH.replace("\n", "\r"),
        BOOTH.replace("\n", "\r\n", 2),
        "\ufeff" + BOOTH.rstrip(),
    ],
)
def test_a_change_by_the_app_keeps_comments_and_line_ends(tmp_path, text):
    text = text.replace('"sim:uz7ev"', '"sim:uz7ev"  # on loan')
    swap(path := write(tmp_path, text), load_show(path), 1)
    assert path.read_bytes().decode() == text.replace("uz7ev", "uz3eg")


@pytest.mark.parametrize(
    ("line", "resume"), [("", True), ("resume = true", True), ("resume = false", False)]
)
def test_a_show_resumes_unless_its_file_says_false(tmp_path, line, resume):
    show = load_show(path := write(tmp_path, BOOTH.replace("resume = true", line)))
    assert show.resume is resume
    set_resume(path, show, False)
    assert path.read_text().count("resume") == path.read_text().count("resume = false") == 1
    assert "# the one with the camera" in path.read_text()
    save_show(path, show)
    assert f"resume = {str(resume).lower()}" in path.read_text()


words = st.text(st.characters(exclude_categories=["Cs"]), max_size=12)
turns = st.builds(
    Turn,
    demo=st.just("facedetect"),
    duration=st.none() | st.integers(1, 9999) | st.just("3 min"),
    source=st.sampled_from([None, "camera", 1, "a 'b'.mp4"]),
    threads=st.none() | st.integers(1, 64),
    talk=words,
)
roles = st.builds(
    Role,
    name=words,
    address=st.just("sim:u96v2"),
    demos=st.lists(turns | st.just("resnet50"), min_size=1, max_size=3).map(tuple),
)
shows = st.builds(ShowFile, title=words, resume=st.booleans(), boards=st.tuples(roles))


@pytest.mark.slow
@given(shows)
def test_what_is_saved_loads_and_can_be_amended(tmp_path, show):
    save_show(path := tmp_path / "show.toml", show)
    assert load_show(path) == show
    changed = replace(show, resume=not show.resume)
    set_resume(path, show, changed.resume)
    assert load_show(path) == changed


@given(st.integers(0, len(BOOTH)), st.integers(0, 12), words)
def test_a_damaged_file_loads_or_is_refused_in_words(tmp_path, start, length, text):
    path = write(tmp_path, BOOTH[:start] + text + BOOTH[start + length :])
    try:
        assert load_show(path).boards
    except DeckError as error:
        assert str(path) in error.message and error.fix


@given(st.integers(0, 99), st.integers(0, 59), st.integers(1, 59))
def test_durations_agree_in_every_spelling(hours, minutes, seconds):
    total = hours * 3600 + minutes * 60 + seconds
    for text in (
        total,
        f"{hours}h{minutes}m{seconds}s",
        f"{hours} Hours, {minutes} min. and {seconds} secs",
        f"{hours}:{minutes:02}:{seconds:02}",
    ):
        assert parse_duration(text) == total


@given(st.text("0123456789.,:- hmsine", max_size=10) | st.floats())
def test_any_duration_is_in_range_or_refused(value):
    try:
        assert 1 <= parse_duration(value) <= LONGEST
    except Misuse as error:
        assert str(value) in error.message


@pytest.mark.parametrize("text", ["1,000 s", "5:00", "-5", "5 months", "0", "31 d", "1 h 30"])
def test_a_doubtful_duration_is_not_guessed(text):
    with pytest.raises(Misuse):
        parse_duration(text)


@pytest.mark.parametrize(
    ("source", "outcome"),
    [
        ("good.mp4", None),
        ("camera", None),
        ("empty.mp4", "is empty"),
        ("page.mp4", "not a video"),
        ("./god.mp4", "Did you mean 'good.mp4'"),
        ("C:\\clips\\a.mp4", "no file"),
        ("clips\road.mp4", "backslash is special"),
        ("god.mp4", "Unless the board has it"),
    ],
)
def test_clips_are_checked_as_far_as_this_computer_can(tmp_path, source, outcome):
    for name, data in {"good": b"\0\0\0 ftyp", "empty": b"", "page": b"<html>"}.items():
        (tmp_path / f"{name}.mp4").write_bytes(data)
    role = Role(address="sim:u96v2", demos=(Turn(demo="facedetect", source=source),))
    save_show(path := tmp_path / "a.toml", ShowFile(boards=(role,)))
    try:
        said = check_clips(load_booth(path), role)
    except DeckError as error:
        assert (error.status, error.kind) == (2, "bad-source")
        assert "line 7 (boards 1 demos 1 source)" in error.message
        said = [f"{error.message} {error.fix}"]
    assert outcome in said[0] if outcome else not said


@pytest.mark.parametrize("line", ['accent = "reddish"', f'link = "{"x" * 79}"'])
def test_branding_that_cannot_be_shown_is_refused_with_its_line(tmp_path, line):
    with pytest.raises(DeckError, match="line 1"):
        load_show(write(tmp_path, f"{line}\n{BOOTH}"))

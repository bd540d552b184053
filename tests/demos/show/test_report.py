"""The day report, from journals and sightings whose truth is known."""

import datetime
import hashlib
import json
import os
from types import SimpleNamespace

import pytest

from assets.files.paths import state_dir
from assets.files.store import write_whole
from assets.report.brand import NO_BRAND, Brand, read_logo
from demos.board.board import JournalEntry
from demos.show import logbook, report
from demos.show.file import Role, ShowFile
from demos.show.log import VisitorChoice
from demos.show.logbook import Logbook
from demos.show.report_page import save_report
from tests.browser import browse
from tests.demos.show.folder import logo

YESTERDAY = datetime.date.today() - datetime.timedelta(days=1)
NINE = datetime.datetime.combine(YESTERDAY, datetime.time(9)).timestamp()
NAME = '<img src="http://127.0.0.1:9/a" onerror="document.title=1">&amp;'


class Stand:
    """One role. Times are minutes after nine."""

    def __init__(self, folder, name="booth.toml"):
        self.logbook = Logbook(folder / name)

    def meet(self, board, boot, minute, uptime=0):
        facts = SimpleNamespace(id=board, boot_id=boot, model=None, hostname=board, simulated=True)
        facts.uptime = 60 * uptime
        role = Role(name=NAME, address=f"ssh://{board}", demos=())
        self.logbook.note_board(role, facts, 60 * uptime, NINE + 60 * minute)

    def watch(self, state, start, end):
        for second in range(60 * start, 60 * end + 1, 5):
            self.logbook.note_state(NAME, state, NINE + second)

    def read(self, board, minute, *rows):
        """A row is a boot, minutes of uptime, a kind, and a total's or a silence's minutes."""
        entries = [
            JournalEntry(boot, 60 * up, kind, "facedetect", 60 * sum(length), 30 + up, "fps")
            for boot, up, kind, *length in rows
        ]
        self.logbook.note_journal(NAME, board, entries, NINE + 60 * minute)

    def days(self, minute):
        return report.days(self.logbook.save(), [NAME], NINE + 60 * minute)

    def timeline(self, minute):
        spans = self.days(minute)[0].roles[0].spans
        return [(round((span.start - NINE) / 60), span.state) for span in spans]

    def page(self, path, minute, brand=NO_BRAND):
        plan = ShowFile(title=NAME, boards=(Role(name=NAME, address="private", demos=()),))
        save_report(path, plan, brand, self.logbook.save(), self.days(minute), [])
        return path.read_text("utf-8")

    def rows(self, minute):
        return report.summary_rows(self.logbook.save(), [NAME], self.days(minute))


@pytest.fixture
def stand(tmp_path):
    stand = Stand(tmp_path)
    stand.meet("old", "a", 0)
    return stand


BEGUN = ("a", 0, "boot"), ("a", 0, "plan"), ("a", 0, "start")


def test_a_power_cut_and_a_hang_are_outages_though_no_laptop_watched(stand):
    stand.meet("old", "b", 100, uptime=40)
    after = ("b", 1, "boot"), ("b", 1, "reset"), ("b", 1, "start")
    after += ("b", 11, "total", 10), ("b", 11, "fault", 1)
    stand.read("old", 100, *BEGUN, ("a", 20, "total", 20), *after, ("b", 40, "total", 25))
    assert stand.timeline(100) == [
        *((0, "playing"), (20, "down"), (61, "playing"), (70, "down"), (75, "playing"))
    ]
    (row,) = stand.rows(100)
    assert (row["availability"], row["down_s"], row["boots"]) == (0.54, 46 * 60, 2)


def test_a_one_off_run_is_neither_played_nor_down(stand):
    once = ("a", 10, "once"), ("a", 15, "fault"), ("a", 20, "total", 9), ("a", 20, "resume")
    stand.read("old", 30, *BEGUN, ("a", 10, "total", 10), *once, ("a", 30, "total", 10))
    assert stand.timeline(30) == [(0, "playing"), (10, "stopped"), (20, "playing")]
    (row,) = stand.rows(30)
    assert (row["availability"], row["running_s"], row["mean_rate"]) == (1, 20 * 60, 50)


def test_an_earlier_show_on_the_same_card_is_left_out(stand):
    earlier = ("z", 0, "boot"), ("z", 0, "plan"), ("z", 500, "total", 500), ("z", 500, "stop")
    stand.read("old", 10, *earlier, *BEGUN, ("a", 10, "total", 10))
    assert [row["running_s"] for row in stand.rows(10)] == [600]


def test_a_board_that_played_on_behind_a_lost_link_was_not_down(stand):
    stand.watch("playing", 0, 10)
    stand.watch(None, 10, 20)
    assert stand.timeline(30) == [(0, "playing"), (10, "down"), (20, "unknown")]
    stand.read("old", 30, *BEGUN, ("a", 30, "total", 30))
    assert stand.timeline(30) == [(0, "playing")]


def test_a_boot_that_nobody_saw_is_placed_before_the_reset_that_ended_it(stand):
    stand.meet("old", "c", 100, uptime=10)
    unseen = ("b", 0, "boot"), ("b", 0, "reset"), ("b", 0, "start"), ("b", 30, "total", 30)
    last = ("c", 0, "boot"), ("c", 0, "reset"), ("c", 0, "start"), ("c", 10, "total", 10)
    stand.read("old", 100, *BEGUN, ("a", 20, "total", 20), *unseen, *last)
    assert stand.timeline(100) == [(0, "playing"), (20, "down"), (60, "playing")]
    assert stand.logbook.save().of(NAME).holders[0].estimated
    assert stand.rows(100)[0]["availability"] == 0.6


def test_each_day_stands_alone_and_the_night_does_not_count(stand):
    stand.meet("old", "b", 24 * 60)
    morning = ("b", 0, "boot"), ("b", 0, "reset"), ("b", 0, "start"), ("b", 60, "total", 60)
    stand.read("old", 25 * 60, *BEGUN, ("a", 480, "total", 480), *morning)
    assert [(day.end - day.start) / 3600 for day in stand.days(25 * 60)] == [1, 8]
    assert stand.rows(25 * 60)[0]["availability"] == 1


MORNING = *BEGUN, ("a", 20, "total", 20)
BACK = ("b", 0, "boot"), ("b", 0, "reset")
EVENING = ("b", 0, "start"), ("b", 8, "total", 8)
# Each played for 28 minutes, with 72 between its two boots.
DAYS = {
    "resumed": (*MORNING, *BACK, *EVENING),
    "sent again": (*MORNING, *BACK, ("b", 0, "plan"), *EVENING),
    "ready card": (("a", 0, "boot"), *MORNING[2:], *BACK, *EVENING),
    "shut down": (*MORNING, ("a", 20, "stop"), ("b", 0, "boot"), *EVENING),
}


def figures(row):
    return row["availability"], row["down_s"], row["unknown_s"], row["why_unknown"]


@pytest.mark.parametrize("day", DAYS)
@pytest.mark.parametrize("met", [92, 100])
def test_another_laptop_gives_no_figure_over_a_gap_of_unknown_length(tmp_path, day, met):
    other = Stand(tmp_path)
    other.meet("old", "b", met, uptime=met - 92)
    other.read("old", 100, *DAYS[day])
    (row,) = other.rows(100)
    assert figures(row) == (None, None, None, report.UNDATED)
    assert (row["running_s"], row["boots"]) == (28 * 60, 2)
    text = other.page(tmp_path / "day.html", 100)
    assert "<dd>unknown" in text and report.UNDATED in text and "%</" not in text


@pytest.mark.parametrize("day", ["resumed", "sent again", "ready card"])
def test_a_copied_or_moved_file_gives_the_figures_of_the_original(stand, tmp_path, day):
    stand.logbook.note_choice(NAME, VisitorChoice(NINE + 60, "facedetect"))
    stand.logbook.save()
    (tmp_path / "damaged.logbook.json").write_text("{")
    for each in (Stand(tmp_path, "copy.toml"), stand) * 2:
        each.meet("old", "b", 100, uptime=8)
        each.read("old", 100, *DAYS[day])
        (row,) = each.rows(100)
        assert (*figures(row), row["chosen"]) == (0.28, 72 * 60, 0, None, 1)


def test_a_playlist_that_was_changed_just_now_hides_no_outage(stand, tmp_path):
    rows = *MORNING, *BACK, ("b", 0, "start"), ("b", 7, "total", 7)
    rows += ("b", 7, "plan"), ("b", 7, "start"), ("b", 8, "total", 1)
    (other := Stand(tmp_path, "other.toml")).meet("old", "b", 100, uptime=8)
    other.read("old", 100, *rows)
    assert figures(other.rows(100)[0]) == (None, None, None, report.UNDATED)
    stand.logbook.save()
    (copy := Stand(tmp_path, "copy.toml")).meet("old", "b", 100, uptime=8)
    copy.read("old", 100, *rows)
    assert figures(copy.rows(100)[0])[:2] == (0.28, 72 * 60)


def test_a_copy_knows_of_the_board_that_died_and_a_new_show_does_not(stand, tmp_path):
    stand.watch("playing", 0, 20)
    stand.watch(None, 20, 92)
    stand.meet("spare", "s", 92)
    stand.logbook.save()
    journal = ("s", 0, "boot"), ("s", 0, "plan"), ("s", 8, "total", 8)
    copy, new = Stand(tmp_path, "copy.toml"), Stand(tmp_path, "new.toml")
    copy.meet("spare", "s", 100, uptime=8)
    copy.read("spare", 100, *journal)
    assert [row["availability"] for row in copy.rows(100)] == [0.28, 0.28]
    new.meet("spare", "s", 100, uptime=8)
    new.read("spare", 110, *journal, ("s", 8, "plan"), ("s", 18, "total", 10))
    assert [(row["availability"], row["running_s"]) for row in new.rows(110)] == [(1, 600)]


def test_a_ready_card_that_never_restarted_needs_no_laptop_for_its_figure(tmp_path):
    late = Stand(tmp_path)
    late.meet("old", "a", 100, uptime=100)
    rows = ("a", 0, "start"), ("a", 20, "total", 20), ("a", 20, "fault"), ("a", 100, "total", 8)
    late.read("old", 100, ("a", 0, "boot"), *rows)
    assert figures(late.rows(100)[0]) == (0.28, 72 * 60, 0, None)


def test_a_board_that_came_back_idle_has_not_played_on(stand):
    stand.meet("old", "b", 100, uptime=50)
    stand.read("old", 100, *MORNING)
    assert stand.timeline(100) == [(0, "playing"), (20, "down")]


def test_time_for_which_the_journal_shows_no_work_is_not_play(stand):
    stand.read("old", 100, *MORNING, ("a", 60, "total", 8))
    assert stand.timeline(100) == [
        (0, "playing"),
        (20, "unknown"),
        (52, "playing"),
        (60, "unknown"),
    ]
    assert figures(stand.rows(100)[0]) == (0.28, 0, 72 * 60, None)


@pytest.mark.parametrize("asked", [100, 24 * 60])
@pytest.mark.parametrize("states", [("playing", None), (None, "playing"), ("playing", "down")])
def test_an_outage_at_either_end_of_the_day_counts(stand, states, asked):
    change = 28 if states[0] else 72
    stand.watch(states[0], 0, change)
    stand.watch(states[1], change, 100)
    stand.watch("stopped", 100, 101)
    assert figures(stand.rows(asked)[0]) == (0.28, 72 * 60, 0, None)


def test_a_closed_laptop_and_a_dead_board_make_no_full_day(stand):
    stand.watch("playing", 0, 28)
    assert figures(stand.rows(100)[0]) == (0.28, 0, 72 * 60, None)
    assert figures(stand.rows(24 * 60)[0]) == (None, None, None, report.BREAKS_OFF)


def test_a_dead_board_that_this_laptop_never_met_has_no_figure(tmp_path):
    assert figures(Stand(tmp_path).rows(100)[0]) == (None, None, None, report.NO_RECORD)


def test_a_boot_that_may_lie_on_either_of_two_days_leaves_both_unknown(stand):
    stand.meet("old", "c", 24 * 60)
    last = ("c", 0, "boot"), ("c", 0, "reset"), ("c", 0, "start"), ("c", 10, "total", 10)
    stand.read("old", 24 * 60 + 10, *DAYS["resumed"], *last)
    assert [day.roles[0].why_unknown for day in stand.days(24 * 60 + 10)] == [report.UNDATED] * 2


@pytest.mark.parametrize(("estimated", "availability"), [(False, 1), (True, None)])
def test_a_logbook_of_0_2_0_moves_to_its_booth_and_its_guesses_give_no_figure(
    stand, tmp_path, estimated, availability
):
    stand.read("old", 20, *MORNING)
    stand.logbook.save()
    log = json.loads((beside := tmp_path / "booth.logbook.json").read_text())
    beside.unlink()
    (holder,) = (role := log["roles"][NAME])["holders"]
    del holder["undated"], holder["causes"], holder["read_at"], role["causes"], role["titles"]
    holder["estimated"], role["choices"] = estimated, [[NINE + 60, "facedetect"]]
    name = hashlib.sha256(bytes(tmp_path / "booth.toml")).hexdigest()[:16]
    write_whole(old := state_dir() / f"logbooks/{name}.json", json.dumps(log).encode())
    for moved in (False, False, True):
        if moved:
            old.unlink()
        (row,) = Stand(tmp_path).rows(20)
        assert (row["availability"], row["running_s"]) == (availability, 20 * 60)
        assert (row["chosen"], row["title"]) == (1, "Face detection")


def test_a_read_only_booth_keeps_its_logbook_elsewhere_and_loses_none(stand, tmp_path, monkeypatch):
    for writable in (True, False, True):
        with monkeypatch.context() as patch:
            patch.setattr(
                logbook, "os", SimpleNamespace(**vars(os) | {"access": lambda *_, w=writable: w})
            )
            book = Logbook(tmp_path / "booth.toml")
        count = len(book.load().of(NAME).choices)
        book.note_choice(NAME, VisitorChoice(NINE + count, "facedetect"))
        book.save()
    assert count == 2 and len(list(state_dir().glob("logbooks/*.json"))) == 1


def causes(stand, minute):
    role = stand.logbook.save().of(NAME)
    spans = stand.days(minute)[0].roles[0].spans
    return [report.cause_of(role, span) for span in spans if span.state == "down"]


def test_each_outage_has_its_own_cause(stand):
    stand.meet("old", "b", 100, uptime=40)
    stand.logbook.note_titles(NAME, {"facedetect": "Smile"})
    rows = [*MORNING, *BACK, ("b", 0, "start"), ("b", 10, "total", 10)]
    entries = [
        JournalEntry(b, 60 * up, kind, "facedetect", 60 * sum(n)) for b, up, kind, *n in rows
    ]
    fatal = "Check failed: cannot open /home/root/secret/model.xmodel"
    for minute, text in ((10, "hung"), (25, fatal)):
        entries.append(JournalEntry("b", 60 * minute, "fault", "facedetect", text=text))
        entries.append(JournalEntry("b", 60 * (minute + 15), "total", "facedetect", 600))
    stand.logbook.note_journal(NAME, "old", entries, NINE + 6000)
    power, hang, other = causes(stand, 100)
    assert (power, hang) == ("The board lost power, or reset.", "Smile: It hung.")
    assert other.startswith("Smile: It ") and "secret" not in other


@pytest.mark.parametrize(
    ("later", "played", "outages"),
    [
        (
            (*BACK, ("b", 0, "start"), ("b", 50, "total", 50)),
            20,
            ["The board lost power, or reset."],
        ),
        # Only its link was lost, and it has played on behind the stand.
        ((("a", 28, "total", 8), ("a", 33, "total", 5), ("a", 90, "total", 57)), 30, []),
    ],
)
def test_a_swapped_out_board_is_read_later_and_counts_until_the_swap(stand, later, played, outages):
    stand.watch("playing", 0, 20)
    stand.watch(None, 20, 30)
    stand.meet("spare", "s", 30)
    stand.watch("playing", 30, 100)
    assert "did not answer" in causes(stand, 100)[0] and stand.rows(100)[0]["demo"] is None
    stand.read("old", 100, *MORNING, *later)
    assert (stand.rows(100)[0]["running_s"], causes(stand, 100)) == (60 * played, outages)
    assert not list(stand.logbook.save().of(NAME).unread())


def test_the_board_of_a_role_that_has_gone_brings_no_record_to_another(stand):
    stand.watch(None, 0, 10)
    facts = SimpleNamespace(id="b", boot_id="b", model=None, hostname="b", simulated=True, uptime=0)
    stand.logbook.note_board(Role(name="Gone", address="b", demos=()), facts, 0, NINE)
    for second in range(0, 600, 5):
        stand.logbook.note_state("Gone", "playing", NINE + second)
    stand.meet("b", "b", 10)
    assert stand.timeline(10) == [(0, "down")]


def test_a_board_that_comes_back_counts_no_minute_twice(stand):
    stand.read("old", 20, *MORNING)
    stand.meet("spare", "s", 20)
    stand.meet("old", "a", 32, uptime=32)
    stand.read("old", 40, *MORNING, ("a", 30, "total", 10), ("a", 40, "total", 10))
    assert [row["running_s"] // 60 for row in stand.rows(40)] == [20, 0, 8]


def test_a_role_that_was_renamed_keeps_its_record(stand):
    stand.logbook.note_choice(NAME, VisitorChoice(NINE, "facedetect"))
    stand.logbook.save()
    facts = SimpleNamespace(id="old", boot_id="a")
    stand.logbook.note_board(Role(name="Door", address="x", demos=()), facts, 60, NINE + 60)
    assert {name: len(role.choices) for name, role in stand.logbook.save().roles.items()} == {
        "Door": 1
    }


@pytest.mark.slow
def test_the_page_shows_a_dead_board_and_its_spare_in_a_browser(stand, tmp_path):
    stand.watch("playing", 0, 30)
    stand.watch(None, 30, 45)
    stand.meet("spare", "s", 45, uptime=5)
    stand.read("spare", 60, ("s", 0, "boot"), ("s", 5, "plan"), ("s", 20, "total", 15))
    stand.logbook.note_choice(NAME, VisitorChoice(NINE + 60, "facedetect"))
    page = tmp_path / "day.html"
    assert "ssh://" not in stand.page(page, 60, Brand(NAME, read_logo(logo(tmp_path))))
    with browse(page) as tab:
        for words in (
            NAME,
            "SIMULATED",
            "75%",
            "Down for 15 min",
            "did not answer",
            "Face detection",
        ):
            assert words in tab.text
        assert tab.evaluate("[document.title, [...document.images].map(i => i.naturalWidth)]") == [
            NAME,
            [90],
        ]
        widths = "[...document.querySelectorAll('.lane, .lane .down')].map(e => e.offsetWidth)"
        lane, down = tab.evaluate(widths)
        assert down / lane == pytest.approx(0.25, abs=0.01)
        assert tab.fits(360) and tab.pdf().startswith(b"%PDF")
        assert [it for it in tab.requests if it[:5] != "data:"] == [page.as_uri()]

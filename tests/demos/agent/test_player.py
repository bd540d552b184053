"""The player and its playlist, on a fake clock."""

from itertools import pairwise

import pytest

from demos.agent.journal import Row
from demos.agent.playlist import Playlist
from tests.demos.agent.fakes import LOADING, once, show


def gaps(rig):
    return [after - before for (before, _), (after, _) in pairwise(rig.starts)]


def test_turns_go_round_and_count_from_the_first_work(rig):
    rig.play(show("a", "b"))
    rig.wait(40)
    assert rig.demos == ["a", "b", "a", "b"]
    assert gaps(rig) == pytest.approx([10 + LOADING] * 3, abs=0.3)
    assert rig.player.restarts == 0


def test_a_changed_playlist_restarts_no_demo_that_it_keeps_and_brings_none_back(rig):
    rig.play(show("a", "b"))
    rig.wait(5)
    rig.player.playlist.set_aside("b")
    rig.play(show("c", "a", "b"))
    rig.wait(5)
    assert (rig.demos, rig.player.playlist.index) == (["a"], 1)
    rig.wait(10)
    assert rig.demos == ["a", "c"]
    rig.player.jump(1)
    rig.wait(5)
    (edited := show("c", "a", "b")).entries[1].folder = "/new"
    rig.play(edited)
    rig.wait(5)
    assert rig.demos == ["a", "c", "a", "a"]


def test_a_lone_demo_is_not_restarted_at_the_end_of_its_turn(rig):
    rig.play(show("a"))
    rig.wait(100)
    assert rig.demos == ["a"]


def test_a_single_run_ends_at_its_time_and_loops_until_then(rig):
    rig.play(once("a", 10, loops=True))
    rig.wait(5)
    rig.end_demo("done")
    rig.wait(6)
    assert (rig.player.state, rig.demos) == ("running", ["a", "a"])
    rig.wait(2)
    assert (rig.player.state, rig.player.outcome.cause) == ("finished", "stopped")


def test_a_single_run_that_fails_is_not_repeated(rig):
    rig.crashing = {"a"}
    rig.play(once("a"))
    rig.wait(60)
    assert (rig.player.state, rig.player.fault.cause, rig.demos) == ("failed", "crashed", ["a"])


def test_restarts_back_off_to_half_a_minute_and_work_is_forgiven(rig):
    rig.crashing = {"a"}
    rig.play(show("a", seconds=300))
    rig.wait(100)
    assert gaps(rig) == pytest.approx([0, 1, 2, 4, 8, 16, 30, 30], abs=0.3)
    assert rig.player.playlist.hopeless
    rig.crashing = set()
    rig.wait(45)
    assert (rig.player.playlist.hopeless, rig.player.fault.cause) == (False, "crashed")
    rig.wait(60)
    assert rig.player.fault is None


def test_a_failing_demo_loses_its_turn_and_never_delays_a_healthy_one(rig):
    rig.crashing = {"a"}
    rig.play(show("a", "b"))
    rig.wait(20)
    assert rig.demos == ["a", "a", "a", "b", "a", "b"]
    assert gaps(rig)[-1] < 0.5
    assert not rig.player.playlist.hopeless


def test_dpu_timeouts_get_three_reboots_an_hour(rig):
    rig.play(show("a", seconds=None))
    for _ in range(3):
        rig.end_demo("fatal", reboot=True)
        assert rig.player.state == "rebooting"
        rig.boot()
        assert rig.player.fault.cause == "rebooted"
        rig.plans.resume()
        rig.wait(5)
    rig.end_demo("fatal", reboot=True)
    assert (rig.reboots_asked, rig.player.out_of_reboots) == (3, True)
    rig.wait(3600)
    rig.end_demo("fatal", reboot=True)
    assert rig.reboots_asked == 4


def test_a_reboot_that_never_comes_calls_for_a_person(rig):
    rig.play(show("a"))
    rig.end_demo("fatal", reboot=True)
    rig.wait(121)
    assert (rig.player.out_of_reboots, rig.demos) == (True, ["a", "a"])


@pytest.mark.parametrize(("heavy", "resets"), [(False, 3), (True, 2)])
def test_a_demo_that_keeps_resetting_the_board_is_set_aside_until_chosen(rig, heavy, resets):
    rig.play(show("a", heavy=heavy))
    for _ in range(resets):
        rig.boot()
        rig.plans.resume()
        rig.wait(3)
    assert rig.demos == ["a"] * resets + ["spare"]
    assert (rig.player.restarts, rig.player.fault.cause) == (resets, "reset")
    rig.player.jump(0)
    rig.wait(1)
    assert (rig.demos[-1], rig.player.playlist.aside) == ("a", [])


def test_a_playlist_carries_on_from_the_journal_past_what_is_set_aside():
    playlist = Playlist(show("a", "b", "c", "b"))
    playlist.recall([Row("x", 1, "start", "b", {"index": 3})])
    assert playlist.index == 3
    playlist.recall([Row("x", 1, "start", "b", {"index": 1}), Row("y", 1, "aside", "b", {})])
    turns = []
    for _ in range(4):
        turns.append(playlist.entry.demo)
        playlist.advance()
    assert turns == ["c", "a", "c", "a"]


def test_a_few_crashes_that_each_restart_mends_call_nobody(rig):
    rig.play(show("a", seconds=300))
    for crashes in range(1, 11):
        while not (rig.player.run and rig.player.run.first_work):
            rig.wait(1)
        rig.wait(5)
        rig.end_demo("crashed")
        assert rig.player.playlist.hopeless == (crashes == 10)


def test_choosing_what_is_playing_renews_its_turn_and_then_the_playlist_carries_on(rig):
    rig.play(show("a", "b"))
    rig.wait(9)
    rig.player.jump(0, restart=False)
    rig.wait(9)
    assert rig.demos == ["a"]
    rig.wait(3)
    assert rig.demos == ["a", "b"]


def test_the_journal_tells_a_one_off_run_from_the_show(rig):
    rig.play(show("a"))
    rig.play(once("b"), interlude=True)
    rig.plans.end_pause("once-b")
    assert [row.kind for row in rig.journal.rows() if not row.demo][1:] == [
        "plan",
        "once",
        "resume",
    ]


def test_a_stop_that_fails_is_reported(rig):
    rig.play(show("a"))
    rig.player.stop()
    rig.end_demo("unkillable")
    rig.wait(1)
    assert rig.player.fault.cause == "unkillable"

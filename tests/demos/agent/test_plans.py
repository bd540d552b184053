"""What the agent keeps of a plan: across new requests, interludes, reboots and a full card."""

from dataclasses import replace
from pathlib import Path

import pytest

from demos.agent.boot import Watchdog
from demos.agent.plans import BenchModels
from demos.agent.protocol import (
    BENCH_MODELS,
    EndInterlude,
    Jump,
    Plan,
    Play,
    RequestError,
    Stop,
    parse_request,
    request_line,
    to_wire,
    unseal,
)
from tests.demos.agent.fakes import once, show


def test_requests_arrive_as_sent_and_later_fields_are_passed_over():
    plan = show("a", env={"A": "1"})
    for request in (Play(plan, True), EndInterlude("x"), Jump(0), Stop(), Stop("x")):
        assert parse_request(unseal(request_line("1", request).strip())) == request
    wire = to_wire(plan)
    wire["later"] = wire["entries"][0]["later"] = 1
    assert Plan.parse(wire) == plan


def test_only_another_choice_restarts_a_show(rig):
    rig.play(show("a", "b"))
    rig.wait(15)
    rig.play(replace(show("a", "b", noise="new", pause=99), watchdog=True))
    assert (rig.demos, rig.player.playlist.plan.watchdog) == (["a", "b"], True)
    rig.boot()
    rig.play(show("a", "b"))
    assert rig.demos == ["a", "b", "b"]
    rig.play(show("a", "c", seconds=11))
    assert rig.demos[-1] == "a"


@pytest.mark.parametrize(
    "flaw", [{"env": {"A=B": "1"}}, {"env": {"": "1"}}, {"env": {"A": "\0"}}, {"figure": "("}]
)
def test_a_demo_that_cannot_start_leaves_the_show_playing(rig, flaw):
    rig.play(show("a"))
    with pytest.raises(RequestError, match="bad cannot be started"):
        rig.play(once("bad", **flaw))
    assert rig.player.current.entry.demo == "a"


def test_a_stop_meant_for_one_run_leaves_another_alone(rig):
    rig.play(show("a"))
    rig.plans.stop(only="once-b")
    assert rig.player.current
    rig.plans.stop(only="")
    rig.boot()
    rig.plans.resume()
    assert rig.player.state == "idle"


@pytest.mark.parametrize("interlude", [True, False])
@pytest.mark.parametrize("laptop_stays", [True, False])
def test_a_show_goes_on_after_single_runs_at_the_turn_it_had(rig, laptop_stays, interlude):
    rig.play(show("a", "b"))
    rig.wait(15)
    for name in ("first", "a"):
        rig.play(once(name), interlude=interlude)
        rig.wait(100)
        rig.end_demo("crashed")
    rig.plans.end_pause("once-a" if laptop_stays else "once-first")
    rig.wait(1)
    assert rig.player.busy == laptop_stays
    rig.wait(0 if laptop_stays else 60)
    assert rig.demos == ["a", "b", "first", "a", "b"]
    assert (rig.player.fault, rig.player.restarts) == (None, 0)


@pytest.mark.parametrize("is_playing", [True, False])
def test_a_show_outlives_a_single_run_and_a_power_cut(rig, is_playing):
    rig.play(show("a"))
    if not is_playing:
        rig.boot()
    rig.play(once("b"))
    rig.boot()
    rig.plans.resume()
    rig.wait(1)
    assert rig.demos == ["a", "b", "a"]


@pytest.mark.parametrize(("interlude", "wait"), [(True, False), (False, True)])
def test_a_show_and_a_choice_wait_for_the_staff(rig, interlude, wait):
    rig.play(once("bench"), interlude=interlude)
    rig.play(show("a", "b"), wait=wait)
    rig.plans.jump(1, restart=False)
    rig.wait(100)
    assert rig.demos == ["bench"] and Path(rig.machine.card, "playlist").exists()
    rig.end_demo("done")
    rig.plans.end_pause("once-bench")
    rig.wait(1)
    assert rig.demos == ["bench", "b"]


def test_a_new_show_that_waited_takes_over_nothing_from_the_earlier_one(rig):
    rig.play(show("a", "b"))
    rig.end_demo("crashed")
    rig.wait(15)
    rig.play(once("bench"), interlude=True)
    rig.play(show("c", "b"))
    rig.end_demo("done")
    rig.wait(61)
    assert (rig.demos[rig.demos.index("bench") + 1], rig.player.restarts) == ("c", 0)


def test_starting_a_show_ends_a_single_run(rig):
    rig.play(once("b"))
    rig.play(show("a"))
    rig.wait(100)
    assert rig.demos == ["b", "a"]


def test_a_demo_with_no_end_comes_back_after_a_benchmark_and_not_after_another_demo(rig):
    rig.play(once("a", display=True))
    rig.play(once("bench"), interlude=True)
    rig.end_demo("done")
    rig.wait(61)
    rig.play(once("b"))
    rig.end_demo("done")
    rig.wait(61)
    assert rig.demos == ["a", "bench", "a", "b"]


def test_a_benchmarks_model_goes_once_nothing_sends_or_measures_it(rig):
    models, model = BenchModels(rig.machine), rig.folder / BENCH_MODELS[1:] / "1/net.xmodel"
    model.parent.mkdir(parents=True)
    for now in range(0, 200, 50):
        model.write_bytes(bytes(1 + now))
        models.tick(now, measuring=False)
    models.tick(1000, measuring=True)
    models.tick(1059, measuring=False)
    assert model.exists()
    models.tick(1061, measuring=False)
    assert not model.exists()


def test_a_stop_during_an_interlude_ends_the_show_too(rig):
    rig.play(show("a"))
    rig.play(once("b"), interlude=True)
    rig.plans.stop(only="")
    rig.wait(100)
    assert rig.demos == ["a", "b"]


def test_a_full_card_is_told_of_never_keeps_the_old_show_and_is_tried_again(rig):
    rig.play(show("old"))
    draft = Path(rig.machine.card, "playlist.new")
    draft.symlink_to("/dev/full")
    rig.play(show("new"))
    assert (rig.plans.stored, draft.with_suffix("").exists()) == (False, False)
    rig.start_agent()
    rig.plans.resume()
    assert (rig.player.playlist.entry.demo, rig.plans.stored) == ("new", False)
    draft.unlink()
    rig.wait(31)
    assert rig.plans.stored


def test_the_watchdog_is_armed_only_if_the_kernel_took_it_and_puts_things_back(rig):
    watchdog = Watchdog(rig.machine)
    watchdog.feed()
    assert not watchdog.armed
    watchdog.disarm()
    kernel = rig.folder / "proc/sys/kernel"
    kernel.mkdir(parents=True)
    (kernel / "panic").write_text("-1\n")
    (kernel / "panic_on_oops").write_text("0\n")
    watchdog.feed()
    assert (watchdog.armed, (kernel / "panic").read_text()) == (True, "10\n")
    # As by the agent that follows a killed one.
    Watchdog(rig.machine).disarm()
    assert [path.read_text() for path in sorted(kernel.iterdir())] == ["-1\n", "0\n"]

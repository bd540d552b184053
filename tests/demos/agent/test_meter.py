import math
import random

import pytest

from demos.agent.rate_meter import RateMeter

TICK = 0.25


def rates_shown(before, after, change, until, tick=TICK):
    """The meter's rate at each tick, for a demo whose true rate changes at that time."""
    meter = RateMeter()
    for step in range(int(until / tick)):
        now = step * tick
        done = before * min(now, change) + after * max(0, now - change)
        meter.add(now, math.floor(done))
        yield now, meter.rate()


def test_the_rate_is_within_a_tenth_of_the_truth_five_seconds_after_any_change():
    chance = random.Random(1)
    for _ in range(200):
        before, after = (math.exp(chance.uniform(0, math.log(500))) for _ in range(2))
        if chance.random() < 0.5:
            # A small change is the one that could pass for a steady rate.
            after = max(1, before * chance.uniform(0.8, 1.2))
        change = chance.uniform(5, 10)
        for now, rate in rates_shown(before, after, change, change + 10):
            # Half a second is left for the report to reach the laptop.
            if now >= change + 4.5:
                assert rate == pytest.approx(after, rel=0.1), (before, after, now - change)


def test_one_picture_every_ten_seconds_is_not_rounded_to_nothing():
    assert dict(rates_shown(0.1, 0.1, 0, 40))[35] == pytest.approx(0.1)


def test_loading_a_model_does_not_drag_the_rate_down():
    rates = [rate for _, rate in rates_shown(0, 40, 20, 25) if rate is not None]
    assert rates == pytest.approx([40] * 15)


def test_a_counter_that_starts_again_is_no_work_and_no_negative_rate():
    meter = RateMeter()
    risen = [meter.add(now, count) for now, count in enumerate([900, 910, 0, 10, 20, 30, 40])]
    assert risen == [False, True, False, True, True, True, True]
    assert meter.rate() == 10


@pytest.mark.parametrize("rate", [10, 13.7, 30, 100, 250])
def test_a_steady_rate_is_within_two_percent_of_jobs_that_come_in_bursts(rate):
    meter, burst = RateMeter(), math.ceil(rate * 0.03)
    for tick in range(1, 120):
        now = tick * 0.257
        meter.add(now, int(now * rate) // burst * burst)
        if now > 11:
            assert meter.rate() == pytest.approx(rate, rel=0.02)

"""The links: how true the rate is, what watching costs, how fast a key acts, and random faults."""

import argparse
import asyncio
import contextlib
import sys
import time

from textual.events import Key

from bench.booth import booth, newest_run, report_delays, until, verdict
from bench.link_faults import seeded_runs
from demos.agent.rate_meter import STEADY_WINDOW
from demos.board.board import Board, open_board
from demos.link.port import BYTES_A_SECOND
from demos.run.choice import Choice
from demos.run.runner import Runner
from demos.run.watch import watch
from demos.sim import system
from tui.app import DeckApp
from tui.screens.demo_menu import DemoMenuScreen
from tui.session import Session

RATES = (10, 13.7, 30, 100, 250)
READINGS, PRESSES = 12, 15
PARTS = ("rate", "line", "key", "faults")


async def readings(board: Board, filling: float, count: int) -> list[float]:
    """What is shown from `filling` seconds after the first figure."""
    shown: list[float] = []
    first = None
    async with contextlib.aclosing(watch(Runner(board))) as statuses:
        while len(shown) < count:
            if rate := (await anext(statuses)).rate:
                first = first or time.monotonic()
                if time.monotonic() - first >= filling:
                    shown.append(rate.value)
    return shown


async def rate() -> None:
    async with booth(["u96v2"]) as (_, (sim,)), open_board(sim.ssh) as board:
        runner = Runner(board)
        for demo in ("adas_detection", "facedetect"):
            errors = {}
            for true in RATES:
                system.tune(sim.root, rate=true, clip=3600)
                await runner.start(Choice(demo))
                shown = await readings(board, STEADY_WINDOW, READINGS)
                errors[true] = max(abs(value / newest_run(sim)["fps"] - 1) for value in shown)
                await runner.stop()
            each = ", ".join(f"{error:.2%} at {true:g}/s" for true, error in errors.items())
            worst = max(errors.values())
            print(
                f"Shown / true rate of {demo}, worst error: {each}"
                f" = {worst / 0.02:.2f}x the limit of 2% ({verdict(worst <= 0.02)})"
            )


async def line() -> None:
    async with booth(["u96v2"]) as (_, (sim,)), open_board(sim.serial) as board:
        system.tune(sim.root, rate=250, clip=3600)
        await Runner(board).start(Choice("facedetect"))
        await readings(board, 2, 1)
        before, began = await sim.counters(), time.monotonic()
        shown = await readings(board, 0, 40)
        after, seconds = await sim.counters(), time.monotonic() - began
    sent, heard = (
        count / seconds / BYTES_A_SECOND
        for count in (after.to_board - before.to_board, after.from_board - before.from_board)
    )
    print(
        f"115200 baud at {shown[-1]:.0f} logged frames a second: {heard:.1%} from the board,"
        f" {sent:.1%} to it = {max(heard, sent) / 0.2:.2f}x the limit of 20%"
        f" ({verdict(max(heard, sent) < 0.2)})"
    )


async def key() -> None:
    """From Enter in the demo menu until the demo's own first line of code runs."""
    session, delays = Session(), []
    async with booth(["u96v2"]) as (_, (sim,)), open_board(sim.ssh, shared=True) as session.board:
        await session.board.setup()
        app = DeckApp(session, DemoMenuScreen())
        async with app.run_test(size=(80, 24)):
            for _ in range(PRESSES):
                await asyncio.sleep(1.5)
                pressed = time.time()
                app.post_message(Key("enter", "\r"))
                await until(lambda since=pressed: newest_run(sim)["started"] > since)
                delays.append(newest_run(sim)["started"] - pressed)
                await Runner(session.board).stop()
    report_delays("Key to demo process over SSH", delays, 0.3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS)
    parser.add_argument("--runs", type=int, default=200, help="runs with faults")
    parser.add_argument("--seed", type=int, default=1, help="of the first of them")
    options = parser.parse_args()
    for part in (rate, line, key):
        if options.part in (None, part.__name__):
            asyncio.run(part())
    if options.part in (None, "faults"):
        sys.exit(not asyncio.run(seeded_runs(range(options.seed, options.seed + options.runs))))


if __name__ == "__main__":
    main()

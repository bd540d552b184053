"""Show mode: what a switch or a restart adds, a wall of 24 boards, and on request the soak."""

import argparse
import asyncio
import os
import signal
import sys
import time

import psutil

from bench.booth import booth, live, newest_run, report_delays, until, verdict, yield_processor
from bench.soak import soak
from bench.terminal import on_terminal
from demos.show.booth import load_booth
from demos.show.controller import Show
from demos.show.file import Role, ShowFile
from demos.show.saving import save_show

# One of each kind, since each ends differently: a Library, a VART and a Python sample.
DEMOS = ("facedetect", "adas_detection", "resnet50_mt_py")
SWITCHES, BOARDS, WATCHED = 9, 24, 20


async def switching(link: str) -> None:
    """From the request, or the crash, until the next demo's own first line of code runs."""
    async with booth(["uz3eg"]) as (path, (sim,)):
        role = Role(address=getattr(sim, link), demos=DEMOS)
        save_show(path, ShowFile(boards=(role,)))
        show = Show(load_booth(path))

        async def delay(since: float) -> float:
            await until(lambda: newest_run(sim)["started"] > since)
            started = newest_run(sim)["started"]
            await asyncio.sleep(1)
            return started - since

        switches, restarts = [], []
        async with show.playing():
            await until(lambda: live(show.boards()[0]))
            for n in range(1, SWITCHES + 1):
                now = time.time()
                await show.keepers[0].jump(n % len(DEMOS))
                switches.append(await delay(now))
                now = time.time()
                os.kill(int(newest_run(sim)["pid"]), signal.SIGKILL)
                restarts.append(await delay(now))
    report_delays(f"Added by a switch over {link}", switches, 1)
    report_delays(f"Added by a restart, watched over {link}", restarts, 1)


async def wall() -> None:
    """The installed command on a 160x48 terminal. The boards yield the processor to it."""
    async with booth(["uz3eg"] * BOARDS, nice=19) as (path, sims):
        roles = (
            Role(name=f"B{n:02}", address=sim.ssh, demos=("facedetect", "segmentation"))
            for n, sim in enumerate(sims)
        )
        save_show(path, ShowFile(boards=tuple(roles)))
        with on_terminal("show", path) as app:
            await until(lambda: all(newest_run(sim)["pid"] for sim in sims), 600)
            for sim in sims:
                yield_processor(sim)
            await asyncio.sleep(10)
            app.drawn.clear()
            (process := psutil.Process(app.pid)).cpu_percent()
            await asyncio.sleep(WATCHED)
            share, stale = process.cpu_percent(), app.drawn.count(b"STALE")
    # Boards that answer late are polled less often, which would flatter the app.
    doubt = f"; in doubt, as tiles were drawn stale {stale} times" if stale else ""
    print(
        f"{BOARDS} boards: {share:.1f}% of one core over {WATCHED} s"
        f" = {share / 25:.2f}x the limit of 25% ({verdict(share < 25)}{doubt})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["switch", "wall", "soak"])
    parser.add_argument("--minutes", type=float, default=30, help="length of the soak")
    parser.add_argument("--seed", type=int, default=1, help="picks the soak's faults")
    options = parser.parse_args()
    if options.part == "soak":
        sys.exit(not asyncio.run(soak(options.minutes, options.seed)))
    if options.part != "wall":
        for link in ("ssh", "serial"):
            asyncio.run(switching(link))
    if options.part != "switch":
        asyncio.run(wall())


if __name__ == "__main__":
    main()

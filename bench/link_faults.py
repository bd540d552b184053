"""Seeded runs from login to stop, each on a new board whose link has random faults.

A step that ends with an error in words is repeated, as a user would, and counted.
"""

import asyncio
import contextlib
import multiprocessing
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from assets.core.errors import DeckError
from bench.booth import booth, newest_run, verdict
from demos.board.board import Board, open_board
from demos.run.choice import Choice
from demos.run.runner import Runner
from demos.run.watch import watch
from demos.sim import SimulatedBoard

LASTING = {
    "serial": "lost-bytes kernel-lines kernel-flood false-prompts one-byte-reads lost-silencing"
    " overrun half-typed xoff",
    "ssh": "kernel-lines late-sshd",
}
SUDDEN = {"serial": "unplug logout kernel-line reset", "ssh": "ssh-drop ssh-stall reset reboot"}
HANG_AFTER, TRIES, AT_ONCE = 400, 12, 5


async def whole_use(board: Board, sim: SimulatedBoard, dice: random.Random) -> str:
    """What went wrong, if anything. Raises if a reset ended the demo."""
    text = dice.randbytes(200).hex()
    if await board.link.run("cat; exit 3", stdin=text.encode()) != (3, text):
        return "wrong output"
    demo = dice.choice(("adas_detection", "facedetect"))
    await Runner(board).start(Choice(demo))
    async with contextlib.aclosing(watch(Runner(board))) as statuses:
        shown = []
        while len(shown) < 4:
            status = await anext(statuses)
            if status.link == "up" and not status.running:
                if (await sim.counters()).boots < 2:
                    return f"wrong state: {status.state}, {status.fault}"
                raise DeckError("demo-ended", "", "")
            if status.rate and not status.stale and not status.rate.stale:
                shown.append((status.demo, status.rate.value, newest_run(sim).get("fps")))
    name, value, true = shown[-1]
    # The window is not yet full, and five boards share the processor.
    if name != demo or (true and abs(value / true - 1) > 0.25):
        return f"wrong rate: {shown}"
    await Runner(board).stop()
    left = [line for line in (await sim.processes()).values() if demo in line]
    return f"process left: {left}" if left else ""


async def one_run(seed: int) -> tuple[str, int, list[str]]:
    """What went wrong, the number of repeats, and the faults."""
    dice = random.Random(seed)
    link = dice.choice(("serial", "ssh"))
    lasting = dice.sample(LASTING[link].split(), dice.randint(0, 2))
    sudden = dice.choice(SUDDEN[link].split())
    faults, last = [link, *lasting, sudden], ""
    async with booth([dice.choice(("u96v2", "uz7ev", "uz3eg"))], seed=seed) as (_, (sim,)):
        for fault in lasting:
            await sim.inject(fault)

        async def strike(delay: float) -> None:
            await asyncio.sleep(delay)
            await sim.inject(sudden)

        striking = asyncio.create_task(strike(dice.uniform(0, 12 if link == "serial" else 4)))
        try:
            async with asyncio.timeout(HANG_AFTER):
                for repeats in range(TRIES):
                    try:
                        async with open_board(getattr(sim, link)) as board:
                            return await whole_use(board, sim, dice), repeats, faults
                    except DeckError as error:
                        last = error.message
                        await asyncio.sleep(1.5)
        except TimeoutError:
            return "hang", 0, faults
        except Exception as error:
            return f"traceback: {error!r}", 0, faults
        finally:
            striking.cancel()
    return f"never got through: {last}", TRIES, faults


def _in_own_process(seed: int) -> tuple[str, int, list[str]]:
    return asyncio.run(one_run(seed))


async def seeded_runs(seeds: range) -> bool:
    loop = asyncio.get_running_loop()
    with ProcessPoolExecutor(AT_ONCE, multiprocessing.get_context("spawn")) as pool:
        runs = {seed: loop.run_in_executor(pool, _in_own_process, seed) for seed in seeds}
        troubles, repeated = Counter[str](), 0
        for seed, run in runs.items():
            trouble, repeats, faults = await run
            repeated += bool(repeats)
            if trouble:
                troubles[trouble.partition(":")[0]] += 1
                print(f"  seed {seed} ({' '.join(faults)}): {trouble}", flush=True)
    print(
        f"{len(seeds)} runs with link faults: {troubles.total()} with a hang, a wrong result or a"
        f" process left (target 0, {verdict(not troubles)}); {repeated} were cut by an error in"
        " words and got through when repeated"
    )
    return not troubles

"""`dpudeck bench`."""

import shutil
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import click

from assets.core.errors import DeckError, Misuse
from assets.core.text import plural
from tui.cli.command import reporting
from tui.cli.options import boards_option, output_option, seconds_option
from tui.cli.output import Output

if TYPE_CHECKING:
    from demos.bench.measure import Measured
    from demos.bench.plan import BenchOrder
    from demos.bench.records import Measurement
    from demos.board.fleet import Outcomes


@click.command()
@click.argument("names", metavar="[WHAT]...", nargs=-1)
@boards_option
@click.option("--threads", "-t", default="", metavar="N,N", help="Thread counts, such as 1,2,4.")
@seconds_option("For each benchmark: by default 30 s. A demo needs a multiple of 10 s.")
@click.option("--all-models", is_flag=True, help="Every installed model of each demo named.")
@click.option("--history", is_flag=True, help="List earlier runs.")
@click.option(
    "--compare",
    metavar="RUNS",
    help="Show earlier runs side by side, such as 3,5. 'boards' takes each board's latest.",
)
@output_option("Also write the figures to an .html page, or a .csv or .json file.")
@reporting
async def bench(
    out: Output,
    names: tuple[str, ...],
    addresses: tuple[str, ...],
    everything: bool,
    threads: str,
    seconds: float | None,
    all_models: bool,
    history: bool,
    compare: str | None,
    output: Path | None,
    yes: bool,
) -> None:
    """Measure demos, or a compiled model of your own.

    WHAT is DEMO[:MODEL], an .xmodel file, a model's folder, or DEMO:FOLDER. With none, those with
    a published figure are run. A show on the board is paused, and plays again afterwards.
    """
    from demos.bench import plan, report
    from demos.board import fleet
    from demos.run.launch import BENCHMARK_SECONDS

    if output:
        report.check_report_name(output)
    measuring = any((names, addresses, everything, threads, all_models, seconds is not None))
    if [measuring, history, compare is not None].count(True) > 1:
        message = "--history and --compare each stand alone: they read earlier runs."
        raise Misuse("usage", message, "Give them no other option but --output and --yes.")
    out.confirm_replacing(output, yes)
    outcomes: Outcomes = {}
    simulated = False
    if history:
        found = _list_runs(out)
    elif compare is not None:
        found = _earlier(compare)
        _draw(out, found)
    else:
        order = plan.BenchOrder(
            [plan.benchmark_for(name) for name in names],
            plan.parse_threads(threads),
            BENCHMARK_SECONDS if seconds is None else seconds,
            all_models,
        )
        found, outcomes, simulated = await _measure(out, order, addresses, everything)
        if found:
            _draw(out, found)
    out.result(measurements=found, simulated=simulated or any(each.simulated for each in found))
    trouble = fleet.failure(outcomes)
    if output and (found or not trouble):
        report.save_report(output, found, outcomes)
        out.result(path=output)
        out.say(f"Saved {output}.")
    if trouble:
        raise trouble
    failed = [each for each in found if each.fps is None]
    if failed and not history and compare is None:
        message = f"{len(failed)} of {plural(len(found), 'benchmark')} failed. {failed[0].reason}"
        raise DeckError("bench-failed", message, failed[0].fix)


async def _measure(
    out: Output, order: "BenchOrder", addresses: tuple[str, ...], everything: bool
) -> "Measured":
    from demos.bench.measure import measure_boards
    from demos.board import fleet

    chosen = fleet.chosen_boards(addresses, everything)
    measured = await measure_boards(chosen, order, out, out.emit)
    if everything or len(chosen) > 1:
        out.result(boards=fleet.fields(measured.outcomes))
    fleet.tell_failures(measured.outcomes, out.emit)
    return measured


def _earlier(which: str) -> list["Measurement"]:
    from demos.bench import records

    if which.strip().lower() == "boards":
        return records.latest_by_board()
    words = which.replace(",", " ").replace("#", "").split()
    if not words or not all(word.isdecimal() and len(word) < 10 for word in words):
        fix = "Give run numbers such as 3,5, or 'boards'."
        raise Misuse("unknown-run", f"Cannot compare '{which}'.", fix)
    return records.of_runs([int(word) for word in words])


def _list_runs(out: Output) -> list["Measurement"]:
    from demos.bench.chart import boards_of, contents, local_time
    from demos.bench.records import runs

    known = runs()
    rows = [
        (
            number,
            local_time(run[0]),
            boards_of(run) + (" (SIMULATED)" if any(each.simulated for each in run) else ""),
            contents(run),
        )
        for number, run in known.items()
    ]
    if rows:
        out.table(("Run", "When", "Board", "Benchmarks"), rows)
    else:
        _draw(out, [])
    return [each for run in known.values() for each in run]


def _draw(out: Output, found: list["Measurement"]) -> None:
    from demos.bench.chart import chart, heading
    from tui.text.bench_rows import rows

    if not found:
        out.say("Nothing has been measured yet. 'dpudeck bench' does that.")
        return
    width = shutil.get_terminal_size().columns - 1
    out.say(f"{heading(found)}\n")
    for group in chart(found):
        out.say(group.title)
        for row in rows(group.bars, width):
            out.say("\n".join([row.label + row.bar + row.figure, *row.details]))
        for reason in group.reasons:
            out.say(
                textwrap.fill(
                    reason, max(width, 40), initial_indent="  · ", subsequent_indent="    "
                )
            )
        out.say()

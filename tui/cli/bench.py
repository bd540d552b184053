"""`dpudeck bench`."""

import shutil

import click

from assets.core.errors import Misuse
from demos.bench.chart import chart, heading, summary
from demos.bench.records import Measurement, by_run
from dpudeck import bench as verbs
from tui.cli.command import reporting
from tui.cli.options import FILE, boards_option, output_option, seconds_option
from tui.cli.output import Output
from tui.text.bench_rows import rows


@click.command()
@click.argument("names", metavar="[WHAT]...", nargs=-1)
@boards_option
@click.option("--threads", "-t", default="", metavar="N,N", help="Thread counts, such as 1,2,4.")
@seconds_option("For each benchmark: by default 30 s. A demo needs a multiple of 10 s.")
@click.option("--all-models", is_flag=True, help="Every installed model of each demo named.")
@click.option(
    "--min-fps", type=float, metavar="N", help="End with status 1 if a figure is below N."
)
@click.option("--history", is_flag=True, help="List earlier runs.")
@click.option(
    "--compare",
    metavar="RUNS",
    help="Show earlier runs side by side, such as 3,5. 'boards' takes each board's latest.",
)
@output_option("Also write the figures to an .html page, or a .csv or .json file.")
@click.option("--show", type=FILE, help="Put this show's company and logo on the page.")
@reporting
async def bench(
    out: Output, request: verbs.BenchRequest, history: bool, compare: str | None
) -> None:
    """Measure demos, or a compiled model of your own.

    WHAT is DEMO[:MODEL], an .xmodel file, a model's folder, or DEMO:FOLDER. With none, those with
    a published figure are run. A show on the board is paused, and plays again afterwards.
    """
    measuring = request != verbs.BenchRequest(output=request.output, show=request.show)
    if [measuring, history, compare is not None].count(True) > 1:
        message = "--history and --compare each stand alone: they read earlier runs."
        raise Misuse("usage", message, "Give them no other option but --output, --show and --yes.")
    if not history and compare is None:
        await out.call(verbs.bench, request, _report)
        return
    earlier = await out.call(verbs.history, verbs.HistoryRequest(compare=compare))
    found, output = earlier.measurements, request.output
    if output:
        saving = verbs.ExportRequest(
            output=output, measurements=(*found,), failures=earlier.failures, show=request.show
        )
        await out.call(verbs.export, saving)
    if history and found:
        out.table(("Run", "When", "Benchmarks", "Board"), [*map(summary, by_run(found).values())])
    else:
        _draw(out, found)
    if output:
        out.say(f"Saved {output}.")


def _report(out: Output, result: verbs.BenchResult) -> None:
    if result.measurements:
        _draw(out, result.measurements)
    if result.path:
        out.say(f"Saved {result.path}.")


def _draw(out: Output, found: list[Measurement]) -> None:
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
            out.hang("  · ", reason)
        out.say()

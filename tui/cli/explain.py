"""`dpudeck explain`."""

import click

from dpudeck import explain as verbs
from tui.cli.command import reporting
from tui.cli.output import Output
from tui.text.explanation import remarks, table


@click.command()
@click.argument("log", type=click.Path(allow_dash=True, readable=False))
@click.option("--clock-mhz", type=float, metavar="F", help="The clock that the log ran at.")
@click.option("--cores", default=1, metavar="N", help="Cores that share the frames. Default: 1.")
@click.option(
    "--published", metavar="FIGURE", help="A figure to compare with: 52.22ms, 30fps or 188e6cycles."
)
@click.option("--published-mhz", type=float, metavar="F", help="That figure's clock.")
@click.option("--published-cores", type=int, metavar="N", help="That figure's cores.")
@reporting
async def explain(out: Output, request: verbs.ExplainRequest) -> None:
    """Read results and faults out of a saved log, or with - from standard input.

    Reads boot logs, the output of programs, and TI's TIDL profile logs. TIDL counts cycles, so its
    times need --clock-mhz. The exit status is 0 even if the log holds faults.
    """
    explanation = (await out.call(verbs.explain, request)).explanation
    if lines := table(explanation):
        out.say("\n".join(lines) + "\n")
    for mark, text in remarks(explanation):
        out.hang(f"{mark} ", text, piped_width=1000)

"""`dpudeck explain`."""

import shutil
import textwrap

import click

from dpudeck import explain as verbs
from tui.cli.command import reporting
from tui.cli.output import Output
from tui.text import explanation as wording
from tui.text.legend import MARKS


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
    if rows := wording.rows(explanation):
        out.table(wording.HEADER, rows)
        out.say()
    if explanation.comparison:
        _say(out, "=", wording.gap(explanation.comparison))
    for fault in explanation.faults:
        _say(out, MARKS["failed"], wording.headline(fault))
        out.say(f"  > {fault.line}")
        _say(out, " ", fault.fix)
    if not explanation.faults:
        _say(out, "·", wording.NO_FAULT)
    for note in explanation.notes:
        _say(out, "·", note)


def _say(out: Output, mark: str, text: str) -> None:
    width = max(shutil.get_terminal_size((1000, 0)).columns - 1, 20)
    out.say(textwrap.fill(f"{mark} {text}", width, subsequent_indent="  ", break_on_hyphens=False))

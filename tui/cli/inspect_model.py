"""`dpudeck inspect`."""

import click

from dpudeck import inspect_model as verbs
from tui.cli.command import reporting
from tui.cli.options import model_options, one_board_option, replace_option
from tui.cli.output import Output
from tui.text.inspection import inspection_rows


@click.command()
@click.argument("model")
@model_options
@one_board_option("Say whether it fits this board, or a kind of board such as kv260@2.5.")
@click.option("--write", is_flag=True, help="Save its settings beside it, as NAME.dpudeck.toml.")
@replace_option
@reporting
async def inspect(out: Output, request: verbs.InspectRequest) -> None:
    """Say what a compiled MODEL takes and gives, and how 'dpudeck run' would decode it.

    It needs no board.
    """
    await out.call(verbs.inspect, request, _report)


def _report(out: Output, result: verbs.InspectResult) -> None:
    for heading, text in inspection_rows(result):
        out.hang(f"{heading:10}", text, piped_width=1000)

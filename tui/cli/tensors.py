"""`dpudeck unpad` and `dpudeck pad`."""

from collections.abc import Callable
from pathlib import Path

import click
from msgspec.structs import replace

from assets.core.events import Note
from dpudeck.tensors import TensorRequest, TensorResult, convert_tensor
from toolbox.tensors.layout import TYPES, TYPES_IN_MATLAB
from tui.cli.command import reporting
from tui.cli.options import output_option
from tui.cli.output import Output

_PATH = click.Path(path_type=Path, readable=False)
_SHARED: list[Callable[[Callable[..., None]], Callable[..., None]]] = [
    click.argument("file", type=_PATH),
    click.option("--shape", required=True, metavar="XxYxZ", help="The real tensor, as 10x10x5."),
    click.option("--threads", required=True, type=int, metavar="N", help="ConvThreadNumber."),
    click.option("--frames", default=1, metavar="N", help="Frames in the file. Default: 1."),
    click.option(
        "--type",
        "--dtype",
        "kind",
        type=click.Choice((*TYPES, *TYPES_IN_MATLAB), case_sensitive=False),
        metavar="TYPE",
        help=f"The values' type, needed for raw binary (little-endian): {', '.join(TYPES)}.",
    ),
    output_option("A .npy, .csv or .bin.", required=True),
]


def _tensor_options(action: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SHARED):
        action = option(action)
    return action


def _report(out: Output, result: TensorResult) -> None:
    out.say(result.summary)
    for note in result.notes:
        out.emit(Note(note))


@click.command()
@_tensor_options
@reporting
async def unpad(out: Output, request: TensorRequest) -> None:
    """Turn a deep-learning processor's padded memory vector into the real tensor.

    FILE is .npy, a text column, or raw binary with --type. The result is X by Y by Z, with
    frames first if there are several.
    """
    await out.call(convert_tensor, request, _report)


@click.command()
@_tensor_options
@click.option("--column-major", is_flag=True, help="A flat FILE has x fastest, as MATLAB's A(:).")
@reporting
async def pad(out: Output, request: TensorRequest) -> None:
    """Turn a tensor into a deep-learning processor's padded memory vector.

    FILE is .npy, a text column, a table with a column for each z, or raw binary with --type.
    """
    await out.call(convert_tensor, replace(request, pad=True), _report)

"""`dpudeck unpad` and `dpudeck pad`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from msgspec.structs import asdict

from assets.core.events import Note
from toolbox.tensors.layout import TYPES, TYPES_IN_MATLAB, parse_layout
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


def _convert(
    out: Output,
    file: Path,
    output: Path,
    shape: str,
    threads: int,
    frames: int,
    yes: bool,
    **how: Any,
) -> None:
    layout = parse_layout(shape, threads, frames)
    from toolbox.tensors.convert import convert
    from toolbox.tensors.files import check_output

    check_output(file, output)
    out.confirm_replacing(output, yes)
    with out.cancellable() as cancel:
        converted = convert(file, output, layout, cancel=cancel, **how)
    out.result(**asdict(converted))
    out.say(converted.summary)
    for note in converted.notes:
        out.emit(Note(note))


@click.command()
@_tensor_options
@reporting
def unpad(out: Output, **arguments: Any) -> None:
    """Turn a deep-learning processor's padded memory vector into the real tensor.

    FILE is .npy, a text column, or raw binary with --type. The result is X by Y by Z, with
    frames first if there are several.
    """
    _convert(out, padding=False, **arguments)


@click.command()
@_tensor_options
@click.option("--column-major", is_flag=True, help="A flat FILE has x fastest, as MATLAB's A(:).")
@reporting
def pad(out: Output, **arguments: Any) -> None:
    """Turn a tensor into a deep-learning processor's padded memory vector.

    FILE is .npy, a text column, a table with a column for each z, or raw binary with --type.
    """
    _convert(out, padding=True, **arguments)

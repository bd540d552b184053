"""Options that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from assets.core.durations import parse_duration

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(dir_okay=False, readable=False, path_type=Path)

_BOARD_HELP = (
    "A serial device, socket://host:port, ssh://[user@]host[:port], a saved name, "
    "or sim:MODEL. Default: DPUDECK_BOARD, else the board used last."
)


def one_board_option(help: str = _BOARD_HELP) -> Decorator:
    """Gives `board`. A second board is refused."""

    def only(context: click.Context, _: click.Parameter, given: tuple[str, ...]) -> str | None:
        if len(set(given)) > 1:
            message = "This command takes one --board. Run it once for each board."
            raise click.UsageError(message, context)
        return next(iter(given), None)

    return click.option("--board", metavar="ADDRESS", multiple=True, callback=only, help=help)


board_option = one_board_option()


def boards_option(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives `boards` and `all_boards`, for `fleet.chosen_boards`."""
    help = f"{_BOARD_HELP} Repeat it for several."
    command = click.option("--all", "all_boards", is_flag=True, help="Every saved board.")(command)
    return click.option("--board", "boards", metavar="ADDRESS", multiple=True, help=help)(command)


def model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives `labels`, `family` and `scaling`, which come before a model's file of settings."""
    helps = {
        "--scaling": "Of its input: unit (0 to 1), signed, raw, raw-rgb, imagenet or caffe.",
        "--family": "classifier, yolov3, yolov5, yolox, yolov8 or segmentation.",
    }
    for flag, help in helps.items():
        command = click.option(flag, metavar="NAME", help=help)(command)
    help = "The model's classes: one name a line, or Ultralytics' YAML."
    return click.option("--labels", type=FILE, help=help)(command)


yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")

replace_option = click.option(
    "--yes", "-y", is_flag=True, help="Replace a file that exists, without asking."
)


def output_option(help: str, *, required: bool = False) -> Decorator:
    """Comes with `--yes`, for `confirm_replacing`."""
    option = click.option("--output", "-o", type=FILE, required=required, help=help)
    return lambda command: option(replace_option(command))


def seconds_option(help: str) -> Decorator:
    help += " Seconds, or a time such as '5 min'."
    return click.option("--seconds", "-s", type=parse_duration, metavar="TIME", help=help)

"""What every command shares: `--json`, the closing result, and the exit status."""

import contextlib
import functools
from collections.abc import Callable, Coroutine
from typing import Any

import click

from assets.core.errors import Cancelled, DeckError, Misuse
from assets.core.running import ONE_COMMAND, run_loop
from assets.files.error_log import as_deck_error
from tui.cli.output import Output


def reporting(action: Callable[..., Coroutine[Any, Any, None]]) -> Callable[..., None]:
    """Goes under the click decorators. `action` gets an `Output` first.

    Its `request` is made from the options that are named as the request's fields. `--yes` and
    `--accept-licence` answer questions, and so go to the `Output`.
    """
    request_type = action.__annotations__.get("request")

    @click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
    @functools.wraps(action)
    def run(as_json: bool, yes: bool = False, accept_licence: bool = False, **given: Any) -> None:
        out = Output(as_json, yes, accept_licence)
        if request_type:
            names = given.keys() & request_type.__struct_fields__
            given["request"] = request_type(**{name: given.pop(name) for name in names})
        try:
            ONE_COMMAND.set(True)
            run_loop(action(out, **given))
        except (click.exceptions.Exit, BrokenPipeError):
            raise
        except (Exception, KeyboardInterrupt) as error:
            raise click.exceptions.Exit(_fail(out, error)) from error
        out.finish(None)

    return run


def report(error: BaseException, as_json: bool) -> int:
    """Reports what goes wrong before a command starts. Returns the exit status."""
    return _fail(Output(as_json), error)


def _fail(out: Output, error: BaseException) -> int:
    failure: DeckError
    if isinstance(error, KeyboardInterrupt | click.Abort):
        failure = Cancelled()
    elif isinstance(error, click.UsageError):
        path = error.ctx.command_path if error.ctx else "dpudeck"
        bare = isinstance(error, click.exceptions.NoArgsIsHelpError)
        message = "A subcommand is missing." if bare else error.format_message()
        failure = Misuse("usage", message, f"See '{path} --help'.")
    else:
        failure = as_deck_error(error)
    with contextlib.suppress(OSError):
        out.finish(failure)
    return failure.status

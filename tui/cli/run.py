"""`dpudeck run`."""

import contextlib
import sys
from pathlib import Path

import click
from msgspec.structs import replace

from assets.core.errors import Misuse
from assets.core.events import Event, Line, ignore
from assets.core.text import plural
from demos.run.choice import kind_of
from demos.run.own_run import Saved
from demos.run.status import Status, stage_words, status_words
from dpudeck import run as verbs
from tui.cli.command import reporting
from tui.cli.options import board_option, model_options, replace_option, seconds_option
from tui.cli.output import Output
from tui.cli.web import board_page, web_options


class RunCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        has_script = any(word.lower().endswith(".py") for word in args)
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if not has_script:
                raise
            fix = "If it is the script's, put -- before the script's own words."
            raise Misuse("usage", f"'run' has no option {error.option_name}.", fix) from error


@click.command(cls=RunCommand)
@click.argument("demo")
@click.argument("words", metavar="[-- WORDS]", nargs=-1)
@board_option
@seconds_option("Stop after this, 30 days at most.")
@click.option(
    "--detach",
    "until",
    flag_value="working",
    default="ended",
    help="Leave it running, and return once it works.",
)
@click.option(
    "--source",
    metavar="SOURCE",
    help="camera, or a clip here or on the board. For your model, also a picture or a folder.",
)
@click.option("--threads", type=int, metavar="N", help="For a demo that takes a number of threads.")
@click.option("--mode", metavar="WxH", help="The monitor's mode for this demo.")
@click.option("--log", is_flag=True, help="Print the demo's own output too.")
@model_options
@click.option(
    "--save",
    type=click.Path(path_type=Path, readable=False),
    metavar="FOLDER",
    help="Bring back your model's annotated pictures, and results.jsonl.",
)
@replace_option
@click.option("--watch", is_flag=True, help="Start again whenever your files change.")
@web_options("its picture")
@reporting
async def run(
    out: Output, request: verbs.RunRequest, log: bool, web: bool, listen: str | None
) -> None:
    """Start a DEMO and watch its rate. Ctrl+C stops it.

    DEMO is a name from 'dpudeck demos', with an optional model: facedetect:densebox_320_320.
    Or it is your own: my_yolo.xmodel, app/infer.py with any WORDS for it, or yolov3:./my_model.
    --seconds counts from the first frame. A show on the board is paused meanwhile.
    """
    web = web or listen is not None
    if web and request.until != "ended":
        raise click.UsageError(
            "The page would end with --detach. Add 'dpudeck look --web' instead."
        )
    kind = kind_of(request.demo)
    is_watched = sys.stdout.isatty() and not out.as_json and request.until == "ended"
    # A person who runs a model wants to see its boxes.
    opens = kind == "model" and is_watched and not (web or request.save)
    mark = ""

    def emit(event: Event) -> None:
        nonlocal mark
        to_page(event)
        if isinstance(event, Status):
            mark = " (SIMULATED)" if event.simulated else ""
            if event.rate:
                out.emit(event.rate)
            settled = bool(event.rate and event.running) and kind != "script"
            found = event.found and f"Found: {event.found}"
            out.live(status_words(event), stage_words(event), found, settled=settled)
        elif isinstance(event, Line) and kind != "demo" and not out.as_json:
            out.say(event.text)
        elif log or kind != "demo" or not isinstance(event, Line):
            out.emit(event)
        if isinstance(event, Saved):
            out.result(frames=event.frames, path=event.path)
            out.say(f"Saved {plural(event.frames, 'frame')}{mark}: see {event.path}.")

    page = board_page(out, request.board, listen, opens) if web or opens else None
    async with page or contextlib.nullcontext((request.board, ignore)) as (board, to_page):
        asked = replace(request, board=board, repeat=kind == "model" and bool(page))
        result = await out.call(verbs.run, asked, _report, emit)
    last = result.last
    assert last
    then = "The show plays again after it." if last.paused else "'dpudeck stop' ends it."
    ending = "Finished." if last.exit_status is None else f"{result.demo} ended with status 0."
    out.say(f"{result.demo} runs on. {then}" if last.running else ending)


def _report(out: Output, result: verbs.RunResult) -> None:
    out.live(settled=False)
    if last := result.last:
        mark = " (SIMULATED)" if last.simulated else ""
        for name, value in last.results.items():
            unit = " µs" if name.endswith("MEAN") else ""
            out.say(f"{name} {value:g}{unit}{mark}")
        if last.stages:
            out.say(stage_words(last) + mark)

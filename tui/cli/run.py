"""`dpudeck run`."""

import contextlib

import click
from msgspec.structs import replace

from assets.core.events import Event, Line, ignore
from demos.run.status import Status, status_words
from dpudeck import run as verbs
from tui.cli.command import reporting
from tui.cli.options import board_option, seconds_option
from tui.cli.output import Output
from tui.cli.web import board_page, web_options


@click.command()
@click.argument("demo")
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
    "--source", metavar="SOURCE", help="camera, a clip on the board, or a file to upload."
)
@click.option("--threads", type=int, metavar="N", help="For a demo that takes a number of threads.")
@click.option("--mode", metavar="WxH", help="The monitor's mode for this demo.")
@click.option("--log", is_flag=True, help="Print the demo's own output too.")
@web_options("its picture")
@reporting
async def run(
    out: Output, request: verbs.RunRequest, log: bool, web: bool, listen: str | None
) -> None:
    """Start a DEMO and watch its rate. Ctrl+C stops it.

    DEMO is a name from 'dpudeck demos', with an optional model: facedetect:densebox_320_320.
    The model may be a folder of your own: yolov3:./my_model.
    --seconds counts from the first frame. A show on the board is paused meanwhile.
    """
    web = web or listen is not None
    if web and request.until != "ended":
        raise click.UsageError(
            "The page would end with --detach. Add 'dpudeck look --web' instead."
        )

    def emit(event: Event) -> None:
        to_page(event)
        if isinstance(event, Status):
            if event.rate:
                out.emit(event.rate)
            out.live(status_words(event), settled=bool(event.rate and event.running))
        elif log or not isinstance(event, Line):
            out.emit(event)

    no_page = contextlib.nullcontext((request.board, ignore))
    async with board_page(out, request.board, listen) if web else no_page as (board, to_page):
        result = await out.call(verbs.run, replace(request, board=board), emit=emit)
    last = result.last
    assert last
    mark = " (SIMULATED)" if last.simulated else ""
    for name, value in last.results.items():
        unit = " µs" if name.endswith("MEAN") else ""
        out.say(f"{name} {value:g}{unit}{mark}")
    then = "The show plays again after it." if last.paused else "'dpudeck stop' ends it."
    out.say(f"{result.demo} runs on. {then}" if last.running else "Finished.")

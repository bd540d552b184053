"""The `dpudeck` command. Subcommands load on use, so that `--help` imports only click."""

import gc
import importlib
import os
import signal
import sys
from typing import TYPE_CHECKING

import click

from assets.system import WINDOWS
from assets.system.memory import share_one_heap
from assets.system.streams import prepare_streams

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Section, then command: its module in this package, and its line in the help.
SECTIONS = {
    "Cards": {
        "images": ("images", "List the card images and the cache."),
        "fetch": ("images", "Download an image and check its checksum."),
        "clean": ("images", "Remove downloads from the cache."),
        "cards": ("images", "List drives, with the reason for each one refused."),
        "flash": ("flash", "Write an image to cards and verify them."),
        "verify": ("flash", "Compare a card with an image."),
        "backup": ("flash", "Save a card as a compressed image."),
    },
    "Boards": {
        "boards": ("boards", "Find, save and forget boards."),
        "setup": ("setup", "Do the first-boot and per-boot steps."),
        "doctor": ("setup", "Run the go/no-go checks."),
        "shell": ("shell", "Open a terminal on the board."),
        "put": ("boards", "Copy a file or a folder to boards."),
        "get": ("boards", "Copy a file or a folder from a board."),
        "wifi": ("boards", "Join an Ultra96 to a Wi-Fi network."),
        "poweroff": ("boards", "Shut boards down cleanly."),
        "bundle": ("setup", "Save a support bundle with no secrets in it."),
        "sim": ("sim", "Serve a simulated board until stopped."),
    },
    "Demos": {
        "demos": ("demos", "List the demos."),
        "run": ("run", "Start a demo, or a model or script of your own."),
        "inspect": ("inspect_model", "Say what a compiled model is, and whether it fits."),
        "status": ("setup", "Ask what is running."),
        "stop": ("setup", "Stop the demo."),
        "show": ("show", "Run a playlist on one or more boards."),
        "handover": ("handover", "Give a booth to another laptop, or take one over."),
        "lockdown": ("boards", "Close a board to visitors, or undo that."),
        "look": ("look", "See the board's screen: a picture, a clip, or live."),
    },
    "Numbers": {
        "bench": ("bench", "Measure demos, or a model of your own."),
        "explain": ("explain", "Read results and faults out of a saved log."),
        "unpad": ("tensors", "Strip a processor's padding from a tensor."),
        "pad": ("tensors", "Add a processor's padding to a tensor."),
    },
    "Building": {
        "zoo": ("zoo", "List, compile and install Model Zoo models."),
        "rebuild": ("zoo", "Rebuild a board's platform from source."),
    },
    "Shell": {
        "completion": ("completion", "Print the tab-completion script for a shell."),
    },
}
COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            from assets.core.text import suggestion

            ctx.fail(f"There is no command '{cmd_name}'. {suggestion(cmd_name, COMMANDS)}".strip())
        module = importlib.import_module(f"tui.cli.{COMMANDS[cmd_name][0]}")
        commands = (value for value in vars(module).values() if isinstance(value, click.Command))
        return next(command for command in commands if command.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(width), line) for name, (_, line) in section.items()]
                )

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        names = [
            CompletionItem(name, help=line)
            for name, (_, line) in COMMANDS.items()
            if name.startswith(incomplete)
        ]
        return names + click.Command.shell_complete(self, ctx, incomplete)


@click.group(
    "dpudeck",
    cls=LazyGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.option("--sim", is_flag=True, help="Open the app with a simulated card and board.")
@click.version_option(package_name="dpudeck", message="dpudeck %(version)s")
@click.pass_context
def dpudeck(ctx: click.Context, sim: bool) -> None:
    """From a blank SD card to AI demos with live FPS on AMD's and Avnet's Vitis-AI boards.

    With no command, opens the full-screen app. Every command takes --json.
    """
    share_one_heap()
    if ctx.invoked_subcommand is None:
        if sim and WINDOWS:
            from demos.sim.handle import check_host

            check_host()
        gc.disable()  # Until `launch` has the first screen up.
        from assets.core.running import run_loop
        from tui.launch import launch

        run_loop(launch(simulated=sim))
    elif sim:
        ctx.fail("--sim opens the app. To give a command a simulated board, use --board sim:u96v2.")


def _interrupt_on_hangup() -> None:
    """Makes a kill or a closed terminal unwind as Ctrl+C does, unless nohup asked otherwise."""
    # A script's background jobs start with SIGINT ignored, yet scripts stop `sim` with it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    if sys.platform == "win32":
        from assets.system.windows_console import interrupt_on_close

        interrupt_on_close()


def main() -> None:
    _interrupt_on_hangup()
    prepare_streams()
    try:
        # click would fill in this computer's variables and files, even in a command for the board.
        status = dpudeck.main(prog_name="dpudeck", standalone_mode=False, windows_expand_args=False)
    except (Exception, KeyboardInterrupt) as error:
        from tui.cli.command import report

        status = report(error, as_json="--json" in sys.argv)
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:
        # The terminal or pipe is gone, and Python would report that again as it exits.
        os._exit(status or 0)
    gc.freeze()  # Or Python searches every module for garbage as it exits.
    sys.exit(status or 0)

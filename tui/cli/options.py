"""Options that several commands take."""

import click

board_option = click.option(
    "--board",
    "address",
    metavar="ADDRESS",
    help="A serial device, socket://host:port, ssh://[user@]host[:port], a saved name, "
    "or sim:MODEL. Default: DPUDECK_BOARD, else the board used last.",
)

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")

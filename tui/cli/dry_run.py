"""`--dry-run`, which `zoo` and `rebuild` share."""

import click

from tui.cli.output import Output

dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Print the commands, and change nothing."
)


def print_script(out: Output, lines: list[str]) -> None:
    out.result(dry_run=True, script=lines)
    for line in lines:
        out.say(line)

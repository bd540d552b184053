"""`dpudeck completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from tui.cli.command import reporting
from tui.cli.output import Output

SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(SHELLS), case_sensitive=False))
@reporting
def completion(out: Output, shell: str) -> None:
    """Print the tab-completion script for a shell.

    \b
    In ~/.bashrc:   eval "$(dpudeck completion bash)"
    In ~/.zshrc:    eval "$(dpudeck completion zsh)"
    In config.fish: dpudeck completion fish | source
    """
    root = click.get_current_context().find_root().command
    script = SHELLS[shell](root, {}, "dpudeck", "_DPUDECK_COMPLETE").source()
    out.say(script)
    out.result(script=script.splitlines())

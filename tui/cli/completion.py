"""`dpudeck completion`."""

import click
from click.shell_completion import get_completion_class

from tui.cli.command import reporting
from tui.cli.output import Output

SHELLS = ("bash", "zsh", "fish", "powershell")


@click.command()
@click.argument("shell", type=click.Choice(SHELLS, case_sensitive=False))
@reporting
async def completion(out: Output, shell: str) -> None:
    """Print the tab-completion script for a shell.

    \b
    In ~/.bashrc:   eval "$(dpudeck completion bash)"
    In ~/.zshrc:    eval "$(dpudeck completion zsh)"
    In config.fish: dpudeck completion fish | source
    In $PROFILE:    dpudeck completion powershell | Out-String | Invoke-Expression
    """
    root = click.get_current_context().find_root().command
    completer = get_completion_class(shell)
    assert completer
    script = completer(root, {}, "dpudeck", "_DPUDECK_COMPLETE").source()
    out.say(script)
    out.result(script=script.splitlines())

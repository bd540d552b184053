"""`dpudeck cards`, and the options that admit a doubtful drive."""

import click

from assets.core.text import size
from dpudeck import cards as verbs
from flasher.host.drives import wsl_advice
from flasher.host.safety import OVERRULABLE
from tui.cli.command import reporting
from tui.cli.output import Output

allow_fixed_option = click.option(
    "--allow-fixed",
    is_flag=True,
    help="Admit a loop device, or an external drive that does not call itself removable.",
)

allow_large_option = click.option("--allow-large", is_flag=True, help="Admit a drive over 256 GB.")


@click.command()
@allow_fixed_option
@allow_large_option
@reporting
async def cards(out: Output, request: verbs.CardsRequest) -> None:
    """List the drives: which can be written, and why each of the others is refused."""
    listed = (await out.call(verbs.cards, request)).cards
    rows = []
    for card in listed:
        drive, verdict = card.drive, f"no: it {card.reason}" if card.refusal else "yes"
        if card.refusal and card.refusal.kind in OVERRULABLE:
            verdict += f" (see --allow-{card.refusal.kind})"
        rows.append([drive.path, size(drive.size), drive.model, ", ".join(drive.labels), verdict])
    out.table(["Device", "Size", "Model", "Labels", "Can be written"], rows)
    if all(card.refusal for card in listed):
        fix = wsl_advice(card.drive for card in listed) or "Put one in and run this again."
        out.say(f"\nThere is no card to write. {fix}")

"""The options of `dpudeck flash` that make ready cards, and the list of which card is which."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click
import msgspec

from assets.core.text import plural
from tui.cli.options import FILE
from tui.cli.output import Output

if TYPE_CHECKING:
    from demos.ready.batch import ReadyBatch
    from flasher.flash import Flashed

_OPTIONS = [
    click.option(
        "--name",
        "names",
        metavar="NAME",
        multiple=True,
        help="The board's name, or with --show its role. One for each card, in order.",
    ),
    click.option(
        "--ip",
        "ips",
        metavar="ADDRESS/BITS",
        multiple=True,
        help="A fixed address, or dhcp. One for each card, in order.",
    ),
    click.option(
        "--show", type=FILE, help="The cards take this show's roles: first those with no board yet."
    ),
    click.option(
        "--wifi",
        metavar="NETWORK",
        help="Join it at every boot. The password is asked for, or is DPUDECK_WIFI_PASSWORD.",
    ),
    click.option(
        "--lockdown/--no-lockdown",
        default=None,
        help="A ready card is closed to visitors unless you say no. Root's password is "
        "DPUDECK_NEW_PASSWORD, or one that dpudeck makes and keeps. --lockdown asks for one.",
    ),
    click.option("--mode", metavar="WxH", help="The display mode, where a show gives none."),
]


def ready_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives the fields of `Wishes`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def ready_batch(out: Output, count: int, stream: bool, **wishes: Any) -> "ReadyBatch | None":
    """Returns None for plain cards. Asks for the passwords once all else has been checked."""
    if all(wish in (None, (), False) for wish in wishes.values()):
        return None
    if stream:
        raise click.UsageError("A ready card needs the whole image first, so leave out --stream.")
    from assets.core import running as loop
    from demos.ready.batch import ReadyBatch
    from demos.ready.cards import Wishes

    lockdown = wishes.pop("lockdown")
    batch = ReadyBatch(Wishes(**wishes, lockdown=lockdown is not False), count)
    loop.run_loop(batch.ask_secrets(out, ask_root=bool(lockdown) and sys.stdin.isatty()))
    return batch


def report_cards(out: Output, flashed: "Flashed", batch: "ReadyBatch | None", noun: str) -> None:
    out.result(**flashed.fields())
    if good := [card.device for card in flashed.cards if not card.error]:
        out.say(f"{plural(len(good), noun)} written and verified: {', '.join(good)}.")
    if not batch:
        return
    labels = batch.remember([not card.error for card in flashed.cards], out.emit)
    pairs = list(zip(flashed.cards, labels, strict=True))
    out.result(cards=[{**card.fields(), "label": msgspec.to_builtins(it)} for card, it in pairs])
    if rows := [(card.device, *label.row()) for card, label in pairs if label]:
        out.say("\nFor the labels:")
        out.table((noun.title(), "Name", "Hostname", "Address", "Plays"), rows)

"""`dpudeck cards`."""

import click

from tui.cli.card_options import allow_fixed_option, allow_large_option
from tui.cli.command import reporting
from tui.cli.output import Output


@click.command()
@allow_fixed_option
@allow_large_option
@reporting
def cards(out: Output, allow_fixed: bool, allow_large: bool) -> None:
    """List the drives: which can be written, and why each of the others is refused."""
    from assets.core.text import size
    from flasher.host.drives import list_drives, wsl_advice
    from flasher.host.safety import OVERRULABLE, Policy, refusal

    policy = Policy(allow_fixed, allow_large).keeping()
    judged = [(drive, refusal(drive, policy)) for drive in list_drives(loop_labels=allow_fixed)]
    out.result(
        cards=[
            {
                "device": drive.path,
                "model": drive.model,
                "size": drive.size,
                "kind": drive.kind,
                "labels": drive.labels,
                "mounts": drive.mounts,
                "usable": not unfit,
                "refusal": unfit and unfit.fields(),
            }
            for drive, unfit in judged
        ]
    )
    rows = []
    for drive, unfit in judged:
        verdict = f"no: it {unfit.reason}" if unfit else "yes"
        if unfit and unfit.kind in OVERRULABLE:
            verdict += f" (see --allow-{unfit.kind})"
        rows.append([drive.path, size(drive.size), drive.model, ", ".join(drive.labels), verdict])
    out.table(["Device", "Size", "Model", "Labels", "Can be written"], rows)
    if all(unfit for _, unfit in judged):
        fix = wsl_advice(drive for drive, _ in judged) or "Put one in and run this again."
        out.say(f"\nThere is no card to write. {fix}")

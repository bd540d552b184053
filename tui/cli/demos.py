"""`dpudeck demos`."""

import click

from assets.catalog.demos import Demo
from assets.catalog.platforms import DEFAULT_PLATFORM, platforms
from demos.run.choice import Choice, known_models
from demos.run.inventory import Inventory
from dpudeck import demos as verbs
from tui.cli.command import reporting
from tui.cli.options import board_option
from tui.cli.output import Output


@click.command()
@click.argument("words", metavar="[WORD]...", nargs=-1)
@board_option
@click.option("--check", is_flag=True, help="Ask the board what can run. --board implies it.")
@reporting
async def demos(out: Output, request: verbs.DemosRequest) -> None:
    """List the demos, or those that match every WORD. One demo's name gives its details.

    Needs no board. With one, says what can run there, and why the rest cannot.
    """
    result = await out.call(verbs.demos, request)
    found, inventory = result.demos, result.inventory
    if inventory:
        out.say(f"On {inventory.board}{' (SIMULATED)' if result.simulated else ''}:\n")
    if len(found) == 1:
        _describe(out, found[0], inventory)
    else:
        listed = [d for d in found if d.listed and (not inventory or inventory.offers(d))]
        _list(out, listed or found, inventory)
    if inventory and any(demo.takes_source for demo in found):
        out.say("\nClips on the board" + ("" if inventory.clips else ": none"))
        for clip in inventory.clips:
            out.say(f"  {clip}")


def _list(out: Output, found: list[Demo], inventory: Inventory | None) -> None:
    for group in dict.fromkeys(demo.group for demo in found):
        out.say(group)
        for demo in (demo for demo in found if demo.group == group):
            reason = inventory.why_not(Choice(demo.id)) if inventory else None
            text = f"Cannot run: {reason}." if reason else demo.talking_point or demo.title
            out.hang(f"  {demo.id:25} ", text)
        out.say()
    if inventory:
        ready = sum(not inventory.why_not(Choice(demo.id)) for demo in found)
        out.say(f"{ready} of {len(found)} have their files. 'dpudeck doctor' tries the DPU.")
    out.say("'dpudeck demos NAME' lists a demo's models, and 'dpudeck run NAME' starts it.")


def _describe(out: Output, demo: Demo, inventory: Inventory | None) -> None:
    out.say(f"{demo.id}: {demo.title}\n{demo.talking_point}\n")
    models = known_models(demo)
    here = inventory.models(demo) if inventory else models
    lack = inventory.lack(Choice(demo.id)) if inventory else None
    first_platform = platforms()[next(iter(demo.platforms), DEFAULT_PLATFORM)]
    platform = inventory.platform if inventory else first_platform
    sources = {"never": "a clip", "optional": "a clip, or the camera"}
    facts = {
        "Models": ", ".join(here),
        "Not installed": ", ".join(name for name in models if name not in here),
        "Model": demo.network.xmodel if demo.network else "",
        "Needs": ", ".join(demo.needs),
        "Source": sources.get(demo.camera, "the camera, or a clip") if demo.takes_source else "",
        "Threads": f"{demo.threads} unless you choose" if demo.takes_threads else "",
        "Monitor": "needed" if demo.display else "not needed",
        "Benchmark": f"dpudeck bench {demo.id}" if demo.benchmark else "",
        "Caution": "resets an Ultra96-V2 that has old PMIC firmware" if demo.heavy else "",
        "Only on": ", ".join(demo.platforms),
        "Folder": platform.locate(demo.folder),
        "Command": "" if demo.network else " ".join(demo.command),
        "Cannot run": f"{lack.message} {lack.fix}" if lack else "",
    }
    for name, text in facts.items():
        if text:
            out.hang(f"  {name:14} ", text)

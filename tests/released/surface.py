"""Describes what dpudeck offers to programs, as plain data. `surface.json` is 0.2.0's."""

import asyncio
import inspect

import click

import demos.sim
from tests.demos.rig import status_with_a_rate
from tests.support import dpudeck
from tui.cli.main import dpudeck as root_command

SHOW = '[[boards]]\nname = "Left"\naddress = "{}"\ndemos = ["facedetect"]\n'
# In this order, in a folder that has the files which they name. B stands for a simulated board.
SCRIPT = """
images
clean --yes
completion bash
sim --list-faults
demos
explain demo.log
boards --board B --save left
boards
setup
demos --check
doctor
run facedetect --detach
status
status --all
shell -c true
put demo.log
get demo.log back.log
look -o monitor.png
stop
bundle -o bundle.zip
lockdown --check
show booth.toml --check
show booth.toml --seconds 6
show booth.toml --export day.json --stop
handover export booth.toml -o booth.zip
handover import booth.zip taken
bench facedetect_benchmark --seconds 10
poweroff
run no-such-demo
backup demo.log -o demo.log
"""


def commands(command=root_command, name="dpudeck"):
    """For each command, what each option or argument takes."""
    found = {name: {}}
    arguments = [param for param in command.params if isinstance(param, click.Argument)]
    for param in command.params:
        names = [f"#{arguments.index(param)}"] if param in arguments else param.opts
        for option in (*names, *param.secondary_opts):
            choices = getattr(param.type, "choices", ())
            takes = "flag" if getattr(param, "is_flag", False) else "value"
            found[name][option] = {"takes": takes, "choices": dict.fromkeys(choices, True)}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for child in command.list_commands(context):
            found |= commands(command.get_command(context, child), f"{name} {child}")
    return found


def simulator(sim):
    """The arguments of each function, by position, and the handle's other names."""
    offered = {name: getattr(sim, name) for name in dir(sim) if not name.startswith("_")}
    offered |= {name: getattr(demos.sim, name) for name in demos.sim.__all__}
    return {
        name: {str(n): each for n, each in enumerate(inspect.signature(value).parameters)}
        if inspect.isroutine(value)
        else {}
        for name, value in offered.items()
    }


def shape(value):
    """Names and types. A null has no type, and a list has the names of all its items."""
    if isinstance(value, dict):
        return {name: shape(item) for name, item in value.items()}
    if isinstance(value, list):
        items = [shape(item) for item in value]
        if items and isinstance(items[0], dict):
            return {"[]": {k: v for item in items for k, v in item.items() if v is not None}}
        return "list"
    return {bool: "boolean", int: "number", float: "number", str: "string"}.get(type(value))


async def results(sim, folder):
    (folder / "booth.toml").write_text(SHOW.format("left"))
    (folder / "demo.log").write_text("FPS=114.19\nSegmentation fault\n")
    found = {}
    for line in SCRIPT.strip().splitlines():
        words = [sim.ssh if word == "B" else word for word in line.split()]
        env = {"DPUDECK_PASSWORD": sim.password}
        if line == "status":
            await status_with_a_rate(sim)
        run = await asyncio.to_thread(dpudeck, *words, "--json", cwd=folder, env=env)
        kind = run.result.get("error", {}).get("kind")
        found[line] = {"status": run.status, "kind": kind, "result": shape(run.result)}
    return found

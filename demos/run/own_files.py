"""The user's own model and clip on a board: sending them, and what to do if they will not play."""

import asyncio
import dataclasses

from msgspec.structs import replace

from assets.catalog.demos import find_demo
from assets.core.events import Emit
from demos.agent.protocol import Entry
from demos.board import transfer
from demos.board.facts import Facts
from demos.board.shell import CARD_UNWRITABLE, BoardPath, Shell
from demos.link.outgoing import source_changed
from demos.results.live_faults import Problem
from demos.run.choice import Choice
from demos.run.clip_size import conversion_command
from demos.run.inventory import local_file
from demos.run.own_model import OwnModel

# What a clip that cannot be decoded leads to, depending on the demo.
UNDECODED = ("no-video", "no-decoder", "no-frames", "no-work")


async def upload_model(model: OwnModel, shell: Shell, emit: Emit) -> None:
    """Sends it as NAME/NAME.xmodel, which is how the Library finds a model, unless it is there."""

    async def replace_it(question: str) -> None:
        """Agrees, since only what a power cut left of an earlier upload can be in the way."""

    if await shell.test("test", "-s", BoardPath(model.path_on_board)):
        return
    for name, text in model.prototxts:
        path = f"{model.folder_on_board}/{model.name}/{name}"
        await shell.link.put(text.encode(), shell.facts.path(path))
    # Last, since it is the sign that all is there.
    await transfer.put(shell, model.xmodel, model.path_on_board, replace_it, emit)
    if not await asyncio.to_thread(model.is_unchanged):
        await shell.run("rm", "-f", BoardPath(model.path_on_board), error=CARD_UNWRITABLE)
        raise source_changed(model.xmodel)


def use_model(entry: Entry, choice: Choice, facts: Facts) -> Entry:
    """Returns the entry with the choice's own model in place of the board's of that name."""
    model = choice.own
    assert model
    installed = facts.path(f"{facts.platform.models}/{model.name}/{model.name}.xmodel")
    return dataclasses.replace(
        entry,
        argv=[
            facts.path(model.path_on_board) if word == installed else word for word in entry.argv
        ],
        env={**entry.env, "VAI_LIBRARY_MODELS_DIR": facts.path(model.folder_on_board)},
        frames=find_demo(choice.id).frames and model.is_one_job,
    )


def with_conversion(fault: Problem, choice: Choice) -> Problem:
    """Gives a fault that a clip from here may have caused the command that converts it."""
    clip = local_file(choice.source) if choice.source and not choice.camera else None
    if clip is None or fault.kind not in UNDECODED:
        return fault
    command = conversion_command(find_demo(choice.id), clip)
    return replace(fault, fix=f"Convert the clip, and give the new file as the source: {command}")

"""The questions of handing a booth over, and of taking one over."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from demos.ready import handover
from tui.screens.base import DeckScreen
from tui.screens.dialogs import Dialog

KEY_CHOICES = (
    "Without the key: the colleague needs root's password",
    "With dpudeck's private key, and the password it made",
)


async def give(screen: DeckScreen, show: Path) -> None:
    dialogs = screen.dialogs
    choice = await dialogs.choose("Pack the show, its clips and the saved boards.", KEY_CHOICES)
    if choice is None:
        return
    target = await dialogs.path("Hand over", "Save as", show.with_suffix(".zip"), suffixes=[".zip"])
    if target and await dialogs.may_write(target):
        packed, notes = await asyncio.to_thread(
            handover.hand_over, show, target, with_key=bool(choice)
        )
        paragraphs = f"{target} holds {packed.summary}.", *(note.text for note in notes)
        await dialogs.show(Dialog("Packed", "\n\n".join(paragraphs)))


async def take(screen: DeckScreen, then: Callable[[], Awaitable[None]]) -> None:
    dialogs, heading = screen.dialogs, "Take over a booth"
    if not (file := await dialogs.path(heading, "Where is the zip?", suffixes=[".zip"])):
        return
    packed = await asyncio.to_thread(handover.read_handover, file)
    question = await asyncio.to_thread(handover.replacing_question, packed)
    if question and not await dialogs.agrees(heading, question, "Go ahead", danger=True):
        return
    if folder := await dialogs.path(heading, "Unpack it as this new folder", file.with_suffix("")):
        await asyncio.to_thread(handover.take_over, file, folder)
        screen.notify(f"Took over {packed.summary}.", markup=False)
        await then()

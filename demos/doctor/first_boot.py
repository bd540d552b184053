"""What a ready card's log says of its first boot."""

import re

from assets.core.events import Step
from assets.files.on_card import FOLDER
from demos.agent.protocol import CARD
from demos.agent.tasks.first_boot import LOG, WHOLE
from demos.board.shell import BoardPath, Shell

NAME = "Ready card"
_MOUNTS = "/media/sd-mmcblk{}p1", "/run/media/mmcblk{}p1", "/boot"
# The agent's folder has a copy, for where the FAT partition is not mounted.
_PLACES = dict.fromkeys(
    [*(f"{mount.format(n)}/{FOLDER}/{LOG}" for mount in _MOUNTS for n in (0, 1)), f"{CARD}/{LOG}"]
)


async def first_boot(shell: Shell) -> Step | None:
    """Returns None for a card that was written plain."""
    return judge_log(await shell.output("tail", "-q", "-n", "200", *map(BoardPath, _PLACES)))


def judge_log(log: str) -> Step | None:
    """Sums up the first boot's log.

    A step may be there twice, after a power cut. Its last line counts.
    """
    lines = re.findall(r"\b(running|done|failed) +([\w -]+): (.*?)\r?$", log, re.MULTILINE)
    last = {name: (state, detail) for state, name, detail in lines}
    if not last:
        return None
    failures = [f"{name}: {detail}" for name, (state, detail) in last.items() if state == "failed"]
    if failures:
        fix = "Do that part with 'dpudeck setup', 'lockdown' or 'wifi', or write the card again."
        return Step(NAME, "warning", f"its first boot failed at {'; '.join(failures)}", fix)
    if last.get(WHOLE, ("running",))[0] == "running":
        fix = "Wait a minute and check again. If nothing has changed, reboot the board."
        return Step(NAME, "warning", "its first boot has not finished", fix)
    return Step(
        NAME, "done", "its first boot finished, and its secrets have left the FAT partition"
    )

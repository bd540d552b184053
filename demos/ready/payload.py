"""The files of one ready card, as far as there is room, and the hook that installs them."""

import json
import posixpath
from pathlib import Path

from assets.catalog.platforms import Platform
from assets.files.on_card import FOLDER, ImageContents, RootFile
from demos.agent.init import INITS, Hook
from demos.agent.tasks.first_boot import FORMAT, HOOK, LOG, PROGRAM, WHOLE
from demos.board.agent_client import zip_program
from demos.board.shell import sources
from demos.run.launch import KEEP_FREE

# Held back for the settings and the playlist, which are made last.
_RESERVE = bytes(256 * 1024)


class Payload:
    def __init__(self, image: ImageContents) -> None:
        self._image = image
        self._root_room = image.root_room - KEEP_FREE
        # By their names on the FAT partition.
        self.files: dict[str, bytes | Path] = {}
        # Where the first boot puts them.
        self.places: dict[str, str] = {}

    def add(self, name: str, content: bytes | Path, place: str = "") -> None:
        self.files[name] = content
        if place:
            self.places[name] = place

    def add_if_room(self, name: str, file: Path, place: str, needed: int) -> bool:
        """Adds the file if it fits, and returns whether.

        `needed` is its room in the root filesystem.
        """
        if place in self.places.values():
            return True
        if needed > self._root_room or not self._image.fits(
            {**self.files, name: file, "": _RESERVE}
        ):
            return False
        self._root_room -= needed
        self.add(name, file, place)
        return True


def as_text(fields: dict[str, object]) -> bytes:
    return f"{json.dumps({'format': FORMAT, **fields}, indent=2, ensure_ascii=False)}\n".encode()


# The images mount the FAT partition in different places and at different times, so this mounts it
# for itself, which Linux allows beside another mount. Where there are two, mmcblk1 is the SD card.
_SCRIPT = f"""at=/run/{HOOK}; mkdir -p $at
for card in mmcblk1 mmcblk0; do
  mount -t vfat /dev/$card"p1" $at || continue
  if [ -f $at/{FOLDER}/{PROGRAM} ]; then
    python3 $at/{FOLDER}/{PROGRAM} "" $card 2>$at.errors ||
      echo "failed  {WHOLE}: $(tail -n 1 $at.errors)" >>$at/{FOLDER}/{LOG}
    umount $at; break
  fi
  umount $at
done"""


def hook_files(platform: Platform) -> list[RootFile]:
    """Returns a file and a link, which start the script in the background.

    No other file is changed.
    """
    init = INITS[platform.init]("")
    hook = Hook(
        HOOK,
        "Sets up a dpudeck ready card at its first boot, and then removes itself.",
        ["sh", "-c", _SCRIPT],
        {"HOME": platform.home, "PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"},
        after=["local-fs.target", "network.target"],
    )
    file, link = init.hook_files(HOOK)
    folder = posixpath.dirname(link)
    # Not relpath, which on Windows looks at the working directory's drive.
    target = f"../{file.removeprefix(f'{posixpath.dirname(folder)}/')}"
    return [
        RootFile(file, init.hook_text(hook).encode(), init.HOOK_MODE),
        RootFile(link, target.encode(), is_link=True),
    ]


def first_boot_program() -> bytes:
    modules = sources("agent.tasks.first_boot")
    members = {f"{name.replace('.', '/')}.py": text for name, text in modules.items()}
    members |= {"agent/__init__.py": "", "agent/tasks/__init__.py": ""}
    main = "import sys\n\nfrom agent.tasks.first_boot import main\n\nmain(*sys.argv[1:])\n"
    return zip_program(members, main)

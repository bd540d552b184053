"""What makes a board run its first-boot program: the hook, and the program as one file."""

import posixpath

from assets.catalog.platforms import Platform
from assets.files.on_card import FOLDER, RootFile
from demos.agent.init import INITS, Hook
from demos.agent.tasks.first_boot import HOOK, LOG, PROGRAM, WHOLE
from demos.board.deploy import zip_program
from demos.board.shell import sources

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


def program() -> bytes:
    modules = sources("agent.tasks.first_boot")
    members = {f"{name.replace('.', '/')}.py": text for name, text in modules.items()}
    members |= {"agent/__init__.py": "", "agent/tasks/__init__.py": ""}
    main = "import sys\n\nfrom agent.tasks.first_boot import main\n\nmain(*sys.argv[1:])\n"
    return zip_program(members, main)

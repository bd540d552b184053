"""Unpacks an uploaded tar file of clips or pictures."""

from __future__ import annotations

import glob
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

from ..files import lock_until_exit


def _unpack(parcel: Path, folder: Path) -> None:
    with tarfile.open(parcel) as archive:
        for member in archive:
            # Resolved, as a link that is on the card already could lead outside.
            target = (folder / member.name).resolve()
            if folder not in target.parents:
                raise OSError(f"{member.name} would land outside {folder}")
            is_program = target.is_file() and target.stat().st_mode & 0o111
            contents = archive.extractfile(member)
            if contents and not is_program:
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    shutil.copyfileobj(contents, file)


def main(prefix: str, parcel: str, folder: str, holds: str) -> bool:
    """Returns whether the pattern `holds` matches in `folder`, after unpacking any `parcel`.

    The parcel is removed last, so that the next call finishes what a power cut interrupted.
    """
    upload, top = Path(prefix + parcel), Path(prefix + folder).resolve()
    lock_until_exit(upload.parent)
    if upload.exists():
        _unpack(upload, top)
        subprocess.run(["sync"])
        upload.unlink()
    return bool(glob.glob(os.path.join(glob.escape(str(top)), holds)))

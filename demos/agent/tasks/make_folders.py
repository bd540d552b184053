"""Makes the folders that a copy needs. Each belongs to the owner of the one that it is in."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path


def main(prefix: str, modes: dict[str, int]) -> None:
    """`modes` is by each folder's real path. One that is there stays as it is."""
    for path in modes:
        for folder in (*reversed(Path(path).parents), Path(path)):
            if not folder.exists():
                folder.mkdir()
                folder.chmod(modes.get(str(folder), 0o755))
                above = folder.parent.stat()
                with contextlib.suppress(PermissionError):
                    os.chown(folder, above.st_uid, above.st_gid)

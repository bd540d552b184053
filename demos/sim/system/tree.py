"""Writing into the board's folder."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from demos.sim.system.programs.board import FLAGS, LIBRARY, SETTINGS

HERE = Path(__file__).parent
# The host's sbin folders are left out on purpose.
HOST_PATH = "/usr/bin:/bin"
# Without `site`, Python starts in half the time.
LAUNCHER = """#!/usr/bin/env -S python3 -S
import sys
sys.path[0] += "/{library}"
from standins import {module}
{module}.{call}
"""
MODULE = """import os, sys
sys.path.append(os.path.normpath(os.path.dirname(__file__) + "/{library}"))
{text}
"""


class Tree:
    """Paths are the board's own."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def __truediv__(self, path: str) -> Path:
        return self.root / path.lstrip("/")

    def folder(self, path: str) -> Path:
        (folder := self / path).mkdir(parents=True, exist_ok=True)
        return folder

    def write(self, path: str, text: str = "") -> Path:
        file = self.folder(os.path.dirname(path)) / os.path.basename(path)
        file.write_text(text, encoding="utf-8")
        return file

    def replace(self, path: str, text: str) -> None:
        """Writes in one step, so that a running program never finds the file empty."""
        self.write(f"{path}.new", text).replace(self / path)

    def link(self, path: str, target: str) -> None:
        self.folder(os.path.dirname(path))
        self.remove(path)
        (self / path).symlink_to(os.path.relpath(target, os.path.dirname(path)))

    def remove(self, path: str) -> None:
        if (self / path).is_dir() and not (self / path).is_symlink():
            shutil.rmtree(self / path)
        else:
            (self / path).unlink(missing_ok=True)

    def program(self, path: str, function: str, *arguments: object) -> None:
        """Installs a stand-in. `function` is MODULE.NAME in the `programs` folder."""
        module, _, name = function.partition(".")
        library = os.path.relpath(os.path.dirname(LIBRARY), os.path.dirname(path))
        call = f"{name}({', '.join(map(repr, arguments))})"
        self.write(path, LAUNCHER.format(library=library, module=module, call=call)).chmod(0o755)

    def module(self, path: str, text: str) -> None:
        """Installs a Python module that can import the stand-ins."""
        library = os.path.relpath(os.path.dirname(LIBRARY), os.path.dirname(path))
        self.write(path, MODULE.format(library=library, text=text))

    def script(self, path: str, name: str) -> None:
        self.write(path, (HERE / "scripts" / name).read_text(encoding="utf-8")).chmod(0o755)

    def service(self, name: str, order: int | None) -> None:
        self.script(f"/etc/init.d/{name}", "service")
        if order is not None:
            self.link(f"/etc/rc5.d/S{order:02}{name}", f"/etc/init.d/{name}")

    def server(self, name: str) -> None:
        """Under systemd a service has a unit of its own, and no link in rc5.d."""
        self.service(name, None)
        self.enable(f"{name}.service", "multi-user", f"[Service]\nExecStart=/usr/bin/{name}\n")

    def enable(self, unit: str, target: str, text: str) -> None:
        self.write(path := f"/lib/systemd/system/{unit}", text)
        self.link(f"/etc/systemd/system/{target}.target.wants/{unit}", path)

    def faulty(self, name: str) -> bool:
        return (self / f"{FLAGS}/{name}").exists()

    @property
    def settings(self) -> dict[str, Any]:
        found: dict[str, Any] = json.loads((self / SETTINGS).read_text())
        return found

    def set(self, **changes: object) -> None:
        known = self.settings if (self / SETTINGS).exists() else {}
        self.replace(SETTINGS, json.dumps(known | changes))

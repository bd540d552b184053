"""What the commands that do not call a verb yet still need."""

import contextlib
from pathlib import Path
from typing import Any

from assets.core.asking import Confirmation
from assets.core.events import CancelFlag
from assets.core.running import on_interrupt


class Unconverted:
    def old_confirm(self: Any, question: str, *, flag: str = "--yes") -> None:
        with contextlib.suppress(StopIteration):
            self.confirm(Confirmation(question, "", "", is_licence=flag != "--yes")).send(None)

    def confirm_replacing(self, path: Path | None, yes: bool) -> None:
        from assets.files.store import would_replace

        if path and would_replace(path) and not yes:
            self.old_confirm(f"{path} already exists. Replace it?")

    @contextlib.contextmanager
    def cancellable(self) -> Any:
        cancel = CancelFlag()
        with on_interrupt(lambda *_: cancel.set()):
            yield cancel

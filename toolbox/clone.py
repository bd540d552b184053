"""A git clone that is either whole or absent."""

import shutil
from pathlib import Path
from typing import NamedTuple

from assets.core.errors import DeckError
from assets.core.events import CancelFlag, Emit
from assets.files.store import unwritable
from assets.net.download import exclusive
from toolbox.programs import Command, run

VITIS_AI = "https://github.com/Xilinx/Vitis-AI"


class Clone(NamedTuple):
    """With `only`, just those folders and the top-level files are fetched, with no history."""

    url: str
    folder: Path
    ref: str = ""
    only: tuple[str, ...] = ()

    @property
    def present(self) -> bool:
        return (self.folder / ".git").exists()

    @property
    def _draft(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}.part")

    def commands(self) -> list[Command]:
        """Returns the commands for a dry run.

        The last stands for a rename, which `fetch` does itself.
        """
        ref = ["--branch", self.ref] if self.ref else []
        thin = ["--depth", "1", "--filter=blob:none", "--no-checkout"] if self.only else []
        # `clone --sparse` is broken in git 2.25, which Ubuntu 20.04 has.
        narrow = [
            Command("git", "sparse-checkout", "init", "--cone", folder=self._draft),
            Command("git", "sparse-checkout", "set", *self.only, folder=self._draft),
            Command("git", "checkout", self.ref or "HEAD", folder=self._draft),
        ]
        return [
            Command("git", "clone", *ref, *thin, self.url, self._draft),
            *(narrow if self.only else []),
            Command("mv", "-T", self._draft, self.folder),
        ]

    def fetch(self, emit: Emit, cancel: CancelFlag, log: Path | None = None) -> None:
        """Does nothing if the clone is there already."""
        with exclusive(self.folder, emit, cancel):
            if self.present:
                return
            shutil.rmtree(self._draft, ignore_errors=True)
            try:
                for step in self.commands()[:-1]:
                    if (ended := run(step, emit, cancel, log)).status:
                        raise DeckError(
                            "clone-failed",
                            f"Cannot clone {self.url}: {ended.complaint}",
                            "Check the network, and that git is 2.25 or later. Then try again.",
                        )
                self._draft.rename(self.folder)
            except OSError as error:
                raise unwritable(self.folder, error) from error
            finally:
                shutil.rmtree(self._draft, ignore_errors=True)

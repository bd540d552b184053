"""The images that the card screens offer: the boards' own, or under `--sim` the simulator's."""

import asyncio
from pathlib import Path
from typing import NamedTuple

from textual.suggester import SuggestFromList
from textual.widgets import Input

from assets.catalog.boards import board_models, find_model
from assets.core.errors import Misuse
from flasher.source.naming import Source, parse_source
from tui.session import Session
from tui.widgets.form import FileField


class NamedImage(NamedTuple):
    """The words for a request, and the source that they name."""

    text: str
    checksum: str | None
    source: Source

    @classmethod
    def of_file(cls, file: Path) -> "NamedImage":
        return cls(str(file), None, Source(file.name, path=file))


async def named_image(session: Session, text: str, checksum: str | None = None) -> NamedImage:
    if session.simulated and (board := find_model(text)):
        image = (await session.kit()).model(board.id).image
        text, checksum = image.url, checksum or image.md5 or None
    return NamedImage(text, checksum, await asyncio.to_thread(parse_source, text, checksum))


class SourceFields:
    """The two rows of a form that name an image."""

    def __init__(self, session: Session, text: str = "") -> None:
        boards = [model.board for model in board_models()]
        self._session = session
        self.image = Input(
            text,
            f"{', '.join(boards)}, a link or a file",
            suggester=SuggestFromList(boards, case_sensitive=False),
            id="image",
        )
        hint = "MD5, SHA or their file, if not beside the image"
        self.checksum = Input(placeholder=hint, id="checksum")
        self.rows = (FileField("Image", self.image), FileField("Checksum", self.checksum))

    async def named(self) -> NamedImage:
        text, checksum = self.image.value, self.checksum.value.strip() or None
        if not text.strip():
            self.image.focus()
            raise Misuse("no-source", "No image is named.", "Type a board, a link or a file.")
        return await named_image(self._session, text, checksum)

"""What the user names as an image: a board, a URL or a file."""

import os
import re
from pathlib import Path

from msgspec import Struct, structs

from assets.catalog.boards import BoardModel, all_releases, board_model, board_models, find_model
from assets.core.errors import Misuse
from assets.core.links import url_name, without_secrets
from assets.core.text import suggestion
from assets.files.paths import typed_path
from assets.net.checksum import read_checksum, sum_beside


class Source(Struct, frozen=True):
    """An image at a `url` or a `path`. An empty `checksum` means that none is known."""

    name: str
    url: str = ""
    path: Path | None = None
    checksum: str = ""
    # If `url` is a licence form: the name of the file behind it, and its size where known.
    form_file: str = ""
    size: int = 0
    # The file beside the image that `checksum` came from, if the user gave none.
    sum_file: Path | None = None
    # The catalogue has this image, but no checksum for it.
    no_published_sum: bool = False
    card_gb: int = 0
    # The id of the model whose image it is.
    board: str = ""

    @property
    def text(self) -> str:
        """What names it in a command."""
        return self.board or self.url or str(self.path)

    @property
    def is_own_evidence(self) -> bool:
        """Whether only the file itself can show that a board's image has arrived whole."""
        return self.no_published_sum and not self.checksum

    def with_sum_beside(self, image: Path) -> "Source":
        """Takes the sum that lies beside this copy of the image, unless one is known."""
        if self.checksum or not (found := sum_beside(image) or sum_beside(image.resolve())):
            return self
        return structs.replace(self, checksum=found[0], sum_file=found[1])


def board_source(model: BoardModel) -> Source:
    image = model.image
    source = Source(model.title, image.url, None, image.md5.lower(), image.form_file, image.size)
    return structs.replace(
        source, no_published_sum=not image.md5, card_gb=image.card_gb, board=model.id
    )


def parse_source(text: str, checksum: str | None = None) -> Source:
    """Returns the image that the text names.

    `checksum` is a sum or a checksum file, and overrides a board's published sum, or
    one that lies beside a file.
    """
    forms = {model.image.url: model for model in all_releases() if model.image.form_file}
    if model := find_model(text) or forms.get(text.strip()):
        source = board_source(model)
    elif re.match(r"\s*https?://", text, re.IGNORECASE):
        # Boards may share a link, so it is named for none of them.
        unsummed = {model.image.url for model in all_releases() if not model.image.md5}
        url = text.strip()
        source = Source(url_name(url), url, no_published_sum=url in unsummed)
    else:
        path = typed_file(text)
        source = Source(path.name, path=path)
    if checksum is None:
        return source.with_sum_beside(source.path) if source.path else source
    name = source.form_file or (url_name(source.url) if source.url else source.name)
    return structs.replace(source, checksum=read_checksum(checksum, name))


def typed_file(text: str) -> Path:
    path = typed_path(text)
    if os.path.isfile(path):
        return path
    if os.path.exists(path):
        fix = "Give an image file. To copy a card, back it up first."
        raise Misuse("bad-source", f"{path} is not an ordinary file.", fix)
    if find_model(text.partition("@")[0]):
        board_model(text)  # raises, with the releases that the board has
    boards = [model.board for model in board_models()]
    shown = without_secrets(text) if "://" in text else text
    raise Misuse(
        "unknown-source",
        f"'{shown}' is not a board, an http(s) link or a file that exists.",
        f"{suggestion(text, boards)}The boards are {', '.join(boards)}.",
    )

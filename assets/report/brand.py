"""Whose stand or report it is."""

import base64
import io
from pathlib import Path
from xml.etree import ElementTree

from msgspec import Struct

from assets.core.errors import Refused
from assets.core.text import size
from assets.files.store import unreadable

LARGEST_LOGO = 2_000_000
# Those that every browser draws.
FORMATS = ("PNG", "JPEG", "GIF", "WEBP")


class Brand(Struct, frozen=True):
    company: str = ""
    # A data: URI, in which no script runs and nothing else is loaded.
    logo: str = ""


NO_BRAND = Brand()


def read_logo(path: Path) -> str:
    from PIL import Image

    fix = f"Use a PNG, JPEG, GIF, WebP or SVG of up to {size(LARGEST_LOGO)}."
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_LOGO + 1)
    except OSError as error:
        raise unreadable(path, error) from error
    if len(data) > LARGEST_LOGO:
        raise Refused("too-large", f"{path.name} is too large for a logo.", fix)
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            image.load()
            kind = image.get_format_mimetype()
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        if not _is_svg(data):
            raise Refused("bad-file", f"{path.name} is not a whole picture.", fix) from error
        kind = "image/svg+xml"
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _is_svg(data: bytes) -> bool:
    """A browser draws only one that is well-formed and names its namespace."""
    try:
        return ElementTree.fromstring(data).tag == "{http://www.w3.org/2000/svg}svg"
    except (ElementTree.ParseError, LookupError, ValueError):
        return False

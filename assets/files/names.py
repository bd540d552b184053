"""Files' names: as users type them, and what their endings say of how they were packed."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

_PACKINGS = "zip|7z|tar|t?gz|xz|zst|bz2|lzma"
PACKED = re.compile(rf"(?i)\.({_PACKINGS})$")
# The endings that 7-Zip, zip and split give to the parts of a file. Group 1 is still the whole's.
PART = re.compile(
    rf"(?i)(?:(\.(?:img|wic|iso|{_PACKINGS}))[._-]?(?:0|\d{{2,4}}|aa?[a-z])"
    r"|[._-]?(?:part|split|chunk)[._-]?(?:\d+|aa?[a-z])|\.(?:z\d\d+|\d{3})"
    r"|[._-]aa?[a-z]|(?<!\d)[._-]\d\d|^x(?:a[a-z]|\d\d))$"
)


def typed_path(text: str) -> Path:
    """Reads a path as it is typed, pasted, or dropped on a terminal, which quotes it."""
    if not os.path.exists(text):
        text = re.sub(r"""^(['"])(.*)\1$""", r"\2", text.strip())
        if text.startswith("file://"):
            from urllib.request import url2pathname  # brings in all of HTTP and TLS

            text = url2pathname(urlsplit(text).path)
    return Path(os.path.expanduser(text)).absolute()

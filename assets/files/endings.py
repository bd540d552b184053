"""What the ending of a file's name says of how it was packed."""

import re

_PACKINGS = "zip|7z|tar|t?gz|xz|zst|bz2|lzma"
PACKED = re.compile(rf"(?i)\.({_PACKINGS})$")
# The endings that 7-Zip, zip and split give to the parts of a file. Group 1 is still the whole's.
PART = re.compile(
    rf"(?i)(?:(\.(?:img|wic|iso|{_PACKINGS}))[._-]?(?:0|\d{{2,4}}|aa?[a-z])"
    r"|[._-]?(?:part|split|chunk)[._-]?(?:\d+|aa?[a-z])|\.(?:z\d\d+|\d{3})"
    r"|[._-]aa?[a-z]|(?<!\d)[._-]\d\d|^x(?:a[a-z]|\d\d))$"
)

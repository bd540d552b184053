"""The names of a model's classes: one a line, or the `names` of Ultralytics' YAML."""

import re
from pathlib import Path

from assets.core.errors import Refused
from assets.core.text import decode_text, plain, size
from assets.files.store import unreadable

LARGEST = 2_000_000
FORMS = "Write one name a line, or give the YAML with 'names:' that the model was trained with."
# Such as "0 person", "1: bicycle" or "2,car".
NUMBERED = re.compile(r"(\d{1,6})[\s:,.]+(\S.*)")


def read_labels(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST + 1)
        if len(data) > LARGEST:
            raise _bad(path, f"it is over the limit of {size(LARGEST)}")
        text = decode_text(data, errors="strict")
    except OSError as error:
        raise unreadable(path, error) from error
    except UnicodeDecodeError as error:
        raise _bad(path, "it is not UTF-8 text", "Save it again as UTF-8.") from error
    is_yaml = path.suffix.lower() in (".yaml", ".yml", ".json") or re.search(
        r"(?m)^names\s*:", text
    )
    names = _from_yaml(path, text) if is_yaml else _from_lines(text)
    if not names:
        raise _bad(path, "it names no class")
    return [" ".join(plain(name).split()) for name in names]


def _from_lines(text: str) -> list[str]:
    lines = [line.strip() for line in text.split("\n")]
    # A # by itself may be a class, as for a reader of characters.
    lines = [line for line in lines if line and not re.match(r"#\s*\w", line)]
    numbered = [found for line in lines if (found := NUMBERED.fullmatch(line))]
    numbers = [int(found[1]) for found in numbered]
    # Otherwise the numbers are part of the names, as in "20 km/h", or "1 euro" and "2 euro".
    is_counted = sorted(numbers) in (list(range(len(lines))), list(range(1, len(lines) + 1)))
    if not is_counted or 2 * len({found[2] for found in numbered}) <= len(lines):
        return lines
    return [name for _, name in sorted(zip(numbers, (found[2] for found in numbered), strict=True))]


def _from_yaml(path: Path, text: str) -> list[str]:
    import yaml

    try:
        # Every value stays text, so that a class called "no" does not become False.
        tree = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise _bad(path, f"it is not YAML ({' '.join(str(error).split())[:200]})") from error
    fields = {key.lower(): it for key, it in tree.items()} if isinstance(tree, dict) else {}
    names = fields.get("names", tree)
    if isinstance(names, dict) and all(key.isdecimal() for key in names):
        if absent := {str(number) for number in range(len(names))} - names.keys():
            raise _bad(path, f"it has no name for class {min(absent, key=int)}")
        names = [names[str(number)] for number in range(len(names))]
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise _bad(path, "it has no list of 'names'")
    return names


def _bad(path: Path, problem: str, fix: str = FORMS) -> Refused:
    return Refused("bad-labels", f"Cannot take labels from {path}: {problem}.", fix)

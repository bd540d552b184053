"""The small file beside a model, NAME.dpudeck.toml, which says what the model's shapes cannot."""

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, NamedTuple, get_args

from msgspec import Meta
from msgspec.structs import replace

from assets.core.errors import Misuse
from assets.core.text import suggestion
from assets.files.store import write_whole
from assets.files.tomlfile import Table, mistake, read_toml
from demos.inference.families import FAMILIES
from demos.inference.setup import YOLOV3_ANCHORS, Colours, Resize
from demos.own.files import full_path

Share = Annotated[float, Meta(gt=0, lt=1)]
Figure = Annotated[float, Meta(ge=-1e6, le=1e6)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]


class Scaling(NamedTuple):
    """Pixels run from 0 to 255. The model gets (pixel - mean) / deviation."""

    words: str
    colours: Colours
    mean: tuple[float, ...]
    deviation: tuple[float, ...]


SCALINGS = {
    "unit": Scaling("0 to 1", "rgb", (0,), (255,)),
    "signed": Scaling("-1 to 1", "rgb", (127.5,), (127.5,)),
    "raw": Scaling("0 to 255", "bgr", (0,), (1,)),
    "raw-rgb": Scaling("0 to 255", "rgb", (0, 0, 0), (1,)),
    "imagenet": Scaling(
        "ImageNet's mean and deviation", "rgb", (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
    ),
    "caffe": Scaling("0 to 255, less ImageNet's mean", "bgr", (104, 117, 123), (1,)),
}
_V4 = 12, 16, 19, 36, 40, 28, 36, 75, 76, 55, 72, 146, 142, 110, 192, 243, 459, 401
STOCK_ANCHORS: dict[str, tuple[float, ...]] = {
    "yolov3": YOLOV3_ANCHORS,
    "yolov3-tiny": (10, 14, 23, 27, 37, 58, 81, 82, 135, 169, 344, 319),
    "yolov4": _V4,
    "yolov5": YOLOV3_ANCHORS,
    "yolov7": _V4,
    "yolov7-tiny": YOLOV3_ANCHORS,
}
CHOICES: dict[str, Collection[str]] = {
    "family": FAMILIES,
    "scaling": SCALINGS,
    "colours": get_args(Colours),
    "resize": get_args(Resize),
    "anchors": STOCK_ANCHORS,
}
# What the file says above each key.
COMMENTS = {
    "labels": "One name a line, or Ultralytics' YAML. The path counts from this file.",
    "scaling": "Or give mean and deviation: the model gets (pixel - mean) / deviation.",
    "anchors": "Or those that training found, in pixels: [[w, h, w, h, w, h], ...] for each grid.",
    "threshold": "The lowest score that is shown.",
    "overlap": "Of two boxes of a class that share more than this (IoU), the weaker is dropped.",
}


class ModelSettings(Table, frozen=True, kw_only=True):
    format: int = 1
    family: str | None = None
    labels: str | None = None
    scaling: str | None = None
    mean: tuple[Figure, ...] | None = None
    deviation: tuple[Positive, ...] | None = None
    colours: str | None = None
    resize: str | None = None
    anchors: str | tuple[Positive | tuple[Positive, ...], ...] | None = None
    threshold: Share | None = None
    overlap: Share | None = None

    @property
    def chosen_scaling(self) -> Scaling:
        if self.scaling:
            return SCALINGS[self.scaling]
        mean, deviation = self.mean or (0,), self.deviation or (1,)
        return Scaling(f"less {list(mean)}, over {list(deviation)}", "rgb", mean, deviation)


def settings_path(xmodel: Path) -> Path:
    return xmodel.with_suffix(".dpudeck.toml")


def _known_word(key: str, word: str) -> str:
    choices = CHOICES[key]
    if word.strip().lower() in choices:
        return word.strip().lower()
    fix = f"{suggestion(word, choices)}Use one of: {', '.join(choices)}."
    if key == "family":
        fix = "Use one of: " + "; ".join(f"{n} for {it.title}" for n, it in FAMILIES.items()) + "."
    raise Misuse("usage", f"'{word}' is not known as {key}.", fix)


def read_settings(
    xmodel: Path, labels: Path | None, family: str | None, scaling: str | None
) -> ModelSettings:
    """Returns the file's, with what is given here in their place. `labels` is then a full path."""
    path = settings_path(xmodel)
    settings = read_toml(path, ModelSettings) if os.path.lexists(path) else ModelSettings()
    if settings.scaling and (settings.mean or settings.deviation):
        problem = "'scaling' and 'mean' or 'deviation' say the same thing"
        raise mistake(path, ("scaling",), problem, "Delete one of them.")
    if family:
        settings = replace(settings, family=_known_word("family", family))
    if scaling:
        scaling = _known_word("scaling", scaling)
        settings = replace(settings, scaling=scaling, mean=None, deviation=None)
    for key in CHOICES:
        try:
            if isinstance(word := getattr(settings, key), str):
                settings = replace(settings, **{key: _known_word(key, word)})
        except Misuse as error:
            raise mistake(path, (key,), error.message.rstrip("."), error.fix) from None
    if not labels and settings.labels:
        labels = path.parent / os.path.expanduser(settings.labels.replace("\\", "/"))
    return replace(settings, labels=str(full_path(labels)) if labels else None)


def write_settings(xmodel: Path, settings: ModelSettings, defaults: Mapping[str, object]) -> None:
    """The `defaults` become comments, so that they still follow a change of family or scaling."""
    if settings.labels:
        # On Windows there is no relative path to another drive.
        is_near = Path(settings.labels).drive == xmodel.drive
        labels = os.path.relpath(settings.labels, xmodel.parent) if is_near else settings.labels
        settings = replace(settings, labels=Path(labels).as_posix())
    lines = ["# How dpudeck runs the model beside this file. To set a key, remove its #."]
    examples = {"labels": "names.txt", **defaults}
    for key in ModelSettings.__struct_fields__:
        if (value := getattr(settings, key)) is None and key not in examples:
            continue
        choices = f"One of: {', '.join(CHOICES[key])}." if key in CHOICES else ""
        comments = [f"# {comment}" for comment in (choices, COMMENTS.get(key)) if comment]
        setting = f"{key} = {json.dumps(value or examples[key], ensure_ascii=False)}"
        lines += ["", *comments] if comments else []
        lines.append(setting if value else f"# {setting}")
    write_whole(settings_path(xmodel), "\n".join([*lines, ""]).encode(errors="replace"))

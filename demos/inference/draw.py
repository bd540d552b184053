"""Draws what was found on the picture, and says it in words."""

from __future__ import annotations

import colorsys
import unicodedata
from collections import Counter

import cv2
import numpy

from .heads import Array, Prediction
from .pipeline import FrameResult

FONT = cv2.FONT_HERSHEY_SIMPLEX
MOST_NAMED = 5
# Steps of the golden ratio keep neighbouring classes far apart in hue. They are BGR.
INKS = numpy.array(
    [colorsys.hsv_to_rgb((0.36 + n * 0.618) % 1, 0.7, 255)[::-1] for n in range(256)], numpy.uint8
)


def describe(found: Prediction, labels: list[str]) -> str:
    """Returns such as "2 person, 1 bus", or "tabby (61%), tiger cat (22%)"."""
    if any(thing.box for thing in found.things):
        counts = Counter(thing.number for thing in found.things).most_common(MOST_NAMED)
        return ", ".join(f"{count} {labels[number]}" for number, count in counts)
    named = (f"{labels[thing.number]} ({thing.score:.0%})" for thing in found.things[:MOST_NAMED])
    return ", ".join(named) or "nothing"


def annotate(result: FrameResult, labels: list[str], width: int = 0) -> Array:
    """Scales the picture before it draws, so that lines and words keep their size."""
    picture, found = result.frame.picture, result.found
    assert picture is not None
    scale = (width or picture.shape[1]) / picture.shape[1]
    size = round(picture.shape[1] * scale), max(1, round(picture.shape[0] * scale))
    canvas = cv2.resize(picture, size)
    if found.mask is not None:
        mask = cv2.resize(found.mask, size, interpolation=cv2.INTER_NEAREST)
        inks = cv2.LUT(cv2.cvtColor(mask, cv2.COLOR_GRAY2BGR), INKS[None])
        canvas = cv2.addWeighted(canvas, 0.5, inks, 0.5, 0)
    zoom = max(0.7, max(size) / 640)
    has_boxes = any(thing.box for thing in found.things)
    # The best is drawn last, and so lies on top.
    for rank, thing in reversed(list(enumerate(found.things[: None if has_boxes else MOST_NAMED]))):
        ink = INKS[thing.number % len(INKS)].tolist()
        left, top = round(8 * zoom), round((28 + 24 * rank) * zoom)
        if thing.box:
            left, top, right, bottom = (round(value * scale) for value in thing.box)
            cv2.rectangle(canvas, (left, top), (right, bottom), ink, max(2, round(2 * zoom)))
        words = f"{_drawable(labels[thing.number]) or thing.number} {thing.score:.0%}"
        _label(canvas, words, left, top, ink, zoom)
    return canvas


def _drawable(label: str) -> str:
    """OpenCV's font has only ASCII."""
    return unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode().strip()[:40]


def _label(canvas: Array, words: str, left: int, bottom: int, ink: list[int], zoom: float) -> None:
    scale, weight, margin = 0.5 * zoom, max(1, round(zoom)), round(4 * zoom)
    wide, tall = (side + 2 * margin for side in cv2.getTextSize(words, FONT, scale, weight)[0])
    left, bottom = max(0, min(left, canvas.shape[1] - wide)), max(bottom, tall)
    cv2.rectangle(canvas, (left, bottom - tall), (left + wide, bottom), ink, cv2.FILLED)
    origin = left + margin, bottom - margin
    cv2.putText(canvas, words, origin, FONT, scale, (0, 0, 0), weight, cv2.LINE_AA)

"""A benchmark's figures as lines of text with a bar. Both front ends draw them."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from assets.core.text import plain
from demos.bench.chart import Bar

EIGHTHS = " ▏▎▍▌▋▊▉"
LONGEST_BAR = 70


class BarRow(NamedTuple):
    """The first three make a line. The details go below it."""

    label: str
    bar: str
    figure: str
    details: list[str]


def rows(bars: Sequence[Bar], width: int) -> list[BarRow]:
    labels = [" ".join(plain(bar.label).split()) for bar in bars]
    label_width = min(max(map(len, labels)), width // 3)
    words_width = max(len(bar.words) for bar in bars)
    cells = min(LONGEST_BAR, max(5, width - label_width - words_width - len("published") - 6))
    return [
        BarRow(
            f"  {_shorten(label, label_width):{label_width}} ",
            f"{_blocks(bar, cells):{cells}}",
            f" {bar.words:>{words_width}}" + (f" {bar.kind}" if bar.fps else ""),
            _wrap(bar.details, width),
        )
        for label, bar in zip(labels, bars, strict=True)
    ]


def _shorten(label: str, width: int) -> str:
    """Cuts the middle, since the end tells the threads."""
    if len(label) <= width:
        return label
    tail = width * 2 // 3
    return f"{label[: width - tail - 1]}…{label[-tail:]}"


def _blocks(bar: Bar, cells: int) -> str:
    """A published figure is shaded, so that it differs on a screen with no colour too."""
    if bar.kind == "published":
        return "▒" * round(bar.length * cells)
    whole, eighths = divmod(round(bar.length * cells * 8), 8)
    return ("█" * whole + EIGHTHS[eighths]).rstrip()


def _wrap(details: Sequence[str], width: int) -> list[str]:
    # With no ordinary space inside it, a detail is never split.
    text = " · ".join(plain(detail).replace(" ", "\0") for detail in details)
    lines = textwrap.wrap(text, max(width - 4, 40), break_on_hyphens=False)
    return ["    " + line.strip(" ·").replace("\0", " ") for line in lines]

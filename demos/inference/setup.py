"""What the laptop has settled about a model. It reaches the board as JSON."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Resize = Literal["letterbox", "corner", "stretch", "crop"]
Colours = Literal["rgb", "bgr"]

OVERLAP = 0.45
YOLOV3_ANCHORS = 10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326
SETUP_FILE = "setup.json"
PICTURE_ENDINGS = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")


@dataclass
class ModelSetup:
    family: str
    labels: list[str]
    # The model gets (pixel - mean) / deviation. Both are in the order of its own channels.
    colours: Colours
    mean: list[float]
    deviation: list[float]
    resize: Resize
    # Widths and heights in the input's pixels, for each grid from the finest.
    anchors: list[list[float]]
    threshold: float
    overlap: float
    # Whether the CPU has real work in the graph, which only GraphRunner does.
    whole_graph: bool
    # The shapes of the outputs whose scores have been through a sigmoid or softmax already.
    scored: list[list[int]]
    # A classifier's classes each get a sigmoid, and do not share a softmax.
    is_multi_label: bool = False

"""The kinds of model that can be decoded. To add one, write its module and give it a row."""

from __future__ import annotations

from typing import Callable, NamedTuple, Sequence

from ..heads import Head, Prediction, Shape, Size
from ..setup import ModelSetup, Resize
from . import anchored, classifier, segmentation, yolov8, yolox


class Family(NamedTuple):
    title: str
    # Returns how many classes a model of this family with these outputs has, or else zero.
    classes: Callable[[Sequence[Shape], Size], int]
    # Gets the heads with the finest grid first.
    decode: Callable[[Sequence[Head], Size, ModelSetup], Prediction]
    # The ones that such models are trained with. Empty means any.
    scalings: tuple[str, ...] = ()
    resize: Resize = "letterbox"
    padding: int = 114
    threshold: float = 0.25
    # The name of its stock anchors, by the number of grids. None if it has no anchors.
    anchors: dict[int, str] | None = None
    # A word in the tensors' names that only this family has.
    sign: str = ""


FAMILIES = {
    "classifier": Family(
        "a classifier", classifier.classes, classifier.decode, resize="crop", threshold=0.01
    ),
    "yolov3": Family(
        "YOLOv3 or v4 from Darknet, Keras or Caffe",
        anchored.classes,
        anchored.decode_v3,
        ("unit",),
        padding=128,
        anchors={2: "yolov3-tiny", 3: "yolov3"},
    ),
    "yolov5": Family(
        "YOLOv5, v7, v4-CSP, or Ultralytics' v3",
        anchored.classes,
        anchored.decode_v5,
        ("unit",),
        anchors={3: "yolov5"},
    ),
    "yolox": Family(
        "YOLOX", yolox.classes, yolox.decode, ("raw", "imagenet"), resize="corner", sign="yolox"
    ),
    "yolov8": Family("YOLOv8 or 11", yolov8.classes, yolov8.decode, ("unit",)),
    "segmentation": Family(
        "a segmentation", segmentation.classes, segmentation.decode, resize="stretch", threshold=0.5
    ),
}

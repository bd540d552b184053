"""Settles a model of the catalogue's, whose shapes and labels only the board has."""

from __future__ import annotations

import sys
from typing import Any

import xir

from .families import FAMILIES
from .setup import OVERLAP, YOLOV3_ANCHORS, ModelSetup
from .timer import dpu_subgraph


def catalogue_setup(xmodel: str, network: dict[str, Any]) -> ModelSetup:
    """`network` is that table of demos.toml."""
    graph, family = xir.Graph.deserialize(xmodel), FAMILIES[network["family"]]
    part = dpu_subgraph(graph)
    _, height, width, _ = next(iter(part.get_input_tensors())).dims
    shapes = [tuple(tensor.dims[1:]) for tensor in part.get_output_tensors()]
    classes = family.classes(shapes, (width, height))
    labels = [str(number) for number in range(classes)]
    if network["labels"]:
        with open(network["labels"], encoding="utf-8-sig") as file:
            # ImageNet's lines list synonyms.
            labels = [line.partition(",")[0].strip() for line in file if line.strip()]
    # TensorFlow's older classifiers have a class in front that no file names.
    if not classes or classes - len(labels) not in (0, 1):
        sys.exit(f"{xmodel} is no {network['family']} with {len(labels)} classes.")
    return ModelSetup(
        family=network["family"],
        labels=["background", *labels][-classes:],
        colours="rgb",
        mean=network["mean"],
        deviation=network["deviation"],
        resize=family.resize,
        anchors=[list(YOLOV3_ANCHORS[at : at + 6]) for at in (0, 6, 12)],
        threshold=family.threshold,
        overlap=OVERLAP,
        whole_graph=False,
        scored=[],
    )

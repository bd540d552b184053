"""Makes a picture into a model's input, and takes what was found back to the picture."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy

from .families import FAMILIES
from .heads import Array, Prediction, Size, Thing
from .setup import ModelSetup


class Placement(NamedTuple):
    """Where in the input the picture lies."""

    left: int
    top: int
    width: int
    height: int


class Preparer:
    def __init__(self, setup: ModelSetup, shape: list[int], fix_point: int | None) -> None:
        """With no `fix_point`, the model takes floats."""
        height, width, self._channels = shape
        self.size: Size = width, height
        self._setup = setup
        # One look-up costs far less than arithmetic on each pixel.
        table = (numpy.arange(256)[:, None] - numpy.array(setup.mean)) / setup.deviation
        if fix_point is None:
            table = table.astype(numpy.float32)
        else:
            # Halves round up, as on the DPU. VART would cut them off, and let 128 wrap around.
            table = numpy.floor(table * 2.0**fix_point + 0.5).clip(-128, 127).astype(numpy.int8)
        is_alike = (table == table[:, :1]).all()
        self._table = numpy.ascontiguousarray(table[None, :, : 1 if is_alike else self._channels])

    def prepare(self, picture: Array) -> tuple[Array, Placement]:
        (width, height), how = self.size, self._setup.resize
        tall, wide = picture.shape[:2]
        if how == "crop":
            scale = min(wide / width, tall / height)
            left, top = int(wide - width * scale) // 2, int(tall - height * scale) // 2
            picture = picture[top : tall - top, left : wide - left]
        place = Placement(0, 0, width, height)
        if how in ("letterbox", "corner"):
            scale = min(width / wide, height / tall)
            wide, tall = max(1, round(wide * scale)), max(1, round(tall * scale))
            margins = (0, 0) if how == "corner" else ((width - wide) // 2, (height - tall) // 2)
            place = Placement(*margins, wide, tall)
        pixels = cv2.resize(picture, (place.width, place.height))
        if self._channels == 1:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
        elif self._setup.colours == "rgb":
            pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
        below, beside = height - place.top - place.height, width - place.left - place.width
        if below or beside:
            grey = (FAMILIES[self._setup.family].padding,) * 3
            pixels = cv2.copyMakeBorder(
                pixels, place.top, below, place.left, beside, cv2.BORDER_CONSTANT, value=grey
            )
        return cv2.LUT(pixels, self._table).reshape(height, width, self._channels), place

    def restore(self, found: Prediction, place: Placement, picture: Array) -> Prediction:
        """Gives boxes in the picture's pixels, and a mask that covers just the picture."""
        if found.mask is not None:
            mask = cv2.resize(found.mask, self.size, interpolation=cv2.INTER_NEAREST)
            mask = mask[place.top :, place.left :][: place.height, : place.width]
            shares = numpy.bincount(mask.ravel()) / mask.size
            order = numpy.argsort(-shares)
            return Prediction([Thing(int(n), float(shares[n])) for n in order if shares[n]], mask)
        if not (found.things and found.things[0].box):
            return found
        ends = numpy.array(picture.shape[1::-1] * 2)
        boxes = numpy.array([thing.box for thing in found.things]) - place[:2] * 2
        rows = (boxes * ends / (place[2:] * 2)).clip(0, ends).round(1).tolist()
        things = (thing._replace(box=box) for thing, box in zip(found.things, rows))
        # A box may lie wholly in the padding.
        return Prediction(
            [it for it, box in zip(things, rows) if box[0] < box[2] and box[1] < box[3]]
        )

"""Draws what a simulated board's screen shows: a cartoon of the demo's kind, marked as such."""

import functools
import io
import math
import re
from collections.abc import Callable, Sequence

from PIL import Image, ImageDraw, ImageFont, ImageOps

Point = tuple[float, float]
# A scene is drawn in these units, at twice the size, which smooths its edges.
WIDTH, HEIGHT, HORIZON, FINE = 640, 480, 230, 2
GREEN, YELLOW, PINK, BLUE = "#3dfc8b", "#ffd23f", "#ff5d8f", "#4cc9f0"
STREET = {"sky": "#8fc3ea", "house": "#5f7391", "verge": "#7d8b7a", "road": "#3b414d"}
CLASSES = {"sky": "#4682b4", "house": "#464646", "verge": "#f423e8", "road": "#804080"}
PAINTS, SKINS = ("#e76f51", "#2a9d8f", "#e9c46a"), ("#f1c8a5", "#8d5a3b", "#d9a578")


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size * FINE)


class Sketch:
    def __init__(self) -> None:
        self.image = Image.new("RGB", (WIDTH * FINE, HEIGHT * FINE), "#0b1020")
        self._pen = ImageDraw.Draw(self.image)

    def block(
        self, x: float, y: float, wide: float, tall: float, ink: str, radius: float = 0
    ) -> None:
        corners = _fine([(x, y), (x + wide, y + tall)])
        self._pen.rounded_rectangle(corners, int(radius * FINE), ink)

    def dot(self, x: float, y: float, radius: float, ink: str) -> None:
        self._pen.ellipse(_fine([(x - radius, y - radius), (x + radius, y + radius)]), ink)

    def line(self, points: Sequence[Point], ink: str, width: float) -> None:
        self._pen.line(_fine(points), ink, max(1, round(width * FINE)), "curve")

    def shape(self, points: Sequence[Point], ink: str) -> None:
        self._pen.polygon(_fine(points), ink)

    def label(self, x: float, y: float, text: str, ground: str, size: int = 13) -> None:
        self.block(x, y, _font(size).getlength(text) / FINE + size * 0.8, size * 1.4, ground)
        self._pen.text(_fine([(x + size * 0.4, y + size * 0.1)])[0], text, "black", _font(size))

    def found(self, x: float, y: float, wide: float, tall: float, text: str, ink: str) -> None:
        self._pen.rectangle(_fine([(x, y), (x + wide, y + tall)]), None, ink, 3 * FINE)
        self.label(x, y - 18, text, ink)


def _fine(points: Sequence[Point]) -> list[Point]:
    return [(round(x * FINE), round(y * FINE)) for x, y in points]


def _on_road(across: float, near: float) -> Point:
    """`across` is in lanes from the middle. `near` is 0 at the horizon and 1 at the bottom."""
    return WIDTH / 2 + across * 250 * near, HORIZON + (HEIGHT - HORIZON) * near


def _cars(turn: float) -> list[tuple[float, float, float, float]]:
    """Returns their boxes, the farthest first."""
    boxes = []
    for lane, usual in ((0, 0.25), (1.2, 0.42), (-1.15, 0.56)):
        near = usual + 0.1 * math.sin(math.tau * turn + 2 * lane)
        x, y = _on_road(lane, near)
        boxes.append((x - 105 * near, y - 165 * near, 210 * near, 165 * near))
    return boxes


def _street(sketch: Sketch, turn: float, *, classes: bool = False) -> None:
    inks = CLASSES if classes else STREET
    sketch.block(0, 0, WIDTH, HORIZON, inks["sky"])
    for n in range(11):
        rise = 30 + 19 * abs(n - 5) + n * 37 % 50
        sketch.block(n * 59, HORIZON - rise, 52, rise, inks["house"])
        for row in range(0 if classes else rise // 22):
            sketch.block(n * 59 + 8, HORIZON - rise + 9 + 22 * row, 36, 7, "#8ea3c0")
    sketch.block(0, HORIZON, WIDTH, HEIGHT, inks["verge"])
    sketch.shape([_on_road(0, -0.02), _on_road(-1.8, 1), _on_road(1.8, 1)], inks["road"])
    for dash in range(0 if classes else 12):
        near, side = ((dash // 2 + turn * 12) % 6 / 6) ** 2, dash % 2 * 1.1 - 0.55
        sketch.line([_on_road(side, near), _on_road(side, near * 1.2)], "#f0f0e8", 9 * near)
    for (x, y, wide, tall), paint in zip(_cars(turn), PAINTS, strict=True):
        paint = "#00008e" if classes else paint
        for wheel in (0.06, 0.76):
            sketch.block(x + wheel * wide, y + 0.7 * tall, 0.18 * wide, 0.3 * tall, "#14161c", 3)
        sketch.block(x + 0.12 * wide, y, 0.76 * wide, 0.6 * tall, paint, 0.12 * wide)
        sketch.block(x, y + 0.4 * tall, wide, 0.48 * tall, paint, 0.08 * wide)
        if not classes:
            sketch.block(x + 0.19 * wide, y + 0.1 * tall, 0.62 * wide, 0.28 * tall, "#22303f", 4)
            for lamp in (0.07, 0.75):
                sketch.block(x + lamp * wide, y + 0.52 * tall, 0.18 * wide, 0.1 * tall, "#a3161f")


def _traffic(sketch: Sketch, turn: float) -> None:
    _street(sketch, turn)
    for x, y, wide, tall in _cars(turn):
        sketch.found(x - 4, y - 4, wide + 8, tall + 8, "car", GREEN)


def _lanes(sketch: Sketch, turn: float) -> None:
    _street(sketch, turn)
    for side, ink in ((-1.7, PINK), (-0.55, GREEN), (0.55, YELLOW), (1.7, BLUE)):
        sketch.line([_on_road(side, 0.65), _on_road(side, 1)], ink, 6)


def _guesses(sketch: Sketch, turn: float) -> None:
    _street(sketch, turn)
    for rank, guess in enumerate(("street", "minivan", "cab")):
        sketch.label(16, 16 + 34 * rank, f"{rank + 1}. {guess}", "white" if rank else GREEN, 20)


def _lidar(sketch: Sketch, turn: float) -> None:
    for ring in range(1, 15):
        near = ((ring + turn * 8 % 1) / 14) ** 2
        for step in range(-36, 37):
            x, y = _on_road(step / 12, near)
            sketch.dot(x, y - near * step**2 / 14, 1.4, BLUE if abs(step) < 21 else PINK)
    for x, y, wide, tall in _cars(turn):
        for n in range(63):
            sketch.dot(x + wide * (n % 9 + 0.5) / 9, y + tall * (n // 9 + 0.5) / 7, 1.6, YELLOW)
        sketch.found(x, y, wide, tall, "car", GREEN)


def _people(sketch: Sketch, turn: float, *, skeletons: bool = False) -> None:
    sketch.block(0, 0, WIDTH, HEIGHT, "#33415c")
    for left in (30, 235, 440):
        sketch.block(left, 50, 170, 190, "#46597c", 8)
    sketch.block(0, 380, WIDTH, 100, "#232d42")
    for n, (shirt, skin) in enumerate(zip(PAINTS, SKINS, strict=True)):
        swing = math.sin(math.tau * (2 * turn + n / 3))
        x, y = 125 + 195 * n + 26 * math.sin(math.tau * (turn + n / 4)), 135 + n % 2 * 22
        neck, hip = (x, y + 62), (x, y + 175)
        limbs: list[list[Point]] = []
        for side in (-1, 1):
            wave = side * swing
            elbow, hand = (
                (x + 58 * side, y + 108),
                (x + (72 + 12 * wave) * side, y + 100 - 55 * wave),
            )
            knee, foot = (x + 22 * side, y + 235), (x + (26 + 8 * wave) * side, y + 295)
            limbs += [[neck, (x + 26 * side, y + 70), elbow, hand], [hip, knee, foot]]
            sketch.line(limbs[-1], "#151b29", 27)
            sketch.line(limbs[-2], shirt, 20)
            sketch.dot(*hand, 13, skin)
        sketch.block(x - 35, y + 48, 70, 140, shirt, 22)
        sketch.dot(x, y - 6, 42, "#2b1d16")
        sketch.dot(x, y + 5, 38, skin)
        for side in (-1, 1):
            sketch.dot(x + 14 * side + 4 * swing, y, 4, "#1c1c1c")
        sketch.line(
            [(x - 12, y + 19), (x - 4, y + 24), (x + 4, y + 24), (x + 12, y + 19)], "#52231b", 3
        )
        if not skeletons:
            sketch.found(x - 50, y - 52, 100, 104, "face", GREEN)
            continue
        limbs.append([(x, y + 30), neck, hip])
        for limb in limbs:
            sketch.line(limb, GREEN, 4)
            for joint in limb:
                sketch.dot(*joint, 5, "white")


# By the name of the demo's program, of which the first match counts. With no program, X is bare.
SCENES: dict[str, Callable[[Sketch, float], None]] = {
    "^$": lambda sketch, turn: None,
    "^camera$": _street,
    "face|reid": _people,
    "pose|hourglass|movenet": functools.partial(_people, skeletons=True),
    "seg|multitask": functools.partial(_street, classes=True),
    "lane": _lanes,
    "resnet|classif": _guesses,
    "^demo$": _lidar,
    "": _traffic,
}


def draw(program: str, width: int, height: int, turn: float) -> bytes:
    """Returns a JPEG. Each scene repeats as `turn` goes from 0 to 1."""
    sketch, file = Sketch(), io.BytesIO()
    next(scene for name, scene in SCENES.items() if re.search(name, program))(sketch, turn)
    sketch.label(WIDTH - 136, HEIGHT - 40, "SIMULATED", "#f2b84b", 20)
    ImageOps.pad(sketch.image.reduce(FINE), (width, height)).save(file, "JPEG")
    return file.getvalue()

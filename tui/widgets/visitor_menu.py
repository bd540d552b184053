"""The visitor's menu, in the stand's colour. It gives up detail as the terminal shrinks."""

import math
from typing import NamedTuple

from rich.cells import cell_len
from rich.style import Style
from textual.color import BLACK, WHITE, Color
from textual.geometry import Region, Size
from textual.theme import Theme

from demos.show.tile import UNTITLED, ShowSnapshot, Stage
from tui.text.blocks import qr_code
from tui.widgets.canvas import (
    BLANK,
    Canvas,
    Drawing,
    Palette,
    Row,
    big_figure,
    big_words,
    padded,
    paragraph,
    rate_figure,
)
from tui.widgets.picture import MOST_LINES

PHASES = {"playing": "Live", "starting": "Starting", "idle": "Ready", "away": "Back shortly"}
# Rows that the words and the rate keep, and the least that are worth giving to a picture.
BESIDE_PICTURE, LEAST_PICTURE = 13, 9


class Menu(NamedTuple):
    show: ShowSnapshot
    selected: int
    # The QR code takes the demos' place, on a screen with no room for both.
    link_open: bool


def draw(menu: Menu, canvas: Canvas) -> None:
    size, link = canvas.size, menu.show.plan.link.strip()
    roomy = size.width >= 120 and size.height >= 36
    margin = 3 if roomy else 1
    top = _header(canvas, menu.show, margin, roomy)
    rest = Region(margin, top, size.width - 2 * margin, size.height - top - 1)
    gap, code = 2 if roomy else 1, qr_code(link)
    link_beside = bool(code) and roomy and rest.width >= 100 + len(code[0])
    _footer(canvas, menu, margin, offer_link=bool(code) and not link_beside)
    if menu.link_open and code and not link_beside:
        _link(canvas, link, rest)
        canvas.targets[rest] = "link"
        return
    if len(menu.show.stages) > 1:
        rest = rest.shrink((_boards(canvas, menu, rest, roomy), 0, 0, 0))
    if link_beside:
        rest, column = rest.split_vertical(-len(code[0]) - 4)
        _link(canvas, link, canvas.panel(column, "card"))
        rest = rest.shrink((0, gap, 0, 0))
    stage = menu.show.stages[menu.selected]
    buttons, showing = rest.split_vertical(rest.width * (44 if roomy else 58) // 100)
    _demos(canvas, stage, buttons.shrink((0, gap, 0, 0)))
    _stage(canvas, stage, canvas.panel(showing, "card").shrink((0, gap, 0, gap)))


def _header(canvas: Canvas, show: ShowSnapshot, margin: int, roomy: bool) -> int:
    """Returns its height."""
    title, subtitle = show.plan.heading(UNTITLED), show.subtitle
    badge = " SIMULATED " if any(board.simulated for board in show.boards) else ""
    width = canvas.size.width - 2 * margin - len(badge) - 2
    large = big_words(title, width, 3) if roomy else []
    rows = [(row, "on-accent") for row in large] or paragraph(title, width, 1, "on-accent")
    if large and subtitle:
        rows.append(BLANK)
    rows += paragraph(subtitle, width, 1, "on-accent-light")
    height = len(rows) + 2 if roomy or len(rows) == 1 else len(rows)
    canvas.fill(Region(0, 0, canvas.size.width, height), "accent")
    canvas.lines(Region(margin + 1, 0, width, height), rows)
    if badge:
        place = Region(canvas.size.width - margin - len(badge), (height - 1) // 2, len(badge), 1)
        canvas.fill(place, "badge")
        canvas.write(place.x, place.y, badge, "page")
    return height


def _boards(canvas: Canvas, menu: Menu, area: Region, roomy: bool) -> int:
    """Draws a button for each board. Returns the height that they take."""
    count = len(menu.show.stages)
    lines = math.ceil(count / max(1, (area.width + 1) // (13 if count <= 12 else 9)))
    columns = math.ceil(count / lines)
    tall = (4 if lines == 1 else 3) if roomy else (3 if lines == 1 else 1)
    gap = 2 if roomy else 1
    for index, stage in enumerate(menu.show.stages):
        left, right = ((area.width + gap) * (index % columns + n) // columns for n in (0, 1))
        place = Region(area.x + left, area.y + index // columns * tall, right - left - gap, tall)
        canvas.targets[place] = f"board({index - menu.selected})"
        chosen = index == menu.selected
        ground = "text" if chosen else "button"
        inside = canvas.panel(place, ground) if tall >= 3 else place
        canvas.fill(inside, ground)
        doing = stage.caption.title if stage.caption else PHASES[stage.phase]
        name = f"▸ {stage.name}" if chosen else stage.name
        rows = paragraph(name, inside.width, 1, "on-text" if chosen else "title")
        rows += paragraph(doing, inside.width - 2, 1, "on-text-light" if chosen else "muted")
        canvas.lines(inside, rows, centred=True)
    return lines * tall


def _demos(canvas: Canvas, stage: Stage, area: Region) -> None:
    count = len(stage.demos)
    columns = math.ceil(count / max(1, area.height))
    lines = math.ceil(count / columns)
    wide, tall = (area.width + 1) // columns, area.height // lines
    top = area.y + (area.height - lines * tall) // 2
    for index in range(count):
        column, line = divmod(index, lines)
        place = Region(area.x + column * wide, top + line * tall, wide - 1, tall)
        canvas.targets[place] = f"choose({index})"
        current = index == stage.place
        ground = "accent" if current else "button"
        if tall >= 5:
            inside = canvas.panel(place, ground)
        elif tall == 4:
            canvas.write(place.x, place.y, "▄" * place.width, ground)
            canvas.fill(inside := place.shrink((1, 0, 0, 0)), ground)
        else:
            # With no room for gaps, two shades tell the buttons apart.
            canvas.fill(inside := place, "card" if index % 2 and not current else ground)
        _demo(canvas, inside, stage, index)


def _demo(canvas: Canvas, area: Region, stage: Stage, index: int) -> None:
    caption = stage.demos[index]
    if index == stage.place:
        key_ink, title_ink, talk_ink = "on-accent", "on-accent", "on-accent-light"
    elif stage.phase == "away":
        key_ink = title_ink = talk_ink = "muted"
    else:
        key_ink, title_ink, talk_ink = "figure", "title", "muted"
    key = str(index + 1) if index < 9 else " "
    large = big_words(key, 8, area.height - 1) if area.width >= 48 else []
    indent = len(large[0]) + 5 if large else 3
    width = area.width - indent - (2 if large else 1)
    title = f"▶ {caption.title}" if index == stage.place else caption.title
    rows = paragraph(title, width, 2 if area.height >= 4 else 1, title_ink)
    if area.height >= 7:
        rows.append(BLANK)
    rows += paragraph(caption.talk, width, area.height - len(rows), talk_ink)
    canvas.lines(area.shrink((0, 0, 0, indent)), rows)
    if large:
        canvas.lines(area.shrink((0, 0, 0, 3)), [(row, key_ink) for row in large])
    else:
        canvas.write(area.x + 1, area.y + (area.height - len(rows)) // 2, key, key_ink)


def _stage(canvas: Canvas, stage: Stage, area: Region) -> None:
    # A cell is two pixels tall, and the boards' screens are 4:3.
    tall = min(area.height - BESIDE_PICTURE, area.width * 3 // 8, MOST_LINES)
    if tall >= LEAST_PICTURE and stage.phase in ("playing", "starting"):
        canvas.picture, area = area.split_horizontal(tall)
    width, height = area.size
    above = _introduction(stage, area.size)
    remark = {
        "playing": stage.sentence,
        "starting": "This takes a few seconds.",
        "idle": "Choose a demo to start it.",
        "away": f"{stage.name} will be back shortly.",
    }[stage.phase]
    # A fixed number of rows, so that the digits stay where they are as the words change.
    share = 5 if width < 40 else 3
    below = padded(paragraph(remark, min(width, 60), share, "text"), share)
    room = height - len(above) - share - 3
    if stage.fps is None:
        phase = PHASES[stage.phase]
        large = big_words(phase, width, room) or [f"{phase.upper()}…"]
        middle = [(row, "muted" if stage.phase == "away" else "figure") for row in large]
    else:
        figure = rate_figure(stage.fps)
        middle = [(row, "figure") for row in big_figure(figure, width, min(room, 16)) or [figure]]
        if room > len(middle) + 2:
            middle.append(BLANK)
        middle.append(("frames per second", "title"))
    canvas.lines(area, [*above, BLANK, *middle, BLANK, *below], centred=True)


def _introduction(stage: Stage, size: Size) -> list[Row]:
    """Names the demo, with its talking point where there is room."""
    if not stage.caption:
        return []
    rows = [("NOW PLAYING", "figure") if stage.phase == "playing" else BLANK]
    rows += paragraph(stage.caption.title, size.width, 1, "title")
    if size.height >= 24:
        rows += [*paragraph(stage.caption.talk, size.width, 3, "muted"), BLANK]
    return rows


def _link(canvas: Canvas, link: str, area: Region) -> None:
    code = qr_code(link)
    room = area.height - len(code)
    above, below = [], paragraph(link.removeprefix("https://"), area.width - 2, room, "text")
    if room >= len(below) + 3:
        above, below = [("Scan to learn more", "title"), BLANK], [BLANK, *below]
    rows = [*above, *((row, "black") for row in code), *below]
    top = area.y + (area.height - len(rows)) // 2
    left = area.x + (area.width - len(code[0])) // 2
    canvas.fill(Region(left, top + len(above), len(code[0]), len(code)), "white")
    canvas.lines(Region(area.x, top, area.width, len(rows)), rows, centred=True)


def _footer(canvas: Canvas, menu: Menu, margin: int, *, offer_link: bool) -> None:
    width, y = canvas.size.width, canvas.size.height - 1
    hint = "Tap a demo, or press its number."
    if len(menu.show.stages) > 1:
        hint += "  ← → boards"
    canvas.write(margin + 1, y, hint, "muted")
    if offer_link:
        label = " Q  Back to the demo " if menu.link_open else " Q  Scan to learn more "
        place = Region(width - margin - cell_len(label) - 4, y, cell_len(label), 1)
        canvas.targets[place] = "link"
        canvas.fill(place, "button")
        canvas.write(place.x, y, label, "title")
    canvas.targets[Region(width - margin - 3, y, margin + 3, 1)] = "staff"
    needs_staff = any(board.needs_person for board in menu.show.boards)
    mark = ("●", "badge") if needs_staff else ("·", "muted")
    canvas.write(width - margin - 2, y, *mark)


BOLD = ("title", "figure", "on-accent", "on-text")
# The least difference in brightness, from 0 to 1, at which the accent reads on its ground.
LEGIBLE = 0.35
# The least distance in RGB, from 0 to 441, at which the chosen button stands out from the rest.
DISTINCT = 70


def palette(theme: Theme, accent_colour: str | None) -> Palette:
    """Returns a style for every ink on every ground."""
    page, card, button, text, accent, badge = (
        Color.parse(colour or "")
        for colour in (
            *(theme.background, theme.surface, theme.panel, theme.foreground),
            *(accent_colour or theme.primary, theme.warning),
        )
    )
    figure = _legible(accent, button, text)
    # A black stand on the dark theme, or a white one on the light, would show no choice.
    if math.dist(accent.rgb, button.rgb) < DISTINCT:
        accent = accent.blend(text, 0.35)
    on_accent = BLACK if accent.brightness > 0.5 else WHITE
    colours = {
        "page": page,
        "card": card,
        "button": button,
        "accent": accent,
        "badge": badge,
        "text": text,
        "title": text,
        "muted": text.blend(card, 0.3),
        "figure": figure,
        "black": BLACK,
        "white": WHITE,
        "on-accent": on_accent,
        "on-accent-light": on_accent,
        "on-text": page,
        "on-text-light": page,
    }
    return {
        (ink, ground): Style(color=front.rich_color, bgcolor=back.rich_color, bold=ink in BOLD)
        for ink, front in colours.items()
        for ground, back in colours.items()
    }


def _legible(colour: Color, ground: Color, text: Color) -> Color:
    """Mixes in as little of the text's colour as makes it readable on the ground."""
    mixes = (colour.blend(text, tenths / 10) for tenths in range(10))
    return next((mix for mix in mixes if abs(mix.brightness - ground.brightness) >= LEGIBLE), text)


class VisitorMenu(Drawing):
    _accent: str | None = None

    def use_accent(self, accent: str | None) -> None:
        if accent != self._accent:
            self._accent = accent
            self.notify_style_update()

    def palette(self) -> Palette:
        theme = self.app.current_theme
        # In shades of grey, a stand's red is as dark as any other button.
        return palette(theme, theme.foreground if self.app.no_color else self._accent)

"""Reports as one HTML page that needs no network.

A page is built as a tree and never from pieces of markup, so that any text in it stays text.
"""

from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from assets.core.text import plain
from assets.files.store import write_whole
from assets.report.brand import Brand

SUFFIXES = (".html", ".htm")
# The browser itself then refuses scripts, and anything from the network.
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"

Node = Element | str | None


def is_page(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def tag(name: str, /, *children: Node, **attributes: str) -> Element:
    """Makes an element, leaving out children that are None. Write `class_` and `aria_label`."""
    element = Element(name)
    for key, value in attributes.items():
        element.set(key.rstrip("_").replace("_", "-"), plain(value))
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + plain(child)
        elif child:
            element.text = (element.text or "") + plain(child)
    return element


def section(heading: str, *children: Node) -> Element:
    return tag("section", tag("h2", heading), *children)


def note(text: str) -> Element:
    return tag("p", text, class_="note")


def simulated_badge() -> Element:
    return tag("span", "SIMULATED", class_="badge")


def figures(values: Mapping[str, str]) -> Element:
    """Makes a row of headline figures, each over its label."""
    cells = (tag("div", tag("dt", label), tag("dd", value)) for label, value in values.items())
    return tag("dl", *cells, class_="figures")


def table(columns: Sequence[str], rows: Iterable[Sequence[Node]], text_columns: int = 1) -> Element:
    """Aligns the first `text_columns` left. The rest hold numbers, and are aligned right."""

    def row(cell: str, values: Sequence[Node]) -> Element:
        cells = (
            tag(cell, value, class_="text" if n < text_columns else "number")
            for n, value in enumerate(values)
        )
        return tag("tr", *cells)

    head = tag("thead", row("th", columns))
    body = tag("tbody", *(row("td", values) for values in rows))
    return tag("div", tag("table", head, body), class_="scrolls")


def bars(rows: Sequence[tuple[Node, float, str]]) -> Element:
    """Makes a bar chart from zero. Each row is a label, a value, and that value in words."""
    largest = max((value for _, value, _ in rows), default=0) or 1
    lines = (
        tag(
            "div",
            tag("span", label),
            tag("span", tag("i", style=f"width:{value / largest:.2%}"), class_="bar"),
            tag("b", words),
        )
        for label, value, words in rows
    )
    return tag("div", *lines, class_="bars")


def save_page(
    path: Path, title: str, subtitle: str, *body: Node, simulated: bool, brand: Brand
) -> None:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", files("assets.report").joinpath("page.css").read_text("utf-8")),
    )
    heading = tag("h1", title, " ", simulated_badge() if simulated else None)
    company = tag("p", brand.company, class_="company") if brand.company else None
    logo = tag("img", src=brand.logo, alt="") if brand.logo else None
    header = tag("header", tag("div", company, heading, tag("p", subtitle)), logo)
    main = tag("main", header, *body, tag("footer", "Made by dpudeck"))
    page = tostring(tag("html", head, tag("body", main), lang="en"), "unicode", method="html")
    write_whole(path, f"<!doctype html>\n{page}\n".encode())

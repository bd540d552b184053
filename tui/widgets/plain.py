"""Text that stays text: never markup, never escape codes."""

from collections.abc import Sequence

from rich.cells import cell_len
from textual.content import Content
from textual.visual import VisualType
from textual.widgets import Static

from assets.core.text import plain

WIDEST_NAME = 26


def literal(text: str, style: str = "") -> Content:
    """Returns text that is never read as markup. `style` is such as "bold" or "$text-muted"."""
    return Content.styled(plain(text), style) if style else Content(plain(text))


def named_rows(pairs: Sequence[tuple[str, str]]) -> list[Content]:
    """Returns each name in bold, and the words about it in a column beside."""
    width = min(WIDEST_NAME, max((cell_len(name) for name, _ in pairs), default=0))
    return [
        literal(name, "bold").pad_right(max(0, width - cell_len(name)) + 2) + literal(about)
        for name, about in pairs
    ]


class Plain(Static):
    def __init__(self, text: str = "", *, id: str | None = None, classes: str = "") -> None:
        super().__init__(literal(text), id=id, classes=classes, markup=False)

    def update(self, content: VisualType = "", *, layout: bool = True) -> None:
        content = literal(content) if isinstance(content, str) else content
        shown = self.content
        if not (
            isinstance(content, Content) and isinstance(shown, Content) and content.is_same(shown)
        ):
            super().update(content, layout=layout)

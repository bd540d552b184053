"""Text that stays text: never markup, never escape codes."""

from textual.content import Content
from textual.visual import VisualType
from textual.widgets import Static

from assets.core.text import plain


def literal(text: str, style: str = "") -> Content:
    """Returns text that is never read as markup. `style` is such as "bold" or "$text-muted"."""
    return Content.styled(plain(text), style) if style else Content(plain(text))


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

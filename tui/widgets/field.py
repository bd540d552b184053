"""One row of a form."""

from textual.containers import Horizontal
from textual.widget import Widget

from tui.widgets.plain import Plain


class Field(Horizontal):
    DEFAULT_CSS = """
    Field { height: auto; max-width: 100; }
    .-tall Field { margin-bottom: 1; }
    Field > .label { width: 14; color: $text-muted; }
    Field.-current > .label { color: $text-primary; text-style: bold; }
    Field > Input, Field > Select { width: 1fr; }
    """
    SCOPED_CSS = False

    def __init__(self, label: str, *controls: Widget, id: str | None = None) -> None:
        super().__init__(Plain(label, classes="label"), *controls, id=id)

    def on_descendant_focus(self) -> None:
        # Textual does not restyle a child for its parent's :focus-within.
        self.set_class(self.has_focus_within, "-current")

    on_descendant_blur = on_descendant_focus

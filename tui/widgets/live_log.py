"""Another program's output, as it comes."""

from collections.abc import Iterable

from assets.core.text import plain
from tui.textual_fixes import FixedLog


class LiveLog(FixedLog):
    """Follows the end until the reader scrolls back. `Log` stops following when it is resized."""

    def __init__(self, max_lines: int) -> None:
        super().__init__(max_lines=max_lines, auto_scroll=False)
        self._following = True

    def add(self, lines: Iterable[str]) -> None:
        if texts := [plain(line) for line in lines]:
            self.write_lines(texts)
            self.on_resize()

    def on_resize(self) -> None:
        if self._following:
            self.scroll_end(animate=False, x_axis=False)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._following = self.is_vertical_scroll_end or (self._following and new_value > old_value)

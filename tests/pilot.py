"""Reading and waiting on the app under Pilot."""

from textual.widgets import Static

from tests.support import until


def screen_text(app):
    """What is on the screen, row by row."""
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


def passages(app):
    """The rows, then each text unwrapped: a temporary path's length moves the line breaks."""
    compositor = app.screen._compositor
    rows = compositor.render_strips()
    yield "\n".join(row.text for row in rows)
    for widget, (_, clip) in compositor.visible_widgets.items():
        if isinstance(widget, Static):
            left, top, right, bottom = widget.content_region.intersection(clip).corners
            yield " ".join(row.crop(left, right).text.strip() for row in rows[top:bottom])


class FrameCounter:
    count = 0

    def __call__(self):
        self.count += 1


def frames_of(app):
    if not isinstance(app.post_display_hook, FrameCounter):
        app.post_display_hook = FrameCounter()
    return app.post_display_hook


async def see(app, text, timeout=60):
    """Waits until `text` is on the screen."""
    searched = None

    def shown():
        # Reading the screen draws all of it, so only a new frame is worth that.
        nonlocal searched
        if searched == (frame := (app.screen, frames_of(app).count)):
            return False
        searched = frame
        return any(text in passage for passage in passages(app))

    try:
        await until(shown, timeout, 0.05)
    except AssertionError:
        raise AssertionError(f"never saw {text!r} in:\n{screen_text(app)}") from None

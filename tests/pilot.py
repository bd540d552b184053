"""Reading and waiting on the app under Pilot."""

from tests.support import until


def screen_text(app):
    """What is on the screen, row by row."""
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def see(app, text, timeout=60):
    """Waits until `text` is on the screen."""
    try:
        await until(lambda: text in screen_text(app), timeout)
    except AssertionError:
        raise AssertionError(f"never saw {text!r} in:\n{screen_text(app)}") from None

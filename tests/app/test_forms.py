"""What every form shares."""

from tests.pilot import screen_text, see
from tests.support import until
from tui.app import DeckApp
from tui.screens.tensors import TensorsScreen


async def test_text_longer_than_its_field_stays_in_view():
    app = DeckApp(first=TensorsScreen())
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Save as")
        app.screen.query_one("#source").value = "/a-long-folder" * 8 + "/the end.npy"
        await pilot.press("end")
        await pilot.pause()
        await see(app, "/the end.npy", timeout=10)
        assert "▍" not in screen_text(app)


async def test_only_the_label_of_the_focused_field_stands_out():
    app = DeckApp(first=TensorsScreen())
    async with app.run_test(size=(80, 24)) as pilot:

        def bold():
            labels = app.screen.query("Field > .label")
            return [str(label.content) for label in labels if label.styles.text_style.bold]

        for name in ("File", "Shape", "Threads"):
            await until(lambda name=name: bold() == [name], 10)
            await pilot.press("tab")

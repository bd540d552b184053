"""Picking a file, where typing one also works."""

import pytest

from tests.pilot import screen_text, see
from tests.support import until
from tui.app import DeckApp
from tui.screens.dialogs import listing
from tui.screens.toolbox.tensors import TensorsScreen


def test_the_list_narrows_to_the_suffixes_and_to_what_is_typed(tmp_path):
    for name in ("b.MP4", "a.txt", "Ant.mp4", ".hidden.mp4"):
        (tmp_path / name).touch()
    (tmp_path / "clips").mkdir()

    def labels(typed, folders=False):
        return [row.label for row in listing(f"{tmp_path}/{typed}", [".mp4"], folders)[1]]

    assert labels("") == labels("new.mp4") == ["../", "clips/", "Ant.mp4", "b.MP4"]
    assert labels("a") == ["Ant.mp4"]
    assert labels(".h") == [".hidden.mp4"]
    assert labels("clips", folders=True) == ["Use this folder", "../"]
    assert labels("no/such/folder") == ["../"]


@pytest.mark.slow
async def test_a_field_is_filled_by_mouse_and_keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/[b]out.npy").touch()
    app = DeckApp(first=TensorsScreen())
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Browse")
        field = app.screen.query_one("#source")
        await pilot.click("FileField Button")
        await see(app, "runs/")
        await pilot.click("OptionList", offset=(4, 2))
        await see(app, "[b]out.npy")
        await pilot.press("down", "down", "enter")
        await until(lambda: field.value == str(tmp_path / "runs/[b]out.npy"))
        assert "Which one?" not in screen_text(app)

"""Ready cards and the handover in the app, by keyboard. Files stand for cards."""

import pytest

from assets.files.paths import config_dir
from demos.link.saved import book
from demos.show import recent
from tests.demos.ready.images import opened_card, published, read_json
from tests.demos.show.folder import booth_folder
from tests.flasher.test_screens import reader  # noqa: F401
from tests.pilot import see
from tests.support import until
from tui.app import DeckApp
from tui.screens.ready import ReadyCardsScreen
from tui.screens.show.start import ShowStartScreen
from tui.session import Session

SHOW = """
[[boards]]
address = "left"
demos = ["facedetect"]

[[boards]]
address = "right"
demos = ["adas_detection"]
"""


async def answer(pilot, question, *keys):
    await see(pilot.app, question)
    await pilot.press(*keys)


@pytest.mark.slow
async def test_a_show_gets_its_cards_and_is_handed_over(u96_image, reader, tmp_path):  # noqa: F811
    (tmp_path / "booth.toml").write_text(SHOW)
    recent.remember(tmp_path / "booth.toml")
    cards = [reader.insert("one"), reader.insert("two")]
    session = Session()
    session.settings.model = str(u96_image)
    app = DeckApp(session, first=ShowStartScreen())
    async with app.run_test(size=(80, 24), notifications=True) as pilot:
        await answer(pilot, "2 boards", "w")
        await answer(pilot, "[ ] two", "ctrl+r")
        await answer(pilot, "No card is ticked", "escape")
        await until(lambda: isinstance(app.screen, ReadyCardsScreen))
        await pilot.press("tab", "tab", "tab", *"big", "tab", "tab", "tab")
        await pilot.press("down", "space", "down", "space", "ctrl+r")
        await answer(pilot, "'big' is not a display mode", "escape")
        await until(lambda: isinstance(app.screen, ReadyCardsScreen))
        app.screen.query_one("#mode").value = "1280x720"
        await answer(pilot, "[x] two", "ctrl+r")
        await answer(pilot, "New password for the board", *"8letters", "enter")
        await answer(pilot, "The same again", *"8letters", "enter")
        await answer(pilot, "two becomes 'right'", "y")
        await answer(
            pilot, "Label for two  right · no address yet · u96v2 · adas_detection", "escape"
        )
        await answer(pilot, "Lock-down", "escape")
        await answer(pilot, "Which show?", "h")
        await answer(pilot, "Without the key", "enter")
        await answer(pilot, "Save as", "enter")
        await answer(pilot, "2 saved boards", "enter")
        (config_dir() / "boards.json").unlink()
        await answer(pilot, "Which show?", "end", "up", "enter")
        await answer(pilot, "Where is the zip?", *str(tmp_path / "booth.zip"), "enter")
        await answer(pilot, "this new folder", "enter")
        await see(app, "Took over")
    folders = [opened_card(card, card.with_suffix(".d")) for card in cards]
    settings = [read_json(folder / "settings.json") for folder in folders]
    assert [(each["name"], each["lockdown"]) for each in settings] == [
        ("left", True),
        ("right", True),
    ]
    assert [read_json(folder / "agent.json")["mode"] for folder in folders] == ["1280x720"] * 2
    assert [board.id for board in book().load().boards] == [each["id"] for each in settings]
    assert (tmp_path / "booth/booth.toml").exists()


@pytest.mark.slow
async def test_each_card_gets_its_roles_image_and_spares_replace_none(reader, tmp_path):  # noqa: F811
    recent.remember(booth_folder(tmp_path / "stand"))
    reader.insert("one"), reader.insert("two")
    app = DeckApp(Session(), first=ShowStartScreen())
    with published(tmp_path, "kv260", "zcu104"):
        async with app.run_test(size=(80, 24)) as pilot:
            await answer(pilot, "3 boards", "w")
            await answer(pilot, "[ ] two", *["tab"] * 4, "space", "tab", "tab")
            await pilot.press("down", "space", "down", "space", "ctrl+r")
            await answer(pilot, "two becomes 'middle', for the ZCU104", "y")
            await answer(pilot, "Label for two  middle", "escape")
            await answer(pilot, "Spares", *"Middle,Left", *["tab"] * 5, "space", "ctrl+r")
            await answer(pilot, "two becomes 'Left spare', for the KV260", "y")
            await see(app, "Label for two  Left spare")
    assert [(board.name, board.model) for board in book().load().boards] == [
        *(("left", "kv260"), ("middle", "zcu104")),
        *(("Middle spare", "zcu104"), ("Left spare", "kv260")),
    ]

"""The card and image screens, by keyboard. Files stand for cards."""

import zipfile
from pathlib import Path

import pytest
from msgspec.structs import replace

from assets.catalog.loading import catalog_files
from assets.core.events import CancelFlag
from assets.files.paths import config_dir
from assets.net import cache
from flasher.flash import write_cards
from flasher.host import drives
from flasher.host.drives import file_drive
from tests.pilot import screen_text, see
from tests.rig.fixtures import MIB
from tests.support import until
from tui.app import DeckApp
from tui.screens.base import DeckScreen
from tui.screens.cards import CardsScreen
from tui.screens.images import ImagesScreen
from tui.session import Session
from tui.widgets.drive_picker import DrivePicker


class Reader:
    """What the drive list shows."""

    def __init__(self, folder):
        self.folder, self.drives = folder, []

    def insert(self, name, size=128 * MIB, **differences):
        with (self.folder / name).open("wb") as file:
            file.truncate(size)
        self.drives.append(replace(file_drive(self.folder / name), model=name, **differences))
        return self.folder / name


@pytest.fixture
def reader(tmp_path, monkeypatch):
    reader = Reader(tmp_path)
    monkeypatch.setattr(drives, "list_drives", lambda: list(reader.drives))
    monkeypatch.setattr(drives, "POLL_SECONDS", 0.05)
    return reader


@pytest.fixture(autouse=True)
def local_boards(server):
    """No stray key may start a download from the real links."""
    shipped = catalog_files("boards.toml")[0].read_text()
    config_dir().mkdir(parents=True)
    (config_dir() / "boards.toml").write_text(shipped.replace("http://avnet.me", server.url("")))


def head(path):
    with path.open("rb") as file:
        return file.read(512)


async def answer(pilot, question, *keys):
    await see(pilot.app, question)
    await pilot.press(*keys)


class Picking(DeckScreen):
    def __init__(self):
        super().__init__()
        self.chosen = []

    def body(self):
        self.picker = DrivePicker(self.session)
        yield self.picker

    def on_drive_picker_chosen(self, event):
        self.chosen.append(event)


async def test_no_card_is_preselected_and_a_mark_never_passes_to_another(reader):
    screen = Picking()
    async with DeckApp(first=screen).run_test() as pilot:
        await see(pilot.app, "Put a card in")
        first = reader.insert("first", labels=("[red]BOOT[/]",))
        await answer(pilot, "[red]BOOT[/]", "enter")
        assert screen.picker.marked == []
        await pilot.press("down")
        assert screen.picker.marked == reader.drives
        reader.drives[0] = replace(reader.drives[0], identity="another", model="same name")
        await answer(pilot, "same name", "enter")
        assert screen.picker.marked == screen.chosen == []
        await pilot.press("down", "enter")
        (chosen,) = await until(lambda: screen.chosen)
        assert [(d.path, d.identity) for d in chosen.drives] == [(str(first), "another")]


@pytest.mark.slow
async def test_refused_drives_say_why_and_only_a_doubt_can_be_overruled(reader):
    reader.insert("tiny", size=MIB)
    reader.insert("backup", kind="external")
    reader.insert("adapter", locked=True)
    screen = Picking()
    async with DeckApp(first=screen).run_test() as pilot:
        await see(pilot.app, "lock switch")
        screen.picker.need = 2 * MIB
        await answer(pilot, "too small", "down", "enter")
        await answer(pilot, "That did not work", "escape", "down", "enter")
        await answer(pilot, "Is it a card?", "enter")
        await answer(pilot, "you can still use it", "enter")
        assert screen.chosen == []
        await answer(pilot, "Is it a card?", "y")
        (chosen,) = await until(lambda: screen.chosen)
        assert (chosen.drives[0].model, chosen.policy.allow_fixed) == ("backup", True)


@pytest.mark.slow
async def test_several_cards_then_the_next_then_a_summary(reader, small_image):
    good, small = reader.insert("good"), reader.insert("small", size=8 * MIB)
    async with DeckApp(first=CardsScreen(str(small_image.zip))).run_test() as pilot:
        await answer(pilot, "It is too small", "w")
        await answer(pilot, "No card is chosen", "escape", "down", "space", "down", "space", "w")
        await answer(pilot, "Erase 2 cards?", "enter")
        await see(pilot.app, "[x] good")
        assert head(good) == bytes(512)
        await pilot.press("w")
        await answer(pilot, "Erase 2 cards?", "y")
        for text in ("1 of 2 cards failed", "Verified", "too small"):
            await see(pilot.app, text)
        assert (head(good), head(small)) == (head(small_image.img), bytes(512))

        reader.drives.clear()
        third = reader.insert("third")
        await pilot.press("n")
        await answer(pilot, "[ ] third", "down", "w")
        await answer(pilot, "Erase 1 card?", "y")
        await answer(pilot, "Done", "tab", "enter")
        await see(pilot.app, "2 cards verified, 1 failed")
        assert "✗ 2." in screen_text(pilot.app)
        assert head(third) == head(small_image.img)


@pytest.mark.slow
async def test_verify_and_back_up(reader, small_image, tmp_path):
    reader.insert("blank")
    copy = reader.insert("copy")
    copy.write_bytes(small_image.img.read_bytes())
    reader.drives[1] = replace(file_drive(copy), model="copy", locked=True)
    async with DeckApp(first=CardsScreen(str(small_image.zip))).run_test() as pilot:
        await answer(pilot, "copy", "down", "space", "down", "space", "v")
        await see(pilot.app, "Holds card.zip")
        await answer(pilot, "1 of 2 cards failed", "escape")
        await answer(pilot, "[ ] copy", "down", "down", "b")
        await see(pilot.app, "Save copy as")
        pilot.app.focused.value = str(tmp_path / "saved.img.gz")
        await pilot.press("enter")
        await see(pilot.app, "It fits a card of")
        await see(pilot.app, "secrets")
        assert (tmp_path / "saved.img.gz").stat().st_size


@pytest.mark.slow
async def test_stopping_asks_first_and_never_shows_success(reader, small_image, serve):
    card, server = reader.insert("card"), serve(small_image.zip.read_bytes())
    server.hold_at = 500_000
    async with DeckApp(first=CardsScreen(server.url())).run_test() as pilot:
        await answer(pilot, "[ ] card", "down", "w")
        await answer(pilot, "Erase 1 card?", "y")
        await answer(pilot, "Download", "escape")
        await answer(pilot, "Stop it?", "y")
        await see(pilot.app, "That did not finish")
        await see(pilot.app, "Not finished")
        assert head(card) == bytes(512)


@pytest.mark.slow
async def test_a_stop_that_comes_too_late_shows_the_card_as_verified(
    reader, small_image, monkeypatch
):
    def past_stopping(*arguments, cancel, **options):
        flashed = write_cards(*arguments, cancel=CancelFlag(), **options)
        assert cancel.wait(60)
        return flashed

    monkeypatch.setattr("dpudeck.flash.write_cards", past_stopping)
    reader.insert("card")
    async with DeckApp(first=CardsScreen(str(small_image.zip))).run_test() as pilot:
        await answer(pilot, "[ ] card", "down", "w")
        await answer(pilot, "Erase 1 card?", "y")
        await answer(pilot, "Verified", "x")
        await answer(pilot, "Stop it?", "y")
        await answer(pilot, "Done", "s")
        await see(pilot.app, "1 card verified, 0 failed")


@pytest.mark.slow
async def test_a_web_page_leads_to_the_browser_and_back(small_image, serve, downloads):
    server = serve(small_image.zip.read_bytes())
    server.walled = True
    async with DeckApp(first=ImagesScreen()).run_test() as pilot:
        await see(pilot.app, "not downloaded")
        screen = pilot.app.screen
        screen.query_one("#image").value = server.url("/share")
        screen.query_one("#checksum").value = server.md5
        await pilot.press("tab", "enter")
        await see(pilot.app, "in a browser")
        await until(lambda: getattr(pilot.app.focused, "label", "") == "Search Downloads")
        await see(pilot.app, "No file in")
        saved = Path(downloads, "card.zip")
        saved.write_bytes(server.data)
        await pilot.press("enter")
        await see(pilot.app, "needs a card of")
        await until(lambda: "saved outside the cache" in [row.status for row in screen._rows])
        await pilot.press("end")
        await answer(pilot, "saved outside the cache", "r")
        await answer(pilot, "The file stays", "y")
        await until(lambda: not cache.listing())
        assert saved.exists()


@pytest.mark.slow
async def test_the_cache_is_cleaned_of_unfinished_downloads_or_of_everything(small_image, serve):
    whole, cut = (serve(small_image.zip.read_bytes()) for _ in range(2))
    cut.hold_at = 500_000
    async with DeckApp(first=ImagesScreen()).run_test() as pilot:
        await see(pilot.app, "not downloaded")
        for server, state in ((whole, "ready"), (cut, "partial")):
            field = pilot.app.screen.query_one("#image")
            field.value = server.url()
            pilot.app.set_focus(field)
            await pilot.press("enter")
            await until(lambda state=state: state in [item.state for item in cache.listing()])
            await see(pilot.app, "needs a card of" if state == "ready" else "Download")
        await pilot.app.run_action("screen.stop")
        await until(lambda: not any(worker.is_running for worker in pilot.app.workers))
        for keys, left in ((["enter"], ["ready"]), (["down", "enter"], [])):
            await pilot.app.run_action("screen.clean")
            await answer(pilot, "What shall go from the cache?", *keys)
            if not left:
                await answer(pilot, "It can be downloaded again", "y")
            await until(lambda left=left: [item.state for item in cache.listing()] == left)


@pytest.mark.slow
async def test_a_write_that_meets_a_web_page_takes_the_file_by_path(reader, small_image, serve):
    card, server = reader.insert("card"), serve(b"")
    server.walled = True
    async with DeckApp(first=CardsScreen(server.url("/library"))).run_test() as pilot:
        await answer(pilot, "[ ] card", "down", "w")
        await answer(pilot, "Erase 1 card?", "y")
        await see(pilot.app, "Saved file")
        await until(lambda: pilot.app.focused and pilot.app.focused.id == "retry")
        pilot.app.screen.query_one("#saved").value = f"'{small_image.zip}'"
        await pilot.press("shift+tab", "enter")
        await answer(pilot, "[ ] card", "w")
        await answer(pilot, "Erase 1 card?", "y")
        await see(pilot.app, "Verified")
        assert head(card) == head(small_image.img)


@pytest.mark.slow
async def test_the_simulator_offers_its_own_image_and_card_and_no_real_drive(reader):
    reader.insert("real")
    async with DeckApp(Session(simulated=True), CardsScreen("uz7ev")).run_test() as pilot:
        await answer(pilot, "Simulated card", "down", "w")
        await answer(pilot, "Erase 1 card?", "y")
        await answer(pilot, "Next card", "n")
        await see(pilot.app, "BOOT")
        assert "] real" not in screen_text(pilot.app)


@pytest.mark.slow
async def test_a_zip_of_two_images_asks_which(reader, small_image, tmp_path):
    card = reader.insert("card")
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as two:
        two.writestr("a.img", head(small_image.img))
        two.write(small_image.img, "b.img")
    async with DeckApp(first=CardsScreen(two.filename)).run_test() as pilot:
        await answer(pilot, "[ ] card", "down", "w")
        await answer(pilot, "Erase 1 card?", "y")
        await answer(pilot, "Which image?", "down", "enter")
        await see(pilot.app, "Verified")
        assert head(card) == head(small_image.img)
        await answer(pilot, "Next card", "n")
        await answer(pilot, "[ ] card", "down", "v")
        await see(pilot.app, "Holds two.zip")


@pytest.mark.slow
async def test_a_boards_clips_can_be_fetched():
    async with DeckApp(first=ImagesScreen()).run_test() as pilot:
        await answer(pilot, "not downloaded", "l")
        await see(pilot.app, "has its clips already")


@pytest.mark.slow
async def test_the_erase_question_is_no_reason_to_stay(reader, small_image):
    reader.insert("card")
    async with DeckApp(first=CardsScreen(str(small_image.zip))).run_test() as pilot:
        await answer(pilot, "[ ] card", "down", "w")
        await answer(pilot, "Erase 1 card?", "ctrl+c")
        await until(lambda: pilot.app.return_code == 0)

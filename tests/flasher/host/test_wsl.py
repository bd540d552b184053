"""Under WSL, which sees no card reader until usbipd attaches one."""

import pytest

from assets.core.errors import Refused
from flasher.host import drives
from flasher.host.sysfs import Sysfs
from tests.flasher.host.machine import Computer
from tests.pilot import screen_text, see
from tui.app import DeckApp
from tui.screens.cards import CardsScreen
from tui.screens.wizard.card import ImageStep
from tui.widgets.drive_picker import DrivePicker


@pytest.fixture
def wsl(tmp_path, monkeypatch):
    pc = Computer(tmp_path / "pc")
    pc.put("proc/sys/kernel/osrelease", "5.15.167.4-microsoft-standard-WSL2")
    pc.disk("sda", "hyper-v", removable=0, model="Virtual Disk")
    monkeypatch.setattr(drives, "this_machine", lambda: Sysfs(pc.root))
    monkeypatch.setattr(drives, "POLL_SECONDS", 0.05)
    return pc


@pytest.mark.parametrize("named", ["E:", "/"])
def test_a_card_that_only_windows_sees_gets_advice_for_wsl(named, wsl):
    def fix():
        with pytest.raises(Refused) as caught:
            drives.find_drive(named)
        return caught.value.fix

    assert "--to-file" in fix()
    wsl.disk("sdb", "usbipd", size=0)
    assert "dpudeck cards" in fix()


@pytest.mark.slow
async def test_the_wizard_has_a_way_on_and_takes_a_reader_that_is_attached(wsl, monkeypatch):
    monkeypatch.setattr(ImageStep, "on_mount", lambda self: None)
    app = DeckApp()
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Which board do you have?")
        await pilot.press("enter")
        await see(app, "'dpudeck flash u96v2 --to-file card.img'")
        await see(app, "usbipd")
        assert "by itself" not in screen_text(app)
        await see(app, "then press 5")
        await pilot.press("5")
        await see(app, "Get the Ultra96-V2 ready")
        await pilot.press("escape")
        await see(app, "then press 5")
        wsl.disk("sdb", "usbipd")
        await see(app, "Move to your card")
        await see(app, "Which card shall be erased")


@pytest.mark.slow
async def test_on_windows_itself_no_card_is_promised(monkeypatch):
    monkeypatch.setattr(drives, "WRITES_CARDS", False)
    app = DeckApp(first=CardsScreen())
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "only on Linux")
        app.screen.query_one(DrivePicker).need = 1
        await pilot.pause()
        assert "only on Linux" in screen_text(app)

"""The wizard with a Kria on Ubuntu."""

import pytest

from demos.sim import simulated_board, system
from tests.demos.link.real_logins import OWNERS
from tests.demos.link.test_ubuntu_logins import ubuntu_board
from tests.pilot import screen_text, see
from tests.support import until
from tests.tui.test_board_screens import answer
from tui.app import DeckApp
from tui.destinations import DESTINATIONS

pytestmark = pytest.mark.slow


async def test_a_new_card_gets_a_password_and_a_dpu(monkeypatch):
    app = DeckApp()
    async with simulated_board("kr260", ["new-card"]) as sim, app.run_test(size=(80, 24)) as pilot:
        await see(app, "Which board do you have?")
        assert "ZCU104" in screen_text(app)
        await pilot.press("5", *["down"] * 4, "enter")
        await see(app, "Get the KR260 ready")
        await pilot.press("6")
        await see(app, "Where is the board?")
        system.tune(sim.root, pace=0)
        monkeypatch.setenv("DPUDECK_PASSWORD", sim.password)
        await answer(app, pilot, sim.ssh.replace("ubuntu@", ""), "tab")
        for question in ("New password for ubuntu", "The same again"):
            await see(app, question)
            await answer(app, pilot, "a new one 4 kria")
        await see(app, "Install PYNQ?", timeout=120)
        await pilot.press("y")
        await see(app, "On to the demos", timeout=240)
        await see(app, "ran on the DPU")
        assert "JupyterLab" in screen_text(app)


async def test_an_owner_gives_another_account():
    app = DeckApp(first=DESTINATIONS["boards"].build())
    async with (
        ubuntu_board("sshd", "passwd -ql ubuntu") as address,
        app.run_test(size=(80, 24)) as pilot,
    ):
        await see(app, "Which board?")
        await answer(app, pilot, address, "tab")
        for question, text in {"Password for ubuntu": "a guess", "was refused": ""}.items():
            await see(app, question)
            await answer(app, pilot, text)
        await see(app, "Log in as another account")
        await pilot.press("down", "enter")
        for question, text in {"Its name": "owner", "for owner": OWNERS}.items():
            await see(app, question)
            await answer(app, pilot, text)
        await until(lambda: app.session.board)
        assert app.session.board.link.account == "owner" and not app.session.board.link.no_root

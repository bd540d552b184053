"""The wizard, by keyboard alone, with the simulated download, card and board."""

import asyncio
import random
import re

import pytest
from msgspec.structs import replace
from textual.events import Key

from demos.link.discovery import SerialPort
from demos.sim.image import holds_image
from flasher.host import other_writers
from flasher.source.cached import cached
from flasher.source.naming import board_source
from tests.pilot import screen_text, see
from tests.support import until
from tui.app import DeckApp
from tui.screens.wizard import card
from tui.session import Session, settings_store


def shown_rate(app):
    views = app.screen.query("RateView")
    return re.fullmatch(r"[\d.]+", views.first().figure) if views else None


@pytest.mark.slow
@pytest.mark.parametrize(("downs", "model"), [(0, "u96v2"), (3, "kv260@3.0")])
async def test_four_answers_lead_from_the_first_screen_to_a_running_demo(downs, model):
    app = DeckApp(Session(simulated=True))
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Which board do you have?")
        await pilot.press(*["down"] * downs, "enter")
        await see(app, "Simulated card")
        kit = await app.session.kit()
        # No card is chosen until the user moves to one.
        await pilot.press("enter")
        assert "Erase" not in screen_text(app)
        await pilot.press("down", "enter")
        await see(app, "Erase")
        assert not any(kit.card.read_bytes()[:512])
        await pilot.press("y")
        await see(app, "Card written and verified")
        assert holds_image(kit.card, kit.model(model))
        await see(app, "You need no monitor")
        await until(lambda: app.focused)
        await pilot.press("enter")
        await see(app, "Waiting for the board to boot")
        assert "Where is" not in screen_text(app)
        await see(app, "Setting the board up")
        await see(app, "adas_detection · running", timeout=120)
        assert app.session.board.link.serial
        assert app.session.board.facts.model.id == model
        first = (await until(lambda: shown_rate(app)))[0]
        await until(lambda: shown_rate(app)[0] != first)
        for words in ("DPU job counter", "SIMULATED"):
            await see(app, words)
        await pilot.press("enter")
        await see(app, "Enter starts a demo")
        assert not any("adas" in line for line in (await kit.board.processes()).values())
    assert not kit.card.exists()
    assert not settings_store().path.exists()


@pytest.mark.slow
async def test_o_leads_to_ubuntu_whose_simulated_image_has_no_published_checksum_either():
    app = DeckApp(Session(simulated=True))
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Menu: Esc")
        await pilot.press("down", "down", "down", "o")
        await see(app, "Which release for the KV260?")
        await pilot.press("end", "enter")
        await see(app, "It has no published checksum")
        await pilot.press("2")
        await see(app, "none is published")
        assert "was given" not in screen_text(app)


@pytest.mark.slow
async def test_a_card_that_was_not_written_does_not_get_the_verdict_of_the_one_before():
    app = DeckApp(Session(simulated=True))
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Which board do you have?")
        for step, answer, then in [
            ("enter", "y", "written and verified"),
            ("3", "n", "Which card"),
        ]:
            await pilot.press(step)
            await see(app, "Simulated card")
            await pilot.press("down", "enter")
            await see(app, "Erase 1 card?")
            await pilot.press(answer)
            await see(app, then)
        await pilot.press("5")
        await see(app, "Get the Ultra96-V2 ready")
        assert "verified" not in screen_text(app) and "✓ 4" not in screen_text(app)


@pytest.mark.slow
async def test_it_can_be_entered_at_a_step_and_resumes_there():
    for keys in (["5", "down", "enter"], []):
        app = DeckApp()
        async with app.run_test(size=(80, 24)) as pilot:
            for key in keys:
                await see(app, "Which board do you have?")
                await pilot.press(key)
            await see(app, "Get the UltraZed-EV ready")
            assert "verified" not in screen_text(app)


@pytest.mark.slow
async def test_where_cards_cannot_be_written_it_opens_another_writer(monkeypatch, tmp_path):
    etcher, told = tmp_path / "etcher", tmp_path / "told"
    installable = replace(other_writers.ETCHER, places=(str(etcher),))
    monkeypatch.setattr(other_writers, "WRITERS", (installable,))
    monkeypatch.setattr(card, "WRITES_CARDS", False)
    app = DeckApp()
    served = (await app.session.kit()).model("u96v2")
    link, named_image = served.image.url, card.named_image
    monkeypatch.setattr(card, "named_image", lambda session, _: named_image(session, link))

    async def press(label):
        await until(lambda: getattr(app.focused, "label", "") == label)
        await pilot.press("enter")

    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Which board do you have?")
        await pilot.press("enter")
        await see(app, "https://etcher.balena.io")
        etcher.write_text(f'#!/bin/sh\nls "$@" >{told}.part; mv {told}.part {told}\n')
        etcher.chmod(0o755)
        await press("Look again")
        await press("Open Etcher")
        await see(app, "Click Select target")
        assert "erified" not in screen_text(app)
        await until(told.exists)
        assert told.read_text() == f"{cached(board_source(served))}\n"
        await press("The card is written")
        await see(app, "Get the Ultra96-V2 ready")
        assert "verified" not in screen_text(app)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{not json", "Cannot read"), ('{"format": 99}', "A newer"), ('{"theme": 3}', "Cannot read")],
)
async def test_settings_that_cannot_be_read_are_left_as_they_are(text, cause):
    path = settings_store().path
    path.parent.mkdir(parents=True)
    path.write_text(text)
    app = DeckApp()
    async with app.run_test(size=(80, 24), notifications=True) as pilot:
        await see(app, cause)
        await pilot.press("escape")
        await see(app, "What would you like to do?")
    assert path.read_text() == text


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
async def test_step_numbers_pressed_faster_than_steps_can_open(seed):
    app = DeckApp(Session(simulated=True))
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Which board do you have?")
        await pilot.press("enter")
        chance = random.Random(seed)
        for _ in range(60):
            app.post_message(Key(key := chance.choice("12356"), key))
            await asyncio.sleep(chance.choice([0, 0.001, 0.01, 0.03]))
        await pilot.press("1")
        await see(app, "Which board do you have?")
    assert app.crash is None


async def test_keys_work_after_a_control_takes_the_focus_as_it_is_removed():
    app = DeckApp(Session(simulated=True))
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Which board do you have?")
        control = app.screen.query_one("OptionList")
        removed = control.parent.remove()
        app.screen.set_focus(control)
        await removed
        await pilot.press("6")
        await see(app, "Where is the board?")


async def test_digits_in_the_address_are_not_step_numbers():
    app = DeckApp(Session(simulated=True))
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Which board do you have?")
        await pilot.press("6")
        await until(lambda: "sim:u96v2" in screen_text(app) and app.focused)
        await pilot.press("tab", *"12.345")
        await see(app, "12.345")
        assert "Where is the board?" in screen_text(app)


@pytest.mark.slow
@pytest.mark.parametrize("ports", [[], [SerialPort("/dev/ttyACM9", "A modem", (), "unknown")]])
async def test_the_wait_for_a_port_tells_of_cables_that_only_charge(monkeypatch, ports):
    monkeypatch.setattr("demos.link.discovery.serial_ports", lambda: ports)
    app = DeckApp()
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Which board do you have?")
        await pilot.press("6")
        await see(app, "only charge")

"""Runs on Windows Python, and drives the app without a terminal, which Wine would garble."""

import asyncio
import io
import os
import sys
import winreg
import zipfile
from pathlib import Path

import psutil

from assets.core.running import run_loop
from assets.files.error_log import log_path
from demos.show.booth import load_booth
from dpudeck.show import ManageShowRequest
from tui.app import DeckApp
from tui.destinations import DESTINATIONS
from tui.screens.show.view import ShowScreen
from tui.screens.wizard import card
from tui.widgets.image_fetcher import named_image

RECORDER = """
import json, os, sys, time
seen = {{"arguments": sys.argv[1:], "size": os.path.getsize(sys.argv[-1])}}
with open({record!r} + ".part", "w") as file:
    json.dump(seen, file)
os.replace({record!r} + ".part", {record!r})
while {stays} and os.path.exists({record!r}):
    time.sleep(0.05)
"""


def install(program, record, stays=False):
    """Makes a program that records its arguments: pip's launcher, with another script in it.

    One that `stays` is open until its record is taken away.
    """
    launcher = Path(sys.prefix, "Scripts", "dpudeck.exe").read_bytes()
    with zipfile.ZipFile(script := io.BytesIO(), "w") as archive:
        archive.writestr("__main__.py", RECORDER.format(record=str(record), stays=stays))
    program.parent.mkdir(parents=True)
    program.write_bytes(launcher[: launcher.rindex(b"PK\x03\x04")] + script.getvalue())


def programs():
    return [process.info["name"] for process in psutil.process_iter(["name"])]


async def until(app, condition):
    for _ in range(3000):
        if condition():
            return
        await asyncio.sleep(0.05)
    raise AssertionError(text(app))


def text(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def see(app, words):
    """Prints the screen too, for pytest to show."""
    await until(app, lambda: words in text(app))
    print(text(app), flush=True)


async def answer(pilot, question, *keys):
    await see(pilot.app, question)
    await until(pilot.app, lambda: pilot.app.focused)
    await pilot.press(*keys)


async def fill_in(pilot, question, value):
    await see(pilot.app, question)
    box = pilot.app.screen.query("Input").last()
    box.value = value
    await box.action_submit()


async def press(app, label):
    def button():
        return next((b for b in app.screen.query("Button") if b.label == label), None)

    await until(app, lambda: label in text(app) and button())
    button().press()


def app_with_image(url, md5, folder):
    card.named_image = lambda session, _: named_image(session, url, md5)
    os.environ["LOCALAPPDATA"] = folder
    return DeckApp()


async def newcomer(url, md5, folder):
    app, folder = app_with_image(url, md5, folder), Path(folder)
    registered = r"Software\Microsoft\Windows\CurrentVersion\App Paths\rpi-imager.exe"
    async with app.run_test(size=(80, 24)) as pilot:
        await answer(pilot, "Which board do you have?", "enter")
        await see(app, "Install one of these")
        install(folder / "balena_etcher/balenaEtcher.exe", folder / "etcher")
        install(imager := folder / "My Tools/rpi-imager.exe", folder / "imager")
        winreg.SetValue(winreg.HKEY_LOCAL_MACHINE, registered, winreg.REG_SZ, str(imager))
        try:
            await press(app, "Look again")
            await press(app, "Open Etcher")
            await until(app, (folder / "etcher").exists)
            await press(app, "Open Imager")
            await until(app, (folder / "imager").exists)
        finally:
            winreg.DeleteKey(winreg.HKEY_LOCAL_MACHINE, registered)
        await see(app, "click Cancel")
        await press(app, "The card is written")
        await see(app, "Get the Ultra96-V2 ready")
        assert "verified" not in text(app).lower()
        await press(app, "I have powered it on")
        await fill_in(pilot, "Where is the board?", "COM9")
        await see(app, "DPU job counter")
        await pilot.press("enter")
        await see(app, "Enter starts a demo")


async def ready_cards(url, md5, folder):
    app, folder = app_with_image(url, md5, folder), Path(folder)
    install(folder / "balena_etcher/balenaEtcher.exe", folder / "etcher", stays=True)
    async with app.run_test(size=(80, 24)) as pilot:
        await answer(pilot, "Which board do you have?", "enter")
        await answer(pilot, "Open Etcher", "r")
        await see(app, "Press Ctrl+S")
        app.screen.query("Input").first().value = url
        await pilot.press(*"a,b", "ctrl+s")
        await fill_in(pilot, "In which folder?", str(folder))
        await answer(pilot, "New password for the board", "enter")
        for name in ("a", "b"):
            await see(app, f"Press w to put {name}.img.gz")
            await pilot.press("w")
            if name == "b":
                await see(app, "balenaEtcher is still open")
                (folder / "etcher").rename(folder / "etcher-a")
                await until(app, lambda: "balenaEtcher.exe" not in programs())
                await press(app, "Try again")
            await press(app, "Open Etcher")
            await until(app, (folder / "etcher").exists)
            await see(app, "Click Select target")
            await press(app, "The card is written")
        (folder / "etcher").rename(folder / "etcher-b")
        await see(app, "That was the last file")
        await pilot.press("escape")
        await answer(pilot, "Lock-down", "escape")
        await see(app, "Get the Ultra96-V2 ready")
        assert "verified" not in text(app).lower()


async def screens():
    app = DeckApp()
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Which board do you have?")
        await app.session.connect(os.environ["DPUDECK_BOARD"], app.screen.dialogs, lambda _: None)
        for name, destination in DESTINATIONS.items():
            await app.push_screen(destination.build())
            await pilot.pause(1)
            print(text(app), flush=True)
            assert "Unexpected" not in text(app) and not app.crash, name
            await app.pop_screen()


async def booth(show):
    view = ShowScreen(load_booth(Path(show)).plan, ManageShowRequest(Path(show)))
    app = DeckApp(first=view)
    async with app.run_test(size=(80, 24)) as pilot:
        await until(app, lambda: {bool(board.rate) for board in view.snapshot.boards} == {True})
        await see(app, "Left")
        await pilot.press("k")
        await fill_in(pilot, "Lock", "1234")
        await fill_in(pilot, "The same again", "1234")
        await see(app, "Zürich")
        await pilot.press("2")
        await until(app, lambda: view.snapshot.boards[0].demo == "facedetect")
        print(text(app))


# Wine lacks the call that names a process.
psutil.Process.name = lambda process: os.path.basename(process.cmdline()[0])
sys.stdout.reconfigure(encoding="utf-8")
run_loop(globals()[sys.argv[1]](*sys.argv[2:]))
assert not log_path().exists(), log_path().read_text("utf-8")

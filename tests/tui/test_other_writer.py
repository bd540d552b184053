"""One card after another through Etcher, which keeps its first file for as long as it is open."""

import os

import psutil
import pytest
from msgspec.structs import replace

from flasher.host import other_writers
from flasher.source.naming import parse_source
from tests.flasher.kit import plain_image, saved
from tests.pilot import screen_text, see
from tests.support import until
from tui.app import DeckApp
from tui.screens.other_writer import OtherWriterScreen

# A second copy ends at once, and the first takes no notice of it.
ETCHER = """#!/bin/sh
cd "$(dirname "$0")"
mkdir open || exit
echo "$$ $1" >told.part; mv told.part told
read -r _ <close
rmdir open
"""


@pytest.fixture
def etcher(tmp_path, monkeypatch):
    program = saved(tmp_path / f"etcher{os.getpid()}", ETCHER.encode())
    program.chmod(0o755)
    installed = replace(other_writers.ETCHER, places=(str(program),))
    monkeypatch.setattr(other_writers, "WRITERS", (installed,))
    os.mkfifo(tmp_path / "close")
    with (tmp_path / "close").open("r+b", buffering=0) as close:
        yield close


@pytest.mark.slow
async def test_the_second_card_waits_until_the_writer_is_closed(etcher, tmp_path):
    left, right = (saved(tmp_path / name, plain_image()) for name in ("left.img", "right.img"))
    app, told = DeckApp(), tmp_path / "told"

    async def press(label):
        def button():
            return next((b for b in app.screen.query("Button") if b.label == label), None)

        (await until(button)).press()

    async def opens(file):
        await press("Open Etcher")
        await see(app, f"Check that it names {file.name}")
        await until(told.exists)
        pid, given = told.read_text().strip().split(" ", 1)
        told.unlink()
        assert given == str(file)
        return psutil.Process(int(pid))

    async def is_refused():
        await see(app, "balenaEtcher is still open")
        assert "Select target" not in screen_text(app)

    async with app.run_test(size=(80, 24)):
        await app.push_screen(OtherWriterScreen(parse_source(str(left))))
        first = await opens(left)
        await press("Open Etcher")
        await is_refused()
        await app.switch_screen(OtherWriterScreen(parse_source(str(right))))
        await is_refused()
        assert "The card is written" not in screen_text(app)
        etcher.write(b"\n")
        # Nobody waits for it, so it stays in the list of processes.
        await until(lambda: not first.is_running() or first.status() == psutil.STATUS_ZOMBIE)
        await press("Try again")
        await opens(right)

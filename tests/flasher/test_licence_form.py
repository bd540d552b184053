"""An image that only a browser can download."""

import gzip
import os
import webbrowser
from pathlib import Path

import pytest

from assets.catalog.boards import board_model
from assets.catalog.loading import catalog_files
from assets.core.errors import DeckError
from assets.core.events import CancelFlag, Step
from assets.files.paths import config_dir
from demos.sim.image import make_image
from flasher.flash import streamed
from flasher.source.fetch import adopt, fetch
from flasher.source.naming import parse_source
from tests.pilot import screen_text, see
from tests.support import dpudeck, until
from tui.app import DeckApp

NAME = "xilinx-kv260-dpu-v2022.1-v2.5.0.img.gz"


@pytest.fixture(scope="module")
def packed():
    return gzip.compress(make_image(board_model("kv260@2.5")), 1)


@pytest.fixture(autouse=True)
def form(serve):
    """Stands for AMD's form, and would hand a file to anyone who asked."""
    server = serve(b"never to be asked for")
    link = "https://www.xilinx.com/member/forms/download/design-license-xef.html"
    config_dir().mkdir(parents=True, exist_ok=True)
    shipped = catalog_files("boards.toml")[0].read_text()
    (config_dir() / "boards.toml").write_text(shipped.replace(link, server.url()))
    yield
    assert server.starts == []


def refusal(name="kv260@2.5"):
    with pytest.raises(DeckError) as caught:
        fetch(parse_source(name), cancel=CancelFlag())
    return caught.value


def test_the_link_is_given_and_never_asked(downloads):
    link = board_model("kv260@2.5").image.url
    run = dpudeck("fetch", "kv260@2.5", "--json")
    assert (run.status, run.result["error"]["kind"]) == (1, "licence-form")
    assert link in run.result["error"]["fix"]
    assert refusal(link).kind == "licence-form"
    with streamed(parse_source("kv260"), "", print, CancelFlag()) as download:
        assert download is None


@pytest.mark.parametrize("name", [NAME, NAME.replace(".gz", " (1).gz")])
def test_a_file_is_taken_once_it_is_whole(downloads, packed, name):
    saved, draft = Path(downloads, name), Path(downloads, f"{name}.part")
    saved.touch()
    draft.write_bytes(packed[:1000])
    assert "has not finished" in refusal().message
    draft.unlink()
    for broken in (packed[:-1000], packed[:-8] + bytes(4) + packed[-4:]):
        saved.write_bytes(broken)
        assert refusal().kind != "licence-form"
    saved.write_bytes(packed)
    events = []
    assert fetch(parse_source("kv260@2.5"), emit=events.append, cancel=CancelFlag()).path == saved
    verdict = [event for event in events if isinstance(event, Step)][-1]
    assert (verdict.state, "gzip's CRC" in verdict.detail) == ("skipped", True)
    assert refusal("kv260@3.0").kind == refusal("zcu102@2.5").kind == "licence-form"


def test_the_image_of_another_board_is_refused(tmp_path, packed):
    (tmp_path / NAME).write_bytes(packed)
    with pytest.raises(DeckError, match=r"for the KV260 \(Vitis-AI 2.5\), not the ZCU104"):
        adopt(parse_source("zcu104"), tmp_path / NAME, cancel=CancelFlag())


@pytest.mark.slow
async def test_the_wizard_opens_the_browser_and_notices_the_file(downloads, packed, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda url, **how: opened.append(url))
    app = DeckApp()
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Which board do you have?")
        assert "ZCU104" in screen_text(app)
        await pilot.press("down", "down", "down", "o")
        await see(app, "Which release")
        await pilot.press("down", "enter")
        await see(app, "Open in browser")
        await until(lambda: app.focused and app.focused.id == "open")
        assert opened == []
        await pilot.press("enter")
        assert await until(lambda: opened) == [board_model("kv260@2.5").image.url]
        Path(downloads, NAME).write_bytes(packed)
        os.utime(Path(downloads, NAME), (1, 1))
        image = await until(lambda: app.screen.journey.image)
        assert image.path.name == NAME
        await see(app, "none is published")

import contextlib

import pytest

from assets.catalog.platforms import default_platform
from demos.board.board import open_board
from demos.sim import simulated_board
from tests.pilot import screen_text, see
from tests.support import until
from tests.toolbox.zoo.lab import B2304, FACES, xmodel
from tui.app import DeckApp
from tui.destinations import DESTINATIONS
from tui.screens.home import HomeScreen
from tui.session import Session

pytestmark = pytest.mark.slow


@contextlib.asynccontextmanager
async def opened(place, session=None):
    app = DeckApp(session, DESTINATIONS[place].build())
    async with app.run_test(size=(80, 24)) as pilot:
        yield app, pilot
    assert app.crash is None


def fill(app, **values):
    for name, value in values.items():
        app.screen.query_one(f"#{name}").value = str(value)


async def test_the_toolbox_leads_to_each_tool_and_back():
    app = DeckApp(first=HomeScreen())
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Toolbox")
        assert "Tensors" not in screen_text(app)
        await pilot.press("end", "enter")
        for text in ("no list of models yet", "Check tools", "ConvThreadNumber"):
            await see(app, "Which tool do you need?")
            await pilot.press("enter")
            await see(app, text)
            await pilot.press("escape")
            await see(app, "Which tool do you need?")
            await pilot.press("down")
        await pilot.press("escape")
        await see(app, "What would you like to do?")
        await pilot.press("ctrl+p")
        await see(app, "Type to search")
        await pilot.press(*"padding", "enter")
        await see(app, "ConvThreadNumber")


async def test_open_a_list_filter_it_and_find_it_again(site):
    site.add(description="[bold]Faces[/bold]")
    site.add("pt_cloud", [], task="stereo", float_ops="700G")
    async with opened("zoo") as (app, pilot):
        await see(app, "There is no list of models yet")
        for folder, text in ((site.files, "Give a Vitis-AI"), (site.repo, "2 of 2 models")):
            await pilot.press("o")
            await see(app, "List of models")
            app.screen.query_one("Input").value = f"'{folder}' "
            await pilot.press("enter")
            await see(app, text)
        await see(app, "[bold]Faces[/bold]")
        await pilot.press("u")
        await see(app, "1 of 2 models")
        await pilot.press("u", "slash", *"stereo", "enter")
        await see(app, "Cannot be built: Xilinx publishes no build")
        assert FACES not in screen_text(app)
        fill(app, cost="5")
        await see(app, "No model fits")
        fill(app, cost="five")
        await see(app, "'five' is not a cost")
    async with opened("zoo") as (app, pilot):
        await see(app, "2 of 2 models")


async def test_build_after_accepting_the_licence_and_stop_a_build(site, lab, monkeypatch):
    monkeypatch.setenv("DPUDECK_ZOO", str(site.repo))
    site.add()
    site.add("cf_slow", ["slow"])
    site.add("pt_cloud", [])
    lab.flag("hold-slow")
    async with opened("zoo") as (app, pilot):
        await see(app, "3 of 3 models")
        await pilot.press("a", "b")
        await see(app, "Build 2 models")
        await pilot.press("f6")
        await see(app, "docker pull")
        await pilot.press("escape")
        for answer in "ny":
            await see(app, "Build 2 models")
            assert lab.calls() == []
            await pilot.press("f5")
            await see(app, "Do you accept them?")
            await pilot.press(answer)
        await until(lambda: "slow" in lab.calls("compile "))
        # The form comes back only once the build has let go of its folder, however often it
        # is stopped.
        lab.flag("hold-rm")
        for _ in range(2):
            await pilot.press("escape")
            await see(app, "Stop it?")
            await pilot.press("y")
            await until(lambda: "rm" in lab.calls("docker "))
            await see(app, "Models are being built.", timeout=10)
        lab.clear("hold-rm")
        await see(app, "Build 2 models")
        assert not list(lab.folder.glob("running-*"))
        lab.clear("hold-slow")
        lab.flag("fault-killed-slow")
        await pilot.press("f5")
        await see(app, "1 up to date, 1 failed")
        await pilot.press("escape")
        await see(app, "Build 2 models")
        lab.clear("fault-killed-slow")
        await pilot.press("f5")
        await see(app, "2 models for")
        await see(app, "1 built,")
        assert lab.calls("compile ") == ["faces", "slow", "slow", "slow"]


async def test_install_a_folder_on_the_sessions_board(tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/mine.xmodel").write_bytes(xmodel(B2304))
    async with simulated_board("u96v2") as sim:
        monkeypatch.setenv("DPUDECK_PASSWORD", sim.password)
        async with open_board(sim.ssh, shared=True) as board:
            session = Session()
            session.board = board
            async with opened("zoo", session) as (app, pilot):
                await pilot.press("i")
                await see(app, "Copy compiled models")
                fill(app, names=tmp_path / "mine")
                await pilot.press("enter")
                await see(app, "The board has the model.")
        assert (sim.root / default_platform().models.lstrip("/") / "mine/mine.xmodel").exists()


async def test_rebuild_fails_resumes_and_writes_the_card(sources, lab, card_image):
    lab.flag("fault-pfm")
    session = Session(simulated=True)
    async with opened("rebuild", session) as (app, pilot):
        await see(app, "Check tools")
        fill(app, folder=sources, free=0)
        await pilot.press("f5")
        await see(app, "The next run starts at this step")
        assert "Write a card" not in screen_text(app)
        await pilot.press("escape")
        await see(app, "Check tools")
        await pilot.press("f6")
        await see(app, "# sysroot: done already")
        await pilot.press("escape")
        await see(app, "Check tools")
        lab.clear("fault-pfm")
        await pilot.press("f5")
        await see(app, "sd_card.img is built")
        await pilot.press("n")
        await see(app, "target_vart_setup.sh")
        await pilot.press("escape")
        await see(app, "sd_card.img is built")
        await pilot.press("w")
        card = (await session.kit()).card
        await see(app, card.name)
        await pilot.press("down", "w")
        await see(app, "Erase 1 card?")
        await pilot.press("y")
        await see(app, "Next card")
        assert "Verified" in screen_text(app)
        with card.open("rb") as file:
            assert file.read(1 << 20) == card_image.read_bytes()

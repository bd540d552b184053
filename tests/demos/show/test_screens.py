"""Show mode in the app, by keyboard."""

import csv
import json
import re

import pytest

from demos.show import recent
from demos.show import tile as tiles
from demos.show.board_keeper import BoardKeeper
from demos.show.booth import load_booth
from demos.show.file import Role, ShowFile, Turn
from demos.show.logbook import Logbook
from demos.show.turns import TurnReader
from demos.sim import system
from dpudeck.show import ManageShowRequest
from tests.demos.show.booth import powered_off, programs, turn
from tests.pilot import screen_text, see
from tests.support import until
from tui.app import DeckApp
from tui.screens.show.editor import ShowEditorScreen
from tui.screens.show.start import ShowStartScreen
from tui.screens.show.view import ShowScreen
from tui.widgets.visitor_menu import VisitorMenu


@pytest.fixture(autouse=True)
def own_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def wall(booth, **options):
    return DeckApp(
        first=ShowScreen(load_booth(booth.path).plan, ManageShowRequest(booth.path), **options)
    )


async def answer(pilot, question, text=""):
    await see(pilot.app, question)
    await pilot.pause()
    await pilot.press(*text, "enter")


async def errand(pilot, name):
    await pilot.press("m")
    await see(pilot.app, name)
    menu = pilot.app.screen.query_one("OptionList")
    place = next(n for n, option in enumerate(menu.options) if name in str(option.prompt))
    await pilot.press(*["down"] * place, "enter")


@pytest.mark.slow
async def test_a_show_is_built_saved_and_run(tmp_path):
    app = DeckApp(first=ShowStartScreen())
    async with app.run_test(size=(80, 24)) as pilot:
        await answer(pilot, "Build a new show")
        await answer(pilot, "+ Add a board")
        await answer(pilot, "Address", "sim:uz3e")
        await see(app, "There is no board model 'uz3e'")
        await pilot.press("g", "tab", *"[b]", "enter")
        await answer(pilot, "Type to search", "adas")
        await answer(pilot, "1 adas_detection")
        await answer(pilot, "Type to search", "body pose")
        await see(app, "2 pose_detection")
        await pilot.press("up", "u", "enter")
        await answer(pilot, "Talking point", "2:30")
        await see(app, "could be minutes or hours")
        await pilot.press("ctrl+u", *"9m", "enter")
        await see(app, "1 pose_detection  9m")
        await pilot.press("escape")
        await see(app, "The show is not saved.")
        await pilot.press("n", "ctrl+r")
        await answer(pilot, "Save it as")
        for text in ("[b]", "Body pose", "jobs/s", "SIMULATED"):
            await see(app, text)
        await pilot.press("escape")
        await see(app, "1 board")
    demos = (Turn(demo="pose_detection", duration="9m"), "adas_detection")
    role = Role(name="[b]", address="sim:uz3eg", demos=demos)
    assert load_booth(tmp_path / "show.toml").plan == ShowFile(boards=(role,))


@pytest.mark.slow
async def test_a_file_with_a_mistake_says_where_and_can_be_mended(tmp_path):
    path = tmp_path / "a.toml"
    path.write_text('# Ours\n[[boards]]\naddress = "sim:uz3eg"\ndemos = ["ppdmo", "ppdemo"]\n')
    app = DeckApp(first=ShowStartScreen())
    async with app.run_test(size=(80, 24), notifications=True) as pilot:
        await pilot.press("o")
        await answer(pilot, "Where is the show file?", "a.toml")
        await answer(pilot, "Did you mean 'ppdemo'?")
        await see(app, "has a mistake")
        await pilot.press("e")
        await see(app, "1 ppdmo")
        await pilot.press("tab", "delete", "ctrl+s")
        await answer(pilot, "Save it as")
        await see(app, "Saved")
        await pilot.press("escape")
        await see(app, "1 board")
        await pilot.press("c")
        await see(app, "good show")
    assert path.read_text() == '# Ours\n[[boards]]\naddress = "sim:uz3eg"\ndemos = ["ppdemo"]\n'


LEFT = """
# By the door
[[boards]]  # the small one
address = "sim:u96v2"
demos = [
%s]
"""
FACES, POSE = '  # Draws a crowd\n  "facedetect",\n', '  "pose_detection",  # wave\n'
RIGHT = """
# By the bar
[[boards]]
address = "sim:uz7ev"  # on loan
%s
# Slow to start
[[boards.demos]]
demo = "segmentation"  # streets
"""
GONE = '\n# Broken\n[[boards.demos]]\ndemo = "resnet50"\n'


@pytest.mark.slow
async def test_the_editor_keeps_comments_with_their_boards_and_demos(tmp_path):
    def encoded(*parts):
        return "".join(("# Stand 4B\n", *parts)).replace("\n", "\r\n").encode("utf-8-sig")

    (path := tmp_path / "a.toml").write_bytes(encoded(LEFT % (FACES + POSE), RIGHT % GONE))
    recent.remember(path)
    app = DeckApp(first=ShowStartScreen())
    async with app.run_test(size=(80, 24), notifications=True) as pilot:
        await see(app, "2 boards")
        await pilot.press("e")
        await see(app, "2 pose_detection")
        await pilot.press("tab", "down", "u", "down", "down", "enter")
        await answer(pilot, "Type to search", "adas")
        await see(app, "3 adas_detection")
        await pilot.press("shift+tab", "down")
        await see(app, "1 resnet50")
        await pilot.press("u", "tab", "delete", "ctrl+s")
        await answer(pilot, "Save it as")
        await see(app, "Saved")
        left = LEFT % (POSE + FACES + '  "adas_detection",\n')
        assert path.read_bytes() == encoded(RIGHT % "", left)

        # An edit that was made elsewhere is replaced only after a yes.
        path.write_text("# Another's")
        await pilot.press("shift+tab", "delete", "ctrl+s")
        await answer(pilot, "Save it as")
        await see(app, "Replace it?")
        assert path.read_text() == "# Another's"
        await pilot.press("y")
        await until(lambda: path.read_bytes() == encoded(left))


async def test_a_key_that_overtakes_enter_copies_no_board_over_another():
    left = Role(address="sim:u96v2", demos=("facedetect", "resnet50"))
    right = Role(address="sim:kv260", demos=("pose_detection",))
    app = DeckApp(first=(editor := ShowEditorScreen(ShowFile(boards=(left, right)), None)))
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "2 resnet50")
        (boards := editor.query_one("#boards")).action_select()
        boards.action_cursor_down()
        assert "pose_detection" in str(editor.query_one("#demos").highlighted_option.prompt)
        await answer(pilot, "Display mode")
        await until(lambda: app.screen is editor)
        await pilot.pause()
        assert editor._plan.boards == (left, right)


async def test_a_demo_that_is_removed_while_its_form_is_prepared_stays_removed(monkeypatch):
    role = Role(address="sim:u96v2", demos=("facedetect", "resnet50"))
    app = DeckApp(first=(editor := ShowEditorScreen(ShowFile(boards=(role,)), None)))
    read = TurnReader.read

    def read_and_remove(*arguments):
        app.call_from_thread(editor.action_remove)
        return read(*arguments)

    monkeypatch.setattr(TurnReader, "read", read_and_remove)
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "2 resnet50")
        await pilot.press("tab", "enter")
        await until(lambda: not app.workers or app.screen is not editor)
        assert app.screen is editor
        assert editor._plan.boards[0].demos == ("resnet50",)


@pytest.mark.slow
async def test_a_booth_is_handed_over_and_taken_over(booth, tmp_path):
    booth.write(("sim:uz3eg", "facedetect"))
    recent.remember(booth.path)
    app = DeckApp(first=ShowStartScreen())
    async with app.run_test(size=(80, 24), notifications=True) as pilot:
        await see(app, "1 board")
        await pilot.press("h")
        await answer(pilot, "Without the key")
        await answer(pilot, "Save as")
        await answer(pilot, "It holds no key")
        await pilot.press("end", "up", "enter")
        await answer(pilot, "Where is the zip?", "booth.zip")
        await answer(pilot, "Unpack it as")
        await answer(pilot, "Took over booth.toml")
    assert (tmp_path / "booth/booth.toml").read_bytes() == booth.path.read_bytes()


@pytest.mark.slow
async def test_a_rehearsal_is_marked_before_any_board_answers(monkeypatch):
    monkeypatch.setattr(BoardKeeper, "start", lambda *_: None)
    request = ManageShowRequest(recent.rehearsal(), rehearse=True)
    app = DeckApp(first=ShowScreen(load_booth(request.file).plan, request))
    async with app.run_test(size=(80, 24)):
        await see(app, "connecting")
        await see(app, "SIMULATED")


def test_the_rehearsal_is_a_good_show():
    assert len(load_booth(recent.rehearsal()).plan.boards) == 3


@pytest.mark.slow
async def test_number_keys_switch_the_chosen_board_and_a_dead_one_rings(booth, monkeypatch):
    left, right = await booth.board("u96v2"), await booth.board()
    demos = ("facedetect", turn("pose_detection", talk="[red]Wave\x1b[2J!"))
    booth.write((left.ssh, *demos), (right.ssh, *demos))
    app, bells = wall(booth), []
    monkeypatch.setattr(app, "bell", lambda: bells.append(screen_text(app)))
    async with app.run_test(size=(80, 24)) as pilot:
        await until(lambda: screen_text(app).count("FPS") == 2)
        await see(app, "Visitors can get into 2 boards")
        await pilot.press("right", "3")
        await pilot.press("2")
        await see(app, "[red]Wave!")
        await until(lambda: "pose_detection" in programs(right))
        assert programs(left) == ["test_video_facedetect"]
        bells.clear()
        monkeypatch.setattr(tiles, "ALARM_AFTER", 6)
        await left.power_cut()
        await see(app, "NEEDS A PERSON")
        assert bells


@pytest.mark.slow
async def test_visitors_get_only_the_demos_and_the_code_opens_the_staff_view(booth, monkeypatch):
    sim = await booth.board()
    booth.write((sim.ssh, "facedetect", "pose_detection", "segmentation"), title="[b]Stand 4")
    app, bells = wall(booth, kiosk=True), []
    monkeypatch.setattr(app, "bell", lambda: bells.append(1))
    async with app.run_test(size=(80, 24)) as pilot:
        await answer(pilot, "Choose a code", "42")
        await answer(pilot, "The same again", "43")
        await answer(pilot, "The two codes differ", "42")
        await answer(pilot, "The same again", "42")
        for words in ("[b]Stand 4", "frames per second", "SIMULATED"):
            await until(lambda words=words: words in screen_text(app))
        screen = app.screen
        for key in ("escape", "ctrl+q", "ctrl+c", "ctrl+p", "f1", "m", "l", "k", "q"):
            await pilot.press(key)
            assert app.screen is screen and not app._exit, key

        for key in "3139":
            app.simulate_key(key)
        targets = screen.query_one(VisitorMenu).canvas.targets
        button = next(place for place, action in targets.items() if action == "choose(1)")
        await pilot.click(offset=(button.x + 5, button.y + 2))
        await see(app, "▶ Body pose")
        await see(app, "is running")
        assert programs(sim) == ["test_video_facedetect", "pose_detection"]
        assert not re.search("jobs|frames per|telnet|password|127.0", screen_text(app))

        await pilot.press("u", "ctrl+q")
        await answer(pilot, "The code", "41")
        await answer(pilot, "That is not the code", "42")
        await see(app, "Visitors can get into Left")
        await pilot.press("k")
        monkeypatch.setattr(tiles, "ALARM_AFTER", 2)
        await sim.power_cut()
        await see(app, "back shortly")
        await see(app, "●")
        await until(lambda: bells)
        assert "power" not in screen_text(app)
    await booth.command("--export", report := booth.path.with_suffix(".json"))
    (row,) = json.loads(report.read_text())["rows"][-1:]
    assert row["down_s"] > 0 and 0 < row["availability"] < 1
    assert [it.demo for it in Logbook(booth.path).save().of("Left").choices] == ["pose_detection"]


@pytest.mark.slow
async def test_look_swap_lock_down_export_and_shut_down(booth, tmp_path):
    old, spare = await booth.board(), await booth.board()
    booth.write((old.ssh, "facedetect"))
    app = wall(booth)

    async def done():
        await see(app, "Done.")
        assert "SIMULATED" in screen_text(app)
        await pilot.press("escape")
        await until(lambda: isinstance(app.screen, ShowScreen))

    async with app.run_test(size=(100, 30)) as pilot:
        await see(app, "FPS")
        await pilot.press("l")
        await see(app, "The screen of Left")
        await answer(pilot, "▀" * 40)
        assert len(list(tmp_path.glob("monitor-*.png"))) == 1

        await errand(pilot, "Swap a spare")
        await answer(pilot, "takes over from Left", spare.ssh)
        await done()
        await see(app, "Visitors can get into Left")
        await see(app, "FPS")

        await errand(pilot, "Lock the boards down")
        await answer(pilot, "can be undone")
        await answer(pilot, "New password", "tangerine")
        await answer(pilot, "The same again", "tangerine")
        await done()
        await until(lambda: "Visitors can" not in screen_text(app))

        await errand(pilot, "Save the day report")
        await answer(pilot, "Save as .html", "day.csv")
        await done()

        await errand(pilot, "Save the day report")
        await answer(pilot, "Save as .html", "day.csv")
        await answer(pilot, "Replace it?")
        await until(lambda: isinstance(app.screen, ShowScreen))

        await errand(pilot, "Shut all boards down")
        await see(app, "stays off")
        await pilot.press("y")
        await done()
        await see(app, "shut down")
        await powered_off(spare)
    assert system.password_matches(spare.root, "tangerine")
    rows = csv.DictReader((tmp_path / "day.csv").read_text().splitlines())
    assert [(row["demo"], row["address"], row["swapped_out"]) for row in rows] == [
        ("facedetect", old.ssh, "True"),
        ("facedetect", spare.ssh, "False"),
    ]

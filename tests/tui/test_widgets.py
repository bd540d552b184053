"""Fields, lists and logs, which many screens share."""

import asyncio

import pytest
from textual import events
from textual.widgets import OptionList

from assets.core.events import Line
from tests.pilot import screen_text, see
from tests.support import until
from tui.app import DeckApp
from tui.screens.dialogs import Choose, Confirm
from tui.screens.home import HomeScreen
from tui.screens.toolbox.running import RunScreen
from tui.screens.toolbox.tensors import TensorsScreen
from tui.session import Session
from tui.widgets.activity import Activity, LiveLog


async def test_text_longer_than_its_field_stays_in_view():
    app = DeckApp(first=TensorsScreen())
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Save as")
        app.screen.query_one("#source").value = "/a-long-folder" * 8 + "/the end.npy"
        await pilot.press("home", "end")
        await pilot.pause()
        await see(app, "/the end.npy", timeout=10)
        assert "▍" not in screen_text(app)


@pytest.mark.slow
async def test_only_the_label_of_the_focused_field_stands_out():
    app = DeckApp(first=TensorsScreen())
    async with app.run_test(size=(80, 24)) as pilot:

        def bold():
            labels = app.screen.query("Field > .label")
            return [str(label.content) for label in labels if label.styles.text_style.bold]

        for name in ("File", "Shape", "Threads"):
            await until(lambda name=name: bold() == [name], 10)
            await pilot.press("tab")


@pytest.mark.slow
async def test_a_log_follows_its_end_until_the_reader_scrolls_back():
    async def work(emit):
        return "Done."

    def say(first, last):
        for number in range(first, last + 1):
            app.screen.query_one(Activity).emit(Line(f"line {number}. " + "wide " * 40))

    app = DeckApp(first=RunScreen("Work", "Working.", work))
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Done.")
        for first in (1, 101):
            say(first, first + 99)
            await see(app, f"line {first + 99}.", timeout=10)
        log = app.screen.query_one("Log")
        app.screen.set_focus(log)
        await pilot.press("home")
        await see(app, "line 1.")
        say(201, 300)
        await until(lambda: log.line_count == 300)
        await pilot.pause()
        assert "line 1." in screen_text(app)
        await pilot.press("home", "end")
        await see(app, "line 300.")
        await until(lambda: log.is_vertical_scroll_end)
        say(301, 400)
        await see(app, "line 400.", timeout=10)


@pytest.mark.slow
@pytest.mark.parametrize("keys", [[], ["f1"], ["ctrl+p"], ["6"]])
async def test_no_width_is_too_narrow_to_survive(keys):
    app = DeckApp(Session(simulated=True))
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Which board do you have?")
        await pilot.press(*keys)
        for width in range(1, 27):
            await pilot.resize_terminal(width, 8)
    assert app.crash is None


async def test_a_page_key_does_nothing_in_a_list_that_has_no_room():
    app = DeckApp(first=HomeScreen())
    async with app.run_test(size=(80, 6)) as pilot:
        await pilot.pause()
        assert not app.focused.scrollable_content_region
        await pilot.press("pagedown", "pageup")
        assert app.focused.highlighted == 1


async def test_a_widget_that_is_being_removed_takes_neither_the_focus_nor_a_click():
    app = DeckApp(first=TensorsScreen())
    async with app.run_test(size=(80, 24)):
        await see(app, "Save as")
        screen, field = app.screen, app.screen.query("Input").last()
        place = field.region.offset
        assert screen.get_widget_and_offset_at(*place)[0] is field
        # No layout happens within a batch, as between a removal and the next frame.
        with app.batch_update():
            removal = field.remove()
            screen.set_focus(field)
            assert screen.focused is not field
            await removal
            assert screen.get_widget_and_offset_at(*place)[0] is not field


async def test_a_line_that_comes_as_its_log_is_removed_does_no_harm():
    app, log = DeckApp(first=HomeScreen()), LiveLog(max_lines=10)
    async with app.run_test(size=(80, 24)):
        await see(app, "First boot")
        await app.screen.mount(log)
        log.add(["語" * 100])
        await until(lambda: log.virtual_size.width == 200)
        await log.remove()
        log.add(["late"])
        await until(lambda: not any(worker.node is log for worker in app.workers))
    assert app.crash is None


async def test_escape_codes_in_a_field_or_a_toast_never_reach_the_terminal():
    app, name = DeckApp(first=TensorsScreen()), "a\x1b]2;title\x1b\\\n\udcff[/]語"
    async with app.run_test(size=(80, 24), notifications=True):
        await see(app, "Save as")
        app.screen.query_one("#source").value = name
        app.screen.notify("Saved \x1b[41m[/b]", title="\x1b[2JDone")
        await see(app, "a\ufffd]2;title\ufffd\\\ufffd\ufffd[/]語", timeout=10)
        await see(app, "Saved [/b]", timeout=10)
        assert "\x1b" not in screen_text(app)
        assert app.screen.query_one("#source").value == name


@pytest.mark.parametrize(("key", "question"), [("escape", "Stop it?"), ("ctrl+q", "Quit?")])
async def test_work_that_ends_withdraws_the_question_whether_to_stop_it(key, question):
    may_end = asyncio.Event()

    async def work(emit):
        await may_end.wait()
        return "Done."

    app = DeckApp(first=(screen := RunScreen("Work", "Working.", work)))
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Working.")
        await pilot.press(key)
        await see(app, question)
        may_end.set()
        await until(lambda: app.screen is screen, 10)
        await see(app, "Done.")


async def test_without_colour_only_the_focused_button_stands_out(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    app = DeckApp(first=TensorsScreen())
    async with app.run_test(size=(80, 24)):
        await see(app, "Save as")
        first, second = (button.styles for button in app.screen.query(".buttons Button"))
        assert first.background == second.background
        app.screen.query(".buttons Button").first().focus()
        await until(lambda: first.background != second.background, 10)
        assert first.color.brightness < 0.2 < 0.8 < first.background.brightness


async def test_the_palette_leaves_the_badge_in_sight_and_puts_a_name_before_a_mention():
    app = DeckApp(Session(simulated=True), first=HomeScreen())
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press("ctrl+p")
        await see(app, "Type to search")
        assert "SIMULATED" in screen_text(app)
        await pilot.press(*"tens", "enter")
        await see(app, "ConvThreadNumber", timeout=10)


async def test_a_click_on_a_row_that_has_just_gone_chooses_nothing():
    app, chosen = DeckApp(first=HomeScreen()), []
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "First boot")
        app.push_screen(Choose("Which?", "", ["first", "second"]), chosen.append)
        await see(app, "second")
        rows = app.screen.query_one(OptionList)
        x, y = rows.content_region.translate((0, 1)).offset
        style = app.screen.get_style_at(x, y)
        assert style.meta["option"] == 1
        rows.post_message(events.Click(rows, 0, 1, 0, 0, 1, False, False, False, style=style))
        rows.remove_option_at_index(1)
        await pilot.pause()
        assert chosen == []
        await pilot.click(offset=(x, y - 1))
        await until(lambda: chosen == [0])


async def test_a_key_that_comes_before_its_dialog_is_built_does_not_answer_it():
    app, answers = DeckApp(first=HomeScreen()), []
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "First boot")
        app.push_screen(question := Confirm("Erase?", "", "Erase", danger=True), answers.append)
        assert not await app.run_action("dismiss(True)", question)
        assert not await app.run_action("screen.dismiss(True)", app.screen_stack[1])
        await see(app, "Erase (y)")
        assert answers == []
        await pilot.press("y")
        await until(lambda: answers == [True])

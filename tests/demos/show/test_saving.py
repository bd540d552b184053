"""Saving an edited show keeps its file's comments, each with its own board or demo."""

import itertools
import random
import re
from dataclasses import dataclass, field

import pytest

from assets.core.errors import DeckError
from assets.files.tomlfile import read_toml
from demos.show import saving
from demos.show.file import Origin, Role, ShowFile, Turn
from demos.show.saving import save_show

WORDS = ["", "plain", 'a "b" # c', "[[boards]]\n# d", "é\x1b\x7f\u2028\\", "x, y]"]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16"]


@dataclass
class Entry:
    """A board or a demo. Its name is in no other's text, and its comments quote that name."""

    name: str
    words: str = ""
    demos: list = field(default_factory=list)
    index: int | None = None
    above: bool = False
    beside: bool = False
    inside: bool = False


class Writer:
    """Writes a show in a random one of the ways that a person might."""

    def __init__(self, seed):
        self.dice, self._numbers = random.Random(seed), itertools.count()

    def maybe(self):
        return self.dice.random() < 0.5

    def demo(self):
        return Entry(f"demo{next(self._numbers)}")

    def board(self):
        demos = [self.demo() for _ in range(self.dice.randint(1, 4))]
        return Entry(f"board{next(self._numbers)}", demos=demos)

    def comment(self, entry, kind):
        setattr(entry, kind, wanted := self.maybe())
        if not wanted:
            return ""
        text = f'# {kind}_{entry.name}, it\'s "[x]" {{'
        return f"  {text}" if kind == "beside" else f"{text}\n"

    def value(self, entry):
        if entry.demos:
            return f'{{ address = "{entry.name}", demos = {self.array(entry.demos)} }}'
        spellings = ('"{}"', "'{}'", '{{ demo = "{}" }}', '{{demo="{}"}}')
        return self.dice.choice(spellings).format(entry.name)

    def array(self, entries):
        if self.dice.random() < 0.3:
            return f"[{', '.join(map(self.value, entries))}]"
        lines = [
            f"{self.comment(entry, 'above')}  {self.value(entry)}"
            f"{'' if entry is entries[-1] and self.maybe() else ','}"
            f"{self.comment(entry, 'beside')}\n"
            for entry in entries
        ]
        return f"[\n{''.join(lines)}]"

    def table(self, entry):
        header, key = ("boards", "address") if entry.demos else ("boards.demos", "demo")
        text = self.dice.choice(["", "\n", "\n\n"]) + self.comment(entry, "above")
        text += f"[[{header}]]\n{self.comment(entry, 'inside')}"
        text += f'{key} = "{entry.name}"{"" if entry.demos else self.comment(entry, "beside")}\n'
        if entry.demos and self.maybe():
            return f"{text}demos = {self.array(entry.demos)}\n"
        return text + "".join(map(self.table, entry.demos))

    def file(self, boards):
        top = "# Our stand\n" + self.dice.choice(["\n", "resume = true\n", "\nformat = 1\n\n"])
        if self.dice.random() < 0.3:
            return f"{top}boards = {self.array(boards)}\n\n# The end\n"
        return top + "".join(map(self.table, boards)) + "\n# The end\n"

    def edit(self, boards):
        entries = self.dice.choice([boards, *(board.demos for board in boards)])
        place = self.dice.randrange(len(entries))
        match self.dice.choice(["add", "remove", "raise", "change"]):
            case "add":
                entries.append(self.board() if entries is boards else self.demo())
            case "remove" if len(entries) > 1:
                del entries[place]
            case "raise" if place:
                entries.insert(place - 1, entries.pop(place))
            case "change":
                entries[place].words = self.dice.choice(WORDS)


def plan_of(boards, title=""):
    roles = (
        Role(name=board.words, address=board.name, demos=()).with_turns(
            [Turn(demo=demo.name, talk=demo.words) for demo in board.demos]
        )
        for board in boards
    )
    return ShowFile(title=title, boards=tuple(roles))


def origins(entries):
    return tuple(Origin(entry.index, origins(entry.demos)) for entry in entries)


def note_places(entries):
    for index, entry in enumerate(entries):
        entry.index = index
        note_places(entry.demos)


def names_and_comments(entries):
    for entry in entries:
        yield from (f"{kind}_{entry.name}" for kind in ("above", "inside") if getattr(entry, kind))
        yield entry.name
        yield from names_and_comments(entry.demos)
        if entry.beside:
            yield f"beside_{entry.name}"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(0, 200, 25))
def test_comments_follow_their_boards_and_demos_through_any_edits(tmp_path, seed):
    path = tmp_path / "show.toml"
    for writer in map(Writer, range(seed, seed + 25)):
        boards = [writer.board() for _ in range(writer.dice.randint(1, 3))]
        end, encoding = writer.dice.choice(["\n", "\r\n", "\r"]), writer.dice.choice(ENCODINGS)
        data = writer.file(boards).replace("\n", end).encode(encoding)
        assert save_show(path, plan_of(boards), data) == data
        for _ in range(3):
            note_places(boards)
            for _ in range(writer.dice.randint(1, 5)):
                writer.edit(boards)
            plan = plan_of(boards, writer.dice.choice(WORDS))
            data = save_show(path, plan, data, origins(boards))

            saved = read_toml(path, ShowFile)
            assert [role.with_turns(role.turns) for role in saved.boards] == list(plan.boards)
            assert saved.title == plan.title
            text = data.decode(encoding)
            assert text.encode(encoding) == data == path.read_bytes()
            assert set(re.findall(r"\r\n?|\n", text)) == {end}
            assert text.startswith(f"# Our stand{end}") and text.endswith(f"# The end{end}")
            assert re.findall(r"\w*(?:board|demo)\d+", text) == list(names_and_comments(boards))
            for line, name in re.findall(r"([^\r\n]*)# beside_(demo\d+)", text):
                assert name in line


def edited(tmp_path, text, plan, *origins):
    return save_show(tmp_path / "show.toml", plan, text.encode(), origins).decode()


def test_keys_come_and_go_in_their_usual_places_and_leave_their_comments(tmp_path):
    text = '# Ours\n[[boards]]\naddress = "a"  # left\nmode = "1x1"  # old screen\ndemos = ["x"]\n'
    plan = ShowFile(title="T", boards=(Role(name="A", address="b", duration=9, demos=("x",)),))
    assert edited(tmp_path, text, plan) == (
        '# Ours\ntitle = "T"\n[[boards]]\nname = "A"\naddress = "b"  # left\nduration = 9\n'
        '# old screen\ndemos = ["x"]\n'
    )


def test_a_comment_below_a_board_stays_with_it(tmp_path):
    a = '[[boards]]\naddress = "a"\ndemos = ["x"]\n# mode = "1x1"\n'
    b = '# ---- The bar ----\n\n[[boards]]\naddress = "b"\ndemos = ["x"]\n'
    top, demos = "# Ours\n\n# watchdog = true\n\n", (Origin(0),)
    plan = ShowFile(boards=tuple(Role(address=name, demos=("x",)) for name in "ba"))
    saved = edited(tmp_path, f"{top}{a}\n{b}", plan, Origin(1, demos), Origin(0, demos))
    assert saved == f"{top}{b}\n{a}"


def test_two_turns_of_one_demo_keep_their_own_comments(tmp_path):
    text = '[[boards]]\naddress = "a"\ndemos = [  # all day\n  "x",  # first\n  "x"  # second\n]\n'
    plan = ShowFile(boards=(Role(address="a", demos=("x",)),))
    saved = edited(tmp_path, text, plan, Origin(0, (Origin(1),)))
    assert saved.endswith('demos = [  # all day\n  "x",  # second\n]\n')


@pytest.mark.parametrize("text", ["# Ours", "# Ours\nboards = []", "# Ours\n[[boards]]\n%s"])
def test_an_unfinished_file_gets_its_first_board_or_demo(tmp_path, text):
    plan = ShowFile(boards=(Role(address="a", demos=("x", Turn(demo="y", source=0))),))
    saved = edited(tmp_path, text.replace("%s", 'address = "a"\ndemos = []'), plan)
    assert saved.startswith("# Ours\n") and read_toml(tmp_path / "show.toml", ShowFile) == plan


@pytest.mark.parametrize("draft", ['title = "Another"', "title = ", "unknown = 1"])
def test_what_would_not_read_back_is_not_written(tmp_path, monkeypatch, draft):
    monkeypatch.setattr(saving, "_edit_file", lambda *_: draft)
    with pytest.raises(DeckError, match="is not saved"):
        edited(tmp_path, "", ShowFile(title="Ours"))
    assert not (tmp_path / "show.toml").exists()

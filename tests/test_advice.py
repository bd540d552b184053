"""Every command that a message, a help text or a catalogue names can be typed as it stands."""

import ast
import re
import shlex
import tomllib
from pathlib import Path

import click
import pytest

from tests.released.surface import commands
from tui.cli.main import COMMANDS, dpudeck

CHECKOUT = Path(__file__).parents[1]
PACKAGES = ("assets", "demos", "dpudeck", "flasher", "toolbox", "tui", "webui")
# Stands for what an f-string fills in.
VALUE = "VALUE"
# Commands that need one of two options, which click does not know.
EITHER = {"flash": {"--to", "--to-file"}, "zoo build": {"--arch", "--board"}}
# In quotes, or from a colon or the start of a line to its end. The second may be prose.
QUOTED = re.compile(r"(?i:(run) )?['`]dpudeck ([^'`]+)['`]")
UNQUOTED = re.compile(r"(?:^|: ) *dpudeck ([a-z]+(?:| .*[^.\n]))$", re.MULTILINE)


def strings_in_code(node):
    match node:
        case ast.Constant(str(text)):
            yield text
        case ast.JoinedStr(parts):
            yield "".join(part.value if isinstance(part, ast.Constant) else VALUE for part in parts)
        case ast.Call(ast.Name("command_line"), words):
            yield " ".join(next(strings_in_code(word), VALUE) for word in words)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from strings_in_code(child)


def strings_in_table(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings_in_table(each)


@pytest.fixture(scope="module")
def texts():
    """Each string of the product, with its file."""
    readers = {
        ".py": lambda text: strings_in_code(ast.parse(text)),
        ".toml": lambda text: strings_in_table(tomllib.loads(text)),
    }
    return [
        (path.relative_to(CHECKOUT).as_posix(), text)
        for package in PACKAGES
        for path in sorted((CHECKOUT / package).rglob("*"))
        if path.suffix in readers
        for text in readers[path.suffix](path.read_text("utf-8"))
    ]


def named_in(text):
    """Each command line, and whether the reader is told to run it."""
    for run, line in QUOTED.findall(text):
        yield line, bool(run)
    for line in UNQUOTED.findall(text):
        if line.split()[0] in COMMANDS or " --" in line:
            yield line, True


def check(line, to_run):
    """A command's name alone need not be complete, unless the reader is to run it."""
    command, path, words = dpudeck, [], shlex.split(line.partition(" | ")[0])
    while words and isinstance(command, click.Group) and not words[0].startswith("-"):
        path.append(words.pop(0))
        if not (command := command.get_command(click.Context(command), path[-1])):
            raise click.UsageError("No such subcommand.")
    given, extra, _ = command.make_parser(click.Context(command)).parse_args(list(words))
    # An f-string may end in options of its own making.
    if words[-1:] == [VALUE] and extra == [VALUE]:
        return
    if extra:
        raise click.UsageError("Too many arguments.")
    if not (words or to_run) or "--help" in words:
        return
    for param in command.params:
        if param.required and not isinstance(given.get(param.name), str | list | tuple):
            raise click.MissingParameter(param=param)
    either = EITHER.get(" ".join(path))
    if either and not either & set(words):
        raise click.UsageError(f"It needs one of {sorted(either)}.")


def mistakes(text):
    for line, to_run in named_in(text):
        try:
            check(line, to_run)
        except click.UsageError as error:
            yield f"dpudeck {line}: {error.format_message()}"


@pytest.mark.slow
def test_every_command_that_is_named_exists_and_is_complete(texts):
    assert sum(1 for _, text in texts for _ in named_in(text)) > 100
    wrong = [f"{file}: {mistake}" for file, text in texts for mistake in mistakes(text)]
    assert not wrong, "\n".join(wrong)


def test_every_option_that_a_sentence_names_exists(texts):
    known = {"--help", *(option for options in commands().values() for option in options)}
    wrong = [
        f"{file}: {option}"
        for file, text in texts
        if re.match(r"[A-Z].* .*\.$", text)
        # What stands in quotes may be another program's.
        for option in re.findall(r" (--[a-z][a-z0-9-]*)", re.sub(r" ['`].*?['`]", "", text))
        if option not in known
    ]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("""fix = "See 'dpudeck board'." """, "no command 'board'"),
        ("""fix = f"Try 'dpudeck zoo compile {name}'." """, "No such subcommand"),
        ("""say(f"Next: dpudeck boards --address {board}")""", "No such option"),
        ("""command_line("dpudeck", "boards", "--save")""", "requires an argument"),
        ("""fix = "Try 'dpudeck doctor now'." """, "Too many"),
        ("""fix = "Run 'dpudeck zoo install'." """, "Missing"),
        ("""fix = "Try 'dpudeck run --detach'." """, "Missing"),
        ("""fix = f"Try 'dpudeck zoo build {name}'." """, "needs one of"),
    ],
)
def test_wrong_advice_is_found(code, cause):
    (text,) = strings_in_code(ast.parse(code))
    (mistake,) = mistakes(text)
    assert cause in mistake


@pytest.mark.slow
def test_only_a_boards_row_tells_of_its_buttons_switches_and_sockets(texts):
    parts = re.compile(r"power (button|switch)|its button|boot switch|active adapter")
    # The wizard's step and its drawing go by the row, and so does the show's word on resuming.
    by_row = r"assets/catalog/(advice|boards)\.|demos/(sim/|show/controller)|tui/screens/wizard/"
    wrong = [
        f"{file}: {text}"
        for file, text in texts
        if parts.search(text) and not re.match(by_row, file)
    ]
    assert not wrong, "\n".join(wrong)

"""The form of the verbs, and that both front ends reach every field of every request."""

import ast
import importlib
import inspect
import json
import pkgutil
import typing
from pathlib import Path

import click
import msgspec
import pytest

import dpudeck
from assets.core.asking import Asker
from assets.core.events import Emit, Event
from dpudeck.verb import Request, Result
from tui.cli.main import dpudeck as root_command

TUI = Path(__file__).parents[1] / "tui"
MODULES = [
    importlib.import_module(found.name)
    for found in pkgutil.walk_packages(dpudeck.__path__, "dpudeck.")
]
REQUESTS = {kind.__name__: kind for kind in Request.__subclasses__()}
VERBS = {
    function.__annotations__["request"].__name__: function
    for module in MODULES
    for name, function in vars(module).items()
    if inspect.iscoroutinefunction(function)
    and not name.startswith("_")
    and list(function.__annotations__)[:1] == ["request"]
}
# What a front end leaves out on purpose, and why.
NOT_IN_THE_APP = {}
NOT_ON_THE_COMMAND_LINE = {}


def given_by_name(files):
    """For each request that these files make, the fields that they give it."""
    given = {}
    for file in files:
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            called = isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2]
            if called in REQUESTS:
                assert not node.args, f"{file} must name the fields of {called}"
                given.setdefault(called, set()).update(word.arg for word in node.keywords)
    return given


def given_by_options(command):
    """For each request that `reporting` makes, the options and arguments of its command."""
    given = {}
    if request := command.callback.__annotations__.get("request"):
        given[request.__name__] = {param.name for param in command.params}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            given |= given_by_options(command.get_command(context, name))
    return given


def not_reached(given):
    missing = set()
    for name, request in REQUESTS.items():
        if name not in given:
            missing.add(name)
        else:
            missing |= {f"{name}.{each}" for each in {*request.__struct_fields__} - given[name]}
    return missing


def test_the_command_line_reaches_every_field():
    given = given_by_name(TUI.glob("cli/*.py")) | given_by_options(root_command)
    assert not_reached(given) == set(NOT_ON_THE_COMMAND_LINE)


def test_the_app_reaches_every_field():
    given = given_by_name(file for file in TUI.rglob("*.py") if file.parent.name != "cli")
    assert not_reached(given) == set(NOT_IN_THE_APP)


@pytest.mark.parametrize("name", REQUESTS)
def test_each_request_has_one_verb_of_the_usual_form(name):
    hints = typing.get_type_hints(VERBS[name])
    assert issubclass(hints.pop("return"), Result)
    assert hints == {"request": REQUESTS[name], "emit": Emit, "asker": Asker}


def events(kind=Event):
    return [each for child in kind.__subclasses__() for each in (child, *events(child))]


@pytest.mark.parametrize("kind", [*REQUESTS.values(), *events()], ids=lambda kind: kind.__name__)
def test_requests_results_and_events_are_plain_data(kind):
    def as_text_or_table(custom):
        assert custom is object or custom.__name__ in ("Path", "DeckError"), custom
        return {"title": custom.__name__}

    assert json.dumps(msgspec.json.schema(kind, schema_hook=as_text_or_table))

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


def descendants(kind):
    return [each for child in kind.__subclasses__() for each in (child, *descendants(child))]


REQUESTS = {kind.__name__: kind for kind in descendants(Request) if not kind.__subclasses__()}
VERBS = {
    function.__annotations__["request"].__name__: function
    for module in MODULES
    for name, function in vars(module).items()
    if inspect.iscoroutinefunction(function)
    and not name.startswith("_")
    and list(function.__annotations__)[:1] == ["request"]
}
# What a front end leaves out on purpose, and why.
NOT_IN_THE_APP = {
    "CardsRequest": "the picker watches the drives as they come and go",
    "ListBoardsRequest": "the picker watches the ports as they come and go",
    "SetupRequest.install_pynq": "the app asks, when a board needs it",
    "FetchRequest.checksum": "the form's checksum is in the source",
    "VerifyRequest.checksum": "the form's checksum is in the source",
    "FlashRequest.checksum": "the form's checksum is in the source",
    "DemosRequest.words": "the menu filters as one types",
    "BenchRequest.all_models": "each model has a tick of its own",
    "BenchRequest.output": "the figures are exported once they are seen",
    "ManageShowRequest.seconds": "the staff view watches until it is left",
    "BenchRequest.show": "the figures are exported once they are seen",
    "ManageShowRequest.cards": "the app writes packed files, which no board boots",
    "WatchPictureRequest.large": "a terminal has too few cells",
    "WatchShowPictureRequest.large": "a terminal has too few cells",
    "ShellRequest.stream": "there is no pipe",
    "ZooBuildRequest.all_models": "one key ticks them all",
    "ZooListRequest.dry_run": "the list is fetched only when the user asks",
}
NOT_ON_THE_COMMAND_LINE = {
    "PrepareFileRequest": "a script gives --to-file",
    "OpenWriterRequest": "a script gives --to-file",
    "DiscardCopyRequest": "a script gives --to-file",
    "SetupRequest.again": "the command always repeats every step",
    "BundleRequest.no_board": "a command falls back on the board used last",
    "ExplainRequest.text": "pasted text comes on standard input",
    "WatchPictureRequest": "--web has the browser's front end watch",
    "WatchShowPictureRequest": "--web has the browser's front end watch",
    "ChooseDemoRequest": "it acts on the show that this process plays",
    "LookAtShowRequest": "it acts on the show that this process plays",
    "ShowLogRequest": "it acts on the show that this process plays",
    "SaveShowRequest": "a text editor saves a show file",
}


def replaced_in(function):
    """Yields the type of a function's `request`, with the fields that it replaces in that."""
    types = {argument.arg: argument.annotation for argument in function.args.args}
    for node in ast.walk(function):
        if isinstance(node, ast.Call) and ast.unparse(node).startswith("replace(request,"):
            name = ast.unparse(types["request"]).rpartition(".")[2]
            yield name, [word.arg for word in node.keywords]


def given_by_name(files):
    """For each request that these files make, the fields that they give it."""
    given = {}
    for file in files:
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            called = isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2]
            if called in REQUESTS:
                assert not node.args, f"{file} must name the fields of {called}"
                given.setdefault(called, set()).update(word.arg for word in node.keywords)
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                for name, fields in replaced_in(node):
                    given.setdefault(name, set()).update(fields)
    return given


def given_by_options(command):
    """Yields each request that `reporting` makes, with the options and arguments of its command."""
    if request := command.callback.__annotations__.get("request"):
        yield request.__name__, [param.name for param in command.params]
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from given_by_options(command.get_command(context, name))


def not_reached(given):
    missing = set()
    for name, request in REQUESTS.items():
        if name not in given:
            missing.add(name)
        else:
            missing |= {f"{name}.{each}" for each in {*request.__struct_fields__} - given[name]}
    return missing


def test_the_command_line_reaches_every_field():
    given = given_by_name(TUI.glob("cli/*.py"))
    for name, fields in given_by_options(root_command):
        given.setdefault(name, set()).update(fields)
    assert not_reached(given) == set(NOT_ON_THE_COMMAND_LINE)


def test_the_app_reaches_every_field():
    given = given_by_name(file for file in TUI.rglob("*.py") if file.parent.name != "cli")
    assert not_reached(given) == set(NOT_IN_THE_APP)


def test_every_verb_takes_a_request():
    assert set(VERBS) == set(REQUESTS)


@pytest.mark.parametrize("name", REQUESTS)
def test_each_request_has_one_verb_of_the_usual_form(name):
    hints = typing.get_type_hints(VERBS[name])
    assert issubclass(hints.pop("return"), Result)
    assert hints == {"request": REQUESTS[name], "emit": Emit, "asker": Asker}


@pytest.mark.parametrize("kind", [*REQUESTS.values(), *descendants(Event)], ids=repr)
def test_requests_results_and_events_are_plain_data(kind):
    def as_text_or_table(custom):
        assert custom is object or custom.__name__ in ("Path", "DeckError"), custom
        return {"title": custom.__name__}

    assert json.dumps(msgspec.json.schema(kind, schema_hook=as_text_or_table))

"""All that 0.1.0 and 0.2.0 offered and stored is still there. Only additions may differ."""

import importlib
import json
import pkgutil
from pathlib import Path

import msgspec
import pytest

from assets.core.events import Event
from assets.files.store import Store
from demos.show.booth import load_booth
from demos.sim import simulated_board
from tests.released import surface
from tests.support import dpudeck

STORED = Path(__file__).with_name("stored")
RELEASED = json.loads(Path(__file__).with_name("surface.json").read_text("utf-8"))
# They did nothing. CHANGELOG.md has the upgrade step.
WITHDRAWN = {
    "verify": ["--allow-fixed", "--allow-large", "--yes", "-y"],
    "backup": ["--allow-fixed", "--allow-large"],
    "zoo install": ["--repo"],
}
READERS = {
    "benchmarks.json": "demos.bench.records:_History",
    "boards.json": "demos.link.saved:Book",
    "built.json": "toolbox.zoo.model_store:_Record",
    "entry.json": "assets.net.cache:CacheEntry",
    "licences.json": "toolbox.zoo.container:_Accepted",
    "partial.json": "assets.net.download:Partial",
    "progress.json": "toolbox.rebuild:_Record",
    "seen-models.json": "demos.run.choice:_SeenModels",
    "settings.json": "tui.session:Settings",
    "shows.json": "demos.show.recent:RecentShows",
    "zoo.json": "tui.screens.toolbox.zoo:_Remembered",
}


def lost(then, now, where=""):
    """The places where `now` lacks what `then` had. A null in `then` may have become anything."""
    if isinstance(then, list) and isinstance(now, list):
        then, now = dict(enumerate(then)), dict(enumerate(now))
    if not (isinstance(then, dict) and isinstance(now, dict)):
        return [] if then in (None, now) else [f"{where}: {then!r} is now {now!r}"]
    missing = [f"{where}/{name} is gone" for name in then if name not in now]
    shared = [name for name in then if name in now]
    return missing + [p for name in shared for p in lost(then[name], now[name], f"{where}/{name}")]


def test_a_loss_is_told_from_an_addition():
    assert lost({"a": {"b": 1}, "c": None}, {"a": {"b": 1, "new": 2}, "c": 3}) == []
    assert lost({"a": {"b": 1, "c": [2]}}, {"a": {"c": [3]}}) == [
        "/a/b is gone",
        "/a/c/0: 2 is now 3",
    ]


def test_commands_and_flags():
    gone = [f"/dpudeck {name}/{flag} is gone" for name in WITHDRAWN for flag in WITHDRAWN[name]]
    assert sorted(lost(RELEASED["commands"], surface.commands())) == sorted(gone)


def test_events_and_their_fields():
    for module in ("demos.show.controller", "demos.bench.records", "demos.link.console"):
        importlib.import_module(module)
    surface.commands()
    now = {e.EVENT: dict.fromkeys(e.__struct_fields__, True) for e in Event.__subclasses__()}
    assert len(RELEASED["events"]) == 9
    assert lost(RELEASED["events"], now) == []


@pytest.mark.slow
async def test_results_exit_statuses_and_the_simulator(tmp_path):
    async with simulated_board() as sim:
        assert lost(RELEASED["simulator"], surface.simulator(sim)) == []
        assert lost(RELEASED["results"], await surface.results(sim, tmp_path)) == []
    faults = dpudeck("sim", "--list-faults", "--json").result["faults"]
    assert lost(RELEASED["faults"], {fault["name"]: True for fault in faults}) == []


@pytest.mark.parametrize("name", READERS)
def test_a_stored_file_opens_whole(name):
    opened = Store(STORED / name, pkgutil.resolve_name(READERS[name])).load()
    saved_again = json.loads(msgspec.json.encode(opened))
    assert lost(json.loads((STORED / name).read_bytes()), saved_again) == []


def test_a_stored_show_opens_whole():
    show = load_booth(STORED / "rehearsal.toml").plan
    assert [(role.label, len(role.turns)) for role in show.boards] == [
        ("Left", 2),
        ("Middle", 3),
        ("Right", 2),
    ]

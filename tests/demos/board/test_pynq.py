"""Giving a simulated Ubuntu card its DPU."""

import asyncio
import contextlib
import shutil

import pytest

from assets.core.asking import NOBODY, Nobody
from assets.core.errors import DeckError
from assets.core.events import Step
from demos.agent.tasks.pynq_progress import LOG
from demos.board import pynq
from demos.sim import simulated_board, system
from demos.sim.system.programs.board import VENV_PACKAGES
from demos.sim.system.programs.installer import RUNS
from demos.sim.system.tree import Tree
from demos.sim.system.ubuntu import PYNQ_KIT
from dpudeck.setup import SetupRequest, setup
from tests.demos.rig import command
from tests.support import until

pytestmark = pytest.mark.slow


class Agreeing(Nobody):
    def __init__(self):
        self.asked = []

    async def confirm(self, confirmation):
        self.asked.append(str(confirmation))


@contextlib.asynccontextmanager
async def ubuntu(monkeypatch, faults, model="kr260"):
    async with simulated_board(model, faults.split()) as sim:
        system.set_password(sim.root, sim.password)
        system.tune(sim.root, pace=0)
        monkeypatch.setenv("DPUDECK_PASSWORD", sim.password)
        yield sim


async def set_up(sim, asker=NOBODY, events=None):
    """Returns each step's last state and words."""
    events = [] if events is None else events
    await setup(SetupRequest(boards=(sim.ssh,)), events.append, asker)
    return {it.name: f"{it.state}: {it.detail}" for it in events if isinstance(it, Step)}


async def failure(*given, **more):
    with pytest.raises(DeckError) as caught:
        await set_up(*given, **more)
    return caught.value


def installs(sim):
    record = Tree(sim.root) / RUNS
    return record.read_text().split() if record.exists() else []


def jupyter_is_enabled(sim):
    return any(sim.root.glob("etc/systemd/system/*.wants/jupyter*"))


def jupyter_listens(sim):
    return f":{9090:04X} " in (sim.root / "proc/net/tcp").read_text()


async def test_after_a_yes_it_outlasts_the_known_faults_its_laptop_and_its_link(monkeypatch):
    faults = "new-card apt-locked wrong-clock no-internet install-stalls"
    async with ubuntu(monkeypatch, faults, "kv260@ubuntu") as sim:
        error = (await command(sim, "setup")).result["error"]
        assert error["kind"] == "no-runtime" and "--install-pynq" in error["fix"]
        error = (await command(sim, "setup", "--install-pynq")).result["error"]
        assert error["kind"] == "no-network" and not (Tree(sim.root) / LOG).exists()
        await sim.clear("no-internet")
        person, first, second = Agreeing(), [], []
        leaving = asyncio.create_task(set_up(sim, person, first))
        await until(lambda: "the overlays" in repr(first) or leaving.done())
        leaving.cancel()
        with pytest.raises(asyncio.CancelledError):
            await leaving
        following = asyncio.create_task(set_up(sim, person, second))
        await until(lambda: "the overlays" in repr(second) or following.done())
        await sim.inject("ssh-drop")
        await until(lambda: Step("Link", "done", "back") in second or following.done())
        await sim.clear("install-stalls")
        steps = await following
        assert "ran on the DPU" in steps["Inference"] and "done: off" in steps["JupyterLab"]
        assert installs(sim) == ["KV260"] and system.runs(sim.root)
        assert not jupyter_listens(sim) and not jupyter_is_enabled(sim)
        (question,) = person.asked
        assert all(word in question for word in ("25 minutes", "PPA", "purges vitis-ai-runtime"))


async def test_a_reboot_and_a_failure_are_named_and_leave_jupyter_off(monkeypatch):
    async with ubuntu(monkeypatch, "new-card install-stalls install-fails") as sim:
        events = []
        following = asyncio.create_task(failure(sim, Agreeing(), events))
        await until(lambda: "the overlays" in repr(events) or following.done())
        await sim.inject("reset")
        error = await following
        assert "reboot while installing the overlays" in error.message and LOG in error.fix
        await sim.settled()
        assert jupyter_is_enabled(sim) and not jupyter_listens(sim)
        await sim.clear("install-stalls")
        error = await failure(sim, Agreeing())
        assert error.kind == "install-failed" and "bdist_wheel" in error.message
        assert "python3-wheel" in error.fix and LOG in error.fix
        assert not jupyter_is_enabled(sim)
        # Had it failed a little later, the overlay would be there, and no model.
        overlay = f"{VENV_PACKAGES}/pynq_dpu"
        tree, no_models = Tree(sim.root), shutil.ignore_patterns("notebooks")
        shutil.copytree(tree / f"{PYNQ_KIT}{overlay}", tree / overlay, ignore=no_models)
        error = await failure(sim)
        assert error.kind == "no-inference" and "--install-pynq" in error.fix


async def test_numpy_2_is_mended_alone_and_only_an_inference_is_success(monkeypatch):
    async with ubuntu(monkeypatch, "numpy-2 load-fails") as sim:
        person = Agreeing()
        assert (await failure(sim, person)).kind == "load-failed"
        assert "numpy 1.26.4" in person.asked[0] and not installs(sim)
        # The owner's own JupyterLab stays.
        assert jupyter_listens(sim)
        assert (await failure(sim)).kind == "load-failed"


async def test_it_does_not_start_where_it_cannot_work(monkeypatch):
    async with ubuntu(monkeypatch, "new-card apps-too", "kv260@ubuntu") as sim:
        await command(sim, "shell", "-c", "xmutil unloadapp; xmutil loadapp kv260-smartcam")
        error = await failure(sim, Agreeing())
        assert error.kind == "design-in-use" and "kv260-smartcam" in error.message
        person, tree = Agreeing(), Tree(sim.root)
        monkeypatch.setattr(pynq, "NEEDED_BYTES", 1 << 60)
        assert (await failure(sim, person)).kind == "board-full"
        release = (tree / "/etc/os-release").read_text()
        tree.write("/etc/os-release", release.replace("22.04", "24.04"))
        assert "22.04, not 24.04" in (await failure(sim, person)).message
        assert not person.asked and not (tree / LOG).exists()

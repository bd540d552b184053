import asyncio
import gc
import os
import time
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from assets.system import clock
from tests.rig.warm import WarmPython

pytest_plugins = ["tests.rig.fixtures"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Keeps the garbage collector from searching every imported module, over and over."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def warm_boards():
    """Forks each board that a test starts itself. One that a command starts is started afresh."""
    boards, start_afresh = WarmPython("demos.sim.serve"), asyncio.create_subprocess_exec

    async def start(*words, **options):
        if words[-2:] == ("-m", "demos.sim.serve"):
            env = dict(os.environ)
            return await boards.spawn(words[-2:], options["stderr"], options["limit"], env)
        return await start_afresh(*words, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(asyncio, "create_subprocess_exec", start)
        yield


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch):
    """No test reads or writes the real settings, cache or state."""
    home = tmp_path_factory.mktemp("home")
    for name in ("CONFIG", "CACHE", "STATE", "DATA"):
        monkeypatch.setenv(f"XDG_{name}_HOME", str(home / name.lower()))
    monkeypatch.setenv("HOME", str(home))
    for name in ("DBUS_SESSION_BUS_ADDRESS", "WSL_DISTRO_NAME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("DPUDECK_PASSWORD", "DPUDECK_BOARD", "SSH_AUTH_SOCK", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def sleeping_laptop(monkeypatch):
    """`sleep(seconds)` makes the system's clock jump, as it has when a laptop wakes."""
    laptop = SimpleNamespace(slept=0)
    laptop.sleep = lambda seconds: setattr(laptop, "slept", laptop.slept + seconds)
    monkeypatch.setattr(clock, "now", clock.Clock(lambda: time.monotonic() + laptop.slept).now)
    return laptop


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI installs every tool and runs as root, so there a skip is a hole in the suite."""
    report = yield
    if report.skipped and os.environ.get("DPUDECK_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped where nothing may be: {report.longrepr}"
    return report

"""Each of the simulator's faults is a no-go, a warning, or harmless for a stated reason."""

import os
import re
import signal

import pytest
from msgspec.structs import replace

from assets.core.errors import DeckError
from assets.core.events import ignore
from demos.board import inference
from demos.board.facts import Query
from demos.board.setup import check_image
from demos.doctor import examine as examining
from demos.doctor import verdicts
from demos.doctor.examine import examine, verdict
from demos.run.choice import Choice
from demos.run.runner import Runner
from demos.run.watch import BoardLost
from demos.sim import system
from demos.sim.faults import all_faults
from demos.sim.system.programs.runtime import STUCK, USED
from demos.sim.system.tree import Tree
from demos.sim.system.vitis import install_vitis
from demos.sim.system.xmodel import OneOperator
from tests.demos.rig import command, connected, watch_until, working
from tests.demos.run.models import SPLIT, model_file
from tests.support import until

FILES = "Models and clips"
# To save time, faults that different checks find share a round. Each gives the check that must
# find it, its state, and words of its detail.
ROUNDS = [
    {
        "dpu-dead": ("Inference", "failed", "did not finish a job"),
        "bad-video": ("Video", "failed", "no frame came"),
        "no-images": (FILES, "warning", "images"),
        "no-monitor": ("Monitor", "done", "the picture shows in the demo menu"),
        "no-camera": ("Camera", "warning", "none found"),
        "old-pmic": ("PMIC firmware", "failed", "will reset"),
        "card-full": ("Free space", "failed", "only 2"),
    },
    {
        "wrong-fingerprint": ("Inference", "failed", "different DPU"),
        "wrong-xclbin-path": ("xclbin", "warning", "so dpudeck uses"),
        "damaged-model": (FILES, "failed", "resnet50.xmodel"),
        "usb3-camera": ("Camera", "warning", "USB 3"),
        "few-modes": ("Monitor", "warning", "not 640x480"),
    },
    {
        "one-inference": ("Inference", "failed", "ran once and then failed"),
        "no-model": (FILES, "warning", "not installed"),
        "no-xset": ("Monitor", "warning", "may blank"),
    },
    {"oops": ("Inference", "failed", "crashed"), "no-prototxt": (FILES, "warning", "prototxt")},
    {"crash-always": ("Inference", "failed", "crashed"), "no-clips": (FILES, "warning", "no clip")},
    {"no-xclbin": ("xclbin", "failed", "not exist"), "no-lists": (FILES, "warning", "no list")},
    {"xclbin-refused": ("DPU", "failed", "refused"), "not-built": (FILES, "warning", "not built")},
    {"no-dpu-driver": ("DPU", "failed", "no DPU"), "overheating": ("Temperature", "failed", "°C")},
    {"no-dpu-device": ("DPU", "failed", "no DPU"), "no-x": ("Monitor", "failed", "X does not")},
    {"emmc-linux": ("Inference", "failed", "no model")},
]
# By their reason. All of these together still give Go.
HARMLESS = {
    "dpudeck copes": "stubborn webm-clips renamed-ppdemo no-counter newer-xrt busybox-dmesg",
    "no demo needs it": "no-ximagesrc no-sensors no-network wifi-refused new-opencv",
    "set-up warns of it, and demos run": "no-optimize resize-fails root-not-on-sd",
    "it puts something right, or only changes the pace": "replug-camera replug-monitor quick",
    "only a heavy demo shows it, and would freeze the board": "power-freeze",
    "only the Python samples fail, and their figure is left out": "false-fps",
}
# These cannot share a board with the others.
NOT_WALKED = {
    "its own test, below": "dpu-busy crash unstable-results",
    "nothing is wrong until it strikes a demo, as with crash": "hang strange-fatal dpu-timeout",
    "it is a visitor's key, and ends one run": "press-q",
    "only PYNQ's installer meets it": (
        "no-internet apt-locked wrong-clock install-fails install-stalls"
    ),
    "only a Kria on Ubuntu has it, as its own tests show": (
        "new-card expires-at-sudo apt-runtime apps-too pynq-3.5 numpy-2 load-fails-once load-fails "
        "no-cma old-qspi"
    ),
    "it only changes the pace": "slow-x real-time",
    "no link comes up, so there is an error and no verdict": (
        "unpowered wrong-switch boot-panic wifi-hang changed-password expired-password port-busy "
        "port-denied unplugged network-down new-host-key reflashed power-cut kernel-hang panic"
    ),
    "the link gets past it, as the links' tests show": (
        "slow-countdown stuck-uboot slow-boot password-login scrambled-username press-enter "
        "buried-prompt slow-resize late-x-noise bracketed-paste narrow-terminal zero-rows "
        "kernel-lines kernel-flood false-prompts lost-bytes lost-silencing overrun one-byte-reads "
        "late-sshd cloned-card half-typed busy-console xoff kernel-line logout unplug ssh-drop "
        "ssh-stall reboot reset"
    ),
}


@pytest.fixture(autouse=True)
def time_for_a_busy_computer(monkeypatch):
    monkeypatch.setattr(inference, "TRIAL_TIME", 80)


def names(table):
    return " ".join(table.values()).split()


async def checks_of(board):
    return {check.name: check for check in await examine(board, ignore)}


def parts_named(board, told):
    """In these findings, and in those that take too long to bring about."""
    model = board.facts.model
    told = [*told, BoardLost("hung", 90, model), Query(1).error(model)]
    check_image(replace(board.facts, model=None), model, told.append)
    advice = " ".join(getattr(each, "fix", "") for each in told)
    return set(re.findall("button|switch|HDMI|adapter|hub|Ultra96", advice))


def test_every_fault_is_accounted_for():
    found = [fault for faults in ROUNDS for fault in faults]
    assert sorted([*found, *names(HARMLESS), *names(NOT_WALKED)]) == sorted(all_faults())


@pytest.mark.slow
async def test_each_fault_is_found_by_its_check(monkeypatch):
    async with connected(monkeypatch) as (sim, board):
        tree, told = Tree(sim.root), []
        for faults in ROUNDS:
            for fault in faults:
                await sim.inject(fault)
            checks = await checks_of(board)
            told += checks.values()
            for fault, (name, state, words) in faults.items():
                check = checks[name]
                assert (check.state, words in check.detail) == (state, True), (fault, check)
                assert check.fix
                await sim.clear(fault)
            for path in (STUCK, USED):
                tree.remove(path)
            install_vitis(tree, sim.model)
        assert parts_named(board, told) == {"button", "switch", "HDMI", "adapter", "hub", "Ultra96"}


@pytest.mark.slow
async def test_harmless_faults_give_go_and_a_demo_is_its_own_proof(monkeypatch):
    async with connected(monkeypatch, faults=names(HARMLESS), model="uz7ev") as (sim, board):
        await board.setup()
        checks = await examine(board, ignore)
        assert verdict(checks) == "Go.", [check for check in checks if check.fix]
        await Runner(board).play([Choice("facedetect")])
        runs = len(system.runs(sim.root))
        assert "facedetect is playing" in (await checks_of(board))["Inference"].detail
        assert len(system.runs(sim.root)) <= runs + 1

        await sim.inject("crash")
        await watch_until(board, lambda status: status.fault and working(status))
        assert (await checks_of(board))["Demos"].state == "warning"

        monkeypatch.setattr(examining, "TRIAL_TIME", 0)
        await sim.inject("bad-video")
        await Runner(board).play([Choice("adas_detection")])
        await watch_until(board, lambda status: status.fault and status.fault.kind == "no-video")
        assert verdict(await examine(board, ignore)).startswith("No-go: Inference")


@pytest.mark.slow
async def test_a_kv260_is_told_of_no_part_that_it_lacks(monkeypatch):
    faults, told = ["no-monitor", "no-dpu-driver", "usb3-camera"], []
    async with connected(monkeypatch, faults=faults, model="kv260") as (_, board):
        with pytest.raises(DeckError) as failure:
            await board.setup(told.append)
        told += [failure.value, *await examine(board, ignore)]
        assert parts_named(board, told) == {"HDMI"}


@pytest.mark.slow
async def test_a_stranger_that_holds_the_dpu_is_named_with_a_way_to_end_it(monkeypatch):
    async with connected(monkeypatch, faults=["dpu-busy"], model="zcu102") as (sim, board):
        await until(lambda: system.runs(sim.root))
        pid = system.runs(sim.root)[0]["pid"]
        check = (await checks_of(board))["DPU"]
        assert check.state == "failed"
        assert f"process {pid}, " in check.detail
        assert f"'kill {pid}'" in check.fix
        assert f"kill {pid}" in (await command(sim, "stop")).out
        os.kill(pid, signal.SIGTERM)
        assert (await checks_of(board))["Inference"].state == "done"


@pytest.mark.slow
async def test_the_trial_is_of_the_dpu_and_compares_its_results(monkeypatch):
    async with connected(monkeypatch, faults=["unstable-results"], model="zcu102") as (sim, board):
        fingerprint = sim.model.dpu.fingerprint
        model_file(sim.root, [OneOperator("CPU")], fingerprint, "cpu.xmodel")
        own = model_file(sim.root, SPLIT, fingerprint, "split.xmodel")
        found = await verdicts.survey(
            board.shell, ["/cpu.xmodel", "/split.xmodel"], [], try_dpu=True
        )
        assert verdicts.inference(found, board.facts.platform).detail.startswith("split failed")
        bench = await command(sim, "bench", own, "-s", 1)
        assert (bench.status, "Test Failed" in bench.out) == (1, True), bench.out

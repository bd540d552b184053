import asyncio
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support import DPUDECK, dpudeck, until
from tests.toolbox.zoo.lab import states

TOOL_STEPS = ["xsa", "plnx", "recipes", "sysroot", "pfm", "dpu"]


def words(folder, *more, board="u96v2"):
    return ["rebuild", board, "--dir", str(folder), "--min-free", "0", *more]


def rebuild(folder, *more, board="u96v2", **options):
    return dpudeck(*words(folder, *more, board=board), "--json", **options)


@pytest.mark.slow
@pytest.mark.parametrize(("board", "platform"), [("u96v2", "u96v2_sbc"), ("uz7ev", "uz7ev_evcc")])
def test_a_whole_rebuild(sources, lab, board, platform):
    run = rebuild(sources, board=board)
    assert states(run, "steps") == dict.fromkeys(["clone", *TOOL_STEPS, "zoo"], "done")
    assert lab.calls() == TOOL_STEPS
    image = sources / f"vitis/projects/{platform}_base_2021_2_dpu/prj/Vitis/binary_container_1"
    assert run.result["image"] == str(image / "sd_card.img")
    assert (image / "sd_card.img").read_text() == "Vitis-AI 2.0\n"
    assert "INFO: vivado is at work" in [line["text"] for line in run.events("line")]
    assert "vivado is at work" in Path(run.result["steps"][1]["log"]).read_text()
    assert not (sources / "vitis/projects/cache/Vitis-AI-v2.0/examples").exists()

    again = dpudeck(*words(sources, board=board), env={"PETALINUX_VER": ""})
    assert lab.calls() == TOOL_STEPS
    assert f"dpudeck flash {image}/sd_card.img" in again.out
    assert "target_vart_setup.sh" in again.out
    subprocess.run(["bash", "-n"], input="\n".join(run.result["next_steps"]), text=True, check=True)


def test_all_that_is_missing_is_named_at_once(lab, tmp_path):
    for name in ("make", "xsct"):
        (lab.bin / name).unlink()
    folder = tmp_path / "my builds"
    (folder / "hdl/mine").mkdir(parents=True)
    older = {"VIVADO_VERSION": "2020.1", "PETALINUX_VER": "2022.1"}
    run = dpudeck("rebuild", "u96v2", "--dir", folder, "--min-free", "1e9", env=older)
    assert run.status == 3
    for problem in (
        "not installed: make",
        "Vivado is 2020.1, not 2021.2",
        "Vitis 2021.2 is not set up (no xsct)",
        "PetaLinux is 2022.1, not 2021.2",
        "a path with ' '",
        "free, and about",
        "hdl is not a git clone",
    ):
        assert problem in run.err
    assert os.listdir(folder) == ["hdl"]


def test_check_builds_nothing(sources, lab):
    assert rebuild(sources, "--check").status == 0
    assert not sources.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "step", "cause"),
    [
        ("plnx", "plnx", "status 2.\n  ERROR: [Common 17-69] plnx went wrong"),
        ("sysroot", "sysroot", "status 2"),
        ("silent-xsa", "xsa", "it reported success, but there is no"),
        ("silent-recipes", "recipes", "rootfs.ext4 is not newer than"),
        ("silent-pfm", "pfm", "u96v2_sbc_base.xpfm"),
        ("no-arch", "dpu", "arch.json"),
    ],
)
def test_it_resumes_at_the_step_that_failed(sources, lab, fault, step, cause):
    lab.flag(f"fault-{fault}")
    run = rebuild(sources)
    assert (run.status, states(run, "steps")[step]) == (1, "failed")
    assert cause in run.result["error"]["message"]
    assert "image" not in run.result
    lab.clear(f"fault-{fault}")
    assert rebuild(sources).status == 0
    at = TOOL_STEPS.index(step)
    assert lab.calls() == TOOL_STEPS[: at + 1] + TOOL_STEPS[at:]


@pytest.mark.slow
def test_a_failed_clone_leaves_no_half_and_resumes(sources, hub):
    (hub / "Avnet/vitis").rename(hub / "away")
    assert rebuild(sources).result["error"]["kind"] == "clone-failed"
    assert sorted(path.name for path in sources.glob("[!.]*")) == [
        "bdf",
        "hdl",
        "logs",
        "petalinux",
    ]
    (hub / "away").rename(hub / "Avnet/vitis")
    (hub / "Avnet/hdl").rename(hub / "away")
    assert rebuild(sources).status == 0


@pytest.mark.slow
def test_redo_reaches_the_later_steps_across_a_failure_and_keeps_compiled_models(sources, lab):
    rebuild(sources)
    mine = sources / "vitis/projects/u96v2_sbc_base_2021_2_zoo/mine.xmodel"
    mine.write_text("hours of work")
    lab.flag("fault-sysroot")
    assert rebuild(sources, "--redo", "recipes").status == 1
    lab.clear("fault-sysroot")
    assert rebuild(sources).status == 0
    assert lab.calls()[len(TOOL_STEPS) :] == ["recipes", "sysroot", "sysroot", "pfm", "dpu"]
    assert mine.exists()
    assert "Did you mean 'plnx'?" in rebuild(sources, "--redo", "plx").result["error"]["fix"]


@pytest.mark.slow
def test_a_step_that_runs_again_keeps_what_was_edited_in_its_project(sources, lab):
    rebuild(sources)
    for text in ("first", "second"):
        for project in (*sources.glob("hdl/projects/*"), *sources.glob("*/*/*/project-spec")):
            (project / "mine").write_text(text)
        assert rebuild(sources, "--redo", "xsa").status == 0
    kept = [file.read_text() for file in sources.glob("logs/u96v2/*-earlier*/mine")]
    assert sorted(kept) == ["first", "first", "second", "second"]


@pytest.mark.slow
async def test_ctrl_c_stops_every_worker_and_the_step_is_redone(sources, lab):
    lab.flag("hold-sysroot")
    worker = lab.folder / "worker"
    child = await asyncio.create_subprocess_exec(DPUDECK, *words(sources), stdin=subprocess.DEVNULL)
    try:
        process = psutil.Process(int(await until(lambda: worker.exists() and worker.read_text())))
        assert rebuild(sources).result["error"]["kind"] == "busy"
    finally:
        child.send_signal(signal.SIGINT)
        assert await child.wait() == 130
    assert not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    lab.clear("hold-sysroot")
    assert rebuild(sources).status == 0
    assert lab.calls().count("sysroot") == 2


@pytest.mark.slow
def test_the_dry_run_is_a_script_that_does_the_same(sources, lab):
    script = dpudeck(*words(sources, "--dry-run")).out
    assert (sources.exists(), lab.calls()) == (False, [])
    subprocess.run(["bash", "-ec", script], check=True, capture_output=True)
    assert lab.calls() == TOOL_STEPS
    assert set(states(rebuild(sources), "steps").values()) == {"skipped"}


@pytest.mark.slow
def test_on_a_terminal_it_offers_to_write_a_card(sources, card_image, tmp_path):
    (card := tmp_path / "card").write_bytes(blank := bytes(2 << 20))
    with_one_card = (
        "from flasher.host import drives; from tui.cli.main import main;"
        f"drives.list_drives = lambda **_: [drives.file_drive({str(card)!r})]; main()"
    )

    def answering(keys):
        keyboard, terminal = pty.openpty()
        try:
            os.write(keyboard, keys)
            command = [sys.executable, "-c", with_one_card, *words(sources)]
            return subprocess.run(command, stdin=terminal, capture_output=True, text=True)
        finally:
            os.close(keyboard)
            os.close(terminal)

    done = answering(b"n\n")
    assert (done.returncode, "Write it to a card now?" in done.stderr) == (0, True)
    declined = answering(b"y\n1\nn\n")
    assert (declined.returncode, card.read_bytes()) == (3, blank), declined.stderr
    assert "1 card written and verified" in answering(b"y\n1\ny\n").stdout
    assert card.read_bytes().startswith(card_image.read_bytes())

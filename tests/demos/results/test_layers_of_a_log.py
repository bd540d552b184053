"""Failures that have no entry of their own, and logs modelled on public reports."""

import json
from pathlib import Path

import pytest

from assets.files.paths import config_dir
from demos.results.scan import agent_rules, from_log
from tests.demos.results.logs import PROMPT, glog, read
from tests.demos.results.test_faults import BANNER, KERNEL, agent_matches

FOLDER = Path(__file__).with_name("cases")
REPORTS = json.loads((FOLDER / "expected.json").read_text())["cases"]
COUNTDOWN = BANNER + "Failed to read the EEPROM\nHit any key to stop autoboot:  0\n"


@pytest.mark.parametrize("case", REPORTS, ids=lambda case: case["file"])
def test_a_public_report(case):
    found = read((FOLDER / case["file"]).read_text())
    assert bool(found.faults) == case["fault"]
    assert case.get("not_kind") not in [fault.kind for fault in found.faults]
    if case["fault"]:
        assert any(case["line_has"] in fault.line for fault in found.faults)
    for field, value in case.get("reading", {}).items():
        assert getattr(found.readings[0], field) == pytest.approx(value)


@pytest.mark.parametrize(
    ("layer", "before", "line", "after"),
    [
        ("boot loader", COUNTDOWN, "Invalid partition 7", "SCRIPT FAILED\nZynqMP> "),
        ("boot loader", BANNER, "DDR training failed on lane 3", ""),
        ("kernel", f"{PROMPT}./demo\n", "[   61.120001] WARNING: CPU: 2 PID: 9 at a.c:1", PROMPT),
        ("program", "", "Error: the lens cap is on", ""),
        ("program", "", glog("E", "tensor mismatch").strip(), "Aborted\n"),
        ("program", f"{PROMPT}./demo\n", "reading the anchors failed", PROMPT),
        ("program", "kv260:~$ sudo python3 app.py\n", "the tracker could not start", "kv260:~$ "),
        ("program", f"{PROMPT}bin/demo\n", "reading the anchors failed", PROMPT),
        ("program", "", "the tracker could not start", ""),
        ("program", f"{PROMPT}modprobe dpu\n", "modprobe: can't load module dpu", PROMPT),
        ("kernel", KERNEL, "[    2.000001] fan: probe failed with -5", ""),
        ("kernel", KERNEL, "Starting the bus: cannot bind its socket", "Starting sshd\n"),
        ("kernel", "", "Feb  2 10:15:30 kv260 fand[812]: cannot read the sensor", ""),
        ("kernel", "", "fan ff0a0000.pwm: probe failed with -5", ""),
        ("kernel", "", "[   61.120001] fan: probe failed with -5", ""),
    ],
)
def test_an_unfamiliar_failure_is_quoted_and_placed(layer, before, line, after):
    log = f"{before}{line}\n{after}"
    [fault] = read(log).faults
    assert (fault.layer, fault.line[: len(line)]) == (layer, line)
    assert "cause is unknown" in fault.message
    assert not any(agent_matches(rules, line) for rules in agent_rules())


@pytest.mark.parametrize(("place", "layer"), [("xrt_cu.cpp:9", "runtime"), ("a.cc:9", "program")])
def test_a_fatal_line_is_placed_by_its_source_file(place, layer):
    assert [fault.layer for fault in read(glog("F", "odd stride", place)).faults] == [layer]


def test_a_complaint_does_not_replace_the_way_that_a_demo_ended():
    assert from_log(["Error: the lens cap is on"]) is None


def test_a_complaint_is_dropped_if_the_program_carries_on():
    assert read(f"{PROMPT}./demo\nError: no config\n" + "a frame\n" * 200 + PROMPT).faults == []


def test_errors_before_the_countdown_are_not_blamed_for_the_prompt():
    assert [fault.kind for fault in read(COUNTDOWN + "ZynqMP> ").faults] == ["stuck-in-u-boot"]


def test_a_slip_is_listed_until_the_user_has_moved_on():
    slip = f"{PROMPT}sl\n-sh: sl: command not found\n"
    assert len(read(slip + f"{PROMPT}\n" * 5).faults) == 1
    later = read(slip + f"{PROMPT}ls\n" * 5)
    assert later.faults == []
    assert "1 earlier slip" in later.notes[0]


def test_a_boot_that_breaks_off_is_not_called_healthy():
    found = read(BANNER + KERNEL + "[    1.000001] zynqmp-pinctrl: initialized\n")
    assert found.faults == []
    assert "ends during a boot, in the kernel" in found.notes[0]
    assert "pinctrl: initialized" in found.notes[0]


@pytest.mark.parametrize(
    "line",
    [
        "Throughput=41.5 fps, total frames = 1000, time=24.1 seconds",
        "Throughput (fps): 41.5",
        "[e2e      FPS  ] 41.5",
        "[INFO] Overall FPS : 41.5",
        "   E2E Performance: 41.5 fps",
        "Average frames per second : 41.5",
        "Images/s: 41.5",
        "frame 12 fps: 41.5",
        "avg_fps=41.5",
        "The frame rate is 41.5",
        "41.5 frames/sec",
        "Took 2.0 seconds at 41.5 FPS",
        "Classified 83 samples in 2.0 seconds (41.5 inferences / s)",
        "Processed 830 images in 20 s (41.5 FPS)",
        "last-message = rendered: 83, dropped: 0, current: 41.50, average: 41.20",
    ],
)
def test_a_rate_in_any_usual_spelling(line):
    assert [reading.fps for reading in read(f"{line}\n").readings] == [41.5]


@pytest.mark.parametrize(
    "line",
    [
        "Stream #0:0: Video: vp8, yuv420p, 512x256, 29.97 fps, 29.97 tbr",
        "Interval: Discrete 0.033s (30.000 fps)",
        "Frames per second: 30.000 (30/1)",
        "video/x-raw, framerate=30/1",
        "./demo --fps 30",
        "Camera FPS: 30",
    ],
)
def test_a_setting_is_not_a_rate(line):
    assert read(f"{line}\n").readings == []


def test_rates_with_different_labels_are_kept_apart():
    found = read("[READ FPS] 100\n[e2e FPS] 10\n[READ FPS] 200\n[e2e FPS] 20\n").readings
    assert [(r.label, r.fps, r.count) for r in found] == [("read fps", 150, 2), ("e2e fps", 15, 2)]


def test_the_results_of_separate_runs_are_not_averaged():
    log = "[Time]9000us\n[FPS]10\n[DPU tot Time ] 3000us\n[FPS]30\n[Time] 2000us\n[FPS]45\n"
    assert [(r.kind, r.fps) for r in read(log).readings] == [("benchmark", n) for n in (10, 30, 45)]


@pytest.mark.parametrize(
    ("line", "source", "ms"),
    [
        ("  DPU Task Execution time: 1250000us", "dpu profile", 1250),
        ("DPU CONV Execution time: 1.25e+04us", "dpu profile", 12.5),
        ("DPU execution time: 0.0125 seconds", "dpu profile", 12.5),
        ("Inference time: 0.0125s (one image)", "program", 12.5),
        ("Inference time (ms): 12.5", "program", 12.5),
        ("Inference time: 12500 \u00b5s", "program", 12.5),
        ("Inference time per image: 12.5 ms", "program", 12.5),
        ("Inference time: 12.5 ms/frame", "program", 12.5),
        ("Inference took 50000.00 microseconds, 12500.00 usec per image", "program", 12.5),
        ("Average inference time: 1.25 s over 20 runs", "program", 1250),
        ("Pre-processing: 3 ms, inference time: 12.5 ms, total: 19 ms", "program", 12.5),
    ],
)
def test_a_time_in_any_usual_spelling_gives_no_rate(line, source, ms):
    [reading] = read(f"{line}\n").readings
    assert (reading.source, reading.ms, reading.fps) == (source, pytest.approx(ms), None)


@pytest.mark.parametrize(
    "line",
    [
        "Total inference time: 500 ms",
        "Inference time: 3.1 s",
        "Inference time: 0.6s (6 images)",
        "Ran 40 frames, inference time: 480 ms",
        "Average batch inference time: 40 ms",
        "Max inference time: 90 ms",
        "Inference time: 1 min 3 s",
        "Inference time: 1,250 ms",
        "Inference time: 12.5",
        "Average post-processing time per image: 4 ms",
        "Execution time: 0.4s",
        "[DPU avg Time ] 7.5e+08us",
    ],
)
def test_a_time_that_may_not_be_a_frame_s_is_left_out(line):
    assert read(f"{line}\n").readings == []


def test_users_add_their_own_spellings():
    config_dir().mkdir(parents=True)
    (config_dir() / "rates.toml").write_text('single_times = ["lap"]\nrates = ["fps"]')
    found = read("lap: 0.02 s\nspeed: 9 fps\n").readings
    assert [(reading.ms, reading.count) for reading in found] == [(20, 1), (1000 / 9, 1)]

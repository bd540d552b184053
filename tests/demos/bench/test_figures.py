"""Planning benchmarks, explaining their figures, and the history."""

import csv
import json

import pytest
from msgspec.structs import replace

from assets.core.errors import Misuse
from assets.files.paths import state_dir
from demos.bench import plan, records
from demos.bench.chart import chart, reasons
from demos.bench.report import save_report
from tests.demos.bench.figures import EV, TUTORIAL, keep
from tests.demos.show.folder import booth_folder
from tests.support import dpudeck


def test_the_usual_benchmarks_are_the_tutorials_four():
    figures = [plan.published(choice.id, choice.model, 1)[0] for choice in plan.usual()]
    assert [(each.fps, each.threads) for each in figures] == [
        *[(114.19, 1), (232.27, 1), (30.19, 8), (72.55, 8)]
    ]


@pytest.mark.parametrize(
    ("demo", "benchmark"),
    [
        ("facedetect:densebox_320_320", "facedetect_benchmark:densebox_320_320"),
        ("resnet50", "resnet50_mt_py"),
        ("reid", "reid"),
    ],
)
def test_a_demo_leads_to_its_benchmark(demo, benchmark):
    assert plan.benchmark_for(demo).demo == benchmark


def test_a_demo_with_no_benchmark_points_to_one_for_its_model():
    with pytest.raises(Misuse) as caught:
        plan.benchmark_for("adas_detection")
    assert "'yolov3:yolov3_adas_pruned_0_9'" in caught.value.fix


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--seconds", "5"], "multiple of 10"),
        (["--seconds", "1 min 5 s"], "multiple of 10"),
        (["--threads", "1-4"], "such as 1,2,4"),
        (["-o", "figures.xlsx"], ".csv or .json"),
        (["--history", "facedetect"], "stand alone"),
        (["--compare", "7"], "no run 7"),
        (["--compare", "last"], "run numbers"),
    ],
)
def test_wrong_usage_is_found_before_any_board_is_asked(words, cause):
    run = dpudeck("bench", *words)
    assert (run.status, cause in run.err) == (2, True)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({}, "Within 5% of the 114.19 FPS"),
        ({}, "29% of a frame (2.54 ms) is spent outside the DPU"),
        ({}, "limit is 161 FPS"),
        ({"fps": 92.0, "mhz": 150}, "Clock: 150 MHz against 200, so the DPU's part runs at 0.75x"),
        ({"fps": 92.0, "mhz": 150}, "19% below"),
        ({"fps": 158.0, "threads": 2}, "Threads: 2 against 1"),
        ({"fps": 80.0, "e2e_mean": 12500.0}, "Time outside the DPU: 6.29 ms against 2.54"),
        ({"fps": 80.0, "e2e_mean": 12500.0, "dpu_mean": 9950.0}, "Time in the DPU: 9.95 ms"),
        ({"fps": 80.0, "e2e_mean": None}, "Clock, cores and threads are the same"),
        ({"counted_fps": 57.0}, "Doubt this figure"),
        ({"model": "mine"}, "No figure is published"),
        (EV, "None is published for this board; the Ultra96-V2 gives 114.19"),
        (EV, "4096 operations a cycle against 2304, at best 1.78x"),
        (EV, "only 1 of the 2 cores"),
    ],
)
def test_a_gap_is_explained(changes, said):
    assert said in " ".join(reasons(replace(TUTORIAL, **changes)))


def test_several_threads_are_held_against_the_limit_that_one_thread_showed():
    several = replace(TUTORIAL, threads=4, fps=153.0, e2e_mean=None, dpu_mean=None)
    assert "That is 95% of the DPU's limit of 161 FPS." in reasons(several, [TUTORIAL, several])


def test_a_published_bar_stands_only_beside_its_own_board():
    (same,) = chart([replace(TUTORIAL, fps=57.095)])
    assert [(bar.kind, bar.length) for bar in same.bars] == [("measured", 0.5), ("published", 1)]
    (other,) = chart([replace(TUTORIAL, **EV)])
    assert [bar.kind for bar in other.bars] == ["measured"]


def test_runs_and_boards_are_compared():
    keep({}, {"fps": 57.095}, EV, {"simulated": True}, {"fps": None, "reason": "It crashed."})
    lines = dpudeck("bench", "--compare", "1,2").out.splitlines()
    first, second = (line.split() for line in lines if line.startswith("  #"))
    assert (first[3:], second[3:]) == (["114.19", "FPS", "measured"], ["57.09", "FPS", "measured"])
    assert len(first[2]) == pytest.approx(2 * len(second[2]), abs=1)
    assert "    50% of the first · 8.75 ms latency" in lines
    latest = dpudeck("bench", "--compare", "boards", "--json").result
    assert [each["run"] for each in latest["measurements"]] == [2, 3, 4]
    listing = dpudeck("bench", "--history").out.splitlines()
    assert ["SIMULATED" in line for line in listing[1:]] == [False, False, False, True, False]
    assert "1 failed" in listing[-1]


def test_exports_mark_simulated_rows_and_keep_names_as_text(tmp_path):
    keep({"board": "=1+1"}, {"simulated": True})
    for name in ("all.csv", "all.json"):
        assert dpudeck("bench", "--history", "-o", tmp_path / name).status == 0
    rows = csv.DictReader((tmp_path / "all.csv").read_text().splitlines())
    assert [(r["board"], r["simulated"]) for r in rows] == [("'=1+1", "False"), ("left", "True")]
    rows = json.loads((tmp_path / "all.json").read_text())["rows"]
    assert [(row["fps"], row["simulated"]) for row in rows] == [(114.19, False), (114.19, True)]


def test_the_history_drops_its_oldest_runs(monkeypatch):
    monkeypatch.setattr(records, "KEPT_RUNS", 2)
    keep({}, {}, {})
    assert [each.run for each in records.history()] == [2, 3]


def test_a_history_from_a_newer_version_is_left_alone():
    keep({})
    file = state_dir() / "benchmarks.json"
    file.write_text(newer := file.read_text().replace('"format": 1', '"format": 2'))
    assert dpudeck("bench", "--history", "--json").result["error"]["kind"] == "newer-format"
    assert file.read_text() == newer


def test_a_krias_page_has_no_other_boards_figures_and_no_empty_column(tmp_path):
    kria = replace(TUTORIAL, board_model="kr260", demo="xdputil", own_model=True, power=2.0)
    save_report(page := tmp_path / "page.html", [records.with_ratios(kria)])
    text = page.read_text("utf-8")
    assert "2.00 W" in text and "Of peak" not in text and "Ultra96" not in text


@pytest.mark.slow
def test_the_page_has_the_company_and_calls_boards_by_their_models(tmp_path):
    failed = {"board": "old spare", "fps": None, "reason": "old spare stopped answering."}
    failed["fix"] = "Run 'dpudeck zoo install net --board old spare'."
    keep({"board": "ssh://192.0.2.7"}, EV | {"board": "spare"}, failed)
    show, page = booth_folder(tmp_path), tmp_path / "page.html"
    assert dpudeck("bench", "--history", "--show", show, "-o", page).status == 0
    text = page.read_text("utf-8")
    for words in ("Acme &amp; &lt;Sons&gt;", "data:image/png", "Ultra96-V2, no. 2", "UltraZed-EV"):
        assert words in text
    assert " spare" not in text and "192.0.2" not in text

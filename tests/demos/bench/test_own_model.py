"""The user's own model on several boards, and the page that tells of it."""

import asyncio
from itertools import groupby

import pytest
from msgspec.structs import replace

from demos.bench.plan import BenchOrder, benchmark_for
from demos.bench.records import with_ratios
from demos.bench.report import save_report
from demos.board.board import open_board
from demos.run.choice import Choice
from demos.run.runner import Runner
from demos.sim import simulated_board, system
from tests.browser import browse
from tests.demos.bench.figures import EV, TUTORIAL
from tests.demos.rig import command, watch_until, working
from tests.demos.run.models import B4096, SPLIT, model_file
from tests.support import dpudeck


def card_files(sim):
    return sorted(path.name for path in (sim.root / "home/root").rglob("*") if path.is_file())


@pytest.mark.slow
async def test_boards_are_measured_together_and_left_as_they_were(tmp_path, monkeypatch):
    whole, split = model_file(tmp_path), model_file(tmp_path, SPLIT, name="split.xmodel")
    async with (
        simulated_board("u96v2") as left,
        simulated_board("uz3eg") as right,
        simulated_board("uz7ev") as misfit,
    ):
        for sim in (right, misfit):
            system.set_password(sim.root, left.password)
        monkeypatch.setenv("DPUDECK_PASSWORD", left.password)
        async with open_board(left.ssh) as board:
            await Runner(board).play([Choice("facedetect"), Choice("adas_detection")])
            await Runner(board).jump(1)
            await watch_until(board, lambda now: working(now) and now.index == 1)
            before, untouched = card_files(left), card_files(misfit)
            boards = [word for sim in (left, right, misfit) for word in ("--board", sim.ssh)]
            words = whole, split, *boards, "-s", 3, "-o", tmp_path / "report.html", "--json"
            run = await asyncio.to_thread(dpudeck, "bench", *words)
            assert (await watch_until(board, working)).running == "adas_detection"
        assert (card_files(left), card_files(misfit)) == (before, untouched)
        truth = [each for each in system.runs(left.root) if each["program"] == "xdputil"]

    assert (run.status, [each["ok"] for each in run.result["boards"]]) == (1, [True, True, False])
    refusal = run.result["boards"][2]["error"]
    assert "for a B2304; this board has a B4096" in refusal["message"]
    assert "against 0x1000020f6014407). It fits Ultra96-V2" in refusal["message"]
    assert '{"fingerprint":"0x1000020f6014407"}' in refusal["fix"]

    found = run.result["measurements"]
    assert [each["run"] for each in found] == [1] * 4
    first, part = (each for each in found if each["board"] == left.ssh)
    assert [first["fps"], part["fps"]] == pytest.approx([each["fps"] for each in truth], rel=1e-4)
    assert (first["unit"], first["caveat"], first["rail"]) == ("fps", "", "FPGA core")
    assert (part["unit"], part["operations"]) == ("jobs/s", 4 * 10**9)
    assert first["latency_ms"] == pytest.approx(1000 / first["fps"], rel=1e-3)
    assert first["fps_per_watt"] == pytest.approx(first["fps"] / first["power"], rel=1e-3)
    assert part["peak_share"] == pytest.approx(part["fps"] * 3e9 / (2304 * 200e6), rel=1e-3)
    speakers = [each["name"].partition(": ")[0] for each in run.events("step")]
    assert len(list(groupby(name for name in speakers if name != misfit.ssh))) > 2
    page = (tmp_path / "report.html").read_text()
    assert all(words in page for words in ("not the model's FPS", "Not measured in full: 1 board"))


@pytest.mark.slow
async def test_a_board_measures_the_build_that_fits_it(tmp_path):
    builds = model_file(tmp_path), model_file(tmp_path, fingerprint=B4096, name="large.xmodel")
    async with simulated_board("uz7ev") as sim:
        run = await command(sim, "bench", *builds, "-s", 1)
    misfit, measured = run.result["measurements"]
    assert (run.status, misfit["fps"], measured["fps"] > 0) == (1, None, True)
    assert "It fits Ultra96-V2" in misfit["reason"]


@pytest.mark.slow
def test_a_simulated_board_that_refuses_the_model_is_still_called_simulated(tmp_path):
    result = dpudeck("bench", model_file(tmp_path), "--board", "sim:kv260", "--json").result
    assert (result["error"]["kind"], result["simulated"]) == ("wrong-fingerprint", True)


@pytest.mark.parametrize(
    ("first", "second", "name"),
    [("net", "new/net", "net"), ("人脸", "车辆", "model"), ("vélo", "velo", "velo")],
)
def test_two_models_are_never_reported_under_one_name(first, second, name, tmp_path):
    (tmp_path / "new").mkdir()
    one = model_file(tmp_path, name=f"{first}.xmodel")
    other = model_file(tmp_path, SPLIT, name=f"{second}.xmodel")
    error = dpudeck("bench", one, other, "--board", "sim:u96v2", "--json").result["error"]
    assert error["message"] == f"{one} and {other} would both be reported as {name}."
    for_another_dpu = model_file(tmp_path, SPLIT, B4096, other.relative_to(tmp_path))
    order = BenchOrder([benchmark_for(str(file)) for file in (one, one, for_another_dpu)], [], 10)
    assert {choice.model for choice in order.wanted} == {name}


@pytest.mark.slow
def test_the_page_needs_no_network_fits_a_phone_and_never_ranks_different_rails(tmp_path):
    other = {**EV, "board": "<script>right", "board_model": "zcu104@3.0", "simulated": True}
    found = [with_ratios(replace(TUTORIAL, power=2.0, **changes)) for changes in ({}, other)]
    save_report(file := tmp_path / "report.html", found)
    with browse(file) as tab:
        text = tab.text
        assert (tab.requests, tab.fits(360)) == ([file.as_uri()], True)
        widths = tab.evaluate("[...document.querySelectorAll('.bar i')].map(i => i.offsetWidth)")
        assert tab.pdf().startswith(b"%PDF")
    assert widths[0] / widths[1] == pytest.approx(114.19 / 200, abs=0.03)
    for words in (
        "How fast is densebox_640_360? SIMULATED",
        "ZCU104 (Vitis-AI 3.0), 1 thread SIMULATED",
        "FPS per watt on the FPGA core rail",
        "FPS per watt on the 12 V input rail",
        "cannot be ranked against each other",
        "Published figures",
    ):
        assert words in text and "right" not in text
    assert "left, 1 thread SIMULATED" not in text

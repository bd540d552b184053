import subprocess
import sys

import numpy as np
import pytest

from tests.demos.results.logs import BENCHMARK, GLOG_WARNING, TIDL, fatal
from tests.support import dpudeck


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_explain_gives_the_fixed_fields(tmp_path, encoding):
    log = tmp_path / "my [run].log"
    log.write_text((TIDL + fatal("odd")).replace(" = ", "\xa0= "), encoding, newline="\r\n")
    run = dpudeck("explain", log, "--clock-mhz", 535, "--json")
    assert (run.status, run.result["ok"]) == (0, True)
    assert [(r["kind"], r["ms"], r["fps"]) for r in run.result["readings"]] == [
        ("init", pytest.approx(2038.53, abs=0.005), None),
        ("frame", pytest.approx(299.00, abs=0.005), pytest.approx(3.344, abs=0.001)),
    ]
    [fault] = run.result["faults"]
    assert (fault["kind"], fault["line"][-5:]) == ("fatal", "] odd")
    assert "dpudeck bundle" in fault["fix"]


@pytest.mark.parametrize(
    ("start", "encoding"),
    [("", "utf-16"), ("\ufeff", "utf-16-be"), ("", "utf-8"), ("\0", "utf-8"), ("\r\0", "utf-8")],
)
def test_a_log_keeps_its_accents_whatever_its_first_bytes(tmp_path, start, encoding):
    (log := tmp_path / "log").write_text(start + fatal("no café"), encoding)
    [fault] = dpudeck("explain", log, "--json").result["faults"]
    assert fault["line"].endswith("] no café")


def test_explain_for_people_from_standard_input():
    published = ["--published", "188e6cycles", "--published-mhz", 900, "--published-cores", 4]
    log = BENCHMARK + TIDL + fatal("\x1b]0;title\x07dpu timeout!")
    run = dpudeck("explain", "-", "--clock-mhz", 535, *published, stdin=log)
    text = " ".join(run.out.split())
    for words in ("8.75 114.19", "299.00 3.34", "72.3% busy", "4.00x from the cores", "Reboot"):
        assert words in text
    assert "\x1b" not in run.out


def test_a_harmless_warning_alone_is_a_clean_log():
    run = dpudeck("explain", "-", "--json", stdin=GLOG_WARNING)
    assert (run.status, run.result["faults"]) == (0, [])


@pytest.mark.parametrize(
    ("words", "status", "kind"),
    [
        (["-"], 1, "nothing-found"),
        (["-", "--clock-mhz", "nan"], 2, "bad-clock"),
        (["-", "--cores", "0"], 2, "bad-cores"),
        (["-", "--published", "52"], 2, "bad-figure"),
        (["-", "--published", "188e6cycles"], 2, "bad-figure"),
    ],
)
def test_explain_errors(tmp_path, words, status, kind):
    run = dpudeck("explain", *words, "--json", stdin="hello", cwd=tmp_path)
    assert (run.status, run.result["error"]["kind"]) == (status, kind)


@pytest.mark.slow
def test_pad_then_unpad(tmp_path):
    tensor = np.arange(1000, dtype=np.float32).reshape(2, 10, 10, 5)
    np.save(tmp_path / "in.npy", tensor)
    sizes = ["--shape", "10x10x5", "--threads", 9, "--json"]
    padded = dpudeck("pad", "in.npy", *sizes, "--frames", 2, "-o", "v.bin", cwd=tmp_path)
    assert padded.result["values"] == 1600
    unpad = ["unpad", "v.bin", *sizes, "--type", "single", "-o", "out.npy"]
    refused = dpudeck(*unpad, cwd=tmp_path)
    assert refused.status == 3
    assert "Expected 800" in refused.result["error"]["message"]
    assert dpudeck(*unpad, "--frames", 2, cwd=tmp_path).result["shape"] == [2, 10, 10, 5]
    assert np.array_equal(np.load(tmp_path / "out.npy"), tensor)


def test_numpy_loads_only_for_a_conversion():
    code = "import sys, tui.cli.tensors, tui.screens.toolbox.tensors; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"

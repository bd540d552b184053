import itertools
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assets.core.asking import NOBODY
from assets.core.events import ignore
from demos.results.findings import MOST
from demos.results.scan import final_results
from demos.results.text import Window
from dpudeck import explain as verbs
from tests.demos.results.logs import (
    BENCHMARK,
    FALSE_FPS,
    INCEPTION,
    LIVE,
    MANGLINGS,
    PROMPT,
    RESNET,
    TIDL,
    TRACEBACK,
    XDPUTIL,
    cut_at,
    fatal,
    glog,
    raised,
    read,
    record,
)
from toolbox.explain import CHUNK, ProcessorClock, explain, published_figure

JOBS = "".join(glog("I", f"XRT_RUN : {us}us", "xrt_cu.cpp:222") for us in (6000, 7000))
EVERYTHING = PROMPT.join([BENCHMARK, RESNET, "\n" + INCEPTION, XDPUTIL, LIVE, JOBS, "\n" + TIDL])


def figures(explanation):
    return [
        (r.kind, r.source, r.ms and round(r.ms, 2), r.fps and round(r.fps, 2))
        for r in explanation.readings
    ]


def notes(explanation):
    return " ".join(explanation.notes)


@pytest.mark.parametrize(
    ("stage", "cycles", "mhz", "cores", "ms"),
    [
        ("PROCESS", 700_000_000, 900, 4, 194.44),
        ("PROCESS", 188_000_000, 900, 4, 52.22),
        ("PROCESS", 159966840, 535, 1, 299.00),
        ("INIT", 1090612854, 535, 1, 2038.53),
    ],
)
def test_published_tidl_times(stage, cycles, mhz, cores, ms):
    explanation = read(record(stage, cycles), mhz, cores)
    assert [round(reading.ms, 2) for reading in explanation.readings] == [ms]
    assert ("perfect scaling" in notes(explanation)) == (cores > 1)


def test_every_format():
    explanation = read(EVERYTHING, 535)
    assert figures(explanation) == [
        ("benchmark", "test_performance", 8.75, 114.19),
        ("benchmark", "python sample", 33.12, 30.19),
        ("benchmark", "python sample", 13.78, 72.55),
        ("benchmark", "xdputil", 31.75, 31.5),
        ("frame", "test_video", 33.33, 30),
        ("frame", "dpu profile", 6.5, None),
        ("init", "tidl", 2038.53, None),
        ("frame", "tidl", 299.0, 3.34),
    ]
    assert round(explanation.readings[-1].vector_percent, 1) == 72.3
    assert "2.54 ms (29%) is spent outside the DPU" in notes(explanation)
    assert explanation.faults == []


@pytest.mark.parametrize("name", MANGLINGS)
def test_a_mangled_log_reads_the_same(name):
    assert read(MANGLINGS[name](EVERYTHING), 535) == read(EVERYTHING, 535)


def test_line_ends_lost_without_a_trace():
    log = BENCHMARK + BENCHMARK + RESNET + TIDL
    assert read(log.replace("\n", ""), 535) == read(log, 535)


@pytest.mark.parametrize("width", range(20, 121, 3))
def test_tidl_numbers_survive_a_terminal_of_any_width(width):
    assert read(cut_at(width)(TIDL), 535) == read(TIDL, 535)


def test_a_kernel_line_inside_a_number():
    log = "FPS=11[  128.000345] [drm] client exits pid(1201)\r\n4.19\r\n"
    assert [reading.fps for reading in read(log).readings] == [114.19]


def test_no_clock_is_assumed():
    explanation = read(TIDL)
    assert figures(explanation) == [("init", "tidl", None, None), ("frame", "tidl", None, None)]
    assert [reading.cycles for reading in explanation.readings] == [1090612854, 159966840]
    assert "--clock-mhz" in notes(explanation)


def test_initialisation_alone_is_not_a_frame():
    explanation = read(record("INIT", 1045023112) + "Processing Frame Number : 0\n", 535)
    assert figures(explanation) == [("init", "tidl", 1953.31, None)]
    assert "never reached a frame" in notes(explanation)


def test_runs_are_kept_apart_and_cores_share_only_frames():
    log = record("INIT", 8000) + record("PROCESS", 1000, 1000) + record("PROCESS", 3000, 1000)
    first, second = read(log + record("INIT", 9000), mhz=1, cores=2).runs
    assert (first.init_ms, first.frames, first.ms, first.fps) == (8, 2, 1, 1000)
    assert (first.fewest_cycles, first.most_cycles, first.vector_percent) == (1000, 3000, 50)
    assert (second.frames, second.ms) == (0, None)


@pytest.mark.parametrize("cycles", ["188000000", "188,000,000", "188e6", "1.88e+08"])
def test_cycles_as_people_retype_them(cycles):
    assert read(record("PROCESS", cycles)).readings[0].cycles == 188_000_000


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (record("PROCESS", 0), "counts no cycles"),
        (record("PROCESS", "159.966.840"), "no readable cycle count"),
        ("FPS=114,19\n", "'FPS=114,19' is not a number"),
        ("FPS=inf\n", "'FPS=inf' is not a number"),
        (BENCHMARK.split("FPS=")[0], "ended before its result"),
        (TRACEBACK + FALSE_FPS, "59175.41 FPS after the traceback is false"),
        (TRACEBACK + "Inference time: 0.2 ms\n", "A time after the traceback"),
        (TRACEBACK + "59175.41 FPS\n", "59175.41 FPS after the traceback is false"),
    ],
)
def test_a_figure_that_cannot_be_trusted_is_named_and_left_out(log, words):
    explanation = read(log, 535)
    assert explanation.readings == []
    assert words in notes(explanation)


def test_a_record_cut_short_says_so():
    assert "cut short" in notes(read(TIDL[: TIDL.index("159966840") + 5], 535))
    assert read(TIDL[: TIDL.index("115715684") + 5]).readings[1].vector_percent is None


def test_a_traceback_spoils_only_its_own_run():
    for log in (TRACEBACK + FALSE_FPS + RESNET, TRACEBACK + PROMPT + "\n" + RESNET):
        assert [reading.fps for reading in read(log).readings] == [30.19]


def test_talk_about_rates_is_not_a_reading():
    assert read("I get 30 FPS from a 29.97 fps clip with target_fps=60.").readings == []


def test_seconds_that_are_not_tens():
    assert "is 50% of the true rate" in notes(read(BENCHMARK.replace("0/30", "0/5")))


def test_final_results():
    assert final_results(BENCHMARK.splitlines()) == {
        "FPS": 114.19,
        "E2E_MEAN": 8754.35,
        "DPU_MEAN": 6209.89,
    }
    assert final_results(["FPS=1", "E2E_MEAN=1.23457e+06"]) == {"FPS": 1, "E2E_MEAN": 1234570}
    assert final_results([INCEPTION]) == {"FPS": 72.55}
    assert final_results(LIVE.splitlines()) == {}
    assert final_results([FALSE_FPS, raised("ValueError: cannot reshape array of size 3")]) == {}
    assert final_results([TRACEBACK, FALSE_FPS]) == final_results([FALSE_FPS, TRACEBACK]) == {}


@pytest.mark.parametrize("figure", ["52.22ms", "19.15 FPS", "188e6cycles"])
def test_the_gap_to_a_published_figure_is_split_by_cause(figure):
    gap = read(TIDL, 535, published=published_figure(figure, 900, 4)).comparison
    parts = gap.published_ms, gap.factor, gap.clock, gap.cores, gap.rest
    assert [round(part, 2) for part in parts] == [52.22, 5.73, 1.68, 4, 0.85]


def test_initialisation_is_never_compared():
    explanation = read(record("INIT", 1045023112), 535, 1, published_figure("52ms", None, None))
    assert explanation.comparison is None
    assert "no frame time to compare" in notes(explanation)


@pytest.mark.slow
@settings(max_examples=50)
@given(st.integers(1, 5000), st.integers(0, 3000), st.sampled_from(sorted(MANGLINGS)))
def test_where_the_chunks_are_cut_makes_no_difference(size, shift, name):
    log = MANGLINGS[name]("x" * shift + "\n" + (EVERYTHING + fatal("odd") + TRACEBACK + PROMPT) * 8)
    chunks = (log[n : n + size] for n in range(0, len(log), size))
    assert explain(chunks, ProcessorClock(535)) == read(log, 535)


@given(st.lists(st.sampled_from((EVERYTHING + TRACEBACK).split(" ")) | st.text(max_size=9)))
def test_shuffled_words_give_finite_figures(words):
    for reading in read(" ".join(words), 535).readings:
        assert all(0 <= figure < float("inf") for figure in (reading.ms, reading.fps) if figure)


@pytest.mark.slow
@pytest.mark.parametrize(
    "piece",
    [record("PROCESS", 1000).strip(), "x" * 100, "7" * 100, " " * 100, fatal("odd") + RESNET],
)
def test_memory_does_not_grow_with_the_log(piece):
    def peak(chunks):
        tracemalloc.start()
        explain(itertools.repeat(piece * 250, chunks), ProcessorClock(1))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)  # compiles the patterns
    assert peak(16) < peak(4) + 100_000


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
async def test_a_file_is_never_read_whole(tmp_path, encoding):
    async def peak(chunks):
        (log := tmp_path / "log").write_text(RESNET + "x" * CHUNK * chunks, encoding)
        tracemalloc.start()
        await verbs.explain(verbs.ExplainRequest(log=str(log)), ignore, NOBODY)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    await peak(1)  # compiles the patterns
    assert await peak(12) < await peak(4) + CHUNK


def test_frames_past_the_list_still_count():
    explanation = read(record("PROCESS", 1000) * MOST + record("PROCESS", 3000) * MOST, mhz=1)
    assert (len(explanation.readings), explanation.omitted) == (MOST, {"frame": MOST})
    assert (explanation.runs[0].frames, explanation.runs[0].ms) == (2 * MOST, 2)


@given(st.text("ab \n", max_size=40), st.integers(0, 20), st.integers(0, 30), st.text("ab"))
def test_the_shortcut_to_a_phrase_agrees_with_a_search(text, start, end, more):
    squeezed = "".join(text.split())
    letters = squeezed[start:end] + more[:1]
    assert Window(text, 0, len(text), 0).holds(letters.encode()) == (letters in squeezed)

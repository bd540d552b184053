import asyncio
import re

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from assets.core.errors import DeckError
from assets.core.events import ignore
from dpudeck.tensors import TensorRequest, convert_tensor
from toolbox.tensors.arrays import pad, unpad
from toolbox.tensors.layout import Layout, parse_layout
from tui.cli.output import Output

SMALL = Layout(2, 2, 3, threads=4)
# The value at x, y, z is the digits xyz, counted from 1.
TENSOR = np.array([[[111, 112, 113], [121, 122, 123]], [[211, 212, 213], [221, 222, 223]]])
VECTOR = [111, 112, 211, 212, 121, 122, 221, 222, 113, 0, 213, 0, 123, 0, 223, 0]
COLUMN = "".join(f"{value}\n" for value in VECTOR)
INDEXED = "".join(f"{index},{value}\n" for index, value in enumerate(VECTOR))

sides = st.integers(1, 5)
layouts = st.builds(Layout, sides, sides, st.integers(1, 9), st.integers(1, 70), st.integers(1, 3))


def run(source, layout=SMALL, target="out.npy", padding=False, **how):
    target = source.with_name(target)
    shape = f"{layout.x}x{layout.y}x{layout.z}"
    request = TensorRequest(source, target, shape, layout.threads, padding, layout.frames, **how)
    asyncio.run(convert_tensor(request, ignore, Output(as_json=True, yes=True)))
    return np.load(target) if target.suffix == ".npy" else target


def saved(folder, name, content):
    path = folder / name
    if isinstance(content, np.ndarray):
        np.save(path, content)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize(
    ("threads", "lanes"), [(1, 1), (4, 2), (9, 4), (16, 4), (25, 8), (36, 8), (64, 8), (256, 16)]
)
def test_values_moved_per_clock(threads, lanes):
    assert Layout(1, 1, 1, threads).lanes == lanes


@pytest.mark.parametrize(("shape", "threads", "length"), [("10x10x5", 9, 800), ("3x3x4", 16, 36)])
def test_published_sizes(shape, threads, length):
    layout = parse_layout(shape, threads)
    vector = pad(np.ones(layout.shape), layout)
    assert vector.shape == (length,)
    assert "x".join(map(str, unpad(vector, layout).shape)) == shape


def test_a_vector_worked_out_from_the_documented_order():
    assert pad(TENSOR, SMALL).tolist() == VECTOR
    assert unpad(np.array(VECTOR), SMALL).tolist() == TENSOR.tolist()


@given(layouts)
def test_the_documented_order_as_loops(layout):
    x, y, z, lanes = layout.x, layout.y, layout.z, layout.lanes
    tensor = np.arange(1, layout.values(False) + 1).reshape(layout.frames, x, y, z)
    expected = [
        tensor[frame, i, j, k] if k < z else 0
        for frame in range(layout.frames)
        for block in range(0, z, lanes)
        for j in range(y)
        for i in range(x)
        for k in range(block, block + lanes)
    ]
    assert pad(tensor, layout).tolist() == expected
    assert np.array_equal(unpad(np.array(expected), layout), tensor.reshape(layout.shape))


@pytest.mark.parametrize("suffix", ["npy", "csv", "bin"])
@pytest.mark.parametrize("kind", ["int8", "uint32", "float16", "float32", "float64"])
@pytest.mark.parametrize("layout", [Layout(3, 2, 5, 9, frames=2), Layout(1, 1, 3, 4)])
def test_round_trips_through_files_keep_every_bit(tmp_path, suffix, kind, layout):
    tensor = np.random.default_rng(1).uniform(0, 100, layout.shape).astype(kind)
    vector = run(saved(tmp_path, "a.npy", tensor), layout, f"b.{suffix}", padding=True)
    run(tmp_path / f"b.{suffix}", layout, f"c.{suffix}", kind=kind)
    again = run(tmp_path / f"c.{suffix}", layout, padding=True, kind=kind)
    assert (again.dtype, again.tobytes()) == (tensor.dtype, pad(tensor, layout).tobytes())
    assert suffix != "bin" or vector.read_bytes() == again.tobytes()


def test_a_csv_tensor_has_a_column_for_each_z(tmp_path):
    table = run(saved(tmp_path, "a.txt", COLUMN), target="b.csv").read_text()
    assert table == "111,112,113\n121,122,123\n211,212,213\n221,222,223\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + COLUMN.replace("\n", "\r\n"),
        COLUMN.replace("\n", "\r"),
        "Output of layer 3\n\nvalue\n" + COLUMN + "\n\n",
        "# 16 values\n% from MATLAB\n" + COLUMN.replace("\n", "\n\n"),
        COLUMN.replace("\n", ",,\n"),
        COLUMN.replace("\n", ".0e+00 \n"),
        "".join(f'"{value}"\n' for value in VECTOR),
        str(VECTOR),
        COLUMN.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + COLUMN).encode("utf-16-be"),
        COLUMN.encode("utf-16-le"),
        INDEXED,
        ",0\n" + INDEXED,
        ",value\n" + INDEXED,
        ("\t0\n" + INDEXED.replace(",", "\t")).encode("utf-16"),
        f"```text\n{COLUMN}```\n",
        ";".join(map(str, VECTOR)),
        ",".join(f'"{value}"' for value in VECTOR),
    ],
)
def test_columns_as_people_save_them(tmp_path, text):
    assert run(saved(tmp_path, "a.CSV", text)).tolist() == TENSOR.tolist()


def test_tensors_as_matlab_orders_them(tmp_path):
    flat = saved(tmp_path, "a.npy", TENSOR.ravel(order="F"))
    assert run(flat, padding=True, column_major=True).tolist() == VECTOR
    frames_last = saved(tmp_path, "b.npy", np.stack([TENSOR, -TENSOR], axis=-1))
    vector = run(frames_last, Layout(2, 2, 3, 4, frames=2), padding=True)
    assert vector.tolist() == VECTOR + [-value for value in VECTOR]


@pytest.mark.parametrize(
    ("name", "content", "how", "kind", "words"),
    [
        ("a.txt", COLUMN + "5\n", {}, "wrong-length", "17 values. Expected 16"),
        ("a.txt", "0\n" + COLUMN, {}, "wrong-length", "header"),
        ("a.txt", "", {}, "wrong-length", "0 values. Expected 16"),
        ("a.txt", COLUMN * 3, {}, "wrong-length", "--frames 3"),
        ("a.txt", COLUMN, {"padding": True}, "wrong-length", "Did you mean 'unpad'"),
        ("a.txt", COLUMN.replace("\n0\n", "\n7\n", 1), {}, "padding-not-zero", "at 1 of"),
        ("a.txt", COLUMN.replace("\n0\n", "\nnan\n"), {}, "padding-not-zero", "at 4 of"),
        ("a.txt", COLUMN.replace("211", "2l1"), {}, "bad-number", "line 3"),
        ("a.txt", COLUMN.replace("211", "2,1"), {}, "bad-number", "decimal point"),
        ("a.txt", COLUMN.replace("111", "#N/A"), {}, "bad-number", "line 1 was taken for a title"),
        ("a.txt", COLUMN.replace("211", "#N/A"), {}, "bad-number", "line 3"),
        ("a.txt", "1,5\n" * 8, {}, "wrong-shape", "decimal point"),
        ("a.txt", "1,5;" * 8, {}, "bad-number", "comma inside a number"),
        ("a.txt", "1.0e+03 *\n" + COLUMN, {}, "bad-number", "scale factor"),
        ("a.txt", COLUMN, {"kind": "int8"}, "wrong-type", "211, which does not fit int8"),
        ("a.txt", np.array(VECTOR, "<i2").tobytes(), {}, "not-text", "UTF-8"),
        ("a.txt", np.array(VECTOR, "<i4").tobytes(), {}, "not-text", "UTF-8"),
        ("a.bin", bytes(64), {}, "type-needed", "--type"),
        ("a.dump", bytes(64), {}, "not-text", "--type"),
        ("a.bin", bytes(63), {"kind": "float32"}, "wrong-length", "Expected 64 bytes"),
        ("a.npy", b"\x93NUMPY\x01", {}, "bad-npy", "numpy.save"),
        ("a.npy", np.array([{}] * 16), {}, "bad-npy", "numpy.save"),
        ("a.npy", np.zeros((4, 4)), {}, "wrong-shape", "4x4"),
        ("a.npy", TENSOR.T, {"padding": True}, "wrong-shape", "3x2x2, not 2x2x3"),
        ("a.txt", COLUMN, {"target": "out.xlsx"}, "unknown-format", ".npy"),
        ("a.csv", COLUMN, {"target": "a.csv"}, "same-file", "would be lost"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(tmp_path, name, content, how, kind, words):
    source = saved(tmp_path, name, content)
    before = source.read_bytes()
    with pytest.raises(DeckError) as refusal:
        run(source, **how)
    assert refusal.value.kind == kind
    assert words in f"{refusal.value.message} {refusal.value.fix}"
    assert (list(tmp_path.iterdir()), source.read_bytes()) == ([source], before)


def test_values_in_the_padding_with_nine_threads_name_the_open_question():
    with pytest.raises(DeckError, match="do not say which stay empty"):
        unpad(np.ones(800), Layout(10, 10, 5, 9))


@pytest.mark.parametrize(
    "shape", ["10X10X5", "10 x 10 x 5", "[10 10 5]", "10,10,5", "10-by-10-by-5"]
)
def test_shapes_as_people_type_them(shape):
    assert parse_layout(shape, 9) == Layout(10, 10, 5, 9)


@pytest.mark.parametrize(
    "arguments",
    [
        ("10x10", 9),
        ("0x1x1", 9),
        ("1x1x1", 0),
        ("1x1x1", 4, 0),
        ("9999x9999x9", 4),
        ("1x1x1", 10**99),
    ],
)
def test_impossible_layouts(arguments):
    with pytest.raises(DeckError):
        parse_layout(*arguments)


def converted_or_none(source):
    """A refusal must leave no file."""
    target = source.with_name("out.npy")
    target.unlink(missing_ok=True)
    try:
        return pad(run(source), SMALL).tolist()
    except DeckError:
        assert not target.exists()
        return None


@pytest.mark.slow
@given(st.integers(0, 255), st.binary(max_size=3), st.sampled_from(["a.npy", "a.txt"]))
@example(0, b"7", "a.txt")
@example(128, b"\x07", "a.npy")
def test_a_damaged_file_is_converted_whole_or_refused(tmp_path, at, damage, name):
    source = saved(tmp_path, name, np.array(VECTOR, "<i8") if name == "a.npy" else COLUMN)
    data = source.read_bytes()
    assert converted_or_none(source) == VECTOR
    at %= len(data)
    source.write_bytes(damaged := data[:at] + damage + data[at + 1 :])
    vector = converted_or_none(source)
    if name == "a.npy":
        assert vector is None or np.array_equal(vector, np.load(source).ravel(), equal_nan=True)
    elif re.fullmatch(rb"([1-9]\d*\n|0\n){16}", damaged):
        stated = [int(line) for line in damaged.split()]
        assert vector == (None if any(stated[9::2]) else stated)
    elif vector is not None:
        # Only a line that the damage touches may differ: no other is lost, moved or made up.
        first, last = data.count(b"\n", 0, at), data.count(b"\n", 0, at + 1)
        assert (vector[:first], vector[last + 1 :]) == (VECTOR[:first], VECTOR[last + 1 :])

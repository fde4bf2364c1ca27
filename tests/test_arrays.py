"""Slices, the shape functions and constant tables: their values against NumPy, their faults, and what they lower to."""

import json
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from packages import build

from support import ROOT, opc

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


@pytest.fixture(scope="module")
def ops():
    return build(ROOT / "tests" / "ops" / "slices.op", "numpy")


def assert_all_close(found, *wanted):
    for array, expected in zip(found, wanted, strict=True):
        assert array.shape == expected.shape
        assert_allclose(array, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.slow
class TestAgainstNumPy:
    @pytest.mark.parametrize("size", [0, 1, 2, 37])
    def test_slices(self, ops, size):
        x = normal(3, size)
        assert_all_close(ops.slices(x), np.diff(x), x[:, ::-1][:, 1::2], x[:, ::-3])
        assert_allclose(ops.guarded(x), x[:, 2:5].sum(1) if size >= 5 else -1, rtol=1e-5)

    def test_what_is_joined_may_stand_in_brackets(self, ops):
        x, w = normal(3, 4, 5), normal(4, 2)
        wanted = np.hstack([x[h] * h for h in range(3)]), np.stack(x, -1), np.hstack([x.sum(0), w])
        assert_all_close(ops.bracketed(x, w), *wanted)

    def test_windows(self, ops):
        x, w = normal(3, 10), normal(4)
        wanted = [[*row[at : at + 4], *row[:-4:-1]] for row, at in zip(x, (0, 3, 6), strict=True)]
        assert_array_equal(ops.window(x, np.int32([0, 3, 6])), wanted)
        assert_all_close([ops.patches(x, w, N=4)], np.lib.stride_tricks.sliding_window_view(x, 4, 1)[:, ::2] @ w)

    def test_new_dimensions_and_gathers(self, ops):
        a, b = normal(5), normal(19)
        assert_all_close(ops.outer(a, b), np.outer(a, b), np.where(b[:, None] > 0, a, b[:, None]))
        x, at = np.arange(24, dtype=np.int32).reshape(2, 3, 4), np.int64([2, 0])
        assert_all_close(ops.picked(x, at), x[:, at], x[0, :, at])

    def test_shape_functions(self, ops):
        a, b = normal(3, 5), normal(3, 18)
        assert_all_close(ops.joined(a, b), np.hstack([a, b, -a]), np.stack([a, a * a, a], 2))
        assert_all_close(ops.regrouped(b), b.T.ravel(), b.reshape(18, 3), 2 * b)
        top = b.reshape(3, 9, 2).max(2)
        assert_all_close(ops.groups(b), b * top.repeat(2, 1), top)

    def test_reductions_along_an_axis(self, ops):
        x, b, v = normal(3, 4, 19), normal(19, 5), normal(19)
        assert_all_close(ops.along(x), x.sum(0), x.mean(1), x.argmax(2).T)
        assert_all_close(ops.products(x, b, v), x @ b + v @ b, x @ v)
        assert_array_equal(ops.bound(np.int32([1, 2, 3, 4])), [12, 36, 42, 32])

    def test_sizes_that_are_data(self, ops):
        q, k = normal(3, 5), normal(40, 5)
        lengths = np.int32([0, 40, 17])
        weights = [np.exp(k[:n] @ row / 8) for row, n in zip(q, lengths, strict=True)]
        y = np.stack([e @ k[::-1][: len(e)] / (1 + e.sum()) for e in weights])
        assert_all_close(ops.prefix(q, lengths, k), y, np.stack([e @ k[: len(e), 0] for e in weights]))

    def test_conditions_within_a_size_that_is_data(self, ops):
        rolled, kept = ops.ragged(np.float32([1, -2, 4, 8]), np.int64([0, 1, 3]))
        assert_array_equal(rolled, [[1, -2, 4, 8], [-2, 4, 8, 1], [8, 1, -2, 4]])
        assert_array_equal(kept, [0, 1, 5])
        assert_all_close([ops.causal(np.zeros(4, np.float32))], 1 / np.arange(1, 5))

    @pytest.mark.parametrize("size", [0, 3, 70, 200])
    def test_pairs_and_costly_parts(self, ops, size):
        for x in normal(3, size), normal(3, 2 * size)[:, ::2]:
            pairs = np.stack([x[:, 1::2], -x[:, : size // 2 * 2 : 2]], 2).reshape(3, -1)
            assert_all_close(ops.woven(x), pairs, np.hstack([np.tanh(x), np.ones((3, 1)), np.exp(x)]))

    def test_a_power_of_integers_as_an_index_or_a_size(self, ops):
        assert_all_close(ops.powers(np.int32([1, 2, 4, 8, 16]), np.int32(2)), np.int32([1, 2]), np.int32(18))

    def test_segments(self, ops):
        assert_array_equal(ops.segments(np.float32([1, 2, 4, 8]), np.int32([0, 0, 3, 4])), [0, 7, 8])

    def test_tables_are_rounded_once(self, ops):
        code, levels = rng.integers(0, 4, (3, 16), np.uint8), np.array([-1, -0.25, 1 / 3, 1])
        for dtype in (np.float16, np.float32):
            y, level = ops.decode(code, np.ones(3, dtype))
            assert_allclose(y, levels[code] * np.hanning(17)[:16], rtol=np.finfo(dtype).eps * 2)
            assert_array_equal(level, levels[::-1].astype(dtype)[code])
        wanted = np.int16([3, 50]), np.array([1, 0]), np.array([-1, 1j]), np.array([[0, 0.1, 2], [1, 0.1, 1]])
        assert_all_close(ops.tables(np.int64([0, 1]), np.int64([2, 1])), *wanted)

    @pytest.mark.parametrize(
        ("name", "inputs", "words"),
        [
            ("window", [normal(10), np.int32([0, 7])], "Window: the slice from 7 of length 4 is out of range for dim"),
            ("window", [normal(10), np.int32([-1])], "from -1 of length 4"),
            ("patches", [normal(4), normal(3)], "from 2 of length 3 is out of range for dimension 0 of x, whose size"),
            ("groups", [normal(7)], "Groups: cannot reshape [7] to [3, 2]"),
            ("prefix", [normal(2), np.int32([5]), normal(4, 2)], "the size 5 of the array over t is out of range"),
            ("segments", [normal(4), np.int32([0, 3, 2])], "the slice 3:2 is out of range for dimension 0 of x"),
            ("tables", [np.int64([2]), np.int64([0])], "index 2 is out of range for dimension 0 of Grid, whose size"),
        ],
    )
    def test_faults_name_the_values(self, ops, name, inputs, words):
        with pytest.raises(ValueError, match=re.escape(words)):
            getattr(ops, name)(*inputs)


def generated(tmp_path, body, size="D"):
    """The IR's stages, and the CPU's loops."""
    (tmp_path / "case.op").write_text(f"op F(x float32[..., D]) (y float32[..., {size}]) {{ {body} }}")
    ir = opc("gen", tmp_path / "case.op", "-o", tmp_path, env={"OPC_DUMP_IR": "1"}).stderr
    return ir.partition("stage over")[2], (tmp_path / "case_loops.inc").read_text().split("_across")[0]


@pytest.mark.parametrize(
    ("body", "size"),
    [
        ("y = x[:D / 2] * x[D / 2:]", "D / 2"),
        ("y = x[1:] - x[:D - 1]", "D - 1"),
        ("y = reshape(-reshape(x, D / 32, 32), D)", "D"),
        ("g := reshape(x, D / 32, 32); y = reshape(exp(g) * x[:D / 32][:, nil], D)", "D"),
        ("y = transpose(transpose(reshape(x, 4, D / 4)))", "4, D / 4"),
        ("y = x[nil, :] * x[:, nil]", "D, D"),
    ],
)
def test_rearranging_copies_nothing_and_keeps_loads_contiguous(tmp_path, body, size):
    stages, loops = generated(tmp_path, body, size)
    assert not re.search("stage over|fault", stages)
    assert "lanes.read(" in loops and not re.search("readEach|readStrided| % ", loops)


def test_pairs_are_loaded_and_stored_in_vectors(tmp_path):
    _, loops = generated(tmp_path, "y = reshape(stack(x[1::2], x[::2], axis = 1), D)")
    assert "writePairs" in loops and not re.search("readEach|\\[lane\\]", loops)


def test_each_costly_part_of_a_concat_has_its_own_loop(tmp_path):
    _, loops = generated(tmp_path, "y = concat(sin(x), exp(x), tanh(x))", "3 * D")
    assert [len(re.findall(r"\b(sin|exp|tanh)\(", loop)) for loop in loops.split("forLanes")[1:]] == [1, 1, 1]


def test_a_table_is_data_in_the_kernel(tmp_path):
    _, loops = generated(tmp_path, "y = [0.5, 1.0 / 3, 7, 9][int64(x) & 3] * x + [0.5, 1.0 / 3, 7, 9][int64(-x) & 3]")
    assert loops.count("0.33333334f") == 1 and "select" not in loops


@pytest.mark.parametrize("result", ["[sum(e * x[i]) for i in D]", "sum(e[t] * x for t in n)"])
def test_an_array_whose_size_is_data_is_computed_once(tmp_path, result):
    stages, _ = generated(tmp_path, f"n := int64(x[0]); e := [exp(x[t]) for t in n]; y = {result}")
    assert stages.count("exp(") == 1 and "exp(" not in stages.rpartition("stage over")[2]


def test_eval_prints_arrays():
    assert opc("eval", "[[1, 2], [3, 4]] / 3.0").stdout == "[[1/3, 2/3], [1, 4/3]]  (untyped float[2, 2])\n"
    assert opc("eval", "[[uint8(k)] for k in 100]").stdout.endswith("[62], [63], ...]  (uint8[100, 1])\n")
    [constant] = json.loads(opc("eval", "--format", "json", "--table", "[[0.5], [2i]]").stdout)["constants"]
    assert constant == {
        "name": "[[0.5], [2i]]",
        "type": "untyped complex",
        "shape": [2, 1],
        "elements": ["1/2,0", "0,2"],
    }


def test_a_huge_length_is_refused_before_any_loop_over_it(tmp_path):
    (tmp_path / "case.op").write_text("""op F(x float32[D], at int64[S], n int64[...]) (y float32[..., D]) {
        e := [exp(x[at[t]]) for t in n]
        y = sum(e[t] * x for t in n)
    }""")
    report = opc("run", tmp_path / "case.op", "F", "x=[1,2]", "at=[0]", f"n={2**62}", status=1, timeout=60).stderr
    assert f"the size {2**62} of the array over t is out of range: its subscripts allow 0 to 1" in report

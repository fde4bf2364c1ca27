"""Lists of tensors, against NumPy. The reference evaluator reads what the checker made of these forms, so only these
tests judge that."""

import json

import numpy as np
import pytest
import simulated
from numpy.testing import assert_allclose, assert_array_equal
from packages import EXAMPLES, build
from test_examples import softmax

from support import ROOT, opc

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def assert_lists(found, wanted):
    for ours, theirs in zip(found, wanted, strict=True):
        assert ours.shape == np.shape(theirs)
        assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


@pytest.fixture(scope="module")
def ops():
    return build(ROOT / "tests" / "ops" / "lists.op", "numpy")


def test_a_concat_is_an_operand_like_any_other(ops):
    a, b, w = [normal(3, n) for n in (2, 0, 19)], [normal(n) for n in (2, 0, 19)], normal(3)
    whole = np.concatenate(a, -1)
    assert_lists(ops.joined(a, b, w), [whole * w[:, None] + np.concatenate(b), whole[:, ::-1]])
    assert_lists(ops.joined([], [], w), [np.empty((3, 0))] * 2)


def test_the_tensors_of_a_builder_are_joined_though_they_have_one_shape(ops):
    xs = [normal(2, 3) for _ in range(4)]
    assert_lists(ops.alike(xs), [2 * np.concatenate(xs, 1), -np.stack(xs, 2)])


def test_split(ops):
    x = normal(3, 9)
    parts, first = ops.columns(x, N=3, sizes=[4, 0, 5])
    assert_lists([*parts, first], [*np.split(np.tanh(x)[::-1], [4, 4], 1), np.tanh(x)[::-1, :4].sum(1)])
    assert_allclose(ops.gate(x), x[:, :4] * x[:, 5:])


def test_sizes_from_a_tensor_and_from_a_formula(ops):
    xs = [np.int32([1, 2, 3]), np.int32([4])]
    ys, heads = ops.regroup(xs, np.int64([1, 0, 3]), 10, M=3)
    assert_lists([*ys, *heads], [[1], [], [2, 3, 4], [1, 2, 3, 14, 15, 16], [4, 15]])


def test_a_reduction_over_the_list_and_a_row_for_each_tensor(ops):
    xs, w, scale = [normal(n, 5) for n in (3, 2, 0, 1)], normal(5), normal(4)
    total = sum(np.sum(x * x) for x in (xs[0], xs[3], w))
    ys, peaks = ops.clipped(xs, w, scale)
    assert_lists(ys, [x * w * each / (1 + total) for x, each in zip(xs, scale, strict=True)])
    assert_lists(peaks, [x.sum(0) for x in xs])


def test_a_builder_gives_a_list(ops):
    x, ws = normal(2, 5), [normal(n, 5) for n in (3, 1)]
    assert_lists(ops.heads(x, ws), [softmax(x @ w.T) for w in ws])


def test_steps_share_a_variable_and_read_other_tensors(ops):
    xs, level, wanted = [normal(2, 3), normal(0, 4), normal(5, 1)], 0, []
    for x, other in zip(xs, xs[::-1], strict=True):
        level = level / 2 + other.sum()
        wanted.append(x + level)
    ys, last = ops.running(xs)
    assert_lists([*ys, last], [*wanted, level])


def test_parts_of_a_ref_list(ops):
    rows = [np.zeros((2, n), np.int32) for n in (1, 3, 2)]
    at = [np.int64([0, 0]), np.int64([2, -1]), np.int64([0, 1])]
    assert_array_equal(ops.updates(rows, 5, at), np.stack(at, -1) + 5)
    assert_lists(rows, [[[0], [0]], [[0, 0, 1], [0, 0, 0]], [[2, 0], [0, 2]]])


def test_a_loop_inside_a_step(ops):
    xs, steps = [normal(4), normal(70)], np.array(2)
    ys, ranks = ops.scans(xs, steps)
    assert_lists([*ys, *ranks, steps], [*(np.maximum.accumulate(x) + 2 for x in xs), *map(np.argsort, xs), 4])


def test_a_list_attribute_is_passed_in_a_call(ops):
    x = normal(9)
    wanted = [np.correlate(x, taps) for taps in ([4, 5], [1, 0, 2, 0, 3], [7, 8, 9])]
    assert_lists(ops.passed(x, own=[7, 8, 9], scale=3), wanted)


def test_threads_share_out_many_small_tensors(ops):
    a = [normal(n) for n in rng.integers(0, 4000, 300)]
    assert_array_equal(ops.joined(a, a, 1)[0], 2 * np.concatenate(a))


def test_a_long_list_is_searched_for_overlaps(ops):
    flat, at = np.zeros((1, 200), np.int32), [np.int64([0])] * 100
    ops.updates([flat[:, i::100] for i in range(100)], 0, at)
    assert_array_equal(flat[0, :100], range(100))
    rows = [flat[:, i : i + 2] for i in range(198, -1, -2)]
    ops.updates(rows, 0, at)
    with pytest.raises(ValueError, match=r"rows\[49\] is written, but overlaps rows\[99\]"):
        ops.updates([*rows[:99], flat[:, 101:102]], 0, at)
    with pytest.raises(ValueError, match=r"rows\[99\] is written, but overlaps at\[0\]"):
        ops.updates(rows, 0, [flat[0, :2].view(np.int64), *at[1:]])


def test_bad_calls(ops):
    x, at = normal(3, 9), [np.int64([0]), np.int64([3])]
    for call, message in [
        (lambda: ops.joined([x, x[:1]], [x, x], 1), r"a\[0\] has shape \[3, 9\] and a\[1\] has shape \[1, 9\]"),
        (lambda: ops.joined([x, x], [x, x[:, :2]], 1), r"b\[1\] has shape \[3, 2\].* as D is in a\[1\]"),
        (lambda: ops.columns(x, N=2, sizes=[4, 4]), "`sizes` must add up to the size of"),
        (lambda: ops.columns(x, N=2, sizes=[10, -1]), r"negative size \(sizes = \[10, -1\]\)"),
        (lambda: ops.columns(x, N=2, sizes=[9]), "`sizes` must have N sizes"),
        (lambda: ops.updates([np.int32([[1]]), np.int32([[1]])], 0, at), r"index 3 is out.*tensor 1 of the list"),
        (lambda: ops.updates([same := np.int32([[1]]), same], 0, at), r"rows\[0\] is written, but overlaps rows\[1\]"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_stub_gets_its_outputs_allocated(tmp_path):
    (tmp_path / "twice.op").write_text(
        "op Twice(xs [N]int32[..., each D]) (ys [N]int32[..., each 2 * D], n int64[sum(D)]) { attr N int64 }"
    )
    (tmp_path / "twice.cc").write_text("""#include "twice_kernels.h"
opc::Status twice_kernels::twice(opc::Call&, opc::List<opc::InBatch<int32_t, 1>> xs,
                                 opc::List<opc::OutBatch<int32_t, 1>> ys, opc::Out<int64_t, 1>,
                                 const TwiceAttributes&) {
  for (size_t t = 0; t < xs.size(); ++t) {
    for (int64_t i = 0; i < ys[t][0].size(0); ++i) ys[t][0](i) = xs[t][0](i / 2);
  }
  return opc::ok();
}""")
    done = opc("run", tmp_path / "twice.op", "Twice", "xs=[[1,2],[3]]", "--kernels", tmp_path / "twice.cc")
    assert done.stdout == "ys.0 int32[4] = [1, 1, 2, 2]\nys.1 int32[2] = [3, 3]\nn int64[3] = [0, 0, 0]\n"


@simulated.needs_cuda
def test_a_list_is_one_launch_on_a_gpu(tmp_path):
    values = [rng.integers(0, 99, n).tolist() for n in rng.integers(1, 40, 200)]
    env = simulated.environment(report=tmp_path / "launches")
    arguments = [f"values={json.dumps(values)}", "T=int32", "--device", "cuda", "-o", tmp_path]
    opc("run", EXAMPLES / "concat.op", "Concat", *arguments, env=env)
    assert_array_equal(np.load(tmp_path / "y.npy"), np.concatenate(values))
    assert len(simulated.launches(tmp_path / "launches")) == 1


def test_the_names_in_generated_code_are_the_source_s(tmp_path):
    for filler in ("1", "200"):  # glibc overwrites freed memory with it
        opc(
            "gen",
            EXAMPLES / "concat.op",
            "-o",
            tmp_path / filler,
            env={"GLIBC_TUNABLES": f"glibc.malloc.tcache_count=0:glibc.malloc.perturb={filler}"},
        )
    assert (tmp_path / "1/concat_launch.cc").read_text("utf-8") == (tmp_path / "200/concat_launch.cc").read_text(
        "utf-8"
    )

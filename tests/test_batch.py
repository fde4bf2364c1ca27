"""What works across the batch, against NumPy. The reference evaluator reads what the checker made of these forms, so
only these tests judge that. tests/ops/batch.op has the forms that `opc test` compares."""

import numpy as np
import pytest
from abi import Fault, Functions
from numpy.testing import assert_allclose, assert_array_equal
from test_gradients import threads

from support import opc

SOURCE = """
@grad
op Place(x, w float64[...]) (y float64[...]) { y = x * w * batch_index }
op Reductions(x float32[..., D], keep bool[...]) (total, average, highest float32[D], all float32[], n int64[]) {
    total = sum(x for ... if keep)
    average = mean(x for ... if keep)
    highest = max(x for ... if keep)
    all = mean(x[k] for ..., k in D if k > 0)
    n = sum(1 for ...)
}
op Means(x float32[...], z float64[...]) (a float32[], b float64[]) { a, b = mean(x for ...), mean(z for ...) }
@grad
op Loss(x float64[..., D], w float64[D]) (loss float64[]) { loss = sum(sum(x * w) for ...) + sum(w * w) }
@grad
op Peak(x float32[...]) (y float32[]) { y = max(exp(x) for ...) }
op Histogram(bin int64[...], w float32[...]) (total float32[5], counts int8[5]) {
    if bin >= 0 {
        total[bin] += w
        counts[bin] += 1
    }
}
@grad
op Bincount(bin int64[N], w float32[N]) (total float32[3]) { total[bin] += w }
op Tally(bin int64[..., N], n int64[...]) (counts int32[3], starts int64[N]) {
    for i in N {
        if bin[i] >= 0 {
            counts[bin[i]] += 1
            continue
        }
        starts[i] += 10
    }
    starts[:n] += 1
}
op Optional(x float32[..., D], at int64[]) (y, z float32[]) {
    y = select(at < D, mean(x[at] for ...), -1)
    if D < 3 { z = -1 } else { z = max(x[2] for ...) }
}
op Running(x float32[...], ref level float32[2], ref steps, seen int64[]) (y float32[...], was float32[2]) {
    level[1] = level[1] + sum(x for ...)
    steps = steps + 1
    seen += 1
    y, was = x + level[1], level
}
op Picked(x float32[..., D], at int64[...], ref own float32[...]) { own = sum(x[at] for ... if at >= 0) }
"""


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batch")
    (folder / "ops.op").write_text(SOURCE)
    opc("build", folder / "ops.op", "-o", folder, env={"CXXFLAGS": "-O0", "OPC_ISA": "baseline"})
    return Functions(folder / "libops.so", "ops")


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


@pytest.mark.parametrize("shape", [(1, 1), (700, 3), (300, 1000)])
def test_the_position_is_row_major_whatever_the_strides(ops, shape):
    x, w = np.ones(shape[::-1]).T, np.ones(shape[1])
    places = np.arange(x.size).reshape(shape)
    assert_array_equal(ops.Place(x, w), places)
    d_x, d_w = ops.PlaceGrad(x, w, x)
    assert_array_equal(d_x, places)
    assert_array_equal(d_w, places.sum(0))


def test_reductions(ops):
    x, keep = normal(40, 500, 7), normal(500) > 0
    kept = x[:, keep].reshape(-1, 7).astype(np.float64)
    wanted = kept.sum(0), kept.mean(0), kept.max(0), x[..., 1:].mean(dtype=np.float64), 20000
    for found, right in zip(ops.Reductions(x, keep), wanted, strict=True):
        assert_allclose(found, right, rtol=1e-5)


def test_no_number_of_threads_changes_a_bit(ops):
    x, bins = normal(60000, 16), np.arange(960000) % 5
    for call, inputs in [(ops.Reductions, (x, x[:, 0] > 0)), (ops.Histogram, (bins, x.ravel()))]:
        alone = call(*inputs, context=threads(1))
        for count in (2, 3, 8):
            for found, wanted in zip(call(*inputs, context=threads(count)), alone, strict=True):
                assert_array_equal(found, wanted)
    ones = np.ones(1 << 20)
    assert_array_equal(ops.Place(ones, ones, context=threads(3)), np.arange(1 << 20))


def test_an_empty_batch(ops):
    wanted = [0, 0], [np.nan] * 2, [-np.inf] * 2, np.nan, 0
    for found, right in zip(ops.Reductions(normal(3, 0, 2), np.ones(1, bool)), wanted, strict=True):
        assert_array_equal(found, right)


def test_the_mean_of_equal_values_is_that_value(ops):
    for count in (3, 1001, 77777):
        assert ops.Means(np.full(count, 3e38, np.float32), np.full(count, 0.1)) == [np.float32(3e38), 0.1]


@pytest.mark.parametrize("count", [0, 5])
def test_what_runs_once_counts_once_in_a_gradient(ops, count):
    x, w = np.float64(normal(count, 3)), np.float64([1, 2, 3])
    d_x, d_w = ops.LossGrad(x, w, np.array(2.0))
    assert_allclose(d_x, np.broadcast_to(2 * w, x.shape))
    assert_allclose(d_w, 2 * x.sum(0) + 4 * w)


def test_tied_elements_share_the_gradient(ops):
    assert_allclose(ops.PeakGrad(np.float32([0, -1, 0, 0]), np.array(3, np.float32)), [1, 0, 1, 1])


def test_a_histogram(ops):
    bins, w = np.random.default_rng(0).integers(-1, 4, 100000), normal(100000)
    total, counts = ops.Histogram(bins, w)
    assert_allclose(total, np.bincount(bins + 1, w, 6)[1:], rtol=1e-5)
    assert_array_equal(counts, np.bincount(bins + 1, minlength=6)[1:].astype(np.int8))
    with pytest.raises(Fault, match="index 5 is out of range for dimension 0 of (total|counts), whose size is 5"):
        ops.Histogram(np.int64([1, 5]), w[:2])


@pytest.mark.parametrize("count", [0, 3])
def test_a_ref_is_set_once_and_reads_as_it_was(ops, count):
    level, steps, seen = np.float32([1, 10]), np.array(5), np.array(100)
    y, was = ops.Running(np.ones(count, np.float32), level, steps, seen)
    assert (y.tolist(), was.tolist()) == ([11] * count, [1, 10])
    assert (level.tolist(), steps, seen) == ([1, 10 + count], 6, 100 + count)


def test_a_fault_in_a_reduction_leaves_refs_alone(ops):
    x, own = np.float32([[1, 2], [3, 4]]), np.zeros(2, np.float32)
    ops.Picked(x, np.int64([-7, 1]), own)
    with pytest.raises(Fault, match="Picked: index 2 is out of range"):
        ops.Picked(x, np.int64([0, 2]), own)
    assert own.tolist() == [4, 4]


def test_adding_to_an_output_without_a_batch_and_in_a_loop(ops):
    at, w = np.int64([2, 0, 2]), np.float32([1, 2, 4])
    assert_array_equal(ops.Bincount(at, w), [2, 0, 5])
    assert_array_equal(ops.BincountGrad(at, w, w), [4, 1, 4])
    counts, starts = ops.Tally(np.int64([[2, -1, 2], [0, -1, -1]]), np.int64([1, 2]))
    assert_array_equal([counts, starts], [[1, 0, 2], [2, 21, 10]])
    with pytest.raises(Fault, match="Bincount: index 3 is out of range for dimension 0 of total, whose size is 3"):
        ops.Bincount(at + 1, w)


def test_a_reduction_that_the_whole_batch_discards_has_no_faults(ops):
    x = np.float32([[1, 2, 3], [3, 4, 9]])
    assert_array_equal(ops.Optional(x, np.int64(1)), [3, 9])
    assert_array_equal(ops.Optional(x[:, :2], np.int64(2)), [-1, -1])
    with pytest.raises(Fault, match="Optional: index -1 is out of range"):
        ops.Optional(x, np.int64(-1))

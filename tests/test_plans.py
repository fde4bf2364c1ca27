"""The CPU's alternative plans, cut loops and gated loops, at sizes that choose them and fill several blocks."""

import numpy as np
import pytest
from abi import Allocate, Fault, Functions, ParallelFor, Release, context
from numpy.testing import assert_allclose, assert_array_equal

from support import ROOT, opc

pytestmark = pytest.mark.usefixtures("watchdog")
f32, i64 = np.float32, np.int64
SOURCE = ROOT / "tests" / "ops" / "tiles.op"


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plans")
    opc("build", SOURCE, "-o", folder, "--isa", "native", env={"CXXFLAGS": "-O0"})
    return Functions(folder / "libtiles.so", "tiles")


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(f32)


def threads(count):
    """Runs the tasks from last to first, and notes how many there were."""
    counts = []

    def parallel_for(user, tasks, task, closure):
        counts.append(tasks)
        for number in reversed(range(tasks)):
            task(closure, number)

    host = context(parallel_for=ParallelFor(parallel_for), threads=count)
    host.counts = counts
    return host


def memory(most):
    """Refuses larger blocks, and notes the sizes that were asked for."""
    asked, blocks = [], []

    def allocate(user, size):
        asked.append(size)
        blocks.append(np.full(min(size, most) + 64, 0xFF, np.uint8))
        return -(-blocks[-1].ctypes.data // 64) * 64 if size <= most else None

    host = threads(1)
    host.allocate, host.release = Allocate(allocate), Release(lambda *_: None)
    host.asked = asked
    return host


@pytest.mark.parametrize("kind", [f32, np.float64])
def test_a_product_of_several_blocks_each_way(ops, kind):
    a, b = normal(267, 259).astype(kind), normal(259, 261).astype(kind)
    host = memory(1 << 23)
    c = ops.Matmul(a, b, context=host)
    assert host.asked, "tiles need memory for their panels"
    assert_allclose(c, a.astype(float) @ b, atol=2e-4)
    host = threads(3)
    assert_array_equal(ops.Matmul(a, np.asfortranarray(b), context=host), c)
    assert host.counts == [3]


def test_a_host_that_has_no_memory_for_panels_still_gets_its_product(ops):
    a, b = normal(40, 50), normal(50, 60)
    host = memory(0)
    assert_allclose(ops.Matmul(a, b, context=host), a @ b, atol=1e-4)
    assert host.asked


def test_the_error_of_a_tiled_sum_does_not_grow_with_its_length(ops):
    terms = 256 * 100
    a = np.zeros((24, terms), f32)
    a[:, 0], a[:, 256 * 8 :: 256] = 2**24, 1
    assert_array_equal(ops.Matmul(a, np.broadcast_to(f32(1), (terms, 32))), np.full((24, 32), 2**24 + 92))


@pytest.mark.parametrize("batch", [(300,), (2, 20)])
def test_a_layer_is_tiled_across_the_batch_whatever_the_threads(ops, batch):
    x, w, b, d_y = normal(*batch, 70), normal(270, 70), normal(270), normal(*batch, 270)
    z = x.astype(float) @ w.T + b
    y = ops.Linear(x, w, b, context=threads(1))
    assert_allclose(y, np.maximum(z, 0), atol=1e-4)
    gradients = ops.LinearGrad(x, w, b, d_y, context=threads(1))
    d_z = (d_y * (z > 0)).reshape(-1, 270)
    wanted = (d_z @ w).reshape(x.shape), d_z.T @ x.reshape(-1, 70), d_z.sum(0)
    for found, expected in zip(gradients, wanted, strict=True):
        assert_allclose(found, expected, atol=1e-3)
    assert_array_equal(ops.Linear(x, w, b, context=threads(7)), y)
    for found, expected in zip(ops.LinearGrad(x, w, b, d_y, context=threads(7)), gradients, strict=True):
        assert_array_equal(found, expected)


def test_distances_under_a_reduction_go_in_strips(ops):
    a, b = normal(3000, 8), normal(1000, 8)
    host = memory(1 << 22)
    d = ops.Chamfer(a, b, context=host)
    assert len(host.asked) == 1 and host.asked[0] < 1 << 22
    assert_allclose(d, np.square(a[:, None] - b).sum(-1).min(-1), rtol=1e-5)
    host = threads(3)
    assert_array_equal(ops.Chamfer(a, b, context=host), d)
    assert host.counts == [3]


def test_padding_does_not_meet_an_infinite_weight(ops):
    x, w = np.ones((8, 100), f32), np.ones((40, 8, 3), f32)
    x[2, 50], w[0, 0, 0], w[1, 2, 1] = -0.0, np.inf, np.inf
    y = ops.Conv(x, w)
    assert_array_equal(y[0, :3], [16, np.inf, np.inf])
    assert_array_equal(y[1, 49:52], [np.inf, np.nan, np.inf])
    assert_array_equal(y[2, [0, 1, 50, 99]], [16, 24, 23, 16])


@pytest.mark.parametrize("stride", [1, 2, 3])
def test_a_convolution_and_its_gradient(ops, stride):
    x, w = normal(3, 90, 61), normal(20, 90, 3)
    taps = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (2, 2)]), 3, -1)[:, :, ::stride]
    y = ops.Conv(x, w, s=stride, p=2)
    assert_allclose(y, np.einsum("ncia,oca->noi", taps, w), atol=2e-4)
    d_x, d_w = ops.ConvGrad(x, w, y, s=stride, p=2)
    assert_allclose(d_w, np.einsum("ncia,noi->oca", taps, y), atol=0.05)
    # The op is linear in x, so its gradient is its transpose.
    other = normal(3, 90, 61)[::-1]
    assert_allclose(
        np.vdot(d_x, other.astype(float)), np.vdot(ops.Conv(other, w, s=stride, p=2), y.astype(float)), 1e-4
    )


def test_a_group_reports_the_fault_of_its_first_element(ops):
    at, other = np.zeros(64, i64), np.zeros(64, i64)
    x, w = normal(64, 40), normal(50, 40)
    y, _ = ops.Picked(x, w, at, other)
    assert_allclose(y, x @ w.T * x[:, :1] + np.arange(64)[:, None], atol=1e-3)
    for first, second in [(at, other), (other, at)]:
        first[5], first[9], second[5], second[9] = 77, 0, 0, 88
        with pytest.raises(Fault, match="index 77 "):
            ops.Picked(x, w, at, other)


def test_a_shared_matrix_is_computed_once(ops):
    # For each of the batch's elements it would take an hour.
    x, a, b = normal(20000, 8), normal(8, 20000) / 100, normal(20000, 8)
    assert_allclose(ops.SharedMatrices(x, a, b), x @ np.tanh(a @ b).T, atol=1e-4)


def test_few_rows_of_a_huge_table_cost_only_themselves(ops):
    row = normal(5)
    table = np.broadcast_to(row, (2**40, 5))
    y = ops.FewRows(i64([[1, 2**39, 7]]), i64([3]), table, context=memory(1 << 16))
    assert_allclose(y[0], 4 * np.tanh(row) / (1 + np.exp(row).sum()), rtol=1e-5)


@pytest.mark.parametrize("n", [1, 3, -3, 40, 2**63 - 1, -(2**63)])
@pytest.mark.parametrize("shift", [0, 5, -7, -100, 2**63 - 9, -(2**63)])
def test_a_cut_loop_divides_as_every_element_would(ops, shift, n):
    def wrapped(value):
        return (value + 2**63) % 2**64 - 2**63

    def digits(value):
        quotient = abs(value) // abs(n) * (1 if (value < 0) == (n < 0) else -1)
        return wrapped(quotient * 1000 + value - quotient * n)

    expected = [digits(wrapped(i + shift)) for i in range(21)]
    assert_array_equal(ops.Shifted(np.zeros(21, i64), i64(shift), i64(n)), expected)


@pytest.mark.parametrize("step", [1, -2, 2**24, 2**62])
@pytest.mark.parametrize(("start", "bound"), [(0, 9), (2**63 - 5, 0), (-(2**62), 2**62), (2**40, 2**40 + 2**28)])
def test_an_index_is_compared_with_wrapping(ops, start, step, bound):
    i = np.arange(70)
    expected = (start + i * step < bound) * 4 + (bound <= start - i) + (i * 3 > bound) * 2
    assert_array_equal(ops.Compared(np.full(70, 4, f32), i64(start), i64(step), i64(bound)), expected)


@pytest.mark.parametrize(("stride", "padding"), [(1, 1), (2, 3), (1, -2), (5, 0), (2**62, 1), (1, 2**62)])
def test_a_window_with_an_interior(ops, stride, padding):
    x, w = normal(5, 150), normal(2, 4)
    expected = np.zeros_like(x)
    for (a, b), weight in np.ndenumerate(w):
        i, j = np.arange(5)[:, None] + a - padding, np.arange(150) * stride - b + padding
        expected += np.where((i >= 0) & (i < 5) & (j >= 0) & (j < 150), x[i.clip(0, 4), j.clip(0, 149)] * weight, 0)
    assert_allclose(ops.Window(x, w, s=stride, p=padding), expected, atol=1e-5)


def test_the_loop_of_a_branch_that_no_element_takes_does_not_run(ops):
    x = np.linspace(-1, 1, 70, dtype=f32)
    assert_array_equal(ops.BranchInLanes(x, np.broadcast_to(f32(0), 2**50)), x)
    x[40] = 2
    assert_allclose(ops.BranchInLanes(x, f32([0, 1])), np.where(x > 1, 1 + np.exp(x), x), rtol=1e-6)


def test_a_shared_matrix_does_not_follow_the_first_elements_branch(ops):
    x, t, w, u = normal(8), np.arange(-1, 7, dtype=f32), normal(32, 32), normal(32)
    expected = np.where(t > 0, x, 0)[:, None, None] * (w * np.cumsum(u) @ w.T)
    assert_allclose(ops.SharedUnderGuard(x, t, w, u), expected, atol=1e-3)


def test_picked_rows_may_serve_a_subscript_or_the_whole_batch(ops):
    at, table = i64([1, 500]), normal(1000, 64)
    assert_allclose(ops.BestOfRow(at, table), np.tanh(table[at]).max(1), rtol=1e-6)
    weights = np.exp(np.tanh(table[at].astype(float)).sum(1))
    assert_allclose(ops.SharedPicks(at, table), weights / weights.sum(), rtol=1e-4)


def test_a_sum_over_the_group_of_a_tiled_product(ops):
    x, w, g, d_y = normal(40, 30), normal(50, 30), normal(50), normal(40, 50)
    assert_allclose(ops.ScaledGrad(x, w, g, d_y)[2], (d_y * (x @ w.T)).sum(0), atol=1e-3)


@pytest.mark.parametrize("period", [2, 20])
def test_short_and_long_periods(ops, period):
    x, v, a = normal(3, 50), normal(50) / 9, normal(period)
    weights = np.exp(x * (v @ np.resize(a, 50)))
    y, z = ops.Periodic(x, v, a)
    assert_allclose(y, weights / weights.sum(1, keepdims=True), rtol=1e-4)
    assert_allclose(z, np.tanh(x * np.resize(a, 50)), atol=1e-6)


def test_a_shared_row_is_not_read_past_its_end_when_no_loop_needs_it(ops):
    assert ops.FarRow(np.zeros((0, 1), np.complex64), np.complex64([1]), offset=2**44).shape == (0,)


def test_a_sum_over_a_window_counts_each_edge_once(ops):
    assert ops.Energy(np.ones(100, f32), f32([1, 1])) == 199


@pytest.mark.parametrize("batch", [(), (3,)])
def test_threads_share_each_stage_of_few_elements(ops, batch):
    q, k, v = (normal(*batch, 2, length, 16) for length in (90, 300, 300))
    host = threads(8)
    assert_array_equal(ops.Attention(q, k, v, context=host), ops.Attention(q, k, v, context=threads(1)))
    assert len(host.counts) > 2


def test_threads_share_the_gradient_of_one_group(ops):
    arguments = normal(200, 300), normal(300, 300), normal(300), normal(200, 300)
    host = threads(4)
    alone = ops.LinearGrad(*arguments, context=threads(1))
    for found, expected in zip(ops.LinearGrad(*arguments, context=host), alone, strict=True):
        assert_array_equal(found, expected)
    assert host.counts.count(4) > 2


def test_a_bag_that_looks_ahead_to_rows_out_of_range(ops):
    at, table = i64([[0, 2], [1, 1], [2, 2**60]]), normal(3, 256)
    assert_allclose(ops.Bag(at[:2], table), table[at[:2]].sum(1), rtol=1e-6)
    with pytest.raises(Fault, match=f"index {2**60} "):
        ops.Bag(at, table)

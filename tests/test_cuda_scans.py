"""Scans and orders under the stand-in driver, at sizes that `opc test` does not reach."""

import numpy as np
import pytest
import simulated
from numpy.testing import assert_allclose, assert_array_equal
from scanned import SOURCE, descending, with_ties
from test_cuda_kernels import Call

pytestmark = simulated.needs_cuda


@pytest.fixture
def run(tmp_path):
    source = tmp_path / "scanned.op"
    source.write_text(SOURCE)
    calls = []

    def call(op, options=None, **values):
        calls.append(Call(tmp_path / str(len(calls)), op, values, source=source, **(options or {})))
        return calls[-1]

    return call


@pytest.fixture
def rng():
    return np.random.default_rng(7)


# Several rows in a tile, one, a tile and a bit, rows that blocks share, and rows of several tiles for one block each.
@pytest.mark.parametrize("shape", [(20_000, 1), (9000, 7), (300, 100), (3, 2304), (3, 2305), (2, 70_001), (513, 2400)])
def test_sums_both_ways(run, rng, shape):
    x = rng.integers(-100, 100, shape).astype(np.float32)
    assert_array_equal(run("Total", x=x)["y"], np.cumsum(x, -1))
    if x.size < 1_000_000:
        assert_array_equal(run("TotalGrad", x=x, d_y=x)["d_x"], np.cumsum(x[:, ::-1], -1)[:, ::-1])


def test_one_long_row_takes_many_threads_and_is_rounded_once(run, rng):
    x = rng.random(2_400_001, np.float32)  # more tiles than there can be parts
    call = run("Total", x=x)
    assert_allclose(call["y"], np.cumsum(x, dtype=np.float64), rtol=2**-23)
    assert min(each["threads"] for each in call.launches) >= 8192


def test_the_bits_do_not_depend_on_the_order_of_blocks(run, rng):
    x = rng.standard_normal(30_000)
    first, second = (run("Precise", {"order": order}, x=x)["y"] for order in ("forward", "shuffled"))
    assert_array_equal(first, second)
    assert_allclose(first, np.cumsum(x, dtype=np.longdouble).astype(np.float64), rtol=1e-15, atol=1e-15)


def test_a_zero_meets_no_overflow_of_later_factors(run):
    x = np.full(10_000, 3, np.float32)
    x[2] = 0
    assert_array_equal(run("Product", x=x)["y"], np.pad([3, 9], (0, 9998)))


def test_a_maximum_and_its_gradient(run, rng):
    x = (np.arange(6000) // 50 + rng.integers(0, 4, (2, 6000))).astype(np.float32)
    most = np.maximum.accumulate(x, -1)
    assert_array_equal(run("Most", x=x)["y"], most)
    winners = np.maximum.accumulate(np.where(x == most, np.arange(6000), 0), -1)
    assert_array_equal(
        run("MostGrad", x=x, d_y=np.ones_like(x))["d_x"], [np.bincount(w, minlength=6000) for w in winners]
    )


def test_a_scan_down_the_columns(run, rng):
    x = rng.integers(-(2**62), 2**62, (2, 3000, 5))
    assert_array_equal(run("Columns", x=x)["y"], np.cumsum(x, 1))


@pytest.mark.parametrize("shape", [(3000, 1), (3000, 5), (3, 2048), (3, 2049), (2, 10_241)])
def test_orders_are_stable_both_ways(run, rng, shape):
    x = with_ties(rng, *shape)
    call = run("Order", {"order": "shuffled"}, x=x)
    assert_array_equal(call["up"], np.argsort(x, kind="stable"))
    assert_array_equal(call["down"], descending(x))


def test_one_long_row_is_sorted_by_many_threads(run, rng):
    x = rng.integers(0, 2**64, 70_000, np.uint64)
    x[::1000] = 2**64 - 1  # the key that pads a run
    call = run("Whole", x=x)
    assert_array_equal(call["y"], np.sort(x))
    assert min(each["threads"] for each in call.launches) >= 8192


@pytest.mark.parametrize(("shape", "k"), [((200, 70), 4), ((2, 10_243), 5), ((2, 10_243), 3001)])
def test_the_top(run, rng, shape, k):
    x = with_ties(rng, *shape)
    call = run("Top", x=x, k=k)
    assert_array_equal(call["at"], descending(x)[:, :k])
    assert_array_equal(call["y"], np.take_along_axis(x, call["at"], -1))


def test_the_first_batch_element_with_a_fault_is_reported(run, rng):
    x = rng.random((6, 2500), np.float32)
    first, second = np.int64([0, 0, 0, 0, 7000, 0]), np.int64([0, 0, 9000, 0, 0, 0])
    assert "index 9000" in run("Picked", {"status": 1}, x=x, first=first, second=second).errors
    assert "index 7000" in run("Picked", {"status": 1}, x=x, first=first, second=0 * second).errors


def test_rows_that_are_ragged_or_cut_short(run):
    assert_array_equal(run("Ragged", x=np.float32([2, 1, 4]))["y"], [16, 6, 3])
    assert_array_equal(run("Start", x=np.float32([3, 1, 2, -9]), n=np.int64([1, 3]))["y"], [10, 22])

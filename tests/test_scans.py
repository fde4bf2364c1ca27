"""Scans and orders on the CPU against NumPy. tests/ops/scans.op has the forms that `opc test` compares."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from abi import Fault, Functions
from numpy.testing import assert_allclose, assert_array_equal
from scanned import SOURCE, descending, with_ties

from support import opc


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    (folder / "ops.op").write_text(SOURCE)
    opc("build", folder / "ops.op", "-o", folder, env={"CXXFLAGS": "-O0", "OPC_ISA": "portable512"})
    return Functions(folder / "libops.so", "ops")


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def test_a_long_sum_is_rounded_once(ops, rng):
    x = rng.random(1_000_003, np.float32)
    assert_allclose(ops.Total(x), np.cumsum(x, dtype=np.float64), rtol=2**-23)
    assert_allclose(ops.TotalGrad(x, x), np.cumsum(x[::-1], dtype=np.float64)[::-1], rtol=2**-23)
    x = np.full(20_000, 0.1)
    assert_array_equal(ops.Precise(x), [float(each) for each in itertools.accumulate(map(Fraction, x))])
    assert_array_equal(ops.Precise(np.array([1, np.inf, 1, -np.inf])), [1, np.inf, np.inf, np.nan])


def test_a_product_survives_what_its_parts_would_not(ops):
    x = np.float32([2.0**100] * 20 + [2.0**-100] * 20 + [3, 0] + [2.0**100] * 20)
    y = ops.Product(x)
    assert_array_equal(y[[0, 1, 37, 38, 39, 40, 41, -1]], [2.0**100, np.inf, np.inf, 2.0**100, 1, 3, 0, 0])


@pytest.mark.parametrize("zeros", [[], [0], [3], [6], [2, 4], [0, 1]])
def test_the_gradient_of_a_product_with_zeros(ops, rng, zeros):
    x, d = rng.standard_normal((2, 7)).astype(np.float32)
    x[zeros] = 0
    wanted = [sum(d[j] * math.prod(np.delete(x[: j + 1], i)) for j in range(i, 7)) for i in range(7)]
    assert_allclose(ops.ProductGrad(x, d), wanted, rtol=1e-5)


def test_a_tiny_factor_gets_the_products_that_underflow(ops):
    x = np.float32([1e-30, 1e-30, 2])
    assert_allclose(ops.ProductGrad(x, np.ones_like(x)), [1, 3e-30, 0], rtol=1e-6)


def test_the_gradient_of_a_maximum_goes_to_the_latest_equal(ops):
    x = np.float32([1, 3, 2, 3, 0, np.nan, 9])
    assert_array_equal(ops.Most(x), np.maximum.accumulate(x))
    assert_array_equal(ops.MostGrad(x, np.float32([1, 2, 4, 8, 16, 32, 64])), [1, 6, 0, 24, 0, 96, 0])


@pytest.mark.parametrize("shape", [(0,), (0, 5), (9, 1), (9, 48), (9, 49), (2, 100_000)])
def test_orders_are_stable_both_ways(ops, rng, shape):
    x = with_ties(rng, *shape)
    up, down = ops.Order(x)
    assert_array_equal(up, np.argsort(x, kind="stable"))
    assert_array_equal(down, descending(x))
    whole = rng.integers(0, 2**64, shape, np.uint64)
    assert_array_equal(ops.Whole(whole), np.sort(whole))


@pytest.mark.parametrize("k", [0, 1, 8, 25, 700, 1001])
def test_the_top(ops, rng, k):
    x = np.concatenate([with_ties(rng, 3, 1001), np.arange(1001, dtype=np.float32)[None]])
    y, at = ops.Top(x, k=k)
    assert_array_equal(at, descending(x)[:, :k])
    assert_array_equal(y, np.take_along_axis(x, at, -1))


def test_more_of_the_top_than_there_are(ops):
    with pytest.raises(Fault, match="Top: topk cannot take 12 of 10 elements"):
        ops.Top(np.zeros(10, np.float32), k=12)


def test_rows_that_are_flattened_or_ragged(ops):
    total, ranked = ops.Flat(np.float32([[4, 1], [3, 2]]))
    assert_array_equal([total, ranked], [[4, 5, 8, 10], [1, 2, 3, 4]])
    assert_array_equal(ops.Ragged(np.float32([2, 1, 4])), [12 + 4, 5 + 1, 2 + 1])
    assert_array_equal(ops.Rows(np.float32([[1, 2], [4, -1], [9, 9]]), np.int64([0, 1, 2])), [0, 3 + 1, 7 + 6])


def test_a_length_that_is_data_costs_only_that_much(ops, watchdog):
    x = np.float32([3, 1, 2, *range(10**6)])
    assert_array_equal(ops.Start(x, np.tile([1, 3], 10**4)), np.tile([3 + 7, 2 + 20], 10**4))
    assert_array_equal(ops.StartGrad(x[:5], np.int64([3]), np.float32([1])), [4, 3, 3, 0, 0])


def test_a_scan_under_a_loop_with_no_bound_is_refused(tmp_path):
    (tmp_path / "f.op").write_text(
        "op F(x float32[..., D], n int64[...]) (y float32[..., D]) {\n y = sum(cumsum(x * k) for k in n)\n}\n"
    )
    errors = opc("check", tmp_path / "f.op", status=1).stderr
    assert "f.op:2:" in errors and "data with no bound" in errors

"""Threads share the reductions, scans and orders of one long row, and no bit depends on their number."""

import numpy as np
import pytest
from abi import Fault, Functions
from numpy.testing import assert_allclose, assert_array_equal
from test_kernels import lent_threads

from support import opc

SOURCE = """
op Reduce(x float32[..., D]) (total, average, most float32[...], at, positive int64[...]) {
    total, average, most, at = sum(x), mean(x), max(x), argmax(x)
    positive = argmin(x[i] for i in D if x[i] > 4)
}

op Softmax(x float32[..., D]) (y float32[..., D]) {
    e := exp(x - max(x))
    y = e / sum(e)
}

op Matrix(x float32[M, N]) (total float32[], at int64[]) { total, at = sum(x), argmax(x[i, j] for i in M, j in N) }

op Scan(x float32[..., D]) (total, most float32[..., D]) { total, most = cumsum(x), cummax(x[::-1]) }

op Top(x float32[..., D]) (values float32[..., k], at int64[..., k]) {
    attr k int64 >= 1
    values, at = topk(x, k)
}

op Lookup(x float32[N], at int64[..., D]) (y float32[..., D], total float32[...]) {
    y = [x[at[i]] for i in D]
    total = sum(float32(at))
}

op Center(ref x float32[..., D]) { x = x - x[0] - sum(x) }
"""
LENGTH = 1_000_003


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    (folder / "ops.op").write_text(SOURCE)
    opc("build", folder / "ops.op", "-o", folder, env={"CXXFLAGS": "-O0", "OPC_ISA": "baseline"})
    return Functions(folder / "libops.so", "ops")


@pytest.fixture(autouse=True)
def no_cap(monkeypatch):
    monkeypatch.delenv("OPC_NUM_THREADS", raising=False)


@pytest.fixture
def x():
    return np.random.default_rng(3).standard_normal(LENGTH, np.float32)


def shared(call, *inputs, **attributes):
    """The outputs, which every number of threads gives alike, and with all of them at work."""
    alone = call(*inputs, **attributes, context=lent_threads(1, []))
    for threads in (2, 3, 7):
        counts = []
        found = call(*inputs, **attributes, context=lent_threads(threads, counts))
        assert [each.tobytes() for each in found] == [each.tobytes() for each in alone]
        assert max(counts) == threads
    return alone


def test_reductions(ops, x):
    x[[700_000, 900_000]] = 9
    total, average, most, at, positive = alone = shared(ops.Reduce, x)
    assert_allclose([total, average * LENGTH], x.sum(dtype=np.float64), atol=1e-3)
    assert (most, at, positive) == (9, 700_000, np.where(x > 4, x, np.inf).argmin())
    in_batch = ops.Reduce(np.stack([-x, x, x]), context=lent_threads(2, []))
    assert [each[1] for each in in_batch] == list(alone)
    x[[300_000, 800_000]] = np.nan
    assert shared(ops.Reduce, x)[3] == 300_000
    assert shared(ops.Reduce, np.full(LENGTH, 4.1, np.float32))[1::2] == [np.float32(4.1), 0]


def test_a_matrix(ops, x):
    total, at = shared(ops.Matrix, x[:-3].reshape(1000, 1000))
    assert_allclose(total, x[:-3].sum(dtype=np.float64), atol=1e-3)
    assert at == x[:-3].argmax()


def test_loops_that_follow_each_other(ops, x):
    e = np.exp(x.astype(np.float64))
    (y,) = shared(lambda *inputs, **more: [ops.Softmax(*inputs, **more)], x)
    assert_allclose(y, e / e.sum(), rtol=2e-6)
    assert_array_equal(ops.Softmax(np.stack([-x, x]), context=lent_threads(7, []))[1], y)


def test_scans(ops, x):
    x += 1
    total, most = shared(ops.Scan, x)
    assert_allclose(total, np.cumsum(x, dtype=np.float64), rtol=2**-23)
    assert_array_equal(most, np.maximum.accumulate(x[::-1]))


@pytest.mark.parametrize("k", [5, 30_000, 400_000])
def test_orders(ops, x, k):
    x = x.round(2)
    assert_array_equal(shared(ops.Top, x, k=k)[1], np.argsort(-x, kind="stable")[:k])


def test_the_first_fault_is_reported(ops):
    at = np.zeros(LENGTH, np.int64)
    at[[400_000, 900_000]] = 77, 88
    for threads in (1, 7):
        with pytest.raises(Fault, match="77"):
            ops.Lookup(np.ones(3, np.float32), at, context=lent_threads(threads, []))


def test_a_ref_is_read_before_it_changes(ops):
    x = np.ones(LENGTH, np.float32)
    ops.Center(x, context=lent_threads(7, []))
    assert_array_equal(x, -LENGTH)

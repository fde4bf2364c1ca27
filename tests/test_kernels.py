"""The run-time rules in generated kernels: in lanes and tails, for any strides, instruction set and thread count."""

import ctypes
import os
import platform
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from abi import Allocate, Fault, Functions, ParallelFor, Release, context
from numpy.testing import assert_allclose, assert_array_equal
from processor import SUPPORTED

from support import ROOT, opc

pytestmark = pytest.mark.slow

FORMS = ROOT / "tests" / "kernels" / "forms.op"
LENGTHS = (1, 3, 16, 17, 64, 67, 200, 1025)
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def layouts(x):
    """The same values, contiguous, misaligned, reversed, with gaps and transposed."""
    yield x
    yield np.concatenate([x.ravel()[:1], x.ravel()])[min(1, x.size) :].reshape(x.shape)
    yield np.flip(np.flip(x).copy())
    yield np.repeat(x, 2, -1)[..., ::2]
    yield np.asfortranarray(x)


def rows(make=normal):
    for n in LENGTHS:
        for batch in (2, 37):
            yield from layouts(make(batch, n))


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True).astype(np.float64))
    return e / e.sum(-1, keepdims=True)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    opc("build", FORMS, "-o", folder, env={"OPC_ISA": ""})
    return folder / "libforms.so"


@pytest.fixture(scope="module")
def best(built):
    return Functions(built, "forms")


@pytest.fixture(scope="module", params=["baseline", "avx2", "avx512", "portable512"])
def m(request, built, tmp_path_factory):
    if request.param not in [*SUPPORTED, "portable512"]:
        pytest.skip(f"this processor lacks {request.param}")
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "portable512":
        opc("build", FORMS, "-o", folder, env={"OPC_ISA": request.param, "CXXFLAGS": "-O1"})
        assert "OPC_SIMD_WIDE" in (folder / "forms_launch.cc").read_text()
    else:
        shutil.copy(built, folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPC_ISA", request.param)
        library = Functions(folder / "libforms.so", "forms")
        library.Total(normal(1))  # a library reads the variable once
    return library


def test_scalars_broadcast_in_every_way(m):
    shapes = [(5, 700), (300, 3), (4, 3, 130), (2, 3, 5, 7), (90, 203), (1,)]
    for shape in shapes:
        others = [(), shape[-1:], (*shape[:-1], 1), shape]
        for x in layouts(normal(*shape)):
            for scale, bias in zip(others, others[1:] + others[:1], strict=True):
                scale, bias = normal(*scale), normal(*bias)
                assert_allclose(m.Affine(x, scale, bias), np.maximum(x * scale + bias, -1), atol=2e-6)


@pytest.mark.parametrize(("kind", "bits"), [(np.float32, 12), (np.float64, 27)])
def test_only_fma_adds_a_product_unrounded(m, kind, bits):
    for n in LENGTHS:
        x = np.full(n, 1 + 2.0**-bits, kind)
        assert_array_equal(m.MultiplyAdd(x, x, -(x * x)), [[0] * n, [2.0 ** (-2 * bits)] * n])
        row = np.float32([1e11] + [0] * n)
        assert_array_equal(m.ScaledSoftmax(row, np.float32(0.3)), [1] + [0] * n)


def test_the_mean_of_equal_values_is_that_value(m):
    for x in rows(lambda batch, n: np.repeat(np.abs(normal(batch, 1)) * 1000, n, 1)):
        assert_array_equal(m.Means(x), [x[:, 0], x[:, 0] * x[:, 0], x[:, 0]])
    assert m.Means(np.full(3, 3e38, np.float32))[0] == np.float32(3e38)
    for x in rows(lambda batch, n: np.where(np.arange(n) == rng.integers(n, size=(batch, 1)), -1, np.float32(0.7))):
        plain, _, some = m.Means(x)
        assert_allclose(plain, x.mean(-1, np.float64), atol=1e-6)
        assert_array_equal(some, np.float32(0.7 if x.shape[1] > 1 else np.nan))


def test_a_bias_serves_many_rows(m):
    x, scale, bias = normal(101, 203), normal(406)[::-2], normal(203)
    assert_allclose(m.Affine(x, scale, bias), np.maximum(x * scale + bias, -1), atol=2e-6)


def test_only_the_outputs_own_elements_are_written(m):
    one, zero = np.float32(1), np.float32(0)
    for n in LENGTHS:
        x = np.abs(normal(9, n))
        for part in (np.s_[1:-1, 1 : n + 1], np.s_[-2:0:-1, 2 * n : 0 : -2]):
            for order in "CF":
                for op, inputs, wanted in ((m.Affine, (x, one, zero), x), (m.Softmax, (x,), softmax(x))):
                    frame = np.full((11, 2 * n + 70), -5, np.float32, order)
                    op(*inputs, out=[frame[part]])
                    assert_allclose(frame[part], wanted, rtol=1e-5)
                    assert (frame == -5).sum() == frame.size - x.size


def test_division_wraps_and_only_live_lanes_fault(m):
    for t in (np.int8, np.int64):
        low = np.iinfo(t).min
        for n in LENGTHS:
            a, b = np.resize(t([low, -7, 7]), n), np.resize(t([-1, 2, -2]), n)
            assert_array_equal(m.Divide(a, b), np.resize([low, -3, -3], n))
            b[-1] = 0
            with pytest.raises(Fault, match="Divide.*zero"):
                m.Divide(a, b)


def test_what_select_discards_never_faults(m):
    y, shifted = m.Guarded(np.resize(np.int32([-7, 9, -64, 1]), 70), np.resize(np.int32([2, 0, -3, 40]), 70))
    assert_array_equal(y, np.resize([-1, 7, -1, 1], 70))
    assert_array_equal(shifted, np.resize([-28, 9, -8, 0], 70))


def test_conversions_saturate(m):
    small, large, is_set = m.Saturate(np.resize(np.float32([-2, 300.5, np.nan, np.inf, -np.inf, 1e19, -0.9]), 150))
    assert_array_equal(small, np.resize([0, 255, 0, 255, 0, 255, 0], 150))
    assert_array_equal(large, np.resize([-2, 300, 0, 2**63 - 1, -(2**63), 2**63 - 1, 0], 150))
    assert_array_equal(is_set, np.resize([0, 1, 1, 1, 0, 1, 0], 150))


def test_refs_are_read_before_they_are_written(m):
    for n in LENGTHS:
        a, b, when = normal(3, n).astype(np.float16), normal(3, n).astype(np.float16), normal(3, n) > 0
        for first, second in zip(list(layouts(a.copy())), reversed(list(layouts(b.copy()))), strict=True):
            first[:], second[:] = a, b
            m.Swap(first, second, when)
            assert_array_equal(first, np.where(when, b, a))
            assert_array_equal(second, np.where(when, a, b))


def test_a_temporary_outlives_the_ref_that_it_came_from(m):
    for x in rows():
        a, b, e = x.copy(), np.ones((len(x), 5), np.float32), np.exp(x - x.max(-1, keepdims=True))
        m.Late(a, b)
        assert_allclose(a, e[:, ::-1], rtol=1e-5)
        assert_allclose(b[:, 4], 1 + e.sum(-1), rtol=1e-5)


def test_gathers_report_the_first_bad_index(m):
    table = normal(22).astype(np.float64)[::-2]
    for n in LENGTHS:
        ids = rng.integers(0, 11, n, np.int32)
        assert_array_equal(m.Lookup(table, ids), table[ids])
        ids[n // 2 :], ids[n // 2] = -77, 2**31 - 1
        with pytest.raises(Fault, match="2147483647"):
            m.Lookup(table, ids)
    for x in rows(lambda *shape: rng.integers(-999, 999, shape, np.int16)):
        at = rng.integers(0, x.shape[1], (len(x), 21), np.int32)
        assert_array_equal(m.Take(x, at), np.take_along_axis(x, at, 1))
        at[0, 19:], at[1, 0] = (-55, -66), -77
        with pytest.raises(Fault, match="-55"):
            m.Take(x, at)


def test_loops_inside_vectors_across_the_batch(m):
    x, c = np.abs(normal(131)), np.abs(normal(5))
    assert_allclose(m.Polynomial(x, c), np.polyval(c[::-1], x) / c.sum(), rtol=1e-5)


def test_complex(m):
    for z in rows(lambda *shape: normal(*shape) + 1j * normal(*shape)):
        assert_allclose(m.Rotate(z, z[0]), z * z[0].conj() + 1j, atol=1e-5)


def test_rows_with_a_temporary(m):
    for x in [*rows(), normal(3, 9000), np.broadcast_to(normal(9, 1), (9, 40))]:
        assert_allclose(m.Softmax(x), softmax(x), rtol=1e-5)


def test_extremes_are_the_first(m):
    for x in [*rows(lambda *shape: normal(*shape).round()), *rows(lambda *s: rng.integers(-128, 128, s, np.int8))]:
        assert_array_equal(m.Extremes(x), [x.min(-1), x.argmax(-1), x.argmin(-1)])
    for n in LENGTHS:
        for same in (np.float32(-np.inf), np.float32(np.inf), np.int8(-128), np.int8(127)):
            for batch in (1, 20):
                assert_array_equal(m.Extremes(np.full((batch, n), same))[1:], 0)


def test_extremes_of_long_rows(m):
    places = [0, 63, 64, 100, 16383, 16384, 16385, 32767, 32768, 39990, 39999]
    for t in (np.float32, np.int8):
        x = np.tile(np.linspace(-50, 50, 40000).astype(t), (len(places), 1))
        for row, place in zip(x, places, strict=True):
            row[place::15000] = 99
        for view in layouts(x):
            assert_array_equal(m.Extremes(view)[1], places)
            assert_array_equal(m.Extremes(-view)[2], places)


def test_quotients_by_one_number_are_correctly_rounded(m):
    special = np.float32([0, -0.0, 1e-45, -3e-39, 2e-37, 3e38, -3e38, np.inf, -np.inf, np.nan, 127.9, -128.9])
    for step in np.float32([0.03, 7, 1e-17, 1e17, 1e-30, -3, 0]):
        with np.errstate(all="ignore"):
            x = np.float32((rng.integers(-300, 300, (len(special) * 64, 67)) + 0.5) * step)
            x[range(len(x)), np.arange(len(x)) % 64] = special.repeat(64)  # each in each lane, alone in its row
            quotient, whole, q, level = m.Quantize(x, step)
            assert_array_equal(level, np.nan_to_num((np.rint(abs(x) / step) + 3).clip(-7, 100)))
            for got, wanted in ((quotient, -x / step), (whole, np.rint(x / step))):
                assert_array_equal(got, wanted)
                assert_array_equal(np.signbit(got[got == 0]), np.signbit(wanted[got == 0]))
        assert_array_equal(q, np.nan_to_num(x).clip(-128, 127).astype(np.int8))


def test_the_first_nan_wins_everywhere(m):
    for n in LENGTHS:
        x = normal(n, n)
        x[:, -1] = x[range(n), range(n)] = np.nan
        for view in layouts(x):
            least, first, last = m.Extremes(view)
            assert np.isnan(least).all()
            assert_array_equal([first, last], [range(n)] * 2)


def test_filters(m):
    for x in rows(lambda *shape: normal(*shape).astype(np.float64)):
        average, product, at, some, every = m.Filtered(x)
        i = np.arange(x.shape[1])
        with np.errstate(invalid="ignore"):
            assert_allclose(average, np.maximum(x, 0).sum(-1) / (x > 0).sum(-1))
        assert_allclose(product, x[:, :5].prod(-1))
        assert_array_equal(at, np.where((i % 3 == 2) | (i == i[-1]), x, -np.inf).argmax(-1))
        assert_array_equal([some, every], [(x > 2).any(-1), (x > -2).all(-1)])
    assert m.Filtered(np.full(100, -np.inf))[2] == 2


def test_neighbours_stay_inside_the_row(m):
    for x in rows():
        for reach in (0, 1, 19, 5000):
            padded = np.pad(x, ((0, 0), (reach, reach)))
            wanted = padded[:, : x.shape[1]] + padded[:, 2 * reach :] + x[:, ::-1]
            assert_allclose(m.Neighbours(x, reach=reach), wanted, atol=1e-6)


def test_nested_loops(m):
    for n in LENGTHS[:-1]:
        a = normal(2, 1, 5, 70)
        for b in layouts(normal(3, 70, n)):
            assert_allclose(m.MatMul(a, b), a @ b, atol=1e-4)
            assert_allclose(m.MatVec(b[0], b[1, 0]), b[0] @ b[1, 0], atol=1e-4)
            x = b.round()
            total, at, columns = m.Grid(x)
            assert_array_equal([total, at], [x.sum((1, 2)), x.reshape(3, -1).argmax(-1)])
            assert_array_equal(columns, x.argmin(1))


def test_extents_that_vary_and_windows(m):
    for x in rows():
        whole = (x * 2**29).clip(-(2**30), 2**30).astype(np.int32)
        assert_array_equal(m.Running(whole), whole.cumsum(-1, np.int32))
        for window, stride in ((1, 1), (3, 1), (3, 2)):
            if window <= x.shape[1]:
                wanted = np.lib.stride_tricks.sliding_window_view(x, window, 1)[:, ::stride].max(-1)
                assert_array_equal(m.Pool(x, window=window, stride=stride), wanted)


def test_a_shared_ref_is_written_in_order_and_read_as_it_was(m):
    row, slot, before = normal(9000, 70), rng.integers(0, 5, 9000), normal(5, 70)
    for cache in layouts(before.copy()):
        cache[:] = before
        assert_array_equal(m.Exchange(row, slot, cache), before[slot])
        assert_array_equal(cache, [row[slot == s][-1] for s in range(5)])


def test_rows_that_the_batch_shares(m):
    for x in rows():
        phase = normal(x.shape[1])
        wanted = [x * np.tanh(phase + np.arange(len(phase))), x * softmax(phase)]
        assert_allclose(m.Modulate(x, phase), wanted, rtol=1e-5, atol=1e-6)


def test_list_attribute(m):
    for x in rows():
        assert_array_equal(m.Weighted(x, weights=[2, 4, -8]), x * np.resize([2, 4, -8], x.shape[1]))


def test_names_and_texts_are_the_users_own(m):
    x, w = normal(20), normal(20)
    assert_allclose(m.Words(x, w, np.int32(0)), 2 * (x * w + x @ w + 2), atol=1e-4)
    with pytest.raises(Fault) as fault:
        m.Words(x, w, np.int32(0), größe=3.1)
    assert '100%s {} \\ "sure" */ größe \\' in str(fault.value)


def test_empty(m):
    assert m.Affine(normal(0, 4), normal(4), normal()).shape == (0, 4)
    for batch in (2, 40):
        assert_array_equal(m.Total(normal(batch, 0)), [0] * batch)
        with pytest.raises(Fault, match="argm"):
            m.Extremes(normal(batch, 0))
    assert_array_equal(m.MatMul(normal(2, 0), normal(0, 70)), np.zeros((2, 70)))
    assert m.Extremes(normal(0, 3))[0].shape == (0,)
    assert m.Softmax(np.empty((2**50, 0), np.float32)).shape == (2**50, 0)


def test_long_sums_keep_their_accuracy(m):
    n, tenth = 1 << 25, np.float32(0.1)
    wanted = pytest.approx(n * float(tenth), rel=1e-6)
    assert m.Total(np.full(n, tenth)) == wanted
    assert m.Total(np.broadcast_to(tenth, n)) == wanted
    assert m.Grid(np.broadcast_to(np.full(32, tenth), (n // 32, 32)))[0] == wanted
    column = np.broadcast_to(np.float32(1), (n // 8, 1))
    assert m.MatMul(np.broadcast_to(tenth, (1, n // 8)), column)[0, 0] * 8 == wanted


def test_long_sums_keep_their_infinities(m):
    x = np.ones((3, 50_000), np.float32)
    x[0, 7], x[1], x[2, [7, -7]] = -np.inf, 1e36, (np.inf, -np.inf)
    assert_array_equal(m.Total(x), [-np.inf, np.inf, np.nan])


@pytest.mark.parametrize("shape", [(2100, 3001), (16500, 198), (41000, 80), (3200, 1023)])
def test_calls_larger_than_the_cache(m, shape):
    x = normal(*shape)
    assert_array_equal(m.Affine(x, np.float32(2), x[0]), np.maximum(x * 2 + x[0], -1))
    assert_array_equal(m.Softmax(x)[::100], m.Softmax(x[::100]))


def test_more_than_two_billion_elements(best):
    x = np.zeros(2**31 + 100, np.int8)  # pages that are only read take no memory
    x[-3], x[-9] = 1, -1
    assert best.Extremes(x) == [-1, x.size - 3, x.size - 9]
    far_rows = np.lib.stride_tricks.as_strided(x, (2, 50), (2**31 + 50, 1))
    assert_array_equal(best.Extremes(far_rows), [[0, -1], [0, 47], [0, 41]])
    ones = np.broadcast_to(np.ones(2**16, np.float32), (2**15 + 1, 2**16))
    assert best.Total(ones).sum(dtype=np.float64) == ones.size


def lent_threads(threads, counts):
    """A host that runs the tasks last first."""

    def parallel_for(user, count, task, closure):
        counts.append(count)
        for i in reversed(range(count)):
            task(closure, i)

    return context(parallel_for=ParallelFor(parallel_for), threads=threads)


def test_results_do_not_depend_on_the_thread_count(m, monkeypatch):
    monkeypatch.delenv("OPC_NUM_THREADS", raising=False)
    calls = [
        ("Affine", normal(700, 1001), normal(1001), normal(700, 1)),
        ("Affine", normal(200_001, 3), normal(3), normal()),
        ("Softmax", normal(301, 1001)),
        ("Softmax", normal(1001, 301).T),
        ("Neighbours", normal(2, 500_001)),
        ("MatMul", normal(101, 90), normal(90, 203)),
        ("MatVec", normal(1001, 1001), normal(1001)),
    ]
    for name, *inputs in calls:
        alone, counts = getattr(m, name)(*inputs, context=lent_threads(1, [])), []
        for threads in (2, 3, 7):
            assert_array_equal(getattr(m, name)(*inputs, context=lent_threads(threads, counts)), alone)
        assert counts[:2] == [2, 3], name
        assert_array_equal(getattr(m, name)(*inputs), alone)


def test_lanes_and_tails_round_alike(m):
    """Otherwise a result would depend on where the output happens to be aligned."""
    for x, scale, bias in normal(50, 3):
        assert len(set(m.Affine(np.full(1001, x), scale, bias))) == 1
        assert len(set(m.Rotate(np.full(1001, x + 1j * scale), np.complex64(bias + 1j * x)))) == 1


@pytest.mark.skipif(platform.machine() != "x86_64", reason="FE_UPWARD differs between processors")
def test_the_callers_rounding_mode_is_ignored_and_kept(best):
    libm, upward, x = ctypes.CDLL("libm.so.6"), 0x800, np.float32([1, 1e-20])
    libm.fesetround(upward)
    try:
        total, own = best.Total(x), x[0] + x[1]
    finally:
        libm.fesetround(0)
    assert total == 1 < own


def test_the_reported_fault_does_not_depend_on_the_thread_count(best):
    ids = np.zeros(2_000_000, np.int32)
    ids[900_000], ids[1_100_000:] = -55, -66
    for threads in (None, 1, 2, 5):
        with pytest.raises(Fault, match="-55"):
            best.Lookup(np.ones(3), ids, context=threads and lent_threads(threads, []))


def test_small_calls_and_the_cap_keep_threads_idle(best, monkeypatch):
    counts = []
    for cap, x in (("8", normal(8, 100)), ("1", normal(999, 999)), ("3", normal(999, 999))):
        monkeypatch.setenv("OPC_NUM_THREADS", cap)
        best.Softmax(x, context=lent_threads(8, counts))
    assert counts == [3]


def test_scratch_comes_from_the_host(best):
    memory, events = np.empty(1 << 20, np.uint8), []
    aligned = memory.ctypes.data + -memory.ctypes.data % 64
    lender = context(
        allocate=Allocate(lambda user, size: events.append(size) or aligned),
        release=Release(lambda user, address: events.append(address)),
    )
    best.Softmax(normal(100), context=lender)
    x = normal(16_000)
    assert_allclose(best.Softmax(x, context=lender), softmax(x), rtol=1e-5)
    assert events == [64_000, aligned]
    with pytest.raises(Fault, match="out of memory") as fault:
        best.Softmax(x, context=context(allocate=Allocate(lambda user, size: None)))
    assert fault.value.status == 3


def test_concurrent_calls(best):
    x = normal(500, 1000)
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(best.Softmax, [x] * 24))
    assert all((y == results[0]).all() for y in results)
    assert_allclose(results[0], softmax(x), rtol=1e-5)


def thread_count():
    return len(os.listdir("/proc/self/task"))


def fork_and_unload(path):
    """Runs in a process of its own, where nothing else starts threads."""
    signal.alarm(60)
    library, x, before = Functions(path, "forms"), normal(500, 1000), thread_count()
    wanted = library.Softmax(x)
    assert thread_count() == before + 1
    if (child := os.fork()) == 0:
        signal.alarm(60)
        sys.exit(0 if (library.Softmax(x) == wanted).all() and thread_count() == 2 else 1)
    assert os.waitpid(child, 0)[1] == 0
    before = thread_count()
    ctypes.CDLL(None).dlclose(ctypes.c_void_p(library.handle._handle))
    assert thread_count() == before - 1
    if (child := os.fork()) == 0:  # its fork handler has gone with it
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="the pool needs a second processor")
def test_the_pool_survives_fork_and_ends_with_its_library(built):
    script = f"import test_kernels; test_kernels.fork_and_unload({str(built)!r})"
    env = os.environ | {"OPC_NUM_THREADS": "2", "PYTHONPATH": str(ROOT / "tests")}
    subprocess.run([sys.executable, "-c", script], env=env, check=True)

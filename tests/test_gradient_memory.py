"""A gradient's memory follows what a call does, not the most that it could. Each test has less than that would take."""

import numpy as np
import pytest
import simulated
from abi import Functions, Tensor
from numpy.testing import assert_allclose, assert_array_equal
from test_gradient_costs import assert_close, each, normal, scattered, within

from support import ROOT, opc

SOURCE = ROOT / "tests" / "ops" / "memory.op"
STRIPS = SOURCE.with_name("strips.op")
rng = np.random.default_rng(0)


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("memory")
    opc("build", SOURCE, "-o", folder, env={"CXXFLAGS": "-O0", "OPC_ISA": "baseline"})
    return Functions(folder / "libmemory.so", "memory")


def test_a_tape_is_as_long_as_the_steps_that_are_taken(ops):
    x, n, d = np.full(3, 1.0001), np.int16([30_000, 0, 5]), np.ones(3)
    assert_allclose(ops.RepeatGrad(x, n, d, context=within(8 * 30_000 + 4096)), (n + 1) * x**n)
    d_x = ops.HalveGrad(np.float32([1, 80]), np.float32([1, 1]), context=within(0))
    assert_allclose(d_x, [1, 81 ** (1 / 4 - 1) / 4], rtol=1e-6)


def test_an_inner_loop_has_one_tape_for_all_its_runs(ops):
    count = 100_000
    x, d = normal(2 * count), normal(count)
    wanted = np.stack([x[1::2] * d, (x[::2] + 1) * d], 1).ravel()
    assert_close(ops.SegmentsGrad(x, np.full(count, 2, np.uint8), d, context=within(10 * x.nbytes)), wanted)


def test_a_tape_has_only_what_a_sum_of_few_elements_reads(ops):
    b, d = normal(200_000), normal(200_000)
    d_b = ops.SparseGrad(b, np.uint8(np.arange(len(b)) % 2), d, context=within(10 * b.nbytes))
    assert_close(d_b[::2], d[::2] + d[1::2] * b[1::2] * np.cos(b[::2]))
    assert_close(d_b[1::2], d[1::2] * (1 + np.sin(b[::2])))


def test_so_it_has_under_two_extents(ops):
    b, d = normal(200_000), normal(200_000)
    count = np.uint8(np.arange(len(b)) % 4 == 3) * 2  # the fourth of each four reads the third and the second
    d_b = ops.BlocksGrad(b, count, d, context=within(10 * b.nbytes))
    wanted = d.reshape(-1, 4).copy()
    wanted[:, 1:3] += wanted[:, 3:] * np.cos(b.reshape(-1, 4)[:, 1:3])
    wanted[0, 1] = d[1]  # which has only one row
    assert_close(d_b, wanted.ravel())


def test_a_step_that_sets_no_array_costs_none(ops):
    """The steps times the size are 10^12."""
    x, w, d = np.zeros(1_000_000, np.float32), normal(1_000_000), normal(1_000_000)
    x[[5, 70]] = 2, 3
    d_x, d_w = ops.SeldomGrad(x, w, d, context=within(30 * w.nbytes))
    assert_close(d_w, d * (3 * np.cos(w) + 2 * np.cos(2 * w)))
    assert_close(d_x, scattered(len(x), [5, 70], np.float64([w * np.cos(2 * w), np.sin(w)]) @ d))


def test_nor_does_one_that_skips_a_loop(ops):
    x, w, d = -np.abs(normal(1_000_000)), normal(1_000_000), normal(1_000_000)
    x[70] = 3
    d_x, d_w = ops.SeldomLoopsGrad(x, w, d, context=within(30 * w.nbytes))
    is_set = np.arange(len(x)) <= 70
    assert_close(d_x, is_set * 2 * d * w * x)
    assert_close(d_w, d * np.where(is_set, x * x, 3 * w * w))


def test_both_runs_round_an_extent_alike(tmp_path):
    """Short rows go across the batch while their tapes are small, which would change the order of the sum."""
    source = tmp_path / "rounds.op"
    source.write_text("""
        @grad
        op Squares(x float64[..., 2], w int32[W]) (y float64[...]) {
            var h = x
            for i in 2 { h[i] = sum(h[k % 2] * h[k % 2] for k in 2 * int64(sum(float32(w)))) }
            y = h[1]
        }""")
    opc("build", source, "-o", tmp_path, env={"CXXFLAGS": "-O0", "OPC_ISA": "baseline"})
    ops = Functions(tmp_path / "librounds.so", "rounds")
    w = np.int32([2**26] + [3] * 31 + [-(2**26)] + [0] * 31 + [10_000])
    n = round(ops.Squares(np.float64([1, 0]), w) ** (1 / 3))
    assert_array_equal(ops.SquaresGrad(np.ones((8, 2)), w, np.ones(8)), [[8 * n**3, 8 * n**3 + 2 * n]] * 8)


def test_the_rows_that_inner_loops_pick_need_no_table_for_each_batch_element(ops):
    table, start, d = normal(200_000, 1), np.uint8([[1]]), np.float32([[1]])
    d_table = ops.PathsGrad(table, np.zeros(len(table), np.uint8), start, d, context=within(1.5 * table.nbytes))
    assert_close(d_table, scattered(table.shape, 1, table[1] + 1))


def test_the_run_that_measures_adds_nothing(ops):
    xs, n, w = np.float32([[1, 2], [3, 4]]), np.uint8([1, 0]), normal(3)
    *_, d_w = ops.run("EachGrad", list(xs), n, w, list(np.ones_like(xs)), out=[each(xs), Tensor()])
    assert_array_equal(d_w, (2 + 2 + 10 + 4) * np.float32([3, 2, 1]))


def test_a_list_sums_the_gradient_of_a_computed_array_as_that_of_its_input(ops):
    xs, ds, x = rng.uniform(2, 3, (3, 1000)).astype(np.float32), normal(3, 1000), normal(300)
    *_, d_x = ops.run("ComputedGrad", list(xs), x, list(ds), out=[each(xs), Tensor()], context=within(100_000))
    d_mixed = (ds[..., None] * np.tanh(np.float64(xs))[..., None] ** np.arange(300)[::-1]).sum((0, 1))
    assert_close(d_x, 2 * d_mixed + (d_mixed + d_mixed[::-1]) * x[::-1])


def on_a_small_gpu(folder, op, memory, status=0, source=STRIPS, **inputs):
    """Its strips have 32,768 elements."""
    words = [f"{name}={np.asarray(value).tolist()}".replace(" ", "") for name, value in inputs.items()]
    env = simulated.environment(processors=1, memory=memory)
    done = opc("run", source, op, *words, "--device", "cuda", "-o", folder, env=env, status=status)
    return done.stderr if status else {path.stem: np.load(path) for path in folder.glob("*.npy")}


def small(*shape):
    """Integers, whose sums are exact."""
    return rng.integers(-2, 3, shape)


@simulated.needs_cuda
def test_a_gpu_keeps_the_shares_of_only_a_strip_of_the_batch(tmp_path):
    x, z, w, d = small(4, 1, 1, 128), small(1, 20, 1, 128), small(128), 8 * small(4, 20, 15) + 1
    found = on_a_small_gpu(tmp_path, "DotsGrad", 4 * d.size * 128, x=x, z=z, w=w, gain=1, d_y=d)
    d = d[..., None]
    assert_array_equal(found["d_x"], np.float16((d * z * w).sum((1, 2), keepdims=True)))
    assert_array_equal(found["d_z"], np.float16((d * x * w).sum((0, 2), keepdims=True)))
    assert_array_equal(found["d_w"], np.float16((d * x * z).sum((0, 1, 2))))
    assert_array_equal(found["d_gain"], np.float16((d * x * z * w).sum()))


@simulated.needs_cuda
@pytest.mark.slow
def test_the_strips_of_a_batch_know_their_positions_and_faults(tmp_path):
    x, z, w, at, d = small(2, 1, 128), small(128), small(3), rng.integers(0, 3, (2, 600)), small(2, 600)
    inputs = {"x": x, "z": z, "w": w, "at": at, "d_y": d}
    found = on_a_small_gpu(tmp_path, "MixedGrad", 4 * d.size * 128, **inputs)
    d = d * (np.arange(d.size).reshape(d.shape) % 3)
    scaled, dot = (d * w[at] * (1 + w.sum()))[..., None], d * (x * z).sum(2)
    assert_array_equal(found["d_x"], np.float16((scaled * z).sum(1, keepdims=True)))
    assert_array_equal(found["d_z"], (scaled * x).sum((0, 1)))
    assert_array_equal(found["d_w"], np.float16(scattered(3, at, dot * (1 + w.sum())) + (dot * w[at]).sum()))
    at[0, 500], at[1, 0] = 777, 888
    assert "777" in on_a_small_gpu(tmp_path, "MixedGrad", 1 << 30, 1, **inputs)


@simulated.needs_cuda
@pytest.mark.slow
def test_the_tensors_of_a_list_go_in_strips_too(tmp_path):
    xs, z, ds = small(2, 128), small(1200), small(2, 1200)
    found = on_a_small_gpu(tmp_path, "DotsEachGrad", 4 * z.size * 128, xs=xs, z=z, d_ys=ds)
    assert_array_equal(found["d_xs.1"], 2 * xs[1] * (z * ds[1]).sum())
    assert_array_equal(found["d_z"], ((xs * xs).sum(1, keepdims=True) * ds).sum(0))


@simulated.needs_cuda
@pytest.mark.slow
def test_a_gpu_keeps_the_tapes_of_only_a_strip_of_the_batch(tmp_path):
    n = np.where(np.arange(2000) == 1000, 200, 60)
    found = on_a_small_gpu(tmp_path, "RepeatGrad", 600_000, source=SOURCE, x=np.ones(2000), n=n, d_y=np.ones(2000))
    assert_array_equal(found["d_x"], n + 1)


@simulated.needs_cuda
def test_one_long_loop_lengthens_no_other_tape_on_a_gpu(tmp_path):
    x, n = rng.choice([-1, 1], 300), np.where(np.arange(300) == 100, 2000, small(300))
    found = on_a_small_gpu(tmp_path, "RepeatGrad", 100_000, source=SOURCE, x=x, n=n, d_y=np.ones(300))
    assert_array_equal(found["d_x"], (n.clip(0) + 1) * x ** n.clip(0))


@simulated.needs_cuda
def test_a_gpu_sorts_one_strip_of_a_gather_at_a_time(tmp_path):
    ids, x = rng.integers(0, 16, 300), small(300)
    found = on_a_small_gpu(tmp_path, "AllPairsGrad", 16 * len(x) ** 2, table=small(16), ids=ids, x=x, d_y=1)
    assert_array_equal(found["d_table"], scattered(16, ids[:, None] ^ ids, x[:, None]))


@simulated.needs_cuda
@pytest.mark.slow
def test_so_it_does_where_the_extents_differ(tmp_path):
    ids, d = rng.integers(0, 2, 260), small(260)
    found = on_a_small_gpu(tmp_path, "EarlierGrad", 1_500_000, table=small(4), ids=ids, d_y=d)
    at = (ids[:, None] ^ ids)[..., None] + np.arange(3)
    assert_array_equal(found["d_table"], scattered(4, at, (d[:, None] * np.tri(260, k=-1))[..., None]))


@simulated.needs_cuda
@pytest.mark.slow
def test_so_it_does_where_elements_know_their_positions(tmp_path):
    ids = rng.integers(0, 16, (2, 210))
    found = on_a_small_gpu(tmp_path, "PlacedGrad", 16 * 2 * 210**2, table=small(16), ids=ids, d_y=[1, 1])
    assert_array_equal(found["d_table"], scattered(16, ids[..., None] ^ ids[:, None], [[[1]], [[2]]]))


@simulated.needs_cuda
@pytest.mark.slow
def test_and_it_numbers_the_steps_of_outer_loops_in_strips(tmp_path):
    ids, d = rng.integers(0, 100, 520), small(520)
    found = on_a_small_gpu(tmp_path, "NestedGrad", 12 * 520**2 // 2, table=small(4), ids=ids, d_y=d)
    a, b = np.nonzero(np.tril(ids[:, None] == ids, -1))
    assert_array_equal(found["d_table"], scattered(4, (b[:, None] + [0, 1]) % 4, d[a, None]))

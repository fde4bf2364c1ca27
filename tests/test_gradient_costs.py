"""A gradient costs a constant factor of its op. Taken term by term, these would need too much memory, or days."""

import ctypes
import json

import numpy as np
import pytest
import simulated
from abi import Allocate, Functions, Release, Tensor, context
from numpy.testing import assert_allclose, assert_array_equal

from support import ROOT, opc

pytestmark = pytest.mark.slow
SOURCE = ROOT / "tests" / "ops" / "costs.op"
MANY = 1_000_000
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def assert_close(found, wanted):
    assert found.shape == wanted.shape
    assert_allclose(found, wanted, rtol=1e-4, atol=1e-5 * np.abs(wanted).max())


def each(tensors):
    """An output for each, which the call allocates."""
    return [Tensor() for _ in tensors]


def scattered(shape, at, values):
    total = np.zeros(shape)
    np.add.at(total, at, values)
    return total


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("costs")
    opc("build", SOURCE, "-o", folder, env={"CXXFLAGS": "-O0", "OPC_ISA": "baseline"})
    return Functions(folder / "libcosts.so", "costs")


def within(most):
    """A host with one thread, whose allocator refuses more than so many bytes at once."""
    blocks = []

    def allocate(_, size):
        if size > most:
            return None
        blocks.append(ctypes.create_string_buffer(size + 64))
        return (ctypes.addressof(blocks[-1]) + 63) // 64 * 64

    return context(allocate=Allocate(allocate), release=Release(lambda *_: None), threads=1)


def test_a_max_plus_product_keeps_no_cube(ops):
    a, b, d = np.round(4 * normal(50, 60)), np.round(4 * normal(60, 70)), normal(50, 70)
    sums = a[:, :, None] + b
    wins = sums == sums.max(1, keepdims=True)
    shares = wins / wins.sum(1, keepdims=True) * d[:, None]
    d_a, d_b = ops.MaxPlusGrad(a, b, d, context=within(4 * d.nbytes))
    assert_close(d_a, shares.sum(2))
    assert_close(d_b, shares.sum(0))


def test_a_sum_over_pairs_keeps_no_square(ops):
    x = normal(400)
    gap = np.float64(x)[:, None] - x
    assert_close(
        ops.PairwiseGrad(x, np.float32(1), context=within(8 * x.nbytes)), (-4 * gap * np.exp(-(gap**2))).sum(1)
    )


@pytest.mark.parametrize(("rows", "columns"), [(100, 5), (2, 30_000)])
def test_distances_are_neither_kept_nor_computed_for_each_column(ops, rows, columns):
    x, z, d = normal(rows, columns) / columns**0.5, normal(rows, columns) / columns**0.5, normal(rows)
    z = np.concatenate([z, z])  # so that every minimum is a tie
    gap = np.float64(x)[:, None] - z
    distance = (gap**2).sum(2, keepdims=True)
    nearest = (distance == distance.min(1, keepdims=True)) * d[:, None, None] * gap
    for op, weight, slopes in (
        (ops.RadialGrad, np.float32(1), -2 * gap * np.exp(-distance)),
        (ops.NearestGrad, d, nearest),
    ):
        d_x, d_z = op(x, z, weight, context=within(8 * z.nbytes))
        assert_close(d_x, slopes.sum(1))
        assert_close(d_z, -slopes.sum(0))


def kernel_gradients(x, z, w, at, d):
    gap = np.float64(x)[..., None, :] - z
    weight = np.exp(-(gap**2).sum(-1)) * d[..., None]
    slopes = -2 * gap * (weight * w * w[at][:, None, None])[..., None]
    d_w = (weight * w[at][:, None, None]).sum((0, 1)) + scattered(w.shape, at, (weight * w).sum((1, 2)))
    return slopes.sum(2), -slopes.sum((0, 1)), d_w


def test_a_shared_operand_of_the_pairs_keeps_no_square(ops):
    inputs = normal(2, 100, 2), normal(150, 2), normal(150), np.int64([5, 0]), normal(2, 100)
    for found, wanted in zip(ops.KernelGrad(*inputs, context=within(30_000)), kernel_gradients(*inputs), strict=True):
        assert_close(found, wanted)


def on_a_small_gpu(folder, op, memory, status=0, **inputs):
    for name, array in inputs.items():
        np.save(folder / f"{name}.npy", array)
    words = [f"{name}={folder / name}.npy" for name in inputs]
    env = simulated.environment(processors=1, memory=memory)
    done = opc("run", SOURCE, op, *words, "--device", "cuda", "-o", folder / "out", env=env, status=status)
    return done.stderr if status else {path.stem: np.load(path) for path in folder.glob("out/*.npy")}


@simulated.needs_cuda
def test_a_gpu_keeps_only_strips_of_the_distances(tmp_path):
    x, z, d = normal(330, 2), normal(340, 2), normal(330)
    found = on_a_small_gpu(tmp_path, "NearestGrad", 4 * len(x) * len(z), x=x, z=z, d_y=d)
    nearest = ((np.float64(x)[:, None] - z) ** 2).sum(2).argmin(1)
    slopes = 2 * d[:, None] * (x - z[nearest])
    assert_close(found["d_x"], slopes)
    assert_close(found["d_z"], scattered(z.shape, nearest, -slopes))


@simulated.needs_cuda
def test_a_gpu_keeps_the_rows_of_only_a_strip_of_the_batch(tmp_path):
    x, z, w, at, d = normal(250, 1, 2), normal(300, 2), normal(300), rng.integers(0, 300, 250), normal(250, 1)
    found = on_a_small_gpu(tmp_path, "KernelGrad", len(x) * z.nbytes, x=x, z=z, w=w, at=at, d_y=d)
    for name, wanted in zip(("d_x", "d_z", "d_w"), kernel_gradients(x, z, w, at, d), strict=True):
        assert_close(found[name], wanted)
    at[[20, 200]] = 777, 888
    assert "777" in on_a_small_gpu(tmp_path, "KernelGrad", 1 << 30, 1, x=x, z=z, w=w, at=at, d_y=d)


def test_a_shared_value_passes_its_gradient_on_once(ops):
    x, w, d = normal(MANY) + 1, normal(MANY), normal(MANY) + 1
    norm = (np.float64(w) ** 2).sum()
    d_x, d_w = ops.NormedGrad(x, w, d)
    assert_close(d_x, d / norm)
    assert_close(d_w, -2 * w * (np.float64(x) * d).sum() / norm**2)
    assert_array_equal(ops.NormedGrad(x[:0], np.zeros(3, np.float32), d[:0])[1], 0)

    x, w, d = x.reshape(-1, 2), w.reshape(2, -1), d.reshape(-1, 2)
    e = np.exp(np.float64(w))
    assert_close(ops.PartitionGrad(x, w, d)[1], -e * ((np.float64(x) * d).sum(0) / e.sum(1) ** 2)[:, None])

    at = rng.integers(0, MANY, MANY)
    assert_close(ops.RunningGrad(w.ravel(), at, d.ravel()), scattered(MANY, at, d.ravel())[::-1].cumsum()[::-1])


def test_a_shared_divisor_may_be_huge(ops):
    d_w = ops.PartitionGrad(np.ones((3, 1), np.float32), np.float32([[60, 60]]), np.ones((3, 1), np.float32))[1]
    assert_allclose(d_w, -0.75 * np.exp(-60), rtol=1e-6)


def test_a_subscript_of_a_computed_array_costs_what_it_reads(ops):
    table, gain, d, at = normal(MANY, 2), normal(MANY), normal(MANY, 2), rng.integers(0, MANY, MANY)
    slope = d * (1 - np.tanh(np.float64(table[at]) * gain[:, None]) ** 2)
    d_table, d_gain = ops.ScaledGrad(table, gain, at, d)
    assert_close(d_table, scattered(table.shape, at, 2 * d + slope * gain[:, None]))
    assert_close(d_gain, (slope * table[at]).sum(1))

    u, v, d = table[:, 0], table[:, 1], d[:, 0]
    assert_close(ops.OuterGrad(u, v, at, at[::-1], d)[0], scattered(MANY, at, d * v[at[::-1]]))
    d_table, d_w, d_x = ops.FrozenGrad(u, v, gain[:, None], at, d[:, None])
    assert_array_equal(d_table, 0)
    assert_close(d_w, scattered(MANY, 0 * at, d))
    assert_array_equal(d_x[:, 0], d * u[at])


@pytest.mark.parametrize("own", [(), (2, 1)])
def test_a_subscript_of_a_broadcast_input_costs_what_it_reads(ops, own):
    x, at, d = normal(*own, MANY), rng.integers(0, MANY, (2, MANY // 2)), normal(2, MANY // 2)
    row = np.arange(2)[:, None] if own == (2, 1) else 0
    wanted = scattered((x.size // MANY, MANY), (row, at), d).reshape(x.shape)
    assert_close(ops.PickGrad(x, at, d, out=[np.full((*own, 2 * MANY), np.nan, np.float32)[..., ::-2]]), wanted)
    assert_close(ops.WalkGrad(x, at[..., None], d), wanted)


def test_a_loop_costs_the_part_of_an_array_that_it_reads(ops):
    x, w, d = normal(MANY, 2), normal(MANY), normal(MANY)
    wanted = [(np.float64(d) * x[:, 1]).sum(), np.float64(d).sum()]
    assert_close(ops.StartGrad(x, w, d)[1], np.pad(wanted, (0, MANY - 2)))


def test_a_broadcast_table_of_narrow_floats_is_rounded_once(ops):
    d = np.full(3000, 1 + 2**-10, np.float16)
    assert_array_equal(
        ops.PickGrad(np.float16([1, 2]), np.ones(3000, np.int64), d), np.float16([0, 3000 * (1 + 2**-10)])
    )


def test_what_the_batch_shares_in_a_list_passes_its_gradient_on_once(ops):
    xs, ds = [normal(MANY) + 1 for _ in range(2)], [normal(MANY) + 1 for _ in range(2)]
    w, vs = normal(MANY), [normal(MANY), normal(3)]
    _, d_x, d_w, *d_vs = ops.run("NormedEachGrad", xs, w, vs, ds, out=[each(xs), Tensor(), each(vs)])
    norm, *norms = ((np.float64(v) ** 2).sum() for v in (w, *vs))
    totals = [(np.float64(x) * d).sum() for x, d in zip(xs, ds, strict=True)]
    assert_close(d_x, ds[1] / norm + ds[1] / norms[1])
    assert_close(d_w, -2 * w * sum(totals) / norm**2)
    for d_v, v, total, own in zip(d_vs, vs, totals, norms, strict=True):
        assert_close(d_v, -2 * v * total / own**2)


def test_a_subscript_of_a_broadcast_list_costs_what_it_reads(ops):
    xs, at, ds = [normal(MANY), normal(MANY + 1)], rng.integers(0, MANY, MANY), [normal(MANY), normal(MANY)]
    for d_x, x, d in zip(ops.run("PickEachGrad", xs, at, ds, out=[each(xs)]), xs, ds, strict=True):
        assert_close(d_x, scattered(x.shape, at, d))


@pytest.mark.parametrize("batch", [(), (100,)])
def test_a_step_over_a_list_costs_the_slice_that_it_reads(ops, batch):
    x, ds = normal(100_000), [normal(*batch, 3) for _ in range(100)]
    [d_x] = ops.run("SlicesGrad", x, ds, H=3, context=within(8 * x.nbytes))
    assert_close(d_x, np.pad(np.concatenate(ds, -1).reshape(-1, 300).sum(0), (0, x.size - 300)))


def test_a_step_over_a_list_keeps_neither_a_table_nor_the_rows_that_it_sums(ops):
    table, lengths = normal(100, 200), [*range(20), 200]
    ids, weights = [rng.integers(0, 100, (5, k)) for k in lengths], [normal(5, k) for k in lengths]
    ds = [normal(5, 200) for _ in lengths]
    d_table, *_ = ops.run(
        "BagsGrad", table, ids, weights, ds, out=[Tensor(), each(ids)], context=within(8 * table.nbytes)
    )
    shares = (
        scattered(table.shape, at[:, :-1], w[:, :-1, None] * d[:, None])
        for at, w, d in zip(ids, weights, ds, strict=True)
    )
    assert_close(d_table, sum(shares))


def test_no_batch_element_keeps_its_share_of_the_weights_of_a_list(ops):
    xs, ds, w, own = normal(2, 200, 50), normal(2, 200, 60), normal(60, 50), normal(2, 60, 50)
    *_, d_w, d_own = ops.run(
        "LayersGrad", list(xs), w, own, list(ds), out=[each(xs), Tensor(), Tensor()], context=within(8 * ds.nbytes)
    )
    assert_close(d_own, ds.transpose(0, 2, 1) @ xs)
    assert_close(d_w, d_own.sum(0))


def test_no_batch_element_keeps_a_share_of_its_input_for_each_tensor(ops):
    x, ws = normal(20, 1000), [normal(1 + i % 2, 1000) for i in range(30)]
    ds = [normal(20, len(w)) for w in ws]
    d_x, *_ = ops.run("HeadsGrad", x, ws, ds, out=[Tensor(), each(ws)], context=within(8 * x.nbytes))
    assert_close(d_x, np.concatenate(ds, 1) @ np.concatenate(ws))


@pytest.mark.parametrize("own", [(), (40,)])
def test_steps_with_a_loop_add_to_one_gradient(ops, own):
    xs, ds, w = rng.uniform(0.9, 1, (200, 40)).astype(np.float32), normal(200, 40), normal(300)
    *_, d_w, d_own = ops.run(
        "HornerGrad",
        list(xs),
        w,
        normal(*own, 300),
        list(ds),
        out=[each(xs), Tensor(), Tensor()],
        context=within(500_000),
    )
    shares = (ds[..., None] * np.float64(xs)[..., None] ** np.arange(300)[::-1]).sum(0)
    assert_close(d_w, 2 * shares.sum(0))
    assert_close(d_own, shares if own else shares.sum(0))


def test_steps_with_a_scan_add_to_one_gradient_whatever_the_threads(ops):
    xs, ds, rows = normal(10, 3000), normal(10, 3000), normal(10, 100)
    inputs = list(xs), np.float16(rows[0]), rows, list(ds)
    found = [
        ops.run("ScannedGrad", *inputs, out=[each(xs), Tensor(), Tensor()], context=host)[-2:]
        for host in (within(4 * xs.nbytes), None)
    ]
    wanted = (np.float64(xs) * ds).sum(1)[:, None] * np.arange(100, 0, -1)
    assert_allclose(found[0][0], wanted.sum(0), rtol=2**-10)
    assert_close(found[0][1], wanted)
    for alone, shared in zip(*found, strict=True):
        assert_array_equal(alone, shared)


def test_steps_over_pairs_store_no_number_for_each(ops):
    table, lengths = normal(256), range(100, 120)
    ids, xs, ds = [rng.integers(0, 256, (2, k)) for k in lengths], [normal(2, k) for k in lengths], normal(20, 2)
    d_table, *_ = ops.run("PairsGrad", table, ids, xs, list(ds), out=[Tensor(), each(xs)], context=within(20_000))
    shares = (
        scattered(256, at[:, None] ^ at[..., None], x[:, None] * x[..., None] * d[:, None, None])
        for at, x, d in zip(ids, xs, ds, strict=True)
    )
    assert_close(d_table, sum(shares))


@simulated.needs_cuda
def test_a_gpu_gives_back_the_scratch_of_each_step(tmp_path):
    xs, w, own = np.ones((100, 4), np.float32), normal(100), normal(100)
    words = [f"{name}={value.tolist()}" for name, value in {"xs": xs, "w": w, "own": own, "d_ys": xs}.items()]
    env = simulated.environment(processors=1, memory=600_000)
    opc("run", SOURCE, "HornerGrad", *words, "--device", "cuda", "-o", tmp_path, env=env)
    assert_array_equal(np.load(tmp_path / "d_w.npy"), np.full(100, 800))
    assert_array_equal(np.load(tmp_path / "d_own.npy"), np.full(100, 400))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=simulated.needs_cuda)])
def test_they_agree_with_the_evaluator_and_with_differences(device):
    names = (
        ["RadialGrad", "PartitionGrad", "NormedEachGrad", "BagsGrad", "HornerGrad"]
        if device == "cpu"
        else ["NearestGrad", "PickEachGrad"]
    )
    names.append("PickBothGrad")
    env = {"OPC_ISA": "baseline", "CXXFLAGS": "-O0"} | (simulated.environment() if device == "cuda" else {})
    rows = json.loads(opc("test", SOURCE, *names, "--quick", "--device", device, "--format", "json", env=env).stdout)[
        "tests"
    ]
    assert {row["op"] for row in rows if row["derivatives"] > 0} == set(names)

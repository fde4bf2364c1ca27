"""Derived gradients against NumPy formulas, and `opc test` on gradients."""

import json
import re

import numpy as np
import pytest
from abi import Fault, Functions, ParallelFor, context
from numpy.testing import assert_allclose, assert_array_equal

from support import ROOT, opc

EXAMPLES = ["rms_norm", "layer_norm", "swiglu", "rotary", "masked_softmax", "cross_entropy", "embedding", "max_pool"]
RULES = """
@grad
op Root(x float32[...]) (y float32[...]) { y = select(x > 0, sqrt(x), x) }
@grad
op Sigmoid(x float32[...]) (y float32[...]) { y = 1 / (1 + exp(-x)) }
@grad
op Limits(a, b float32[...]) (angle, power float32[...]) {
    angle = atan2(a, b)
    power = pow(a, b)
}
@grad
op Largest(a, b, c float32[...]) (y float32[...]) { y = max(a, b, c) }
@grad
op Clamp(x float32[...], low, high float32[]) (y float32[...]) { y = clamp(x, low, high) }
@grad
op Reduce(x float32[..., N]) (top, product float32[...]) {
    top = max(x)
    product = prod(x)
}
@grad
op Unread(x float32[..., N], s float32[...], keep bool[..., N]) (first float32[...], y float32[..., N]) {
    root := sqrt(x)
    first = root[0]
    y = select(keep, x / sqrt(s), 0)
}
@grad
op Times[T float16 | float32](a, b T[...]) (y T[...]) { y = a * b }
@grad
op Gather(x float32[..., N], table float32[V], at int32[K]) (y float32[..., K]) { y = x[at] + table[at] }
@grad
op Lookup(table float32[V, D], bias float32[D], shift float32[..., D], id int32[...]) (y float32[..., D]) {
    y = table[id] + bias + shift
}
@grad
op Tracked(x float32[..., C], ref centre float32[C]) (y float32[..., C]) {
    y = x * centre
    centre = 0.5 * centre + 0.5 * mean(x for ...)
}
@grad(RoundedBack)
op Rounded(x float32[...]) (y float32[...]) { y = round(x) }
op RoundedBack(x, d_y float32[...]) (d_x float32[...]) { d_x = clamp(d_y, -1, 1) * sqrt(x) }
@grad
op Quantize(x float32[...]) (y float32[...]) {
    r := Rounded(4 * x)
    y = select(x > 0, r + r, 0)
}
"""
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def assert_close(found, wanted, tolerance=2e-5):
    assert found.shape == wanted.shape
    assert_allclose(found, wanted, rtol=tolerance, atol=tolerance * np.abs(wanted).max())


def threads(count):
    """A host that claims `count` threads, and runs the tasks backwards."""
    run = ParallelFor(lambda _, tasks, task, closure: [task(closure, i) for i in reversed(range(tasks))] and None)
    return context(parallel_for=run, threads=count)


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    """The examples in one library, with fewer types to compile."""
    folder = tmp_path_factory.mktemp("gradients")
    text = "".join((ROOT / "examples" / f"{name}.op").read_text() for name in EXAMPLES)
    text = text.replace("RMSNorm[T Float]", "RMSNorm[T float16 | float32]")
    (folder / "ops.op").write_text("type Float = float32\n" + text + RULES)
    opc("build", folder / "ops.op", "-o", folder)
    return Functions(folder / "libops.so", "ops")


def rms_norm_grad(x, w, d, eps=1e-6):
    x, w, d = (np.float64(each) for each in (x, w, d))
    r = 1 / np.sqrt((x * x).mean(-1, keepdims=True) + eps)
    d_x = r * (d * w - x * r * r * (d * w * x).mean(-1, keepdims=True))
    return d_x, (d * x * r).reshape(-1, w.size).sum(0)


def softmax(x):
    e = np.exp(np.float64(x) - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


@pytest.mark.slow
class TestExamples:
    @pytest.mark.parametrize("shape", [(203,), (3, 203), (7, 311, 67), (1000, 3)])
    def test_rms_norm(self, ops, shape):
        x, w, d = normal(*shape), normal(shape[-1]), normal(*shape)
        for found, wanted in zip(ops.RMSNormGrad(x, w, d), rms_norm_grad(x, w, d), strict=True):
            assert_close(found, wanted)

    def test_layer_norm(self, ops):
        x, w, d = normal(50, 203) + 3, normal(203), normal(50, 203)
        d_x, d_w = rms_norm_grad(x - np.float64(x).mean(-1, keepdims=True), w, d, 1e-5)
        for found, wanted in zip(
            ops.LayerNormGrad(x, w, w, d), (d_x - d_x.mean(-1, keepdims=True), d_w, d.sum(0)), strict=True
        ):
            assert_close(found, wanted)
        _, found, placeholder = ops.LayerNormGrad(x, w, None, d)
        assert_close(found, d_w)
        assert placeholder.shape == (0,)

    def test_swiglu(self, ops):
        x, d = normal(5, 206), normal(5, 103)
        x[0, :2] = -200, 200
        gate, value = np.split(np.float64(x), 2, -1)
        s = 1 / (1 + np.exp(-gate))
        assert_close(ops.SwiGLUGrad(x, d), np.hstack([d * value * s * (1 + gate * (1 - s)), d * gate * s]))

    def test_rotary(self, ops):
        x, d, position = normal(4, 3, 70), normal(4, 3, 70), np.int64([[0], [7], [2], [7]])
        cosines, sines = normal(8, 35), normal(8, 35)
        z, g = (each[..., :35] + 1j * each[..., 35:] for each in (x, d))
        d_z, d_turn = g * (cosines - 1j * sines)[position], np.zeros((8, 35), complex)
        np.add.at(d_turn, position[:, 0], (g * z.conj()).sum(1))
        wanted = np.concatenate([d_z.real, d_z.imag], -1), d_turn.real, d_turn.imag
        for found, each in zip(ops.RotaryGrad(x, position, cosines, sines, d), wanted, strict=True):
            assert_close(found, each)

    def test_masked_softmax(self, ops):
        x, keep, d = normal(4, 203), normal(4, 203) > 0, normal(4, 203)
        keep[0] = False
        x[~keep] = np.nan
        found = ops.MaskedSoftmaxGrad(x, keep, d, scale=0.5)
        assert_array_equal(found[~keep], 0)
        y = softmax(np.where(keep, x * 0.5, -np.inf)[1:])
        assert_close(found[1:], 0.5 * y * (d[1:] - (d[1:] * y).sum(-1, keepdims=True)))
        # Here the exponentials add up to exactly 1.
        far = ops.MaskedSoftmaxGrad(np.float32([0, -40]), np.bool_([1, 1]), np.float32([1, 0]))
        assert far[1] == pytest.approx(-np.exp(-40.0), rel=1e-6, abs=0)

    def test_cross_entropy(self, ops):
        logits, label, d = normal(4, 203) * 10, np.int64([0, 202, -100, 17]), normal(4)
        logits[2] = np.nan
        wanted = (softmax(logits) - (np.arange(203) == label[:, None])) * d[:, None]
        wanted[2] = 0
        assert_close(ops.CrossEntropyGrad(logits, label, d), wanted)
        with pytest.raises(Fault, match="CrossEntropyGrad: .*203"):
            ops.CrossEntropyGrad(logits, label + 1 * (label > 0), d)

    @pytest.mark.parametrize(("rows", "tokens"), [(1000, 30), (5, 3000)])
    def test_embedding(self, ops, rows, tokens):
        token, d = rng.integers(0, rows, (2, tokens)), normal(2, tokens, 67)
        wanted = np.zeros((rows, 67))
        np.add.at(wanted, token, d)
        out = np.full((67, 2 * rows), np.nan, np.float32).T[::-2]
        assert_close(ops.EmbeddingGrad(normal(rows, 67), token, d), wanted)
        assert_close(ops.EmbeddingGrad(normal(rows, 67), token, d, out=[out]), wanted)

    def test_max_pool(self, ops):
        x, d = np.round(normal(2, 7, 8, 35)), normal(2, 3, 3, 35)
        wanted = np.zeros(x.shape)
        for i, j in np.ndindex(3, 3):
            window = np.s_[:, 2 * i : 2 * i + 3, 2 * j : 2 * j + 3]
            wins = x[window] == x[window].max((1, 2), keepdims=True)
            wanted[window] += wins / wins.sum((1, 2), keepdims=True) * d[:, i, j, None, None]
        assert_close(ops.MaxPoolGrad(x, d, window=3, stride=2), wanted)
        with pytest.raises(Fault, match="int8"):
            ops.MaxPoolGrad(np.int8(x), np.int8(d), window=3, stride=2)


@pytest.mark.slow
class TestRules:
    def test_what_is_discarded_contributes_zero(self, ops):
        assert_array_equal(ops.RootGrad(np.float32([4, 0, -1]), np.float32([1, 2, 3])), [0.25, 2, 3])
        x, nothing = np.float32([4, -1, 0]), np.zeros(3, bool)
        d_x, d_s = ops.UnreadGrad(x, np.float32(0), nothing, np.float32(1), x * np.nan)
        assert_array_equal(d_x, [0.25, 0, 0])
        assert d_s == 0

    def test_a_ref_is_a_plain_input(self, ops):
        x, centre = normal(3, 2), np.float32([2, 3])
        assert_array_equal(ops.TrackedGrad(x, centre, x), x * np.float32([2, 3]))
        assert_array_equal(centre, [2, 3])

    def test_a_call_has_the_gradient_that_its_op_names(self, ops):
        assert_array_equal(ops.QuantizeGrad(np.float32([1, 4, -1]), np.float32([0.25, 3, 1])), [4, 16, 0])

    def test_a_saturated_sigmoid_is_flat(self, ops):
        assert_array_equal(ops.SigmoidGrad(np.float32([-200, 0, 200]), np.float32(1)), [0, 0.25, 0])

    def test_atan2_and_pow_are_flat_at_infinity(self, ops):
        a, b = np.float32([np.inf, 0.5, 2, 1]), np.float32([-1, np.inf, -np.inf, 1])
        assert_allclose(ops.LimitsGrad(a, b, np.float32(1), np.float32(1)), [[0, 0, 0, 1.5], [0, 0, 0, -0.5]], 1e-6)

    def test_ties_share_evenly_and_nan_wins(self, ops):
        a, b, c = np.float32([[1, 1, 1, 0, 0], [1, 1, 0, 1, np.nan], [1, 0, 1, 2, 5]])
        assert_array_equal(ops.LargestGrad(a, b, c, np.float32(6)), [[2, 3, 3, 0, 0], [2, 3, 0, 0, 6], [2, 0, 3, 6, 0]])
        found = ops.ReduceGrad(np.stack([a, b, c], -1), np.float32(6), np.float32(0))
        assert_array_equal(found[:4], [[2, 2, 2], [3, 3, 0], [3, 0, 3], [0, 0, 6]])
        d_x, d_low, d_high = ops.ClampGrad(np.float32([-2, 0, 0.5, 1, 3, 4]), *np.float32([0, 1, 2]))
        assert (d_x.tolist(), d_low, d_high) == ([0, 1, 2, 1, 0, 0], 3, 5)

    def test_a_product_with_zeros(self, ops):
        found = ops.ReduceGrad(np.float32([[2, 3, 4], [2, 0, 4], [0, 0, 4]]), np.float32(0), np.float32(1))
        assert_array_equal(found, [[12, 8, 6], [0, 8, 0], [0, 0, 0]])

    @pytest.mark.parametrize("shape", [(), (1,), (131,), (70, 1), (3, 1, 131), (1, 70, 131), (3, 70, 131)])
    def test_a_broadcast_input_gets_its_own_shape(self, ops, shape):
        a, b, d = normal(*shape), normal(3, 70, 131), normal(3, 70, 131)
        axes = tuple(i for i, size in enumerate((1, 1, 1, *shape)[-3:]) if size == 1)
        d_a, d_b = ops.TimesGrad(a, b, d)
        assert_close(d_a, (np.float64(b) * d).sum(axes).reshape(shape))
        assert_array_equal(d_b, a * d)

    def test_an_empty_batch_gives_zeros(self, ops):
        x, d_w = normal(2, 0, 5), np.ones(5, np.float32)
        ops.RMSNormGrad(x, normal(5), x, out=[x.copy(), d_w])
        assert_array_equal(d_w, 0)
        d_a = np.ones((2, 1, 5), np.float32)
        ops.TimesGrad(normal(2, 1, 5), x, x, out=[d_a, x.copy()])
        assert_array_equal(d_a, 0)

    def test_narrow_floats_are_rounded_once(self, ops):
        b = np.float16(1 + 2**-10) * np.ones((3000, 2), np.float16)
        d_a, d_b = ops.TimesGrad(np.float16([1, 2]), b, b)
        assert_array_equal(d_a, np.float16([3000 * (1 + 2**-10) ** 2] * 2))
        assert_array_equal(d_b, b * np.float16([1, 2]))
        x, w, d = (np.float16(each) for each in (normal(5000, 67), normal(67), normal(5000, 67) + 1))
        for found, wanted in zip(ops.RMSNormGrad(x, w, d), rms_norm_grad(x, w, d), strict=True):
            assert_allclose(found, wanted, rtol=2**-11, atol=1e-4)

    def test_long_sums_stay_accurate(self, ops):
        tenth = np.broadcast_to(np.float32(0.1), (1_000_000, 3))
        assert_allclose(ops.TimesGrad(np.float32(1), tenth, np.float32(1))[0], 300_000, rtol=2e-6)
        assert_allclose(ops.TimesGrad(np.float32([1, 1, 1]), tenth, np.float32(1))[0], 100_000, rtol=2e-6)
        assert_allclose(ops.RMSNormGrad(np.ones(3, np.float32), normal(3), tenth, eps=1e-20)[1], 100_000, rtol=2e-6)

    def test_a_gather_sums_as_accurately(self, ops):
        count = 3_000_000
        at, tenth = np.ones(count, np.int32), np.float32(0.1)
        for found in ops.GatherGrad(normal(3), normal(3), at, np.broadcast_to(tenth, count)):
            assert_allclose(found, [0, 300_000, 0], rtol=2e-6)
        d_table, d_bias, d_shift = ops.LookupGrad(normal(1_000_000, 2), normal(2), normal(2), at, np.full(2, tenth))
        assert_allclose([d_table[1], d_bias, d_shift], 300_000, rtol=2e-6)
        assert np.count_nonzero(d_table) == 2

    def test_the_thread_count_changes_no_bit(self, ops):
        x, w, d = normal(9, 701, 203), normal(203), normal(9, 701, 203)
        calls = [("RMSNormGrad", x, w, d), ("RMSNormGrad", x[0], w, d), ("TimesGrad", w, x, d)]
        for name, *inputs in calls:
            results = [getattr(ops, name)(*inputs, context=threads(count)) for count in (1, 2, 3, 8, 13)]
            assert len({b"".join(each.tobytes() for each in result) for result in results}) == 1

    def test_the_first_fault_is_reported(self, ops):
        token = np.zeros(40_000, np.int64)
        token[[15_000, 35_000]] = 7, 9
        with pytest.raises(Fault, match="7"):
            ops.EmbeddingGrad(normal(3, 64), token, normal(64), context=threads(4))


@pytest.mark.slow
def test_every_form_agrees_with_finite_differences():
    path = ROOT / "tests" / "ops" / "gradients.op"
    found = re.findall(r"@grad(?:\((\w+)\))?\nop (\w+)", path.read_text())
    names = [other or f"{op}Grad" for other, op in found]
    rows = json.loads(opc("test", path, *names, "--format", "json", env={"OPC_ISA": "baseline"}).stdout)["tests"]
    assert [row["op"] for row in rows if row["derivatives"] > 0] == names != []


@pytest.mark.parametrize("wrong", ["d_y * w * x * 2.001", "select(x > 1.5, 0, d_y * w * x * 2)"])
def test_a_wrong_gradient_is_caught(tmp_path, wrong):
    (tmp_path / "wrong.op").write_text(f"""
        @grad(Back)
        op Square(x float32[...], w float32[]) (y float32[...]) {{ y = w * x * x }}
        op Back(x float32[...], w float32[], d_y float32[...]) (d_x float32[...], d_w float32[]) {{
            d_x = {wrong}
            d_w = d_y * x * x
        }}""")
    done = opc("test", tmp_path / "wrong.op", status=1, env={"OPC_ISA": "baseline"})
    assert "Back is not the gradient of Square: d_x[" in done.stderr


def test_a_straight_through_estimator_passes(tmp_path):
    (tmp_path / "f.op").write_text(
        "@grad\nop F(x float32[...]) (y float32[...]) { y = x + stop_gradient(round(x) - x) }"
    )
    report = opc("test", tmp_path / "f.op", "FGrad", "FJvp", "--quick", env={"OPC_ISA": "baseline"}).stdout
    assert report.count(", 0 derivatives\n") == 2


def test_a_huge_mask_hides_no_slope(tmp_path):
    (tmp_path / "masks.op").write_text("""
        @grad(Back)
        op Masks(x float32[...], keep bool[...]) (a, b, c float32[...]) {
            a = select(keep, x, float32.min)
            b = x + select(keep, 0, float32.min)
            c = x + select(keep, 0, -inf)
        }
        op Back(x float32[...], keep bool[...], d_a, d_b, d_c float32[...]) (d_x float32[...]) {
            d_x = select(keep, d_a, 0) + d_b + d_c
        }""")
    done = opc("test", tmp_path / "masks.op", "Back", "--format", "json", env={"OPC_ISA": "baseline"})
    assert json.loads(done.stdout)["tests"][0]["derivatives"] > 0


def test_slopes_that_no_difference_can_show_are_left_out(tmp_path):
    (tmp_path / "far.op").write_text("""
        @grad
        op Swallowed(x, w float64[...]) (small, large float64[...]) {
            small = x * 1e-30
            large = w * 1e30
        }
        @grad
        op Steep(x float64[]) (y float64[]) { y = 1e308 * sin(4 * x) }
        @grad
        op Stairs(x, w float64[...]) (y float64[...]) { y = w + floor(x * 16777216) / 16777216 }
        @grad
        op FineStairs(x, w float64[...]) (y float64[...]) { y = w + round(x * 1e256) * 1e-256 }""")
    names = ["SwallowedGrad", "SteepGrad", "StairsGrad", "FineStairsGrad"]
    assert opc("test", tmp_path / "far.op", *names, env={"OPC_ISA": "baseline"}).stdout.count("\nok ") == 4


def test_a_gradient_may_be_nan_only_where_an_output_is_infinite(tmp_path):
    (tmp_path / "poles.op").write_text("""
        @grad
        op Quotient(x float32[...], by uint8[...]) (y float32[...]) { y = x / float32(by % 2) }
        @grad(Back)
        op Twice(x float32[17, 17]) (y float32[]) { y = 2 * sum(x) }
        op Back(x float32[17, 17], d_y float32[]) (d_x float32[17, 17]) { d_x = select(x > 1.5, nan, 2 * d_y) }""")
    words = ["QuotientGrad", "Back", "--quick", "--format", "json"]
    report = json.loads(opc("test", tmp_path / "poles.op", *words, status=1, env={"OPC_ISA": "baseline"}).stdout)
    assert {row["op"]: row["passed"] for row in report["tests"]} == {"QuotientGrad": True, "Back": False}
    [error] = report["diagnostics"]
    assert " is nan, but finite differences give " in error["message"]
    assert error["notes"][0] == "x has shape [17, 17]"  # its digits would fill a screen


@pytest.mark.slow
def test_a_hand_written_gradient_adds_to_zeros(tmp_path):
    (tmp_path / "own.op").write_text("""
        @grad(Back)
        op Times(a, b float32[...]) (y float32[...]) { y = a * b }
        op Back(a, b, dy float32[...]) (da, db float32[...])""")
    (tmp_path / "back.cc").write_text("""
        #include "own_kernels.h"
        using In = opc::InBatch<float, 0>;
        using Out = opc::OutBatch<float, 0>;
        opc::Status own_kernels::back(opc::Call&, In a, In b, In dy, Out da, Out db, const BackAttributes&) {
          for (int64_t i = 0; i < dy.count(); ++i) da[i]() += dy[i]() * b[i](), db[i]() += dy[i]() * a[i]();
          return opc::ok();
        }""")
    opc("build", tmp_path / "own.op", "-o", tmp_path, "--kernels", tmp_path / "back.cc")
    back = Functions(tmp_path / "libown.so", "own").Back
    a, b = np.float32([[1], [2]]), np.float32([1, 2, 3])
    out = [np.full_like(a, np.nan), np.full(6, np.nan, np.float32)[::-2]]
    assert [each.tolist() for each in back(a, b, np.float32(1), out=out)] == [[[6], [6]], [3, 3, 3]]
    assert_array_equal(back(a, b[:0], np.float32(1), out=[out[0], b[:0].copy()])[0], 0)


def test_export_has_the_derived_op():
    text = opc("export", ROOT / "examples" / "max_pool.op").stdout
    derived = text[text.index('name: "MaxPoolGrad"') :]
    assert 'name: "d_y"' in derived and "DT_FLOAT" in derived and "DT_INT8" not in derived


@pytest.mark.slow
@pytest.mark.parametrize(
    "step", ["sin(v{i}) * x", "max(v{i}, x)", "select(x > {i}, v{i}, x)", "v{i} + x[{i}]", "v{i} / sum(v{i})"]
)
def test_a_long_body_is_differentiated(tmp_path, step):
    body = "".join(f"v{i + 1} := {step.format(i=i)}\n" for i in range(1000))
    (tmp_path / "long.op").write_text(
        f"@grad\nop F(x float32[..., N]) (y float32[..., N]) {{\nv0 := x\n{body}y = v1000\n}}"
    )
    opc("gen", tmp_path / "long.op", "-o", tmp_path)
    assert "long_f_grad_run" in (tmp_path / "long.h").read_text()

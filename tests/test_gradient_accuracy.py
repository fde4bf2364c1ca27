"""Values and gradients on inputs where the plain formulas overflow, vanish or cancel, against mpmath."""

import mpmath as mp
import numpy as np
import pytest
from abi import Functions
from numpy.testing import assert_allclose, assert_array_equal

from support import opc

pytestmark = pytest.mark.slow

FAR = [-1e30, -800, -705, -100, -90, -88, -60, -20, -9.011, -0.3, 0, 1e-20, 2, 8, 17, 30, 60, 90, 100, 800, 1e30]
BELOW_OVERFLOW = [-80, -60, -30, -2, 0.5, 30, 60, 80]
# Formulas in x that are both opc and Python, and where each is tried.
SCALARS = {
    "tanh(x)": FAR,
    "erf(x)": [-1e30, -26.1, -9.13, -5.7, 0, 1e-20, 3.3, 8.77],
    "pow(x, 0.125 / 1024 / 1024 / 1024)": [1e-30, 0.5, 1e30],
    "pow(x, 10000001)": [-(1 - 2**-17), 1 - 159 * 2**-24, 1],
    "1 / (1 + exp(-x))": FAR,
    "x / (1 + exp(-x))": FAR,
    "x * exp(x) / (exp(x) + 1)": FAR,
    "x * logistic(x)": FAR,
    "1 - logistic(x)": FAR,
    "3 / (2 + 5 * exp(x))": FAR,
    "pow(1 + exp(-x), -1)": FAR,
    "exp(x) / (exp(-x) + exp(x))": FAR,
    "0.5 + 0.5 * tanh(x / 2)": FAR,
    "x * (1 + tanh(x))": FAR,
    "log1p(exp(x))": FAR,
    "log(1 + exp(-x))": FAR,
    "log(logistic(x))": FAR,
    "x * tanh(log(exp(x) + 1))": FAR,
    "x + log1p(exp(-x))": FAR,
    "log1p(-logistic(x))": FAR[:-1],  # the reference has too few digits for the last
    "tanh(x / 2) / 2 + 0.5": FAR,
    "select(x >= 0, 1 / (1 + exp(-abs(x))), exp(-abs(x)) / (1 + exp(-abs(x))))": FAR,
    "exp(-exp(-x))": [-100, 1],
    "1 / (1 + exp(-x) + 0.25)": [-800, -60, 1],
    "1 / (1 + 1 / exp(x))": BELOW_OVERFLOW,
    "1 / exp(x)": BELOW_OVERFLOW,
    "1 / (exp(x) + exp(-x))": BELOW_OVERFLOW,
    "rsqrt(1 + exp(x))": BELOW_OVERFLOW,
    "1 / max(x * x, 1)": [-1e12, 0.5, 3],
    "1 / pow(1 + x * x, -1.5)": [0, 3],
    "1 / (1 + x * x)": [-1e12, 0, 3],
    "fma(x, x, 3 * x)": [-4, 1e15],
}
# These overflow on the way. Their gradient may then be NaN, but no other number.
OVERFLOWING = {
    "log(2 + exp(x))": 100,
    "sqrt(1 + x * x)": 1e30,
    "log1p(x * x)": 1e30,
    "log(x * 1024 * 1024)": 1e35,
    "rsqrt(max(x * x, 1))": 1e20,
    "x / (1 + exp(-x) + 0.25)": -89,
    "x * rsqrt(x * x + 1) + log(x * x)": 1e20,
}
NORMS = [
    "sqrt(sum(x * x))",
    "sqrt(sum(pow(x[i], 2) for i in D))",
    "pow(sum((x - 0) * (x - 0)), 0.5)",
    "sqrt(sum(square(x)))",
    "sqrt(3 * mean((x - min(x * 0)) * (x - min(x * 0))))",
    "sqrt(fma(x[0], x[0], x[1] * x[1]) + x[2] * x[2])",
    "sum(sqrt(sum([x[i] for _ in 1] * [x[i] for _ in 1] for i in D)))",
    "sqrt(x[0] * x[0] + x[1] * x[1] + x[2] * x[2])",
    "sum([sqrt(sum(x[i] * x[i] for i in D)) for _ in 1])",
]
SOURCE = """
func logistic[T Float](x T) T { return 1 / (1 + exp(-x)) }
func square[T Float](x T) T { return x * x }
type Real = float32 | float64
@grad
op Product[T Real](x T[..., D]) (y T[...]) { y = prod(x) }
@grad
op Weights(x float32[..., D]) (y float32[..., D]) { y = exp(x) / sum(exp(x)) }
@grad
op LogRows(x float32[..., D]) (y float32[..., D]) { y = log(1 - logistic(x)) }
@grad
op Normalize(x float32[..., D]) (y float32[..., D]) { y = x * rsqrt(mean(x * x) + 1e-6) }
"""
NAMES = {name: getattr(mp, name) for name in ("exp", "log", "log1p", "tanh", "erf", "sqrt")} | {
    "pow": mp.power,
    "select": lambda condition, a, b: a if condition else b,
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "fma": lambda a, b, c: a * b + c,
    "logistic": lambda x: 1 / (1 + mp.exp(-x)),
}
KINDS = [np.float32, np.float64]


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    """The formulas are the same for every instruction set, so the cheapest build will do."""
    folder = tmp_path_factory.mktemp("accuracy")
    lines = [f"op Scalar{i}[T Real](x T[]) (y T[]) {{ y = {body} }}" for i, body in enumerate(SCALARS)]
    lines += [f"op Over{i}(x float32[]) (y float32[]) {{ y = {body} }}" for i, body in enumerate(OVERFLOWING)]
    lines += [f"op Norm{i}[T Real](x T[D]) (y T[]) {{ y = {body} }}" for i, body in enumerate(NORMS)]
    (folder / "ops.op").write_text(SOURCE + "".join(f"@grad\n{line}\n" for line in lines))
    opc("build", folder / "ops.op", "-o", folder, env={"OPC_ISA": "baseline", "CXXFLAGS": "-O0"})
    return Functions(folder / "libops.so", "ops")


def exact(body, x):
    """The value and the slope. A difference of values near 1 needs as many digits as the slope has zeros."""
    with mp.workdps(1600):
        x, step = mp.mpf(float(x)), mp.mpf(10) ** -60
        low, middle, high = (eval(body, NAMES | {"x": at}) for at in (x - step, x, x + step))
        return float(middle), float((high - low) / (2 * step)) if abs(high - low) > abs(middle) * step**20 else 0.0


def assert_accurate(found, wanted, kind, ulps=12):
    """Relative accuracy, down to the normal floats. An exponential that is itself subnormal has fewer digits."""
    info = np.finfo(kind)
    assert_allclose(found, wanted, rtol=ulps * info.eps, atol=info.smallest_subnormal * 2048)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("number", "body"), list(enumerate(SCALARS)))
def test_a_scalar_formula(ops, number, body, kind):
    for x in kind(SCALARS[body]):
        found = ops.apply(f"Scalar{number}", x), ops.apply(f"Scalar{number}Grad", x, kind(1))
        assert_accurate(found, exact(body, x), kind)


@pytest.mark.parametrize(("number", "body"), list(enumerate(OVERFLOWING)))
def test_an_overflow_gives_no_finite_wrong_gradient(ops, number, body):
    x = np.float32(OVERFLOWING[body])
    assert np.isnan(ops.apply(f"Over{number}Grad", x, np.float32(1)))
    assert_accurate(ops.apply(f"Over{number}Grad", np.float32(2), np.float32(1)), exact(body, 2)[1], np.float32)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("number", range(len(NORMS)))
def test_a_norm(ops, number, kind):
    info = np.finfo(kind)
    for scale in kind([1, info.smallest_subnormal, info.tiny, np.sqrt(info.tiny) / 1024, 2.0 ** (info.maxexp - 3)]):
        x = kind([3, 0, -4]) * scale
        assert_allclose(ops.apply(f"Norm{number}", x), 5 * scale, rtol=info.eps)
        assert_accurate(ops.apply(f"Norm{number}Grad", x, kind(1)), [0.6, 0, -0.8], kind)
    assert_array_equal(ops.apply(f"Norm{number}Grad", np.zeros(3, kind), kind(1)), 0)


@pytest.mark.parametrize("kind", KINDS)
def test_a_product_out_of_range(ops, kind):
    small, large = float(np.finfo(kind).tiny) ** 0.8, float(np.finfo(kind).tiny) ** -0.7
    rows = [[small, -small], [large, 3 * large], [small, small, small, -large, large], [small, 0, large, small]]
    for x in map(kind, [*rows, [0.7] * 400 + [1.4] * 400]):
        others = [float(mp.fprod(np.delete(x, i).tolist())) for i in range(len(x))]
        assert_accurate(ops.ProductGrad(x, kind(1)), others, kind, ulps=12 + len(x))


def test_rows_far_from_one(ops):
    x, seed = np.float32([60, 0]), np.float32([0, 1])
    assert_accurate(ops.WeightsGrad(x, seed), [-np.exp(-60.0), np.exp(-60.0)], np.float32)
    x = np.float32([-30, 200])
    assert_accurate(
        [ops.LogRows(x), ops.LogRowsGrad(x, x / x)], [[-np.exp(-30.0), -200], [-np.exp(-30.0), -1]], np.float32
    )
    x = np.float32([3e16, 4e16])
    assert_accurate(ops.NormalizeGrad(x, seed), np.array([-12, 9]) / 125e16 * np.sqrt(2), np.float32)

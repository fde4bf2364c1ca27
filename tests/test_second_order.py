"""Forward mode and the second order against mpmath, at the points that random tests miss: zeros and ties."""

import re

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support import opc

pytestmark = pytest.mark.slow

QUICK = {"CXXFLAGS": "-O0", "OPC_ISA": "baseline"}
NAMES = {name: getattr(mp, name) for name in dir(mp)} | {
    "pow": mp.power,
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "exp2": lambda x: 2**x,
    "log2": lambda x: mp.log(x, 2),
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    "lgamma": lambda x: mp.log(abs(mp.gamma(x))),
    "softplus": lambda x: mp.log1p(mp.exp(x)),
    "log_sigmoid": lambda x: mp.log(mp.sigmoid(x)),
    "silu": lambda x: x * mp.sigmoid(x),
    "gelu": lambda x: x * mp.ncdf(x),
    "logaddexp": lambda a, b: mp.log(mp.exp(a) + mp.exp(b)),
    "xlogy": lambda x, y: x * mp.log(y),
    "fma": lambda a, b, c: a * b + c,
}
DOMAINS = {
    "exp exp2 expm1 sin cos tan atan sinh cosh tanh asinh erf erfc": [0, 0.75, -1.25, 9],
    "sigmoid log_sigmoid softplus silu gelu": [0, 0.75, -1.25, 9],
    "asin acos atanh erfinv log1p": [0, 0.75, -0.25, 0.99],
    "sqrt rsqrt log log2 log10 acosh": [1.5, 2, 9, 1e4],
}
# Formulas that are both opc and Python, each with four points (x, w).
FORMULAS = {f"{name}(x)": [(x, 0) for x in points] for names, points in DOMAINS.items() for name in names.split()}
FORMULAS |= {
    "cbrt(x)": [(1, 0), (-8, 0), (0.1, 0), (1e4, 0)],
    "lgamma(x)": [(1, 0), (0.01, 0), (-2.3, 0), (50, 0)],
    "pow(x, 2)": [(0, 0), (1, 0), (-3, 0), (0.5, 0)],
    "pow(x, 3) + pow(w, 1)": [(0, 0), (1, 1), (-3, -1), (0.5, 2)],
    "pow(x, w)": [(1, 0), (2, 0), (0.5, 2.5), (3, -1)],
    "atan2(x, w)": [(0, 1), (1, 0), (1, 1), (-2, 3)],
    "hypot(x, w)": [(0, 1), (1, 0), (1, 1), (-2, 3)],
    "sqrt(x * x + w * w)": [(0, 1), (1, 0), (1, 1), (-2, 3)],
    "logaddexp(x, w)": [(0, 0), (1, 1), (-2, 3), (5, 0)],
    "xlogy(x, w)": [(0, 2), (1, 1), (-2, 3), (5, 0.5)],
    "fma(x, w, x) / (1 + w * w)": [(0, 0), (1, 1), (-2, 3), (5, 0)],
    "exp(x * x * w)": [(0, 1), (1, 0), (0, 0), (0.5, -1)],  # the inner tangent is zero, but its derivative is not
    "log1p(exp(x)) * (1 + tanh(w))": [(0, 0), (1, 1), (-20, 3), (5, 0)],
}
ROW = ", ".join(re.sub(r"\b[xw]\b", rf"\g<0>[{k}]", text) for k, text in enumerate(FORMULAS))
SOURCE = f"""
const K = {len(FORMULAS)}
@grad
op Each(x, w float64[..., K]) (y float64[..., K]) {{ y = [{ROW}] }}
@grad
op Products(x float64[..., D]) (y float64[..., D]) {{ y = cumprod(x) + prod(x) }}
@grad
op Power(x, p float32[...]) (y float32[...]) {{ y = pow(x, p) }}
@grad
op Permute(x float32[N], to int64[N]) (y float32[N]) {{
    var h = x
    for i in N {{ h[to[i]] *= x[to[i]] }}
    y = h
}}
@grad
op Clash(x, t_x float32[]) (y float32[]) {{ y = x * t_x }}
op ClashJvp(x int8[]) (y int8[]) {{ y = x }}
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "f.op").write_text(SOURCE)

    def call(op, **arrays):
        for name, array in arrays.items():
            np.save(tmp_path / f"{name}.npy", array)
        arguments = (f"{name}={tmp_path / name}.npy" for name in arrays)
        opc("run", tmp_path / "f.op", op, *arguments, "-o", tmp_path / op, env=QUICK)
        return {path.stem: np.load(path) for path in (tmp_path / op).iterdir()}

    return call


def partials(*orders):
    """By point and formula."""

    def of(text, point):
        return float(mp.re(mp.diff(lambda x, w: eval(text, NAMES, {"x": x, "w": w}), point, orders)))

    with mp.workdps(40):
        return np.array([[of(text, point) for point in points] for text, points in FORMULAS.items()]).T


def test_every_function(run):
    x, w = np.float64(list(FORMULAS.values())).T
    one = np.ones_like(x)
    along = {"x": x, "w": w, "t_x": 2 * one, "t_w": 3 * one}
    by_x, by_w = 2 * partials(2, 0) + 3 * partials(1, 1), 2 * partials(1, 1) + 3 * partials(0, 2)
    gradients = run("EachHvp", **along, d_y=one)
    for found, wanted in [
        (run("EachJvp", **along)["t_y"], 2 * partials(1, 0) + 3 * partials(0, 1)),
        (run("EachJvp2", **along, s_x=5 * one, s_w=7 * one)["t_y"], 5 * by_x + 7 * by_w),
        (gradients["d_x"], by_x),
        (gradients["d_w"], by_w),
    ]:
        for k, text in enumerate(FORMULAS):
            assert_allclose(found[:, k], wanted[:, k], rtol=1e-11, atol=1e-14, err_msg=text)


def test_products_with_any_number_of_zeros(run):
    x = np.float64([[2, 3, 5, 7], [2, 0, 5, 7], [0, 3, 0, 7], [0, 0, 5, 0]])
    t, s = np.float64([1, 2, -3, 4]), np.float64([5, -1, 2, 3])

    def f(a, b):
        moved = x + a * t + b * s
        return np.cumprod(moved, 1) + moved.prod(1, keepdims=True)

    def slope(g):  # exact for a polynomial of degree 4
        return (8 * (g(1) - g(-1)) - (g(2) - g(-2))) / 12

    second = slope(lambda b: slope(lambda a: f(a, b)))
    assert_allclose(run("ProductsJvp", x=x, t_x=t)["t_y"], slope(lambda a: f(a, 0)), atol=1e-10)
    assert_allclose(run("ProductsJvp2", x=x, t_x=t, s_x=s)["t_y"], second, atol=1e-10)
    assert_allclose(run("ProductsHvp", x=x, t_x=t, d_y=np.ones(4))["d_x"] @ s, second.sum(1), atol=1e-10)


def test_an_input_that_stays_still_adds_nothing(run):
    x, p, one, zero = np.float32([-3, 2, 1, 0])
    assert run("PowerJvp", x=x, p=p, t_x=one, t_p=zero)["t_y"] == -6
    assert run("PowerHvp", x=x, p=p, t_x=one, t_p=zero, d_y=one)["d_x"] == pytest.approx(2)


def test_a_loop_that_sets_parts_stays_linear(run):
    x, to = np.arange(10**6, dtype=np.float32) % 100, np.random.default_rng(0).permutation(10**6)
    assert_array_equal(run("PermuteJvp", x=x, to=to, t_x=x)["t_y"], 2 * x * x)
    assert_array_equal(run("PermuteHvp", x=x, to=to, t_x=x, d_y=x)["d_x"], 2 * x * x)


def test_the_authors_names_come_first(run):
    two, three = np.float32([2, 3])
    assert run("ClashJvp_", x=two, t_x=three, t_x_=three, t_t_x=two)["t_y"] == 13

"""The predeclared functions on every device: values and gradients against mpmath, integers, and random numbers.

`OPC_SAMPLES=20000 pytest -s -k within` prints the largest errors, for docs/accuracy.md.
"""

import functools
import math
import os
from statistics import NormalDist

import mpmath as mp
import numpy as np
import pytest
import simulated
from numpy.testing import assert_allclose, assert_array_equal
from processor import SUPPORTED

from support import opc

pytestmark = pytest.mark.slow

SAMPLES = int(os.environ.get("OPC_SAMPLES", "200"))
KINDS = [np.float32, np.float64]


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def softplus(x):
    return max(x, 0) + mp.log1p(mp.exp(-abs(x)))


def ncdf(x):
    return mp.ncdf(min(max(x, -100), 100))


def erfinv(x):
    """By Newton's method from a float64, since mpmath's own is slow."""
    y = -mp.sign(x) * NormalDist().inv_cdf(float((1 - abs(x)) / 2)) / mp.sqrt(2) if abs(x) > 1e-5 else x * 0.886226925
    for _ in range(2):
        y -= (mp.erf(y) - x) * mp.sqrt(mp.pi) / 2 * mp.exp(y * y)
    return y


def anywhere(x):
    return np.isfinite(x)


def inside(x):
    return abs(x) < 1


# The value, the slope and the domain.
UNARY = {
    "sigmoid": (sigmoid, lambda x: sigmoid(x) * sigmoid(-x), anywhere),
    "log_sigmoid": (lambda x: -softplus(-x), lambda x: sigmoid(-x), anywhere),
    "softplus": (softplus, sigmoid, anywhere),
    "silu": (lambda x: x * sigmoid(x), lambda x: sigmoid(x) * (1 + x * sigmoid(-x)), anywhere),
    "gelu": (lambda x: x * ncdf(x), lambda x: ncdf(x) + x * mp.npdf(x), anywhere),
    "erfc": (lambda x: mp.erfc(min(max(x, -99), 99)), lambda x: -2 / mp.sqrt(mp.pi) * mp.exp(-x * x), anywhere),
    "erfinv": (erfinv, lambda x: mp.sqrt(mp.pi) / 2 * mp.exp(erfinv(x) ** 2), inside),
    "lgamma": (lambda x: mp.loggamma(x).real, mp.digamma, lambda x: anywhere(x) & ((x > 0) | (x != np.round(x)))),
    "asin": (mp.asin, lambda x: 1 / mp.sqrt(1 - x * x), inside),
    "acos": (mp.acos, lambda x: -1 / mp.sqrt(1 - x * x), inside),
    "atan": (mp.atan, lambda x: 1 / (1 + x * x), anywhere),
    "sinh": (mp.sinh, mp.cosh, anywhere),
    "cosh": (mp.cosh, mp.sinh, anywhere),
    "asinh": (mp.asinh, lambda x: 1 / mp.sqrt(1 + x * x), anywhere),
    "acosh": (mp.acosh, lambda x: 1 / mp.sqrt(x * x - 1), lambda x: anywhere(x) & (x > 1)),
    "atanh": (mp.atanh, lambda x: 1 / (1 - x * x), inside),
    "log10": (mp.log10, lambda x: 1 / (x * mp.ln10), lambda x: anywhere(x) & (x > 0)),
    "cbrt": (
        lambda x: mp.sign(x) * mp.cbrt(abs(x)),
        lambda x: 1 / (3 * mp.cbrt(x * x)),
        lambda x: anywhere(x) & (x != 0),
    ),
}
# The value, and the slope by each operand.
BINARY = {
    "hypot": (mp.hypot, lambda a, b: a / mp.hypot(a, b), lambda a, b: b / mp.hypot(a, b)),
    "logaddexp": (
        lambda a, b: max(a, b) + softplus(-abs(a - b)),
        lambda a, b: sigmoid(a - b),
        lambda a, b: sigmoid(b - a),
    ),
    "xlogy": (lambda a, b: a * mp.log(b), lambda _, b: mp.log(b), lambda a, b: a / b),
}
EXACT = {"relu": 1, "sign": 1, "copysign": 2, "fmod": 2, "mod": 2, "floordiv": 2}
ARITIES = dict.fromkeys(UNARY, 1) | dict.fromkeys(BINARY, 2) | EXACT
OPERANDS = {name: [f"{name}_{letter}" for letter in "ab"[:arity]] for name, arity in ARITIES.items()}
INPUTS = [operand for operands in OPERANDS.values() for operand in operands]
BODY = "\n".join(f"{name}_y = {name}({', '.join(operands)})" for name, operands in OPERANDS.items())
SOURCE = f"""package functions
@grad
op Each[T float32 | float64]({", ".join(INPUTS)} T[N]) ({", ".join(f"{name}_y" for name in ARITIES)} T[N]) {{
{BODY}
}}
op Complexes[T Complex](z T[N]) (e, l, root T[N]) {{
    e, l, root = exp(z), log(z), sqrt(z)
}}
op Integers[T int8 | uint16 | int32 | int64 | uint64](a, b T[N]) (down, rest, power, cube, ones, zeros, unit T[N]) {{
    down, rest, power, cube = floordiv(a, b), mod(a, b), pow(a, b & 63), pow(a, 3)
    ones, zeros, unit = popcount(a), leading_zeros(a), sign(a)
}}
op Power(a, b int32[N]) (y int32[N]) {{ y = pow(a, b) }}
op Random(key int64[], counter int64[N]) (bits uint32[N], even, bell float32[N]) {{
    bits, even, bell = random_bits(key, counter), uniform(key, counter), normal(key, counter)
}}
@grad
op Rows(a, b, c, d, e float32[..., M, N]) (p, lp float32[..., M, N], lse float32[..., M], size, spread float32[...]) {{
    p, lp, lse = softmax(a), log_softmax(b, axis = 0), logsumexp(c, axis = -1)
    size, spread = norm(d), variance(e)
}}
@grad
op Chains(a, b, c float32[]) (through, sech, loss float32[]) {{
    through = a + stop_gradient(round(a) - a)
    sech = 1 / cosh(b)
    loss = log(1 - sigmoid(c))
}}
"""


@pytest.fixture(autouse=True)
def precision():
    with mp.workprec(128):
        yield


@pytest.fixture(
    scope="module", params=[*sorted({SUPPORTED[0], SUPPORTED[-1]}), pytest.param("cuda", marks=simulated.needs_cuda)]
)
def run(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    (folder / "functions.op").write_text(SOURCE)
    cuda = request.param == "cuda"

    def call(op, status=0, **inputs):
        for name, value in inputs.items():
            np.save(folder / f"{name}.npy", value)
        words = [f"{name}={folder / name}.npy" for name in inputs] + ["--device", "cuda" if cuda else "cpu"]
        env = simulated.environment() if cuda else {"OPC_ISA": request.param, "CXXFLAGS": "-O0"}
        done = opc("run", folder / "functions.op", op, *words, "-o", folder / op, env=env, status=status)
        return done.stderr if status else {path.stem: np.load(path) for path in (folder / op).iterdir()}

    call.device = request.param
    return call


def spread(kind, seed):
    """Numbers of every magnitude, and many where the functions vary, cancel or leave the range."""
    rng, info, n = np.random.default_rng(seed), np.finfo(kind), 4 * SAMPLES
    edge = math.log(info.max)
    sizes = [
        np.exp2(rng.uniform(info.minexp - info.nmant, info.maxexp - 1e-3, n)),
        np.exp2(rng.uniform(-30, 70, n)),
        1 + rng.choice([-1, 1], n) * np.exp2(rng.uniform(-info.nmant, 0, n)),
        *(rng.uniform(0, top, n) for top in (1, 3, 10, 60, math.sqrt(2.4 * edge), 1.25 * edge)),
        rng.uniform(edge - 1, edge + 1, n),
    ]
    return kind(rng.permutation(np.concatenate(sizes)) * rng.choice([-1, 1], n * len(sizes)))


@functools.cache
def samples(kind):
    """For each function: its operands, and the exact value and slopes for each element."""
    x, y = spread(kind, 0), spread(kind, 1)
    cases = {name: ([x[domain(x)][:SAMPLES]], formulas) for name, (*formulas, domain) in UNARY.items()}
    cases |= {name: ([x[:SAMPLES], y[:SAMPLES]], formulas) for name, formulas in BINARY.items()}
    cases["xlogy"][0][1] = abs(y[:SAMPLES])
    # The doubles beside the zeros of lgamma that it crosses most slowly.
    roots = kind([1, 2, -2.4570247382208006, -2.7476826467274127, -3.14358088834998, -3.955294284858598])
    cases["lgamma"][0][0][:18] = np.concatenate([roots, np.nextafter(roots, 9), np.nextafter(roots, -9)])
    return {
        name: (
            operands,
            [[formula(*map(mp.mpf, map(float, at))) for at in zip(*operands, strict=True)] for formula in formulas],
        )
        for name, (operands, formulas) in cases.items()
    }


def each(run, kind, given):
    """Applies each function that is given operands. Returns by name its values and slopes."""
    count = max(len(operands[0]) for operands in given.values())
    inputs = dict.fromkeys(INPUTS, np.ones(count, kind))
    for name, operands in given.items():
        inputs |= {key: np.resize(kind(x), count) for key, x in zip(OPERANDS[name], operands, strict=True)}
    values = run("Each", **inputs)
    slopes = run("EachGrad", **inputs, **{f"d_{name}_y": np.ones(count, kind) for name in ARITIES})
    return {
        name: [x[: len(operands[0])] for x in [values[f"{name}_y"], *(slopes[f"d_{key}"] for key in OPERANDS[name])]]
        for name, operands in given.items()
    }


def ulps(found, exact, kind, floor=0):
    """The error in units of the last place of the exact number, or of `floor` if that is larger."""
    info = np.finfo(kind)
    top = mp.ldexp(1, int(info.maxexp))
    if math.isnan(found):
        return math.inf
    found, exact = (min(max(x, -top), top) for x in (mp.mpf(float(found)), exact))
    size = min(max(abs(exact), floor, float(info.tiny)), top / 2)
    return float(abs(found - exact) / mp.ldexp(1, mp.frexp(size)[1] - 1 - int(info.nmant)))


def cancelled(name, slope, kind, a, b=None):
    """The size of the terms that cancel in a result, where docs/accuracy.md measures against that."""
    if not slope:
        return abs(max(a, b)) if name == "logaddexp" and kind is np.float64 else 0
    if name == "silu" and a < math.log(np.finfo(kind).tiny):
        return -a * np.finfo(kind).tiny  # it has a subnormal factor
    if name in ("silu", "gelu") and -2 < a < 0:
        return 0.125
    return 1 + math.log(1 - a) if name == "lgamma" and a < 0 else 0


@pytest.mark.parametrize("kind", KINDS)
def test_values_are_within_4_ulp_and_slopes_within_12(run, kind):
    cases = samples(kind)
    results = each(run, kind, {name: operands for name, (operands, _) in cases.items()})
    wrong = []
    for name, (operands, exacts) in cases.items():
        points = [tuple(map(float, at)) for at in zip(*operands, strict=True)]
        for slope, (found, exact) in enumerate(zip(results[name], exacts, strict=True)):
            triples = zip(found, exact, points, strict=True)
            error, at = max((ulps(f, e, kind, float(cancelled(name, slope, kind, *at))), at) for f, e, at in triples)
            print(run.device, kind.__name__, name + "'" * slope, f"{error:.2f}", at)
            if error > (12 if slope else 4):
                wrong.append((name, slope, error, at))
    assert wrong == []


def assert_same(found, wanted, name):
    assert_array_equal(found, wanted, name)
    numbers = ~np.isnan(found)
    assert_array_equal(np.signbit(found[numbers]), np.signbit(np.asarray(wanted, found.dtype)[numbers]), name)


@pytest.mark.parametrize("kind", KINDS)
def test_limits_and_exact_results(run, kind):
    inf, nan = np.inf, np.nan
    tens = [10.0**n for n in range(11 if kind is np.float32 else 23)]
    cases = {  # operands, values, and the slopes by the first operand
        "sigmoid": ([[-inf, 0, inf, nan]], [0, 0.5, 1, nan], [0, 0.25, 0, nan]),
        "softplus": ([[-inf, inf, nan]], [0, inf, nan], [0, 1, nan]),
        "log_sigmoid": ([[-inf, inf]], [-inf, -0.0], [1, 0]),
        "silu": ([[-inf, -0.0, 0, inf, nan]], [-0.0, -0.0, 0, inf, nan], [0, 0.5, 0.5, 1, nan]),
        "gelu": ([[-inf, -0.0, 0, inf, nan]], [-0.0, -0.0, 0, inf, nan], [0, 0.5, 0.5, 1, nan]),
        "relu": ([[-inf, -1, 0, 2, inf, nan]], [0, 0, 0, 2, inf, nan], [0, 0, 0, 1, 1, 1]),
        "sign": ([[-inf, -1e-30, 0, 3, nan]], [-1, -1, 0, 1, nan], [0] * 5),
        "erfc": ([[-inf, 0, inf, nan]], [2, 1, 0, nan], None),
        "erfinv": ([[-1, -0.0, 1, 1.5, nan]], [-inf, -0.0, inf, nan, nan], None),
        "lgamma": ([[-inf, -100, -3, -0.0, 1, 2, inf, nan]], [inf, inf, inf, inf, 0, 0, inf, nan], None),
        "asin": ([[-0.0, 1.5]], [-0.0, nan], [1, nan]),
        "acos": ([[1, -1.5]], [0, nan], [-inf, nan]),
        "sinh": ([[-inf, -0.0, inf, nan]], [-inf, -0.0, inf, nan], [inf, 1, inf, nan]),
        "cosh": ([[-inf, 0, nan]], [inf, 1, nan], [-inf, 0, nan]),
        "asinh": ([[-inf, -0.0, inf]], [-inf, -0.0, inf], [0, 1, 0]),
        "acosh": ([[-1e30, -2, 0.5, 1, inf]], [nan, nan, nan, 0, inf], [nan, nan, nan, inf, 0]),
        "atanh": ([[-1, -0.0, 1, 2]], [-inf, -0.0, inf, nan], None),
        "log10": ([[-1, 0, inf, *tens]], [nan, -inf, inf, *range(len(tens))], None),
        "cbrt": ([[-inf, -0.0, nan, *(n**3 for n in range(-63, 0))]], [-inf, -0.0, nan, *range(-63, 0)], None),
        "hypot": ([[0, 3, nan, -inf], [0, -4, inf, nan]], [0, 5, inf, inf], None),
        "logaddexp": ([[-inf, -inf, inf, 1], [-inf, 3, inf, nan]], [-inf, 3, inf, nan], [0.5, 0, 0.5, nan]),
        "xlogy": ([[0, 0, 0, 0, 1], [0, -1, inf, nan, 0]], [0, 0, 0, nan, -inf], [0, 0, 0, nan, -inf]),
        "copysign": ([[2, -2, -3, 0], [-0.0, 1, -1, -1]], [-2, 2, -3, -0.0], [-1, -1, 1, 0]),
    }
    results = each(run, kind, {name: case[0] for name, case in cases.items()})
    for name, (_, values, slopes) in cases.items():
        assert_same(results[name][0], values, name)
        if slopes:
            assert_array_equal(results[name][1], slopes, name)


@pytest.mark.parametrize("kind", KINDS)
def test_remainders_are_numpys(run, kind):
    edges = [0, -0.0, 1, -1, 0.1, -7.5, 6, np.inf, -np.inf, np.nan]
    a = kind([*np.repeat(edges, len(edges)), *spread(kind, 2)[:100], *np.arange(-64, 64) * kind(0.1)])
    b = kind([*np.tile(edges, len(edges)), *spread(kind, 3)[:100], *[0.1] * 128])
    results = each(run, kind, dict.fromkeys(["fmod", "mod", "floordiv"], (a, b)))
    with np.errstate(all="ignore"):
        for name, wanted in {"fmod": np.fmod(a, b), "mod": np.mod(a, b)}.items():
            assert_same(results[name][0], wanted, name)
        moderate = ~(abs(a / b) > 1e6) | (b == 0)
        assert_same(results["floordiv"][0][moderate], np.floor_divide(a, b)[moderate], "floordiv")
        assert_allclose(results["floordiv"][0], np.floor_divide(a, b), rtol=np.finfo(kind).eps)
    assert_array_equal(results["mod"][1][-128:], 1)
    assert_array_equal(results["mod"][2][-128:], -np.floor_divide(a[-128:], b[-128:]))
    assert_array_equal(results["floordiv"][1:], 0)


@pytest.mark.parametrize("kind", KINDS)
def test_complex_functions_are_within_4_ulp_of_the_larger_part(run, kind):
    z = np.empty(SAMPLES, np.result_type(kind, 1j))
    z.real, z.imag = spread(kind, 4)[:SAMPLES], spread(kind, 5)[:SAMPLES]
    top, least = np.finfo(kind).max, np.finfo(kind).smallest_subnormal
    z[:6] = [
        complex(*map(float, parts)) for parts in [(top, top), (least, -least), (-4, 0), (1, 1e-9), (0.6, 0.8), (1, 0)]
    ]
    z[6] = math.log(top) + 0.25 + 0.8j
    found = run("Complexes", z=z)
    for name, function in {"e": mp.exp, "l": mp.log, "root": mp.sqrt}.items():
        worst = 0
        for at, result in zip(z.tolist(), found[name].tolist(), strict=True):
            with mp.workprec(256):
                exact = function(mp.mpc(at))
            size = max(abs(exact.real), abs(exact.imag))
            worst = max(worst, ulps(result.real, exact.real, kind, size), ulps(result.imag, exact.imag, kind, size))
        print(run.device, kind.__name__, function.__name__, f"{worst:.2f}")
        assert worst <= 4, name
    cut = run("Complexes", z=np.array([complex(-4, -0.0), 0], z.dtype))
    assert cut["root"].tolist() == [-2j, 0] and cut["l"].imag[0] == kind(-np.pi) and cut["l"][1] == -np.inf


@pytest.mark.parametrize("kind", [np.int8, np.uint16, np.int32, np.int64, np.uint64])
def test_integers(run, kind):
    info, rng = np.iinfo(kind), np.random.default_rng(0)
    a, b = rng.integers(info.min, info.max, (2, 150), kind, True) >> rng.integers(0, info.bits, (2, 150), kind)
    a[:3], b[:3] = [info.min, info.max, 0], ~kind(0)
    b[b == 0] = 3
    found = run("Integers", a=a, b=b)
    patterns = [x % 2**info.bits for x in a.tolist()]
    with np.errstate(over="ignore"):
        wanted = {"down": a // b, "rest": a % b, "power": a ** (b & 63), "cube": a * a * a, "unit": np.sign(a)}
    wanted |= {"ones": [x.bit_count() for x in patterns], "zeros": [info.bits - x.bit_length() for x in patterns]}
    for name, values in wanted.items():
        assert_array_equal(found[name], values, name)


def test_a_fault_names_the_callers_op_and_values(run):
    error = run("Integers", status=1, a=np.int32([1, 2]), b=np.int32([1, 0]))
    assert "Integers: integer division by zero: b is 0" in error and "prelude" not in error
    error = run("Power", status=1, a=np.int32([1, 2]), b=np.int32([1, -3]))
    assert "Power: negative exponent of an integer: b is -3" in error


def test_gradients_of_chains(run):
    inputs = {"a": np.float32(2.3), "b": np.float32(60), "c": np.float32(200)}
    assert_allclose([run("Chains", **inputs)[name] for name in ("through", "loss")], [2, -200])
    slopes = run("ChainsGrad", **inputs, d_through=np.float32(3), d_sech=np.float32(1), d_loss=np.float32(1))
    assert_allclose([slopes[f"d_{name}"] for name in "abc"], [3, -2 * math.exp(-60), -1], rtol=1e-6)


def rows(run, x, seeds):
    inputs = dict.fromkeys("abcde", np.float32(x))
    shapes = {"p": x.shape, "lp": x.shape, "lse": x.shape[:-1], "size": x.shape[:-2], "spread": x.shape[:-2]}
    given = {f"d_{name}": np.float32(seeds(shape)) for name, shape in shapes.items()}
    return run("Rows", **inputs) | run("RowsGrad", **inputs, **given), given


def test_functions_of_arrays(run):
    rng = np.random.default_rng(0)
    x = np.float64(np.float32(rng.normal(1000, 3, (2, 5, 37))))
    found, d = rows(run, x, rng.standard_normal)
    e = np.exp(x - 1000)
    p, q = e / e.sum(2, keepdims=True), e / e.sum(1, keepdims=True)
    size, centred = np.linalg.norm(x, axis=(1, 2)), x - x.mean((1, 2), keepdims=True)
    wanted = {
        "p": p,
        "lp": np.log(q),
        "lse": np.log(e.sum(2)) + 1000,
        "size": size,
        "spread": x.var((1, 2)),
        "d_a": p * (d["d_p"] - (p * d["d_p"]).sum(2, keepdims=True)),
        "d_b": d["d_lp"] - q * d["d_lp"].sum(1, keepdims=True),
        "d_c": p * d["d_lse"][..., None],
        "d_d": x * (d["d_size"] / size)[:, None, None],
        "d_e": centred * 2 / x[0].size * d["d_spread"][:, None, None],
    }
    for name, value in wanted.items():
        assert_allclose(found[name], value, rtol=2e-6, atol=3e-7 * abs(value).max(), err_msg=name)


def test_functions_of_extreme_arrays(run):
    x = np.multiply.outer([-np.inf, 0, 1e37, 1], np.ones((2, 2)))
    x[3] = [[2**23, 2**23 + 1], [2**23, 2**23 + 1]]  # no float32 is their mean
    found, _ = rows(run, x, np.ones)
    assert_array_equal(found["p"][:3, 0, 0], [0, 0.5, 0.5])
    assert_array_equal([found["lse"][0, 0], found["lp"][0, 0, 0]], -np.inf)
    assert_array_equal([found["d_a"][0], found["d_c"][0], found["d_d"][1]], 0)
    assert np.isfinite(found["d_b"]).all()
    assert_array_equal(found["size"][:3], np.float32([np.inf, 0, 2e37]))
    assert_array_equal(found["spread"][1:], [0, 0, 0.25])


def test_logarithms_of_a_confident_row(run):
    x = np.float64([[[0, -gap], [-gap, 0]] for gap in (5, 20, 60)])
    found, _ = rows(run, x, np.ones)
    assert_allclose(found["lse"][:, 0], np.log1p(np.exp(x[:, 0, 1])), rtol=1e-6)
    assert_allclose(found["lp"][:, 0, 0], -np.log1p(np.exp(x[:, 0, 1])), rtol=1e-6)


def philox(key, position):
    key, position = key % 2**64, position % 2**64
    words = [position // 4 % 2**32, position // 4 >> 32, 0, 0]
    for turn in range(10):
        (high0, low0), (high1, low1) = divmod(words[0] * 0xD2511F53, 2**32), divmod(words[2] * 0xCD9E8D57, 2**32)
        keys = (key + turn * 0x9E3779B9) % 2**32, ((key >> 32) + turn * 0xBB67AE85) % 2**32
        words = [high1 ^ words[1] ^ keys[0], low1, high0 ^ words[3] ^ keys[1], low0]
    return words[position % 4]


KEY = -(2**40) - 7
# Whole blocks in order, which wrap too; then out of step, and scattered.
COUNTERS = [*range(64), *range(-32, 32), *range(2**34 + 1, 2**34 + 65), *range(-(2**63), 2**63, 2**59 + 1)]


def test_random_bits_are_philoxs(run, tmp_path):
    published = [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert [philox(0, position) for position in range(4)] == published
    found = run("Random", key=np.int64(KEY), counter=np.int64(COUNTERS))
    assert found["bits"].tolist() == [philox(KEY, counter) for counter in COUNTERS]
    assert_array_equal(found["even"], (found["bits"] >> 8) / 2**24)
    first, second = (np.array([philox(KEY, 2 * counter + i) for counter in COUNTERS]) for i in (0, 1))
    radius = np.sqrt(-2 * np.log((first // 2 + 0.5) / 2**31))
    assert_allclose(found["bell"], radius * np.sin((((second >> 8) + 0.5) / 2**24 - 0.5) * np.pi), rtol=1e-6, atol=2e-6)

    # Each device has the bits of the constants.
    lines = [
        f"assert random_bits({KEY}, {counter}) == {bits} && normal({KEY}, {counter}) == {float(bell).hex()}\n"
        for counter, bits, bell in zip(COUNTERS, found["bits"], found["bell"], strict=True)
    ]
    (tmp_path / "same.op").write_text("".join(lines))
    opc("check", tmp_path / "same.op")


def test_normal_numbers_have_the_right_distribution(run):
    count = 20_000
    bell = np.sort(run("Random", key=np.int64(1), counter=np.arange(count))["bell"])
    below = 0.5 * np.vectorize(math.erfc)(-bell / math.sqrt(2))
    assert abs(below - (np.arange(count) + 0.5) / count).max() < 1.63 / math.sqrt(count)  # Kolmogorov's test at 1%

"""Each op in examples/ against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support import ROOT, opc

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


@pytest.fixture
def run(tmp_path):
    """Runs an example's op, and returns by name what it wrote."""

    def call(example, op, status=0, **values):
        for name, value in values.items():
            if isinstance(value, np.ndarray):
                values[name] = tmp_path / f"{name}.npy"
                np.save(values[name], value)
        arguments = (f"{name}={value}" for name, value in values.items())
        done = opc("run", ROOT / "examples" / f"{example}.op", op, *arguments, "-o", tmp_path / "out", status=status)
        return done.stderr if status else {path.stem: np.load(path) for path in (tmp_path / "out").iterdir()}

    return call


def rms_norm(x, w, eps):
    return x / np.sqrt(np.mean(np.square(x, dtype=np.float64), -1, keepdims=True) + eps) * w


def softmax(x, axis=-1):
    e = np.exp(x - x.max(axis, keepdims=True).astype(np.float64))
    return e / e.sum(axis, keepdims=True)


def test_rms_norm(run):
    x, w = normal(3, 203), normal(203)
    assert_allclose(run("rms_norm", "RMSNorm", x=x, w=w, eps=0.5)["y"], rms_norm(x, w, 0.5), rtol=1e-5)


def test_softmax(run):
    x = normal(20, 203) * 5 + 1000
    for axis in (0, -1):
        assert_allclose(run("softmax", "Softmax", x=x, axis=axis)["y"], softmax(x, axis), rtol=1e-5)


def test_add_rms_norm(run):
    x, residual, w = (normal(*shape).astype(np.float16) for shape in ((3, 203), (3, 203), (203,)))
    out = run("add_rms_norm", "AddRMSNorm", x=x, residual=residual, w=w)
    assert_array_equal(out["stream"], x + residual)
    assert_allclose(out["y"], rms_norm(x + residual, w, 1e-6), rtol=1e-3, atol=1e-7)


def test_rotary(run):
    x, position = normal(4, 3, 200), np.int64([[0], [7], [2], [7]])
    angles = np.outer(np.arange(8), 10_000 ** -np.linspace(0, 1, 100))
    tables = {"cosines": np.float32(np.cos(angles)), "sines": np.float32(np.sin(angles))}
    turned = (x[..., :100] + 1j * x[..., 100:]) * np.exp(1j * angles[position])
    y = run("rotary", "Rotary", x=x, position=position, **tables)["y"]
    assert_allclose(y, np.concatenate([turned.real, turned.imag], -1), atol=1e-6)
    assert "9" in run("rotary", "Rotary", status=1, x=x, position=position + 2, **tables)


def test_swiglu(run):
    x = normal(3, 206)
    gate, value = np.split(x.astype(np.float64), 2, -1)
    assert_allclose(run("swiglu", "SwiGLU", x=x)["y"], gate / (1 + np.exp(-gate)) * value, rtol=1e-5)


def test_masked_softmax(run):
    x, keep = normal(4, 203), normal(4, 203) > 0
    keep[0] = False
    x[~keep] = np.nan
    y = run("masked_softmax", "MaskedSoftmax", x=x, keep=keep, scale=0.5)["y"]
    assert_array_equal(y[0], 0)
    assert_allclose(y[1:], softmax(np.where(keep, x * 0.5, -np.inf)[1:]), rtol=1e-5)


def rows_to_quantize(top):
    x = normal(3, 203) * np.float32([[0], [1e-3], [50]])
    return x, np.maximum(np.abs(x).max(-1) / np.float32(top), np.finfo(np.float32).tiny)


def test_quantize_int8(run):
    x, scale = rows_to_quantize(127)
    out = run("quantize", "QuantizeInt8", x=x)
    assert_array_equal(out["scale"], scale)
    assert_array_equal(out["q"], np.int8(np.round(x / scale[:, None])))


def test_quantize_float8(run):
    float8 = pytest.importorskip("ml_dtypes").float8_e4m3fn
    x, scale = rows_to_quantize(448)
    out = run("quantize", "QuantizeFloat8", x=x)
    assert_array_equal(out["scale"], scale)
    assert out["q"].tobytes() == (x / scale[:, None]).astype(float8).tobytes()


def mxfp4(x):
    """The packed bytes, the scales, and the numbers that they stand for."""
    ml_dtypes = pytest.importorskip("ml_dtypes")
    blocks = x.astype(np.float64).reshape(*x.shape[:-1], -1, 32)
    power = np.frexp(np.abs(blocks).max(-1, keepdims=True).clip(2.0**-125))[1] - 3
    small = np.ldexp(blocks, -power).astype(ml_dtypes.float4_e2m1fn)
    bits = small.view(np.uint8).reshape(x.shape)
    numbers = np.ldexp(small.astype(np.float64), power).reshape(x.shape)
    return bits[..., ::2] | bits[..., 1::2] << 4, np.uint8(power[..., 0] + 127), numbers


def test_mxfp4(run):
    x = normal(4, 96) * np.float32([[0], [1e-38], [1], [1e30]])
    packed, scale, numbers = mxfp4(x)
    x[3, 70], scale[3, 2], numbers[3, 64:] = np.inf, 255, np.nan
    out = run("mxfp4", "PackMXFP4", x=x)
    assert_array_equal(out["scale"], scale)
    assert_array_equal(out["packed"].flat[:-16], packed.flat[:-16])
    assert_array_equal(run("mxfp4", "UnpackMXFP4", **out)["y"], numbers)


def test_cache_write(run):
    key, value, keys, values = normal(4, 2, 35), normal(4, 2, 35), normal(3, 2, 35), normal(3, 2, 35)
    out = run("cache_write", "CacheWrite", key=key, value=value, slot=np.int64([2, -1, 0, 2]), keys=keys, values=values)
    assert_array_equal(out["keys"], [key[2], keys[1], key[3]])
    assert_array_equal(out["values"], [value[2], values[1], value[3]])


def test_adamw(run):
    p, m, v, grad = normal(203), normal(203), np.abs(normal(203)), normal(203)
    out = run("adamw", "AdamW", p=p, m=m, v=v, grad=grad, step=3, rate=0.1)
    m, v = 0.9 * m + 0.1 * grad, 0.999 * v + 0.001 * grad**2
    p = p * (1 - 0.1 * 0.01) - 0.1 * m / (1 - 0.9**3) / (np.sqrt(v / (1 - 0.999**3)) + 1e-8)
    assert_allclose([out["p"], out["m"], out["v"]], [p, m, v], rtol=1e-4, atol=1e-6)


def test_cross_entropy(run):
    logits, label = normal(4, 203) * 10, np.int64([0, 202, -100, 17])
    wanted = np.where(label < 0, 0, -np.log(softmax(logits)[range(4), label]))
    assert_allclose(run("cross_entropy", "CrossEntropy", logits=logits, label=label)["loss"], wanted, rtol=1e-5)
    assert "203" in run("cross_entropy", "CrossEntropy", status=1, logits=logits, label=label + 1 * (label > 0))


def test_max_pool(run):
    x = normal(2, 7, 8, 70)
    x[0, 2, 2, 69] = np.nan
    wanted = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))[:, ::2, ::2].max((-2, -1))
    assert_array_equal(run("max_pool", "MaxPool", x=x, window=3, stride=2)["y"], wanted)


def test_every_example_checks_for_every_target():
    assert opc("check", "-Werror", "--target", "all", *(ROOT / "examples").glob("*.op")).stderr == ""


@pytest.mark.slow
def test_unique():
    source = ROOT / "examples" / "handwritten" / "unique.op"
    command = ["run", source, "Unique", "--kernels", source.with_name("unique_kernels.cc")]
    numbers = opc(*command, "T=int32", "x=[7,3,7,-1,3]").stdout
    assert numbers == "values int32[3] = [7, 3, -1]\npositions int64[5] = [0, 1, 0, 2, 1]\n"
    words = opc(*command, 'x=["b","","b"]').stdout
    assert words == 'values string[2] = ["b", ""]\npositions int64[3] = [0, 1, 0]\n'

"""What the tests of the Python bindings share: packages, built once a run, and the examples with NumPy's answers."""

import contextlib
import ctypes
import functools
import importlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_examples import mxfp4, rms_norm, softmax

from support import OPC, ROOT, opc

EXAMPLES = ROOT / "examples"
STUBS = ROOT / "tests" / "released" / "examples" / "handwritten" / "arrays.op"
FORMS = ROOT / "tests" / "python" / "forms.op"
# It is the bindings that are tested here, so the kernels are compiled in the quickest way.
QUICKLY = {"CXXFLAGS": "-O0 -Wall -Wextra -Werror", "OPC_ISA": "portable512"}
scratch = tempfile.TemporaryDirectory(prefix="opc-packages-")


def folder_of(package):
    """Where `opc build` wrote it."""
    return Path(package.__file__).parents[1]


def build_into(folder, source, binding, *more, status=0, env=None):
    arguments = ["--for", binding, "--python", sys.executable, "-o", folder, *more]
    return opc("build", source, *arguments, status=status, env=QUICKLY | (env or {}))


@functools.cache
def build(source, binding, **env):
    """Builds and imports the package. The kernels in <stem>_kernels.cc beside the source are part of it."""
    folder = Path(scratch.name, f"{source.stem}-{binding}")
    kernels = source.with_name(f"{source.stem}_kernels.cc")
    more = ["--kernels", kernels] if kernels.exists() else []
    build_into(folder, source, binding, *more, env=env)
    sys.path.insert(0, str(folder))
    return importlib.import_module(source.stem)


def python(program, folder, *arguments, env=None):
    """What the program prints in a new process, which starts in the folder."""
    command = [sys.executable, "-c", program, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=os.environ | (env or {}), capture_output=True, text=True)
    assert done.returncode == 0, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout.strip()


RELOADS = """
import importlib, os, pathlib, subprocess, sys, pytest, forms
call = lambda: print(float(forms.float(eval(sys.argv[1]), l=3)))
importlib.reload(forms)
call()
[binary] = pathlib.Path("forms").glob("*.so")
pathlib.Path("next").write_bytes(binary.read_bytes() + b"as if only a hand-written kernel had changed")
os.replace("next", binary)
with pytest.raises(ImportError, match="has been rebuilt since this process loaded it: restart Python"):
    importlib.reload(forms)
subprocess.run(sys.argv[2:], check=True)
with pytest.raises(ImportError, match="is not of the same build as its Python: run `opc build`"):
    importlib.reload(forms)
call()
"""


def check_reloads(binding, folder, two):
    """Reloading works only while both halves of the package are as they were. `two` is the code of a tensor."""
    shutil.copytree(folder_of(build(FORMS, binding)), folder, dirs_exist_ok=True)
    (folder / "forms.op").write_text("op Float(x float32[...]) (y float32[...]) { y = -x }")
    assert python(RELOADS, folder, two, OPC, "gen", "forms.op", "--for", binding, "-o", ".").split() == ["6.0", "6.0"]


def requirements(package):
    return Path(package.__file__).with_name("_requirements.txt").read_text().splitlines()[1:]


@contextlib.contextmanager
def flushing_to_zero():
    """Sets this thread as JAX and TensorFlow set theirs."""
    if platform.machine() != "x86_64":
        pytest.skip("knows only the float environment of x86-64")
    libm, saved = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    libm.fegetenv(saved)
    libm.fesetenv((ctypes.c_uint32 * 8)(*saved[:7], saved[7] | 0x8040))  # the last word is MXCSR
    try:
        yield
    finally:
        libm.fesetenv(saved)


TINY = np.float32(1e-40)  # a subnormal


def examples(binding):
    """All the ops of examples/*.op in one package, without gradients and with `Float` cut down to float32."""
    source = Path(scratch.name, "all_examples.op")
    text = "".join(path.read_text("utf-8") for path in sorted(EXAMPLES.glob("*.op")))
    text = re.sub(r"^import .*|^@grad$|\brms_norm\.", "", text, flags=re.MULTILINE)
    source.write_text(f"type Float = float32\n\n{text}", "utf-8")
    return build(source, binding)


def handwritten(binding):
    """Concat, Reshape and Min with unstated shapes, and kernels by hand."""
    return build(STUBS, binding)


class Case(NamedTuple):
    """A call. `wanted` has the values of the refs after it, and then the outputs."""

    inputs: list
    attributes: dict
    wanted: list
    refs: tuple = ()  # positions among the inputs
    concrete: tuple = ()  # the inputs that set a shape

    def check(self, arrays):
        assert len(arrays) == len(self.wanted)
        for array, wanted in zip(arrays, self.wanted, strict=True):
            assert array.shape == wanted.shape
            assert array.dtype == (np.float32 if wanted.dtype == np.float64 else wanted.dtype)
            if array.dtype == np.float32:
                assert_allclose(array, wanted, rtol=1e-4, atol=1e-6)
            else:
                assert_array_equal(array.astype(np.float64), wanted.astype(np.float64))


CASES = {}  # by the function's name, each of which makes a Case
HANDWRITTEN = ("stub concat", "stub reshape", "stub min")


def case(name):
    def register(make):
        def seeded():
            rng = np.random.default_rng(0)
            return make(lambda *shape: rng.standard_normal(shape, np.float32))

        CASES[name] = seeded

    return register


def function_for(name, binding):
    return getattr(handwritten(binding) if name in HANDWRITTEN else examples(binding), name.removeprefix("stub "))


def flattened(values):
    return [tensor for value in values for tensor in (value if isinstance(value, list) else [value])]


def results_in(result):
    return [] if result is None else flattened(result if isinstance(result, tuple) else [result])


@case("rms_norm")
def _(normal):
    x, w = normal(3, 37), normal(37)
    return Case([x, w], {"eps": 0.5}, [rms_norm(x, w, 0.5)])


@case("add_rms_norm")
def _(normal):
    x, residual, w = normal(3, 37), normal(2, 1, 37), normal(37)
    return Case([x, residual, w], {}, [rms_norm(x + residual, w, 1e-6), x + residual])


@case("layer_norm")
def _(normal):
    x, w, bias = normal(3, 37), normal(37), normal(37)
    centred = x - x.mean(-1, np.float64, keepdims=True)
    return Case([x, w, bias], {"eps": 0.5}, [rms_norm(centred, w, 0.5) + bias])


@case("embedding")
def _(normal):
    table, ids = normal(5, 37), np.int64([[4, 0], [2, 2]])
    return Case([table, ids], {}, [table[ids]])


@case("softmax")
def _(normal):
    x = normal(3, 5, 37)
    return Case([x], {"axis": 1}, [softmax(x, 1)])


@case("masked_softmax")
def _(normal):
    x, keep = normal(4, 37), normal(37) > 0
    return Case([x, keep], {"scale": 0.5}, [softmax(np.where(keep, x * 0.5, -np.inf))])


@case("swi_glu")
def _(normal):
    x = normal(3, 38)
    gate, value = np.split(x.astype(np.float64), 2, -1)
    return Case([x], {}, [gate / (1 + np.exp(-gate)) * value])


@case("rotary")
def _(normal):
    x, position, angles = normal(4, 3, 20), np.int64([[0], [7], [2], [7]]), normal(8, 10)
    turned = (x[..., :10] + 1j * x[..., 10:]) * np.exp(1j * angles[position].astype(np.float64))
    return Case([x, position, np.cos(angles), np.sin(angles)], {}, [np.concatenate([turned.real, turned.imag], -1)])


@case("rotary_interleaved")
def _(normal):
    x, position, angles = normal(4, 3, 20), np.int64([[0], [7], [2], [7]]), normal(8, 10)
    turned = x.view(np.complex64) * np.exp(1j * angles[position].astype(np.float64))
    return Case([x, position, np.cos(angles), np.sin(angles)], {}, [turned.view(np.float64)])


@case("quantize_groups")
def _(normal):
    x = normal(3, 96)
    scale = np.abs(x).reshape(3, 3, 32).max(-1) / np.float32(127)
    return Case([x], {}, [np.int8(np.round(x / scale.repeat(32, -1))), scale])


@case("pack_mxfp4")
def _(normal):
    x = normal(3, 96)
    return Case([x], {}, list(mxfp4(x)[:2]))


@case("unpack_mxfp4")
def _(normal):
    packed, scale, numbers = mxfp4(normal(3, 96))
    return Case([packed, scale], {}, [numbers])


@case("paged_attention")
def _(normal):
    q, keys, values = normal(2, 5), normal(4, 3, 5), normal(4, 3, 5)
    pages, lengths = np.int32([[3, 0, 1], [2, 1, 3]]), np.int32([8, 2])
    tokens = [
        [cache[own].reshape(-1, 5)[:n] for cache in (keys, values)] for own, n in zip(pages, lengths, strict=True)
    ]
    wanted = [softmax(k @ row / 5**0.5) @ v for row, (k, v) in zip(q, tokens, strict=True)]
    return Case([q, pages, lengths, keys, values], {}, [np.stack(wanted)])


@case("quantize_int8")
def _(normal):
    x = normal(3, 37)
    scale = np.abs(x).max(-1) / np.float32(127)
    return Case([x], {}, [np.int8(np.round(x / scale[:, None])), scale])


@case("quantize_float8")
def _(normal):
    from ml_dtypes import float8_e4m3fn

    x = normal(3, 37)
    scale = np.abs(x).max(-1) / np.float32(448)
    return Case([x], {}, [(x / scale[:, None]).astype(float8_e4m3fn), scale])


@case("cache_write")
def _(normal):
    key, value, keys, values = normal(4, 2, 5), normal(4, 2, 5), normal(3, 2, 5), normal(3, 2, 5)
    wanted = [np.stack([new[2], old[1], new[3]]) for new, old in ((key, keys), (value, values))]
    return Case([key, value, np.int64([2, -1, 0, 2]), keys, values], {}, wanted, refs=(3, 4))


@case("adam_w")
def _(normal):
    p, m, v, grad = normal(37), normal(37), np.abs(normal(37)), normal(37)
    first, second = 0.9 * m + 0.1 * grad, 0.999 * v + 0.001 * grad**2
    moved = p * (1 - 0.1 * 0.01) - 0.1 * first / (1 - 0.9**3) / (np.sqrt(second / (1 - 0.999**3)) + 1e-8)
    return Case([p, m, v, grad], {"step": 3, "rate": 0.1}, [moved, first, second], refs=(0, 1, 2))


@case("cross_entropy")
def _(normal):
    logits, label = normal(4, 37), np.int64([0, 36, -100, 17])
    return Case([logits, label], {}, [np.where(label < 0, 0, -np.log(softmax(logits)[range(4), label.clip(0)]))])


@case("max_pool")
def _(normal):
    x = normal(2, 7, 8, 5)
    wanted = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))[:, ::2, ::2].max((-2, -1))
    return Case([x], {"window": 3}, [wanted])


@case("selective_scan")
def _(normal):
    u, dt, a, b, c = normal(3, 9), np.abs(normal(3, 9)), -np.abs(normal(3, 5)), normal(9, 5), normal(9, 5)
    decays = np.cumsum(dt, -1, np.float64)[..., None] * a[:, None]
    states = np.exp(decays) * np.cumsum(np.exp(-decays) * (dt * u)[..., None] * b, 1)
    return Case([u, dt, a, b, c], {}, [(states * c).sum(-1), states[:, -1]])


@case("top_k_routing")
def _(normal):
    logits = normal(3, 37)
    experts = np.argsort(-logits, kind="stable")[:, :4]
    return Case([logits], {"k": 4}, [softmax(np.take_along_axis(logits, experts, -1)), experts])


@case("non_max_suppression")
def _(normal):
    boxes = np.float32([[0, 0, 4, 4], [0, 1, 4, 5], [0, 2, 4, 6], [9, 9, 10, 10]])
    return Case([boxes, np.float32([0.9, 0.8, 0.7, 1])], {}, [np.int64([3, 0, 2])])


@case("top_p_sampling")
def _(normal):
    logits = np.log(np.float32([0.1, 0.4, 0.2, 0.3]))
    return Case([logits, np.float32([0, 0.5, 0.6, 0.99])], {"p": 0.6}, [np.int64([1, 1, 3, 3])])


@case("causal_conv")
def _(normal):
    x, w, state = normal(3, 9), normal(4), normal(3, 4)
    stream = np.concatenate([state, x], -1).astype(np.float64)
    windows = np.lib.stride_tricks.sliding_window_view(stream[:, 1:], 4, -1)
    return Case([x, w, state], {}, [stream[:, -4:], windows @ w], refs=(2,))


@case("batch_norm")
def _(normal):
    x, w, bias = normal(3, 5, 7), normal(7), normal(7)
    centre, variance = x.mean((0, 1), np.float64), x.var((0, 1), np.float64)
    return Case([x, w, bias], {"eps": 0.5}, [(x - centre) / np.sqrt(variance + 0.5) * w + bias, centre, variance])


@case("dropout")
def _(normal):
    x = normal(2, 2)
    bits = np.array([[0x6627E8D5, 0xE169C58D], [0xBC57AC4C, 0x9B00DBD8]])  # the first that Philox gives for the key 0
    return Case([x, np.array(0)], {"rate": 0.7}, [np.where(bits / 2**32 < 0.7, 0, x / 0.3)])


@case("mean_cross_entropy")
def _(normal):
    logits, label = normal(4, 37), np.int64([0, 36, -100, 17])
    return Case([logits, label], {}, [np.array(-np.log(softmax(logits)[[0, 1, 3], [0, 36, 17]]).mean())])


@case("concat")
def _(normal):
    values = [normal(2, n, 3) for n in (3, 0, 4)]
    return Case([values], {"axis": -2}, [np.concatenate(values, 1)])


@case("split")
def _(normal):
    x = normal(2, 7, 3)
    return Case([x], {"N": 2, "sizes": [5, 2], "axis": 1}, np.split(x, [5], 1))


@case("reshape")
def _(normal):
    x = normal(4, 6)
    return Case([x, np.int64([3, -1, 2])], {}, [x.reshape(3, -1, 2)], concrete=(1,))


@case("min")
def _(normal):
    x = normal(3, 4, 5)
    return Case([x], {"axes": [0, -1], "keep_dims": True}, [x.min((0, -1), keepdims=True)])


@case("adam_w_list")
def _(normal):
    p, m, v, grad = ([normal(3, 5), normal(37)] for _ in range(4))
    v = [np.abs(x) for x in v]
    norm = np.sqrt(sum(np.sum(g * g, dtype=np.float64) for g in grad))
    first = [0.9 * x + 0.1 * g / norm for x, g in zip(m, grad, strict=True)]
    second = [0.999 * x + 0.001 * (g / norm) ** 2 for x, g in zip(v, grad, strict=True)]
    steps = [a / (1 - 0.9**3) / (np.sqrt(b / (1 - 0.999**3)) + 1e-8) for a, b in zip(first, second, strict=True)]
    moved = [x * (1 - 0.1 * 0.01) - 0.1 * step for x, step in zip(p, steps, strict=True)]
    return Case([p, m, v, grad], {"step": 3, "rate": 0.1}, [*moved, *first, *second, np.array(norm)], refs=(0, 1, 2))


@case("stub concat")
def _(normal):
    values = [normal(2, 3), normal(2, 4)]
    return Case([np.array(-1, np.int32), values], {}, [np.concatenate(values, -1)])


@case("stub reshape")
def _(normal):
    x = normal(4, 6)
    return Case([x, np.int32([3, -1, 2])], {}, [x.reshape(3, -1, 2)])


@case("stub min")
def _(normal):
    x = normal(3, 4, 5)
    return Case([x, np.int32([0, -1])], {"keep_dims": True}, [x.min((0, -1), keepdims=True)])

"""The workloads of kernels.py, spelled the way a user of each peer would spell them. raced.op has opc's."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F
from ml_dtypes import bfloat16
from numpy.typing import DTypeLike, NDArray
from scipy.special import erf

Array = NDArray[Any]
Shape = tuple[int, int]
Kernel = Callable[..., Any]

EPS = 1e-5
SCALE, ZERO_POINT = 0.03, 3
RATE, BETA1, BETA2, STEP = 1e-3, 0.9, 0.999, 10


@dataclass(frozen=True)
class Workload:
    make_inputs: Callable[[Shape], list[Array]]
    formula: Kernel  # of NumPy or jax.numpy, and then the inputs
    eager: Kernel
    inductor: Kernel | None = None  # None: compile `eager`
    xla: Kernel | None = None  # None: compile `formula`


def aligned(values: Array, dtype: DTypeLike) -> Array:
    """A copy at a 64-byte boundary, which JAX needs to share a buffer."""
    size = values.size * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    result = raw[start : start + size].view(dtype).reshape(values.shape)
    result[...] = values
    return result


def normal(matrices: int, rows: int = 0, dtype: DTypeLike = np.float32) -> Callable[[Shape], list[Array]]:
    def make(shape: Shape) -> list[Array]:
        rng = np.random.default_rng(0)
        return [aligned(rng.standard_normal(s, np.float32), dtype) for s in [shape] * matrices + [shape[1:]] * rows]

    return make


def integers(shape: Shape) -> list[Array]:
    return [aligned(np.random.default_rng(0).integers(-(2**31), 2**31, shape), np.int32)]


def adam_state(shape: Shape) -> list[Array]:
    p, g, m, v = normal(4)(shape)
    return [p, g, m, np.square(v, out=v)]


def widened(formula: Kernel) -> Kernel:
    """Computes narrow floats in float32."""

    def run(xp: Any, *inputs: Any) -> Any:
        result = formula(xp, *(x.astype(np.promote_types(x.dtype, np.float32)) for x in inputs))
        dtype = inputs[0].dtype
        return tuple(part.astype(dtype) for part in result) if isinstance(result, tuple) else result.astype(dtype)

    return run


def gelu_tanh(xp: Any, x: Any) -> Any:
    return 0.5 * x * (1 + xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def gelu_erf(xp: Any, x: Any) -> Any:
    return 0.5 * x * (1 + (erf if xp is np else jax.lax.erf)(x * math.sqrt(0.5)))


def rms_norm(xp: Any, x: Any, w: Any) -> Any:
    return x * (1 / xp.sqrt((x * x).mean(-1, keepdims=True) + EPS)) * w


def torch_rms_norm(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    return F.rms_norm(x, w.shape, w, EPS)


def softmax(xp: Any, x: Any) -> Any:
    e = xp.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def log_softmax(xp: Any, x: Any) -> Any:
    shifted = x - x.max(-1, keepdims=True)
    return shifted - xp.log(xp.exp(shifted).sum(-1, keepdims=True))


def adam(xp: Any, p: Any, g: Any, m: Any, v: Any) -> Any:
    m = BETA1 * m + (1 - BETA1) * g
    v = BETA2 * v + (1 - BETA2) * g * g
    return p - RATE / (1 - BETA1**STEP) * m / (xp.sqrt(v) / math.sqrt(1 - BETA2**STEP) + 1e-8), m, v


def momentum(_: Any, p: Any, g: Any, v: Any) -> Any:
    v = 0.9 * v + g
    return p - RATE * v, v


def quantize_rows(xp: Any, x: Any) -> Any:
    scale = abs(x).max(-1) / 127
    return xp.rint(x / scale[:, None]).astype(np.int8), scale


def torch_quantize_rows(x: torch.Tensor) -> Any:
    scale = x.abs().amax(-1) / 127
    return (x / scale[:, None]).round().to(torch.int8), scale


def rotary(xp: Any, x: Any, c: Any, s: Any) -> Any:
    cut = x.shape[-1] - x.shape[-1] // 2
    return x * c + xp.concat((-x[:, cut:], x[:, :cut]), axis=-1) * s


def smooth(_: Any, x: Any) -> Any:
    return (x[:, :-2] + x[:, 1:-1] + x[:, 2:]) / 3


COMMON = {
    "gelu_tanh": Workload(normal(1), gelu_tanh, partial(F.gelu, approximate="tanh")),
    "gelu_erf": Workload(normal(1), gelu_erf, lambda x: F.gelu(x)),
    "swiglu_bf16": Workload(
        normal(2, 0, bfloat16), widened(lambda xp, a, b: a / (1 + xp.exp(-a)) * b), lambda a, b: F.silu(a) * b
    ),
    "bias_relu": Workload(
        normal(1, 1), lambda xp, x, b: xp.maximum(x + b, 0), torch._add_relu, lambda x, b: torch.relu(x + b)
    ),
    "rms_norm": Workload(normal(1, 1), rms_norm, torch_rms_norm),
    "rms_norm_bf16": Workload(normal(1, 1, bfloat16), widened(rms_norm), torch_rms_norm),
    "layer_norm": Workload(
        normal(1, 2),
        lambda xp, x, w, b: rms_norm(xp, x - x.mean(-1, keepdims=True), w) + b,
        lambda x, w, b: F.layer_norm(x, w.shape, w, b, EPS),
    ),
    "softmax": Workload(normal(1), softmax, lambda x: torch.softmax(x, -1), xla=jax.nn.softmax),
    "argmax": Workload(normal(1), lambda _, x: x.argmax(-1), lambda x: x.argmax(-1)),
    "quantize": Workload(
        normal(1),
        lambda xp, x: xp.clip(xp.rint(x / SCALE) + ZERO_POINT, -128, 127).astype(np.int8),
        lambda x: torch.quantize_per_tensor(x, SCALE, ZERO_POINT, torch.qint8),
        lambda x: (torch.round(x / SCALE) + ZERO_POINT).clamp(-128, 127).to(torch.int8),
    ),
    "div17": Workload(
        integers,
        lambda _, x: (x + ((x >> 31) & 16)) // 17,
        lambda x: torch.div(x, 17, rounding_mode="trunc"),
        xla=lambda x: jax.lax.div(x, np.int32(17)),
    ),
    # torch._fused_adam_ works in place, so it would move less memory than the rest.
    "adam": Workload(adam_state, adam, lambda p, g, m, v: adam(torch, p, g, m, v)),
}

FURTHER = {
    "softplus": Workload(normal(1), lambda xp, x: xp.where(x > 20, x, xp.log1p(xp.exp(x))), lambda x: F.softplus(x)),
    "elu": Workload(normal(1), lambda xp, x: xp.where(x > 0, x, xp.expm1(x)), lambda x: F.elu(x)),
    "geglu_bf16": Workload(
        normal(2, 0, bfloat16), widened(lambda xp, a, b: gelu_erf(xp, a) * b), lambda a, b: F.gelu(a) * b
    ),
    "scale_shift": Workload(
        normal(1, 2), lambda xp, x, a, b: xp.clip(x * a + b, 0, 6), lambda x, a, b: torch.addcmul(b, x, a).clamp_(0, 6)
    ),
    "add_norm_f16": Workload(
        normal(2, 1, np.float16),
        widened(lambda xp, x, r, w: (rms_norm(xp, x + r, w), x + r)),
        lambda x, r, w: (torch_rms_norm(total := x + r, w), total),
    ),
    "normalize": Workload(
        normal(1),
        lambda xp, x: x / xp.maximum(xp.sqrt((x * x).sum(-1, keepdims=True)), 1e-12),
        lambda x: F.normalize(x, dim=-1),
    ),
    "log_softmax": Workload(normal(1), log_softmax, lambda x: torch.log_softmax(x, -1)),
    "variance": Workload(normal(1), lambda _, x: x.var(-1), lambda x: x.var(-1, correction=0)),
    "quietest": Workload(normal(1), lambda _, x: abs(x).argmin(-1), lambda x: x.abs().argmin(-1)),
    "quantize_rows": Workload(normal(1), quantize_rows, torch_quantize_rows),
    "mod10": Workload(
        integers, lambda xp, x: xp.fmod(x, 10), lambda x: torch.fmod(x, 10), xla=lambda x: jax.lax.rem(x, jnp.int32(10))
    ),
    "momentum": Workload(normal(3), momentum, lambda p, g, v: momentum(torch, p, g, v)),
    "rotary": Workload(normal(1, 2), rotary, lambda x, c, s: rotary(torch, x, c, s)),
    "smooth": Workload(normal(1), smooth, lambda x: F.avg_pool1d(x, 3, 1), lambda x: smooth(torch, x)),
}

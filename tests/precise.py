"""What the tests of JAX and TensorFlow share: a package in float64, whose gradients can be checked closely."""

from pathlib import Path

import numpy as np
from packages import EXAMPLES, build, scratch

MORE = """
op Scale[I int64 | uint64](ref total I[...], x I[...]) (twice I[...]) {
    total = total + x
    twice = 2 * x
}

op Widen(x float32[...]) (y float64[...]) {
    attr by float64 = 0.1
    y = float64(x) * by
}

op Total(x float32[..., D@axis], axis int32[]) (y float32[...]) { y = sum(x) }

@grad
op Both(x, y float64[...]) (product, sum float64[...], less bool[...]) {
    product = x * y
    sum = x + y
    less = x < y
}

@grad
op Pick(x float32[N], i int64[...]) (y float32[...]) { y = x[i] }

@grad
op Deviation(x float32[...]) (y float32[...]) { y = x - mean(x for ...) + batch_index }

op Clash(x float32[N], ref y float32[N]) { y = [x[N - 1 - i] for i in N] }
"""
STEMS = ["rms_norm", "layer_norm", "swiglu", "rotary", "masked_softmax", "cross_entropy", "embedding", "max_pool"]
STEMS += ["rotary_interleaved", "selective_scan", "causal_conv", "batch_norm", "mean_cross_entropy"]
STEMS += ["top_k_routing", "top_p_sampling"]


def precise(binding):
    source = Path(scratch.name, "in_float64.op")
    text = "".join((EXAMPLES / f"{stem}.op").read_text("utf-8") for stem in STEMS)
    source.write_text(f"type Float = float64\n\n{text}{MORE}", "utf-8")
    return build(source, binding)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


# A function of the package and of floats, and the shapes of those floats.
GRADIENTS = {
    "rms_norm": (lambda ops, x, w: ops.rms_norm(x, w, eps=0.5), [(2, 5), (5,)]),
    "layer_norm": (lambda ops, x, w, bias: ops.layer_norm(x, w, bias), [(2, 5), (5,), (5,)]),
    "layer_norm without a bias": (lambda ops, x, w: ops.layer_norm(x, w), [(2, 5), (5,)]),
    "swi_glu": (lambda ops, x: ops.swi_glu(x), [(2, 6)]),
    "rotary": (lambda ops, x, c, s: ops.rotary(x, np.int64([2, 0, 2]), c, s), [(3, 4), (3, 2), (3, 2)]),
    "masked_softmax": (lambda ops, x: ops.masked_softmax(x, [True, False, True, True], scale=0.5), [(2, 4)]),
    "cross_entropy": (lambda ops, x: ops.cross_entropy(x, np.int64([3, -100, 0])), [(3, 4)]),
    "batch_norm": (lambda ops, x, w, bias: ops.batch_norm(x, w, bias)[0], [(4, 3), (3,), (3,)]),
    "mean_cross_entropy": (lambda ops, x: ops.mean_cross_entropy(x, np.int64([3, -100, 0])), [(3, 4)]),
    "embedding": (lambda ops, table: ops.embedding(table, np.int64([[2, 0], [2, 3]])), [(4, 3)]),
    "max_pool": (lambda ops, x: ops.max_pool(x, stride=1), [(3, 4, 2)]),
    "one output of three, broadcast": (lambda ops, x, y: ops.both(x, y)[0], [(3, 1), (4,)]),
}

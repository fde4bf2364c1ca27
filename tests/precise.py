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
op Lookup(table float64[V, D], id int64[...], bias float64[D]) (y float64[..., D]) { y = sin(table[id] + bias) }

@grad
op Deviation(x float32[...]) (y float32[...]) { y = x - mean(x for ...) + batch_index }

@grad
op Weigh(x float64[..., S...], w float64[S...]) (y float64[...]) { y = sum(x * x * w) }

@grad
op Decay(x float64[...], ref rate float64[...]) (y float64[...]) {
    y = x * x * rate
    rate = rate / 2
}

// Only its gradient works across the batch.
@grad(RankedBack)
op Ranked(x float64[...]) (y float64[...]) { y = x * x }

op RankedBack(x, d_y float64[...]) (d_x float64[...]) { d_x = d_y * (2 * x + batch_index) }

op Clash(x float32[N], ref y float32[N]) { y = [x[N - 1 - i] for i in N] }
"""
STEMS = ["rms_norm", "layer_norm", "swiglu", "rotary", "masked_softmax", "cross_entropy", "embedding", "max_pool"]
STEMS += ["rotary_interleaved", "selective_scan", "causal_conv", "batch_norm", "mean_cross_entropy"]
STEMS += ["top_k_routing", "top_p_sampling", "nms", "concat", "min", "reshape"]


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
    "lookup": (lambda ops, table, bias: ops.lookup(table, np.int64([2, 0, 2]), bias), [(4, 3), (3,)]),
    "max_pool": (lambda ops, x: ops.max_pool(x, stride=1), [(3, 4, 2)]),
    "concat": (lambda ops, x, y: ops.concat([x, y, x], axis=-1), [(2, 3), (2, 1)]),
    "one part of a split": (lambda ops, x: ops.split(x, N=2, sizes=[1, 2])[1], [(3, 2)]),
    "min": (lambda ops, x: ops.min(x, axes=[0, -1]), [(2, 3, 3)]),
    "reshape": (lambda ops, x: ops.reshape(x, np.int64([-1, 2])), [(2, 3)]),
    "one output of three, broadcast": (lambda ops, x, y: ops.both(x, y)[0], [(3, 1), (4,)]),
}
SEVERAL = [name for name, (_, shapes) in GRADIENTS.items() if len(shapes) > 1]
# One of each form of signature.
SECOND_ORDER = [
    "layer_norm without a bias",
    "embedding",
    "batch_norm",
    "concat",
    "min",
    "one output of three, broadcast",
]

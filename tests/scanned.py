"""Ops with scans and orders, and NumPy's answers, for the tests at large sizes on each device."""

import numpy as np

SOURCE = """
@grad
op Total(x float32[..., D]) (y float32[..., D]) { y = cumsum(x) }
op Precise(x float64[..., D]) (y float64[..., D]) { y = cumsum(x) }
@grad
op Product(x float32[..., D]) (y float32[..., D]) { y = cumprod(x) }
@grad
op Most(x float32[..., D]) (y float32[..., D]) { y = cummax(x) }
op Columns(x int64[..., M, N]) (y int64[..., M, N]) { y = cumsum(x, axis = 0) }
op Order(x float32[..., D]) (up, down int64[..., D]) { up, down = argsort(x), argsort(x, descending = true) }
op Whole(x uint64[..., D]) (y uint64[..., D]) { y = sort(x) }
@grad
op Top(x float32[..., D]) (y float32[..., k], at int64[..., k]) {
    attr k int64 = 1
    y, at = topk(x, k)
}
op Flat(x float32[..., D, 2]) (y, z float32[..., 2 * D]) { y, z = cumsum(reshape(x, 2 * D)), sort(reshape(x, 2 * D)) }
op Ragged(x float32[..., D]) (y float32[..., D]) { y = [sum(cumsum(x[: i + 1])) + sort(x[i:])[0] for i in D][::-1] }
@grad
op Start(x float32[D], n int64[...]) (y float32[...]) { y = sort(x[:n])[n / 2] + sum(cumsum(concat(x[:n], [1]))) }
op Rows(x float32[..., R, D], n int64[...]) (y float32[...]) {
    y = sum(max(cumsum(x[r])) for r in n) + sum(cumsum([relu(x[r, 0]) for r in n]))
}
op Picked(x float32[..., D], first, second int64[...]) (y float32[...]) { y = cumsum(sort(x) * x[first])[second] }
"""


def with_ties(rng, *shape):
    """Few distinct values, among them NaNs and zeros of both signs, and infinities."""
    x = np.round(rng.standard_normal(shape) * 50).astype(np.float32) / 8
    special = np.float32([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-45])
    return np.where(rng.random(shape) < 0.05, rng.choice(special, shape), x)


def descending(x):
    """The stable order, with NaN first."""
    return x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable")[..., ::-1]

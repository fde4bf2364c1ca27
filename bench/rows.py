"""Softmax and RMSNorm on one thread, beside NumPy and PyTorch. Each call allocates its result.

Run it from the project's root: ./dev in torch-jax python bench/rows.py
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from racing import build, prepare_process, race

Array = NDArray[np.float32]
EPS = 1e-6
# For each shape: rounds in which the contenders take turns, and calls in a turn.
SHAPES = {(64, 1024): (30, 20), (4096, 4096): (10, 1)}


def numpy_softmax(x: Array) -> Any:
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def numpy_rms_norm(x: Array, w: Array) -> Any:
    return x * (1 / np.sqrt(np.mean(x * x, -1, keepdims=True) + EPS)) * w


def report(softmax: Any, rms_norm: Any, shape: tuple[int, int]) -> None:
    rng = np.random.default_rng(0)
    x, w = rng.standard_normal(shape, np.float32), rng.standard_normal(shape[1], np.float32)
    tx, tw = torch.from_numpy(x), torch.from_numpy(w)
    workloads: dict[str, list[Callable[[], Any]]] = {
        "Softmax": [lambda: softmax(x), lambda: numpy_softmax(x), lambda: torch.softmax(tx, -1)],
        "RMSNorm": [
            lambda: rms_norm(x, w),
            lambda: numpy_rms_norm(x, w),
            lambda: torch.rms_norm(tx, tw.shape, tw, EPS),
        ],
    }
    for name, calls in workloads.items():
        for peer in calls[1:]:
            np.testing.assert_allclose(calls[0](), peer(), rtol=1e-4, atol=1e-6)
        print(f"| {name} | {shape[0]}x{shape[1]} | {race(calls, *SHAPES[shape])} |")


def main() -> None:
    prepare_process()
    softmax, rms_norm = (getattr(build(f"examples/{name}.op", "numpy"), name) for name in ("softmax", "rms_norm"))
    print("| op | float32 | opc, µs | NumPy | PyTorch |\n|---|---|---|---|---|")
    for shape in SHAPES:
        report(softmax, rms_norm, shape)


if __name__ == "__main__":
    main()

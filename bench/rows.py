"""Softmax and RMSNorm on one thread, beside NumPy and PyTorch. Each call allocates its result.

Run it from the project's root: ./dev in torch-jax python bench/rows.py
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

Array = NDArray[np.float32]
EPS = 1e-6
# For each shape: rounds in which the contenders take turns, and calls in a turn.
SHAPES = {(64, 1024): (30, 20), (4096, 4096): (10, 1)}
# Without these, glibc maps each large result afresh, and page faults are most of every contender's time.
ENVIRONMENT = {
    "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184",
    "OPC_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}


def build(name: str, folder: str) -> Any:
    opc = os.environ.get("OPC", "build/opc")
    command = [opc, "build", f"examples/{name}.op", "--for", "numpy", "--python", sys.executable, "-o", folder]
    subprocess.run(command, check=True)
    return getattr(import_module(name), name)


def numpy_softmax(x: Array) -> Any:
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def numpy_rms_norm(x: Array, w: Array) -> Any:
    return x * (1 / np.sqrt(np.mean(x * x, -1, keepdims=True) + EPS)) * w


def race(calls: list[Callable[[], Any]], rounds: int, turn: int) -> list[float]:
    """The fastest single call of each contender, in seconds."""
    best = [float("inf")] * len(calls)
    for _ in range(rounds):
        for i, call in enumerate(calls):
            for _ in range(turn):
                start = time.perf_counter()
                call()
                best[i] = min(best[i], time.perf_counter() - start)
    return best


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
        times = " | ".join(f"{seconds * 1e6:,.1f}" for seconds in race(calls, *SHAPES[shape]))
        print(f"| {name} | {shape[0]}x{shape[1]} | {times} |")


def main() -> None:
    if any(os.environ.get(key) != value for key, value in ENVIRONMENT.items()):
        os.execve(sys.executable, sys.orig_argv, os.environ | ENVIRONMENT)
    with tempfile.TemporaryDirectory() as folder:
        sys.path.insert(0, folder)
        softmax, rms_norm = build("softmax", folder), build("rms_norm", folder)
    print("| op | float32 | opc, µs | NumPy | PyTorch |\n|---|---|---|---|---|")
    for shape in SHAPES:
        report(softmax, rms_norm, shape)


if __name__ == "__main__":
    main()

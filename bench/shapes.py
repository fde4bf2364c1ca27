"""Ops with runs of dimensions and lists of tensors, beside NumPy. Exits 1 if Reshape or Concat takes 3 times as long.

Run it from the project's root: ./dev in torch-jax python bench/shapes.py
"""

import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from racing import Call, build, prepare_process, race

Row = tuple[str, str, Call, Call]  # the op, its arguments in words, opc's call and NumPy's
Arrays = list[np.ndarray]

COPIES = ("Reshape", "Concat")
rng = np.random.default_rng(0)


def tensors(count: int, *shape: int) -> Arrays:
    return [rng.random(shape, np.float32) for _ in range(count)]


def adamw(*lists: Arrays, rate: float) -> None:
    for p, m, v, grad in zip(*lists, strict=True):
        m *= 0.9
        m += 0.1 * grad
        v *= 0.999
        v += 0.001 * grad * grad
        p *= 1 - rate * 0.01
        p -= rate * m / (np.sqrt(v) + 1e-8)


def split(x: np.ndarray, count: int, axis: int) -> Arrays:
    return [part.copy() for part in np.split(x, count, axis)]


def rows(ops: Any) -> Iterator[Row]:
    def text(shape: tuple[int, ...]) -> str:
        return "x".join(map(str, shape))

    shape: tuple[int, ...]
    for shape in [(64, 32, 32), (256, 256, 256)]:
        [x] = tensors(1, *shape)
        yield "Reshape", text(shape), partial(ops.reshape, x, np.array([-1, 2])), x.copy
    for count, shape, axis in [
        (4, (64, 256), 0),
        (4, (64, 256), 1),
        (4, (2048, 2048), 0),
        (4, (2048, 2048), 1),
        (2, (65536, 3), 1),
        (200, (8, 8), 0),
        (5000, (8, 8), 0),
    ]:
        xs = tensors(count, *shape)
        words = f"{count} of {text(shape)}, axis {axis}"
        yield "Concat", words, partial(ops.concat, xs, axis=axis), partial(np.concatenate, xs, axis)
    [x] = tensors(1, 512, 3072)
    yield (
        "Split",
        "512x3072 in 3, axis 1",
        partial(ops.split, x, N=3, sizes=[1024] * 3, axis=1),
        partial(split, x, 3, 1),
    )
    [x] = tensors(1, 32, 64, 32, 32)
    for perm in [(0, 2, 1, 3), (0, 2, 3, 1), (3, 2, 1, 0)]:
        yield "Transpose", f"{text(x.shape)}, {perm}", partial(ops.transpose, x, perm=perm), x.transpose(perm).copy
    for axes in [(2, 3), (3, 2), (0, 1), (0, 2, 3), (0, 2)]:
        yield "Sum", f"{text(x.shape)}, {axes}", partial(ops.sum, x, axes=axes), partial(x.sum, axes)
    for count, shape in [(200, (8, 8)), (5000, (8, 8)), (20, (512, 512))]:
        lists = [tensors(count, *shape) for _ in range(4)]
        words = f"{count} of {text(shape)}"
        yield "AdamW", words, partial(ops.adam_w, *lists, rate=1e-3), partial(adamw, *lists, rate=1e-3)


def main() -> bool:
    prepare_process()
    slow = False
    print(f"{'microseconds':42}{'opc':>10}{'NumPy':>10}")
    for op, words, ours, theirs in rows(build(Path(__file__).with_name("copied.op"), "numpy")):
        best = race({"opc": ours, "NumPy": theirs}, rounds=8, turn=3, clock=time.thread_time)
        print(f"{op:10}{words:32}{best['opc'] * 1e6:10,.1f}{best['NumPy'] * 1e6:10,.1f}", flush=True)
        slow |= op in COPIES and best["opc"] > 3 * best["NumPy"]
    return slow


if __name__ == "__main__":
    sys.exit(main())

"""Forward plus backward on one thread, beside PyTorch's own ops, eager and under torch.compile.

Run it from the project's root: ./dev in torch-jax python bench/gradients.py
"""

import runpy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from racing import build, prepare_process, race
from torch import Tensor

# For each shape: rounds in which the contenders take turns, and calls in a turn.
SHAPES = {(64, 1024): (30, 20), (4096, 4096): (6, 1)}
TRAINING = runpy.run_path("examples/training/train.py")


def both_ways(function: Callable[..., Tensor], inputs: list[Tensor], seed: Tensor) -> Any:
    return torch.autograd.grad(function(*inputs), [x for x in inputs if x.requires_grad], seed)


def main() -> None:
    prepare_process()
    ours, theirs = TRAINING["ops_of"](build("examples/training/model.op", "torch")), TRAINING["BUILT_IN"]
    lookup, table = build("bench/frozen.op", "torch").lookup, torch.randn(32000, 256)
    print("| op | float32 | opc, µs | eager | `torch.compile` |\n|---|---|---|---|---|")
    for (rows, width), turns in SHAPES.items():
        x, w = torch.randn(rows, width, requires_grad=True), torch.randn(width, requires_grad=True)
        workloads = {
            "RMSNorm": (ours.normalize, theirs.normalize, [x, w]),
            "SwiGLU": (ours.gate, theirs.gate, [x]),
            "CrossEntropy": (ours.loss, theirs.loss, [x, torch.randint(width, (rows,))]),
            "Lookup in a frozen table": (
                lookup,
                lambda table, at, bias: table[at] + bias,
                [table, torch.randint(len(table), (rows,)), torch.randn(256, requires_grad=True)],
            ),
        }
        for name, (own, eager, inputs) in workloads.items():
            seed = torch.randn_like(eager(*inputs))
            functions = {"opc": own, "eager": eager, "compiled": torch.compile(eager, dynamic=False, fullgraph=True)}
            calls = {key: partial(both_ways, function, inputs, seed) for key, function in functions.items()}
            for peer in ("eager", "compiled"):
                torch.testing.assert_close(calls["opc"](), calls[peer](), rtol=1e-3, atol=1e-3)
            times = " | ".join(f"{seconds * 1e6:,.0f}" for seconds in race(calls, *turns).values())
            print(f"| {name} | {rows}x{inputs[0].shape[-1]} | {times} |")


if __name__ == "__main__":
    main()

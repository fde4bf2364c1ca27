"""Trains a small language model twice, with PyTorch's own ops and with opc's, and prints both loss curves.

opc build examples/training/model.op --for torch -o out && PYTHONPATH=out python examples/training/train.py
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

WORDS, WIDTH, STEPS = 50, 48, 40


class Ops(NamedTuple):
    embed: Callable[[Tensor, Tensor], Tensor]
    normalize: Callable[[Tensor, Tensor], Tensor]
    gate: Callable[[Tensor], Tensor]
    loss: Callable[[Tensor, Tensor], Tensor]


BUILT_IN = Ops(
    embed=lambda table, token: functional.embedding(token, table),
    normalize=lambda x, w: functional.rms_norm(x, w.shape, w, 1e-6),
    gate=lambda x: functional.silu(x.chunk(2, -1)[0]) * x.chunk(2, -1)[1],
    loss=lambda logits, label: functional.cross_entropy(logits, label, reduction="none"),
)


def ops_of(package: Any) -> Ops:
    return Ops(package.embedding, package.rms_norm, package.swi_glu, package.cross_entropy)


def train(ops: Ops) -> list[float]:
    """Learns which word follows each, and returns the loss at every step."""
    torch.manual_seed(0)
    successor = torch.randperm(WORDS)
    table, gain = torch.randn(WORDS, WIDTH), torch.ones(WIDTH)
    up, down = torch.randn(WIDTH, 4 * WIDTH) / WIDTH**0.5, torch.randn(2 * WIDTH, WORDS) / WIDTH
    optimizer = torch.optim.SGD([weight.requires_grad_() for weight in (table, gain, up, down)], lr=0.5)
    losses = []
    for _ in range(STEPS):
        words = torch.randint(WORDS, (64,))
        hidden = ops.gate(ops.normalize(ops.embed(table, words), gain) @ up)
        loss = ops.loss(hidden @ down, successor[words]).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


if __name__ == "__main__":
    print("step  PyTorch      opc")
    for step, (theirs, ours) in enumerate(zip(train(BUILT_IN), train(ops_of(import_module("model"))), strict=True)):
        print(f"{step:4} {theirs:8.5f} {ours:8.5f}")

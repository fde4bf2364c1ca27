"""Products, windows, gathers, divided indices, scans and sorts on one thread, beside PyTorch's own ops.

Run it from the project's root: ./dev in torch-jax python bench/algorithms.py
"""

from collections.abc import Callable
from typing import Any

import torch
from racing import build, prepare_process, race
from torch import Tensor, randint, randn
from torch.nn import functional as fn

Function = Callable[..., Tensor]


def trained(*shape: int) -> Tensor:
    return randn(shape, requires_grad=True)


def step(function: Function, inputs: list[Tensor]) -> Callable[[], Any]:
    """With the backward pass, if an input is trained."""
    weights = [x for x in inputs if x.requires_grad]
    if not weights:
        return lambda: function(*inputs)
    result = function(*inputs)
    seed = torch.linspace(-1, 1, result.numel()).view_as(result)
    return lambda: torch.autograd.grad(function(*inputs), weights, seed)


def layer(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return fn.linear(x, w, b).relu()


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return fn.scaled_dot_product_attention(q, k, v, scale=1.0)


def blur(x: Tensor, w: Tensor) -> Tensor:
    return fn.conv2d(x[None], w.expand(len(x), 1, 3, 3), padding=1, groups=len(x))[0]


def races(ops: Any) -> dict[str, tuple[Function, Function, list[Tensor]]]:
    table, heads = randn(20000, 128), (1, 4, 256, 64)
    return {
        "Matmul": (ops.matmul, torch.matmul, [randn(512, 768), randn(768, 1024)]),
        "Layer": (ops.layer, layer, [randn(256, 512), randn(512, 512), randn(512)]),
        "Layer, trained": (ops.layer, layer, [trained(256, 512), trained(512, 512), trained(512)]),
        "Attention": (ops.attention, attention, [randn(heads) for _ in range(3)]),
        "Attention, trained": (ops.attention, attention, [trained(*heads) for _ in range(3)]),
        "Manhattan": (ops.manhattan, lambda a, b: torch.cdist(a, b, p=1), [randn(256, 128), randn(512, 128)]),
        "Conv": (ops.conv, lambda x, w: fn.conv2d(x, w, padding=1), [randn(2, 64, 56, 56), randn(64, 64, 3, 3)]),
        "Blur": (ops.blur, blur, [randn(16, 128, 128), randn(3, 3)]),
        "Squashed": (ops.squashed, lambda x, a: x @ a.tanh().T, [randn(128, 256), randn(256, 256)]),
        "Bag": (ops.bag, lambda at, t: fn.embedding_bag(at, t, mode="sum"), [randint(20000, (1024, 32)), table]),
        "SquashedBag": (ops.squashed_bag, lambda at, t: t[at].tanh().sum(1), [randint(20000, (8, 16)), table]),
        "Repeat": (ops.repeat, lambda x: x.repeat(1, 4), [randn(64, 1024)]),
        "Flatten": (ops.flatten, lambda x: x.flatten(1).clone(), [randn(16, 128, 128)]),
        "Roll": (ops.roll, lambda x: x.roll(-5, 1), [randn(64, 4096)]),
        "Seldom": (ops.seldom, lambda x, t: torch.where(t > 2, x.exp().sum(1), t), [randn(256, 1024), randn(256)]),
        "Running, trained": (ops.running, lambda x: x.cumsum(-1), [trained(256, 4096)]),
        "Sorted": (ops.sorted, lambda x: x.sort().values, [randn(8, 32000)]),
    }


def main() -> None:
    prepare_process()
    torch.manual_seed(0)
    print("| op | first input | opc, µs | PyTorch | speed-up |\n|---|---|---|---|---|")
    for name, (own, peer, inputs) in races(build("bench/algorithms.op", "torch", "--isa", "native")).items():
        calls = {"opc": step(own, inputs), "peer": step(peer, inputs)}
        torch.testing.assert_close(calls["opc"](), calls["peer"](), rtol=1e-3, atol=1e-2)
        ours, theirs = race(calls, 12, 2).values()
        shape = "x".join(map(str, inputs[0].shape))
        print(f"| {name} | {shape} | {ours * 1e6:,.0f} | {theirs * 1e6:,.0f} | {theirs / ours:.2f}x |")


if __name__ == "__main__":
    main()

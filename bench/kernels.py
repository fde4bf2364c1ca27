"""Races opc's kernels, called through PyTorch, against NumPy, PyTorch, torch.compile and XLA on one thread.

Every contender reads the same buffers and allocates its result. Run it from the project's root:
./dev in torch-jax python bench/kernels.py [NAME...]
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from ml_dtypes import bfloat16
from racing import Call, build, prepare_process, race
from results import Result, chart, tables
from workloads import COMMON, FURTHER, Array, Shape, Workload

# The further workloads have rows that are no multiple of a vector.
CASES: list[tuple[str, Shape, dict[str, Workload]]] = [
    ("cache", (64, 1024), COMMON),
    ("cache", (331, 198), FURTHER),
    ("cache", (22, 3001), FURTHER),
    ("memory", (4096, 4096), COMMON),
    ("memory", (84733, 198), FURTHER),
    ("memory", (5591, 3001), FURTHER),
]
ROUNDS_AND_TURN = {"cache": (30, 15), "memory": (8, 1)}
# Relative and absolute. A float32 quotient can fall on the other side of a tie, hence 1 for int8.
TOLERANCES = {"bfloat16": (2e-2, 1e-3), "float16": (3e-3, 1e-4), "float32": (1e-4, 1e-5), "int8": (0, 1)}


def to_torch(array: Array) -> torch.Tensor:
    if array.dtype == bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def to_numpy(result: Any) -> list[Array]:
    if isinstance(result, tuple):
        return [array for part in result for array in to_numpy(part)]
    if isinstance(result, torch.Tensor):
        result = result.int_repr() if result.is_quantized else result
        if result.dtype == torch.bfloat16:
            return [result.view(torch.int16).numpy().view(bfloat16)]
    return [np.asarray(result)]


def peers(workload: Workload, inputs: Sequence[Array]) -> dict[str, Call]:
    tensors = [to_torch(x) for x in inputs]
    arrays = [jax.device_put(x, may_alias=True) for x in inputs]
    torch.compiler.reset()
    compiled = torch.compile(workload.inductor or workload.eager, dynamic=False, fullgraph=True)
    jitted = jax.jit(workload.xla or partial(workload.formula, jnp))

    def xla() -> Any:
        result = jitted(*arrays)
        (result[0] if isinstance(result, tuple) else result).block_until_ready()
        return result

    return {
        "NumPy": partial(workload.formula, np, *inputs),
        "PyTorch": partial(workload.eager, *tensors),
        "torch.compile": partial(compiled, *tensors),
        "XLA": xla,
    }


def check(calls: dict[str, Call], workload: Workload, inputs: Sequence[Array]) -> None:
    """Every contender must give what the formula does in float64, in the first rows."""
    rows = 64
    exact = [x if x.dtype.kind == "i" else (x[:rows] if x.ndim == 2 else x).astype(np.float64) for x in inputs]
    wanted = to_numpy(workload.formula(np, *exact))
    for name, call in calls.items():
        for got, want in zip(to_numpy(call()), wanted, strict=True):
            relative, absolute = TOLERANCES.get(got.dtype.name, (0, 0))
            np.testing.assert_allclose(got[:rows].astype(np.float64), want[:rows], relative, absolute, err_msg=name)


def measure(chosen: Sequence[str]) -> Iterator[Result]:
    package = build(Path(__file__).with_name("raced.op"), "torch")
    for place, shape, workloads in CASES:
        for name, workload in workloads.items():
            if chosen and name not in chosen and place not in chosen:
                continue
            inputs = workload.make_inputs(shape)
            calls = peers(workload, inputs)
            op = getattr(package, name.removesuffix("_bf16").removesuffix("_f16"))
            calls["opc"] = partial(op, *map(to_torch, inputs))
            check(calls, workload, inputs)
            seconds = race(calls, *ROUNDS_AND_TURN[place])
            ours = seconds.pop("opc")
            peer = min(seconds, key=seconds.__getitem__)
            yield Result(name, shape, ours, peer, seconds[peer] / ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a workload, `cache` or `memory`; by default, all")
    parser.add_argument("--chart", type=Path, default=Path("build/speed.svg"))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*COMMON, *FURTHER, *ROUNDS_AND_TURN}:
        parser.error(f"there is no workload called {min(unknown)}")
    prepare_process()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    if not pick_vec_isa():
        sys.exit("torch.compile found no usable vector instructions, so its times would mislead")
    results = list(measure(arguments.names))
    print(tables(results))
    arguments.chart.write_text(chart(results), encoding="utf-8")


if __name__ == "__main__":
    main()

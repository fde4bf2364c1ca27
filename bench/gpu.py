"""Large calls on a GPU, beside a copy there, eager PyTorch and torch.compile. It needs only PyTorch.

Run it from the project's root: python bench/gpu.py [NAME...]
"""

import argparse
import json
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch._functorch.config
import torch.nn.functional as F
from racing import Call, build
from torch import Tensor

DEVICE = "cuda"
ELEMENTS = 1 << 27  # of a matrix: 256 MiB of bfloat16, which is several times any GPU's cache
TURNS = 15
Row = dict[str, Any]


@dataclass(frozen=True)
class Workload:
    op: str  # <package>.<function>
    inputs: str  # a letter for each: see `make`
    eager: Callable[..., Any]
    dtype: torch.dtype = torch.float32
    width: int = 4096
    backward: bool = False

    @property
    def name(self) -> str:
        return f"{self.op.partition('.')[2]} {str(self.dtype).removeprefix('torch.')} x{self.width}"

    def make(self, letter: str) -> Tensor:
        """A matrix, a positive one, a row, a flat vector, or for each row a label or a token."""
        rows = ELEMENTS // self.width
        if letter in "lt":
            return torch.randint(self.width if letter == "l" else rows, (rows,), device=DEVICE)
        shape = {"r": (self.width,), "f": (ELEMENTS,)}.get(letter, (rows, self.width))
        if not self.dtype.is_floating_point:
            return torch.randint(-(2**31), 2**31, shape, device=DEVICE, dtype=self.dtype)
        random = torch.rand if letter in "pf" else torch.randn
        return random(shape, device=DEVICE, dtype=self.dtype, requires_grad=self.backward)


def rms_norm(x: Tensor, w: Tensor, eps: float = 1e-5) -> Tensor:
    return F.rms_norm(x, w.shape, w, eps)


def layer_norm(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return F.layer_norm(x, w.shape, w, bias)


def softmax(x: Tensor) -> Tensor:
    return torch.softmax(x, -1)


def adam(p: Tensor, g: Tensor, m: Tensor, v: Tensor) -> tuple[Tensor, ...]:
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return p - 1e-3 / (1 - 0.9**10) * m / (v.sqrt() / math.sqrt(1 - 0.999**10) + 1e-8), m, v


def quantize_rows(x: Tensor) -> tuple[Tensor, ...]:
    scale = x.abs().amax(-1) / 127
    return (x / scale[:, None]).round().to(torch.int8), scale


def rotary(x: Tensor, c: Tensor, s: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * c + torch.cat((-second, first), -1) * s


trained = partial(Workload, dtype=torch.bfloat16, backward=True)
# The most telling first, in case the time runs out.
WORKLOADS = [
    trained("trained.rms_norm", "mr", partial(rms_norm, eps=1e-6)),
    trained("trained.softmax", "m", softmax),
    trained("trained.gelu", "m", lambda x: F.gelu(x)),
    trained("trained.swi_glu", "m", lambda x: F.silu(x.chunk(2, -1)[0]) * x.chunk(2, -1)[1]),
    trained("trained.layer_norm", "mrr", layer_norm),
    *(
        Workload("trained.cross_entropy", "ml", partial(F.cross_entropy, reduction="none"), width=width, backward=True)
        for width in (32768, 50257)
    ),
    Workload("trained.embedding", "mt", lambda table, token: F.embedding(token, table), backward=True),
    Workload("raced.gelu_tanh", "m", partial(F.gelu, approximate="tanh")),
    Workload("raced.swiglu", "mm", lambda a, b: F.silu(a) * b, torch.bfloat16),
    Workload("raced.bias_relu", "mr", lambda x, bias: torch.relu(x + bias)),
    Workload("raced.adam", "mmmp", adam),
    Workload("raced.rms_norm", "mr", rms_norm),
    Workload("raced.layer_norm", "mrr", layer_norm),
    *(Workload("raced.softmax", "m", softmax, width=width) for width in (4096, 16, 256, 1001, 16384, 131072)),
    Workload("trained.total", "f", lambda x: x.sum(), width=ELEMENTS),
    Workload("trained.column_max", "m", lambda x: x.amax(0)),
    Workload("raced.argmax", "m", lambda x: x.argmax(-1)),
    Workload("raced.quantize", "m", lambda x: (torch.round(x / 0.03) + 3).clamp(-128, 127).to(torch.int8)),
    Workload("raced.div17", "m", lambda x: torch.div(x, 17, rounding_mode="trunc"), torch.int32),
    Workload("raced.add_norm", "mmr", lambda x, r, w: (rms_norm(x + r, w), x + r), torch.float16),
    Workload("raced.quantize_rows", "m", quantize_rows),
    Workload("raced.log_softmax", "m", lambda x: torch.log_softmax(x, -1)),
    Workload("raced.variance", "m", lambda x: x.var(-1, correction=0)),
    Workload("raced.rotary", "mrr", rotary),
]


class Timer:
    def __init__(self) -> None:
        self.ballast = torch.zeros(2 * ELEMENTS, device=DEVICE)

    def microseconds(self, call: Call) -> float:
        """The median. Before each call the GPU reads the ballast. That empties its cache without leaving it anything to
        write back, and keeps it busy while the host queues the call."""
        events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(TURNS + 2)]  # type: ignore[no-untyped-call, unused-ignore]
        for start, end in events:
            self.ballast.sum()
            start.record()
            call()
            end.record()
        torch.cuda.synchronize()
        return float(statistics.median(1e3 * start.elapsed_time(end) for start, end in events[2:]))


def tensors_of(result: Any) -> Sequence[Tensor]:
    return [result] if isinstance(result, Tensor) else result  # type: ignore[no-any-return, unused-ignore]


def agree(ours: Tensor, theirs: Tensor) -> bool:
    """PyTorch rounds after each op, so narrow types differ more."""
    if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
        return False
    if ours.dtype in (torch.int32, torch.int64):
        return bool(torch.equal(ours, theirs))
    tolerance = 1e-4 if ours.dtype == torch.float32 else 2e-2
    return bool((ours.float() - theirs.float()).abs().max() <= tolerance * theirs.float().abs().max())


def compare(name: str, calls: dict[str, Call], read: Sequence[Tensor], timer: Timer) -> Row:
    written = tensors_of(calls["opc"]())
    size = sum(tensor.nbytes for tensor in (*read, *written))
    agrees = all(agree(*pair) for pair in zip(written, tensors_of(calls["eager"]()), strict=True))
    source = torch.zeros(size // 32 * 16, device=DEVICE, dtype=torch.uint8)  # a copy reads and writes as much in all
    calls = calls | {"copy": partial(torch.empty_like(source).copy_, source)}
    times = {f"{who}_us": timer.microseconds(call) for who, call in calls.items()}
    return {"name": name, "bytes": size, "agrees": agrees, **times, "share_of_copy": times["copy_us"] / times["opc_us"]}


def measure(workload: Workload, function: Callable[..., Any], timer: Timer) -> Iterator[Row]:
    torch.manual_seed(0)
    torch.compiler.reset()
    inputs = [workload.make(letter) for letter in workload.inputs]
    compiled = torch.compile(lambda *given: workload.eager(*given), dynamic=False, fullgraph=True)
    functions: dict[str, Callable[..., Any]] = {"opc": function, "eager": workload.eager, "compiled": compiled}
    yield compare(workload.name, {who: partial(each, *inputs) for who, each in functions.items()}, inputs, timer)
    if workload.backward:
        outputs = {who: each(*inputs) for who, each in functions.items()}
        seed, wanted = torch.randn_like(outputs["opc"]), [x for x in inputs if x.requires_grad]
        calls: dict[str, Call] = {
            who: partial(torch.autograd.grad, y, wanted, seed, retain_graph=True) for who, y in outputs.items()
        }
        # A lookup's gradient does not read the table.
        read = [seed, *(inputs[1:] if "t" in workload.inputs else inputs)]
        yield compare(f"{workload.name} backward", calls, read, timer)


def line(row: Row) -> str:
    if "error" in row:
        return f"| {row['name']} | failed: {row['error'].splitlines()[0]} |"
    figures = [f"{row['opc_us']:,.0f}", f"{row['share_of_copy']:.0%}"]
    figures += [f"{row[f'{who}_us'] / row['opc_us']:.2f}x" for who in ("eager", "compiled")]
    return f"| {row['name']}{'' if row['agrees'] else ' (WRONG RESULT)'} | {' | '.join(figures)} |"


def run(workloads: Sequence[Workload], deadline: float, save: Callable[[Row], object]) -> bool:
    """Whether every call ran and gave the right result."""
    options = ["--device", "cuda", "--cuda-arch", "sm_{}{}".format(*torch.cuda.get_device_capability())]
    names = sorted({workload.op.partition(".")[0] for workload in workloads})
    with ThreadPoolExecutor() as pool:
        built = pool.map(lambda name: build(f"bench/{name}.op", "torch", *options), names)
        packages = dict(zip(names, built, strict=True))
    torch._functorch.config.donated_buffer = False  # so that a backward pass can be repeated
    timer, rows, left = Timer(), list[Row](), list(workloads)
    results = {"ran": True, "gpu": torch.cuda.get_device_name(), "torch": torch.__version__, "results": rows}
    print(
        f"{results['gpu']}\n\n| op | opc, µs | of a copy | over eager | over `torch.compile` |\n|---|---|---|---|---|"
    )
    while left and time.monotonic() < deadline:
        workload, done = left.pop(0), len(rows)
        package, _, function = workload.op.partition(".")
        try:
            rows.extend(measure(workload, getattr(packages[package], function), timer))
        except RuntimeError as error:
            rows.append({"name": workload.name, "error": str(error) or repr(error)})
        print(*map(line, rows[done:]), sep="\n", flush=True)
        save(results | {"not_run": [each.name for each in left]})
    if left:
        print(f"\nThere was no time for {len(left)} more.")
    return all(row.get("agrees") for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="NAME", help="time only the ops whose names hold one of these")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results there")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no op after this long")
    options = parser.parse_args()
    workloads = [each for each in WORKLOADS if any(word in each.name for word in options.words or [""])]
    if not workloads:
        parser.error("no op has such a name")

    def save(results: Row) -> None:
        if options.json:
            partly = options.json.with_name(f"{options.json.name}.part")
            partly.write_text(json.dumps(results, indent=1) + "\n")
            partly.replace(options.json)

    if not torch.cuda.is_available() or torch.cuda.get_device_name().startswith("Simulated"):
        save({"ran": False, "reason": "PyTorch has no real GPU"})
        sys.exit("The benchmark did not run: PyTorch has no real GPU.")
    if not run(workloads, time.monotonic() + options.seconds, save):
        sys.exit("An op failed, or differs from PyTorch's.")


if __name__ == "__main__":
    main()

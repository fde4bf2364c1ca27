"""The cost of a call on tiny tensors, beside the framework's own add. Exits 1 if PyTorch's is over 1.3 times that.

Run it from the project's root: ./dev in torch-jax python bench/call_cost.py [numpy|torch]
"""

import sys
import timeit
from importlib import import_module
from pathlib import Path

from racing import build, scratch

SOURCE = """
op Add(a, b float32[...]) (y float32[...]) { y = a + b }

op RMSNorm(x float32[..., D], w float32[D]) (y float32[..., D]) {
    attr eps float32 = 1e-6
    y = x * rsqrt(mean(x * x) + eps) * w
}
"""
ROUNDS, CALLS = 300, 200


def main(binding: str = "torch") -> bool:
    framework = import_module(binding)
    source = Path(scratch.name, "tiny.op")
    source.write_text(SOURCE)
    tiny = build(source, binding)
    x = framework.ones(8, dtype=framework.float32)
    calls = {f"{binding}.add": framework.add, "tiny.add": tiny.add, "tiny.rms_norm": tiny.rms_norm}
    timers = {name: timeit.Timer("call(x, x)", globals={"call": call, "x": x}) for name, call in calls.items()}
    rounds = [[timer.timeit(CALLS) / CALLS for timer in timers.values()] for _ in range(ROUNDS)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    for name, seconds in zip(calls, best, strict=True):
        print(f"{name:15}{seconds * 1e6:6.2f} µs {seconds / best[0]:5.2f}x")
    return binding == "torch" and max(best) > 1.3 * best[0]


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

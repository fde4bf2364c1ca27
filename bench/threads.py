"""Ops on two threads and on one, through `opc bench`. Exits 1 unless those that are compute-bound gain 1.7 times.

Run it from the project's root: ./dev in torch-jax python bench/threads.py
"""

import json
import os
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).with_name("raced.op")
COMPUTE_BOUND = ("Softplus", "GeluTanh")
LIGHT = ("LogSoftmax",)
SHAPE = "2048x1024"
ROUNDS = 5


def seconds(op: str, threads: int) -> float:
    """Of the fastest call."""
    done = subprocess.run(
        [os.environ.get("OPC", "build/opc"), "bench", str(SOURCE), op, f"x={SHAPE}", "--format", "json"],
        env=os.environ | {"OPC_NUM_THREADS": str(threads)},
        stdout=subprocess.PIPE,
        check=True,
    )
    figures = json.loads(done.stdout)["bench"]
    if figures["threads"] != threads:
        sys.exit(f"{op} ran on {figures['threads']} threads, not {threads}")
    return float(figures["fastest_seconds"])


def main() -> bool:
    print(f"| {SHAPE} | one thread, µs | two | speed-up |\n|---|---|---|---|")
    speedups: dict[str, float] = {}
    for op in COMPUTE_BOUND + LIGHT:
        one, two = map(min, zip(*((seconds(op, 1), seconds(op, 2)) for _ in range(ROUNDS)), strict=True))
        speedups[op] = one / two
        print(f"| {op} | {one * 1e6:.0f} | {two * 1e6:.0f} | {one / two:.2f}x |")
    return min(speedups[op] for op in COMPUTE_BOUND) < 1.7


if __name__ == "__main__":
    sys.exit(main())

"""Ops on two threads and on one, through `opc bench`. Exits 1 unless each gains 1.7 times.

Two processes of one thread each, side by side, show what the machine itself gives a second thread.
Run it from the project's root: ./dev in torch-jax python bench/threads.py
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCE = Path(__file__).with_name("raced.op")
OPS = ("Softplus", "GeluTanh", "LogSoftmax")
SHAPE = "2048x1024"
ROUNDS = 30  # on a shared machine, both cores are seldom undisturbed at once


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


def side_by_side(op: str) -> float:
    """The seconds for each call that two processes make between them."""
    with ThreadPoolExecutor(2) as pool:
        return 1 / sum(1 / taken for taken in pool.map(seconds, [op, op], [1, 1]))


def main() -> bool:
    print(f"| {SHAPE} | one thread, µs | two | speed-up | of two processes |\n|---|---|---|---|---|")
    speedups: list[float] = []
    for op in OPS:
        rounds = [(seconds(op, 1), seconds(op, 2), side_by_side(op)) for _ in range(ROUNDS)]
        one, two, apart = map(min, zip(*rounds, strict=True))
        speedups.append(one / two)
        print(f"| {op} | {one * 1e6:.0f} | {two * 1e6:.0f} | {one / two:.2f}x | {one / apart:.2f}x |")
    return min(speedups) < 1.7


if __name__ == "__main__":
    sys.exit(main())

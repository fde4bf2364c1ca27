"""Ops on two threads and on one, through `opc bench`. Exits 1 unless a batch gains 1.7 times, and one long row 1.2.

Two processes of one thread each, side by side, show what the machine itself gives a second thread.
Run it from the project's root: ./dev in torch-jax python bench/threads.py
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROUNDS = 30  # on a shared machine, both cores are seldom undisturbed at once


class Row(NamedTuple):
    source: str
    op: str
    shape: str
    rounds: int
    wanted: float


ROWS = [
    *(Row("raced.op", op, "2048x1024", ROUNDS, 1.7) for op in ("Softplus", "GeluTanh", "LogSoftmax")),
    # Most of these wait for memory, which two cores share.
    *(Row("long.op", op, "16777216", 3, 1.2) for op in ("Sum", "Max", "Argmax", "Softmax", "Cumsum", "Top")),
    Row("long.op", "Sort", "4194304", 2, 1.2),
]


def seconds(row: Row, threads: int) -> float:
    """Of the fastest call."""
    source = Path(__file__).with_name(row.source)
    done = subprocess.run(
        [os.environ.get("OPC", "build/opc"), "bench", str(source), row.op, f"x={row.shape}", "--format", "json"],
        env=os.environ | {"OPC_NUM_THREADS": str(threads)},
        stdout=subprocess.PIPE,
        check=True,
    )
    figures = json.loads(done.stdout)["bench"]
    if figures["threads"] != threads:
        sys.exit(f"{row.op} ran on {figures['threads']} threads, not {threads}")
    return float(figures["fastest_seconds"])


def side_by_side(row: Row) -> float:
    """The seconds for each call that two processes make between them."""
    with ThreadPoolExecutor(2) as pool:
        return 1 / sum(1 / taken for taken in pool.map(seconds, [row, row], [1, 1]))


def main() -> bool:
    print("| op | shape | one thread, µs | two | speed-up | of two processes |\n|---|---|---|---|---|---|")
    failed = False
    for row in ROWS:
        rounds = [(seconds(row, 1), seconds(row, 2), side_by_side(row)) for _ in range(row.rounds)]
        one, two, apart = map(min, zip(*rounds, strict=True))
        failed |= one / two < row.wanted
        print(f"| {row.op} | {row.shape} | {one * 1e6:.0f} | {two * 1e6:.0f} | {one / two:.2f}x | {one / apart:.2f}x |")
    return failed


if __name__ == "__main__":
    sys.exit(main())

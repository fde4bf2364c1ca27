"""What the benchmarks share."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

Call = Callable[[], Any]

scratch = tempfile.TemporaryDirectory(prefix="opc-bench-")


def prepare_process() -> None:
    """Restarts the interpreter on one thread, unless that has been done."""
    # Without these, glibc maps each large result afresh, and page faults are most of every contender's time.
    heap = ("mmap_max=0", "trim_threshold=17179869184", "arena_max=1", "hugetlb=1")
    wanted = {
        "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{setting}" for setting in heap),
        "OPC_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "XLA_FLAGS": os.environ.get("XLA_FLAGS", "--xla_cpu_multi_thread_eigen=false"),
    }
    # With conda-forge's PyTorch, torch.compile emits scalar code unless SLEEF's symbols are global.
    if (sleef := Path(sys.prefix, "lib", "libsleef.so.3")).exists():
        wanted["LD_PRELOAD"] = str(sleef)
    if any(os.environ.get(key) != value for key, value in wanted.items()):
        scratch.cleanup()
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        os.execve(sys.executable, sys.orig_argv, os.environ | wanted)


def build(source: str | Path, binding: str, *options: str) -> Any:
    """Builds and imports the package."""
    opc = os.environ.get("OPC", "build/opc")
    folder = os.path.join(scratch.name, Path(source).stem)
    subprocess.run(
        [opc, "build", source, "--for", binding, "--python", sys.executable, "-o", folder, *options], check=True
    )
    sys.path.insert(0, folder)
    return import_module(Path(source).stem)


def race(
    calls: Mapping[str, Call], rounds: int, turn: int, clock: Callable[[], float] = time.perf_counter
) -> dict[str, float]:
    """The seconds of each contender's fastest single call. They take turns of `turn` calls."""
    best = dict.fromkeys(calls, math.inf)
    for number in range(rounds):
        for name, call in calls.items():
            if number >= 2 and number % 4 and best[name] > 6 * min(best.values()):
                continue  # a clear loser is sampled less often
            for _ in range(turn):
                start = clock()
                call()
                best[name] = min(best[name], clock() - start)
    return best

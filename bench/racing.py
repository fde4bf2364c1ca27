"""What the benchmarks share."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

scratch = tempfile.TemporaryDirectory(prefix="opc-bench-")


def prepare_process() -> None:
    """Restarts the interpreter on one thread, unless that has been done."""
    wanted = {
        # Without these, glibc maps each large result afresh, and page faults are most of every contender's time.
        "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184",
        "OPC_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
    }
    # With conda-forge's PyTorch, torch.compile emits scalar code unless SLEEF's symbols are global.
    if (sleef := Path(sys.prefix, "lib", "libsleef.so.3")).exists():
        wanted["LD_PRELOAD"] = str(sleef)
    if any(os.environ.get(key) != value for key, value in wanted.items()):
        scratch.cleanup()
        os.execve(sys.executable, sys.orig_argv, os.environ | wanted)


def build(source: str | Path, binding: str) -> Any:
    """Builds and imports the package."""
    opc = os.environ.get("OPC", "build/opc")
    subprocess.run([opc, "build", source, "--for", binding, "--python", sys.executable, "-o", scratch.name], check=True)
    sys.path.insert(0, scratch.name)
    return import_module(Path(source).stem)


def race(calls: list[Callable[[], Any]], rounds: int, turn: int) -> str:
    """The fastest single call of each contender, in microseconds, as cells of a table."""
    best = [float("inf")] * len(calls)
    for _ in range(rounds):
        for i, call in enumerate(calls):
            for _ in range(turn):
                start = time.perf_counter()
                call()
                best[i] = min(best[i], time.perf_counter() - start)
    return " | ".join(f"{seconds * 1e6:,.0f}" for seconds in best)

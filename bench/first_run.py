"""The wait for a first result of RMSNorm: `opc run` against `torch.compile`, each with every cache empty.

Run it from the project's root: ./dev in torch-jax python bench/first_run.py
It exits 1 unless opc is 4 times as fast, without counting `import torch`, and a cached run 20 times as fast again.
Both use the same C++ compiler and all the cores that this process may; `taskset -c 0` gives them one.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SOURCE = Path(__file__).resolve().parents[1] / "examples" / "rms_norm.op"
SHAPE = (64, 1024)
CACHED_RUNS = 9

# Prints the seconds from its start, and from the end of `import torch`, to the first result.
TORCH = """
import time
start = time.perf_counter()
import numpy, torch
imported = time.perf_counter()
x, w = (torch.from_numpy(numpy.load(name)) for name in ("x.npy", "w.npy"))
y = torch.compile(lambda x, w: x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * w, fullgraph=True)(x, w)
end = time.perf_counter()
numpy.save("y.npy", y.numpy())
from torch._inductor.cpu_vec_isa import pick_vec_isa
assert pick_vec_isa(), "Inductor found no usable SIMD target, so its time would mislead"
print(end - start, end - imported)
"""


class ColdStart:
    """A folder with the inputs, and an environment whose caches all lie in it."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)
        rng = np.random.default_rng(0)
        x, w = rng.standard_normal(SHAPE, np.float32), rng.standard_normal(SHAPE[1], np.float32)
        np.save(self.folder / "x.npy", x)
        np.save(self.folder / "w.npy", w)
        self.wanted = x / np.sqrt(np.mean(np.square(x, dtype=np.float64), -1, keepdims=True) + 1e-6) * w
        # Inductor keeps its precompiled headers under TMPDIR, whatever TORCHINDUCTOR_CACHE_DIR says.
        places = {name: str(self.folder / name) for name in ("XDG_CACHE_HOME", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR")}
        for place in places.values():
            os.mkdir(place)
        self.environment: dict[str, str] = (
            os.environ | places | {"CXX": os.environ.get("CXX", "g++"), "CCACHE_DISABLE": "1"}
        )
        for name in ("LD_PRELOAD", "TORCHINDUCTOR_COMPILE_THREADS"):  # as another benchmark may have set them
            self.environment.pop(name, None)

    def run(self, *command: str | Path, **variables: str) -> tuple[float, str]:
        """The seconds that it takes and what it prints. It must leave the right y.npy."""
        start = time.perf_counter()
        done = subprocess.run(
            list(command),
            cwd=self.folder,
            env={**self.environment, **variables},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        seconds = time.perf_counter() - start
        np.testing.assert_allclose(np.load(self.folder / "y.npy"), self.wanted, rtol=1e-4, atol=1e-5)
        (self.folder / "y.npy").unlink()
        return seconds, done.stdout


def time_opc() -> dict[str, float]:
    opc = Path(os.environ.get("OPC", "build/opc")).resolve()
    with tempfile.TemporaryDirectory(prefix="opc-bench-") as folder:
        start = ColdStart(folder)
        command = (opc, "run", SOURCE, "RMSNorm", "x=x.npy", "w=w.npy", "-o", ".")
        cold, *cached = (start.run(*command)[0] for _ in range(1 + CACHED_RUNS))
    return {"opc_cold": cold, "opc_cached": statistics.median(cached)}


def time_torch() -> dict[str, float]:
    # With conda-forge's PyTorch, torch.compile emits scalar code unless SLEEF's symbols are global.
    sleef = Path(sys.prefix, "lib", "libsleef.so.3")
    with tempfile.TemporaryDirectory(prefix="opc-bench-") as folder:
        _, printed = ColdStart(folder).run(sys.executable, "-c", TORCH, LD_PRELOAD=str(sleef) if sleef.exists() else "")
    with_import, without = map(float, printed.split())
    return {"torch_cold": without, "torch_cold_with_import": with_import}


def measure(rounds: int = 3) -> dict[str, float]:
    """Median seconds on the clock. opc's cover its whole process; PyTorch's leave out Python's start and exit."""
    taken = [time_opc() | time_torch() for _ in range(rounds)]
    return {name: statistics.median(each[name] for each in taken) for name in taken[0]}


def main(rounds: str = "3") -> bool:
    seconds = measure(int(rounds))
    cold, cached = seconds["opc_cold"], seconds["opc_cached"]
    for label, name in [("torch.compile, cold", "torch_cold"), ("  with `import torch`", "torch_cold_with_import")]:
        print(f"{label:22}{seconds[name]:7.3f} s {seconds[name] / cold:6.1f}x opc's cold run")
    print(f"{'opc run, cold':22}{cold:7.3f} s {cold / cached:6.1f}x its cached run")
    print(f"{'opc run, cached':22}{cached:7.3f} s")
    return seconds["torch_cold"] < 4 * cold or cold < 20 * cached


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

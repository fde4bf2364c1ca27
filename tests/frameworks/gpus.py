"""What the frameworks' tests of CUDA share. They run on a real GPU if the framework has one. Under `./dev simulate`
they run with a stand-in from stand_ins/ for the framework's own support of CUDA."""

import contextlib
import ctypes
import functools
import importlib.util
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from support import ROOT, opc

SOURCES = ROOT / "tests" / "python"
STAND_INS = Path(__file__).with_name("stand_ins")
scratch = tempfile.TemporaryDirectory(prefix="opc-gpus-")


class Driver:
    """`driver.cuX(...)` passes integers as 64 bits, and requires success."""

    def __init__(self, library):
        self.library = library

    def __getattr__(self, name):
        def call(*args):
            result = getattr(self.library, name)(*(ctypes.c_uint64(a) if isinstance(a, int) else a for a in args))
            assert result == 0, f"{name} gave {result}"

        return call

    def make(self, name, *args):
        result = ctypes.c_uint64()
        getattr(self, name)(ctypes.byref(result), *args)
        return result.value

    def within(self, ordinal, function):
        """Calls it in the device's primary context, and leaves none current."""
        self.cuCtxPushCurrent_v2(self.make("cuDevicePrimaryCtxRetain", ordinal))
        try:
            return function()
        finally:
            self.make("cuCtxPopCurrent_v2")


@functools.cache
def simulator():
    """The driver, with two devices, if it is the simulator. Otherwise None."""
    os.environ["OPC_SIMULATOR_DEVICES"] = "2"
    name = ctypes.create_string_buffer(256)
    ctypes.CDLL("libstdc++.so.6")  # the interpreter's, which its framework needs, before the simulator loads another
    with contextlib.suppress(OSError):
        driver = Driver(ctypes.CDLL("libcuda.so.1", os.RTLD_GLOBAL))
        if driver.library.cuInit(0) == 0:
            driver.cuDeviceGetName(name, len(name), 0)
    return driver if name.value.startswith(b"Simulated") else None


def compile_stand_in(source, name, *flags):
    library = Path(scratch.name, name)
    command = [*shlex.split(os.environ.get("CXX", "c++")), "-std=c++17", "-shared", "-fPIC", f"-Wl,-soname,{name}"]
    subprocess.run([*command, STAND_INS / source, *flags, "-o", library], check=True)
    return library


def load_into_torch():
    """PyTorch looks for its part for CUDA once, as it is imported."""
    assert "torch" not in sys.modules, "these tests need a process of their own"
    torch = Path(importlib.util.find_spec("torch").origin).parent
    if (torch / "lib" / "libtorch_cuda.so").exists():
        pytest.skip("a PyTorch that is built for CUDA cannot run under the simulator", allow_module_level=True)
    flags = [
        f"-idirafter{torch}/include",
        f"-idirafter{sys.prefix}/include",
        f"-L{torch}/lib",
        f"-Wl,-rpath,{torch}/lib",
    ]
    return ctypes.CDLL(compile_stand_in("torch_cuda.cc", "libtorch_cuda.so", *flags, "-lc10", "-ltorch_cpu"))


def skip_module():
    pytest.skip("the framework has no GPU, and this is not under `./dev simulate`", allow_module_level=True)


def build(source, binding, devices, *more):
    folder = Path(scratch.name, source.stem)
    options = ["--for", binding, "--python", sys.executable, "--device", devices, "-o", folder, *more]
    options += ["--cuda-arch", "sm_80"] if simulator() and "cuda" in devices else []
    flags = "-O0 -Wall -Wextra -Werror" if simulator() else "-O0"  # another machine's compiler has other warnings
    opc("build", source, *options, env={"CXXFLAGS": flags, "OPC_ISA": "portable512"})
    sys.path.insert(0, str(folder))
    return importlib.import_module(source.stem)


@functools.cache
def devices(binding):
    """The package of tests/python/devices.op, for both devices."""
    kernels = [word for path in sorted(SOURCES.glob("devices_kernels*")) for word in ("--kernels", path)]
    return build(SOURCES / "devices.op", binding, "cpu,cuda", *kernels)


@contextlib.contextmanager
def loaded():
    """Ops of `opc.load`, whose kernels are compiled within this. `pick` can find a fault, and `flip` takes a run."""
    text = """@grad
op Scale(x float32[..., D], w float32[D]) (y float32[..., D]) { y = x * w }
op Pick(x float32[N], at int32[...]) (y float32[...]) { y = x[at] }
op Flip(x float32[S...]) (y float32[prod(S)]) { y = [x[prod(S) - 1 - i] for i in prod(S)] }
@grad
op Scans(xs [N]float32[...], w float32[W]) (y float32[...]) {
    attr N int64 >= 1
    y = sum(sum(cumsum(w * xs[i])) for i in N)
}"""
    with mock.patch.dict(
        os.environ, CXXFLAGS="-O0 -Wall -Wextra -Werror" if simulator() else "-O0", OPC_ISA="baseline"
    ):
        yield importlib.import_module("opc").compile(text)


@functools.cache
def only_for(device, binding):
    """A package with `negate` and `one`."""
    source = Path(scratch.name, f"only_{device}.op")
    source.write_text("op Negate(x float32[...]) (y float32[...]) { y = -x }\nop One() (y int32[]) { y = 1 }\n")
    return build(source, binding, device)


def without_simulator(package, program):
    """What the program prints in a new process, which has imported the package as `ops`, and sees no GPU."""
    start = f"import {package.__name__} as ops\n"
    end = "\nassert 'simulator' not in open('/proc/self/maps').read()"
    env = {name: value for name, value in os.environ.items() if "simulator" not in value}
    done = subprocess.run(
        [sys.executable, "-c", start + program + end],
        cwd=Path(package.__file__).parents[1],
        env=env | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()

"""No result depends on the float mode of a thread, or on the flags of a compiler."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from processor import SUPPORTED
from test_kernel_builds import TRIPLES, output_of

from support import ROOT, opc

HERE = ROOT / "tests" / "floats"
SOURCES = (HERE / "strict.op", "--kernels", HERE / "strict_kernels.cc")
EMULATORS = {"386": "i386", "arm64": "aarch64"}
FAST = "-Ofast -ffast-math -funsafe-math-optimizations -ffinite-math-only -freciprocal-math -fassociative-math"
FAST += " -fno-signed-zeros -fno-trapping-math -ffp-contract=fast"
# Unlike later ones, Debian 12's GCC also links code into a fast library that flushes subnormals when it is loaded.
DEBIAN = "x86_64-linux-gnu-g++"

slow = pytest.mark.slow
needs_clang = pytest.mark.skipif(not shutil.which("clang++"), reason="clang++ is not installed")


def check_results(folder, *linked, target="amd64"):
    """Runs caller.c with the library in the folder, or else with these objects."""
    native = target == "amd64"
    compiler = ["cc"] if native else [f"{TRIPLES[target]}-gcc", *["-msse2", "-mfpmath=sse"] * (target == "386")]
    linked = linked or (f"-L{folder}", "-lstrict", f"-Wl,-rpath,{folder}")
    output_of(*compiler, "-iquote", folder, HERE / "caller.c", *linked, "-lm", "-pthread", "-o", folder / "caller")
    emulator = [] if native else [f"qemu-{EMULATORS.get(target, target)}"]
    for isa in SUPPORTED if native else [""]:
        env = os.environ | {"OPC_ISA": isa}
        done = subprocess.run([*emulator, folder / "caller"], capture_output=True, text=True, env=env)
        assert (done.stdout, done.stderr, done.returncode) == ("done\n", "", 0), isa


def generate(folder, target="amd64"):
    opc("gen", HERE / "strict.op", "-o", folder, "--target", target, env={"OPC_ISA": ""})
    shutil.copy(HERE / "strict_kernels.cc", folder)


def compile_sources(folder, command):
    """As the manual tells users to, with the flags of `command` added."""
    sources = [path for path in folder.rglob("*.cc") if path.name != "strict_kernels.cc"]
    documented = ["-std=c++17", "-O2", "-pthread", "-iquote", folder, "-fvisibility=hidden"]
    compiler, *flags = command.split()

    def compile_one(path):
        output_of(compiler, *documented, *flags, "-c", path, "-o", f"{path}.o")
        return f"{path}.o"

    with ThreadPoolExecutor(2) as pool:
        return [*pool.map(compile_one, sources), "-lstdc++"]


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("c++", FAST),
        pytest.param(DEBIAN, f"{FAST} -mfpmath=387 -fsingle-precision-constant", marks=slow),
        pytest.param("clang++", FAST, marks=[slow, needs_clang]),
    ],
    ids=["c++", "debian", "clang"],
)
def test_opc_build_overrules_fast_math(tmp_path, compiler, flags):
    (tmp_path / "flags").write_text(flags)
    env = {"CXX": compiler, "CXXFLAGS": f"@{tmp_path}/flags", "LDFLAGS": "-ffast-math", "OPC_ISA": "portable512"}
    opc("build", *SOURCES, "-o", tmp_path, env=env)
    check_results(tmp_path)


@slow
@pytest.mark.parametrize(
    "command",
    [f"c++ {FAST} -mfpmath=387 -Wall -Wextra -Werror", pytest.param("clang++ -ffp-contract=fast", marks=needs_clang)],
    ids=["c++", "clang"],
)
def test_the_sources_overrule_fast_math(tmp_path, command):
    generate(tmp_path)
    check_results(tmp_path, *compile_sources(tmp_path, command))


@slow
@pytest.mark.parametrize("target", [target for target in TRIPLES if target != "amd64"])
def test_every_target(tmp_path, target):
    """With no flag from opc: these compilers fuse products unless they are told not to."""
    generate(tmp_path, target)
    command = f"{TRIPLES[target]}-g++ -Wall -Wextra -Werror" + " -msse2 -mfpmath=sse" * (target == "386")
    check_results(tmp_path, *compile_sources(tmp_path, command), "-static", target=target)


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("c++ -fsingle-precision-constant", "compile without -fsingle-precision-constant"),
        *(
            pytest.param(f"clang++ {flag}", "add -fno-fast-math", marks=needs_clang)
            for flag in ("-ffast-math", "-O0 -funsafe-math-optimizations", "-freciprocal-math", "-fno-honor-nans")
        ),
        pytest.param("clang++ --target=mips-linux-gnu -freciprocal-math", "add -fno-fast-math", marks=needs_clang),
    ],
)
def test_flags_that_the_sources_cannot_overrule_are_refused(command, advice):
    compiler, *flags = command.split()
    source = ["-c", "-xc++", ROOT / "runtime" / "strict_math.h", "-o", os.devnull]
    done = subprocess.run([compiler, "-std=c++17", "-O2", *flags, *source], capture_output=True, text=True)
    assert done.returncode != 0 and advice in done.stderr

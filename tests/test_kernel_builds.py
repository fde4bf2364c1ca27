"""Generated kernels as compilers see them: each target's instructions, warnings and sanitizers."""

import os
import re
import subprocess

import numpy as np
import pytest

from support import ROOT, opc

pytestmark = pytest.mark.slow

KERNELS = ROOT / "tests" / "kernels"
TRIPLES = {
    "amd64": "x86_64-linux-gnu",
    "386": "i686-linux-gnu",
    "arm64": "aarch64-linux-gnu",
    "arm": "arm-linux-gnueabihf",
    "riscv64": "riscv64-linux-gnu",
    "ppc64le": "powerpc64le-linux-gnu",
    "mips": "mips-linux-gnu",
}
ARITHMETIC = """package arithmetic
op Copy(x uint32[...]) (y uint32[...]) { y = x }
op Seventeenth(x int32[...]) (y int32[...]) { y = x / 17 }
op Tenth(x int64[...]) (y int64[...]) { y = x / 10 }
op Eighth(x int32[...]) (y int32[...]) { y = x / 8 }
op LowBits(x uint32[...]) (y uint32[...]) { y = x % 8 }
op SignedLowBits(x int32[...]) (y int32[...]) { y = x % 8 }
op Variable(x, by int32[...]) (y int32[...]) { y = x / by }
op LongVariable(x, by int64[...]) (y int64[...]) { y = x / by }
"""
# Mnemonics of all seven targets, and their compilers' helper functions.
DIVIDES = r"^\w*div|^rem|^mod[su]|^__\w*(div|mod)"
MULTIPLIES = r"^\w*mul|^[su]?ml[as]|^[su]?madd|^umaal"
SHIFTS = r"^v?ps[rl][al]|^s[ah][rl]|^[su]shr|^[su]sra|^[al]sr|^v?sr[alwd]"
MASKS = r"^v?p?and|^xxland|^clrl|^rlwinm|^rldicl"


def output_of(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def instructions_by_op(target, source):
    """The mnemonics in each op's loops, and the functions that they call."""
    flags = ["-msse2", "-mfpmath=sse"] if target == "386" else []
    flags += ["-std=c++17", "-O2", "-Wall", "-Wextra", "-Werror", "-iquote", source.parent]
    output_of(f"{TRIPLES[target]}-g++", *flags, "-c", source, "-o", source.with_suffix(".o"))
    listing = output_of(f"{TRIPLES[target]}-objdump", "-drC", "--no-show-raw-insn", source.with_suffix(".o"))
    found, current = {}, []
    for line in listing.splitlines():
        if label := re.match(r"[0-9a-f]+ <(?!\.L)(.*)>:", line):
            op = re.search(r"::(\w+)_loops0\(", label[1])
            current = found.setdefault(op[1], []) if op else []
        elif word := re.match(r"\s*[0-9a-f]+:\s+(?:R_\w+\s+)?(\S+)", line):
            current += [word[1], *re.findall(r", ([al]sr) #", line)]  # on ARM a shift can be part of an operand
    return found


@pytest.mark.parametrize("target", TRIPLES)
def test_division_by_a_constant_divides_nothing(target, tmp_path):
    (tmp_path / "arithmetic.op").write_text(ARITHMETIC)
    opc("gen", tmp_path / "arithmetic.op", "-o", tmp_path, "--target", target, env={"OPC_ISA": ""})
    for part in ["launch", "avx2", "avx512"] if target == "amd64" else ["launch"]:
        ops = instructions_by_op(target, tmp_path / f"arithmetic_{part}.cc")

        def count(op, pattern, ops=ops):
            return sum(bool(re.search(pattern, word)) for word in ops[op])

        assert {op for op in ops if count(op, DIVIDES)} == {"Variable", "LongVariable"}
        for op in ("Seventeenth", "Tenth"):
            assert count(op, MULTIPLIES) > count("Copy", MULTIPLIES), op
        for op, wanted in (("Eighth", SHIFTS), ("LowBits", MASKS), ("SignedLowBits", MASKS)):
            assert count(op, wanted) > count("Copy", wanted), op
            assert count(op, MULTIPLIES) <= count("Copy", MULTIPLIES), op


def test_kernels_are_clean_under_asan_and_ubsan():
    # Watching the scope of every inlined vector would take minutes to compile.
    flags = "-O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-sanitize-address-use-after-scope"
    ops = ["Affine", "Swap", "Lookup", "Softmax", "Extremes", "Take", "Neighbours", "MatMul", "Pool", "Exchange"]
    # The baseline makes its partial loads and stores in C++, where the sanitizers see them.
    opc("test", KERNELS / "forms.op", *ops, env={"CXXFLAGS": flags, "OPC_ISA": "baseline"})


@pytest.mark.parametrize(("op", "inputs"), [("Softmax", {"x": (600, 600)}), ("MatMul", {"a": (99, 99), "b": (99, 99)})])
def test_kernels_are_clean_under_tsan(op, inputs, tmp_path):
    for name, shape in inputs.items():
        np.save(tmp_path / name, np.ones(shape, np.float32))
    env = {
        "CXXFLAGS": "-O1 -fsanitize=thread",
        "TSAN_OPTIONS": "halt_on_error=1",
        "OPC_ISA": "baseline",
        "OPC_NUM_THREADS": "4",
    }
    arguments = (f"{name}={tmp_path / name}.npy" for name in inputs)
    assert opc("run", KERNELS / "forms.op", op, *arguments, "-o", tmp_path / "out", env=env).stderr == ""


def test_the_pool_is_clean_under_tsan(tmp_path):
    flags = ["-std=c++17", "-O1", "-fsanitize=thread", "-pthread", "-iquote", ROOT]
    output_of(*os.environ.get("CXX", "c++").split(), *flags, KERNELS / "pool_stress.cc", "-o", tmp_path / "stress")
    output_of(tmp_path / "stress")

"""A library's run path has what its builder asked for, and nothing of the compiler's own environment."""

import re
import subprocess
import sys

import abi
import numpy as np
import pytest

from support import opc

SOURCE = "package a\nop Twice(x int32[]) (y int32[]) { y = 2 * x }\n"


@pytest.fixture
def build(tmp_path):
    """With a compiler that adds a folder before and after the flags that it is given, as conda's do."""
    (tmp_path / "a.op").write_text(SOURCE)

    def run(*options, compiler="c++", suffix="", flags=""):
        wrapper = tmp_path / "compiler"
        wrapper.write_text(
            f'#!/bin/sh\ncase "$*" in *-shared*) set -- -Wl,-rpath,/env/first "$@" -Wl,-rpath,/env/lib;; esac\n'
            f'exec {compiler} "$@"\n'
        )
        wrapper.chmod(0o755)
        env = {"CXX": str(wrapper), "CXXFLAGS": "-O0", "LDFLAGS": flags}
        env = {name + suffix: value for name, value in env.items()} | {"OPC_ISA": "portable512"}
        opc("build", "a.op", "-o", "out", *options, cwd=tmp_path, env=env)
        [binary] = (tmp_path / "out").rglob("*.so")
        assert b"/env/" not in binary.read_bytes()
        listing = subprocess.run(["readelf", "-d", binary], capture_output=True, text=True, check=True)
        assert listing.stderr == ""
        return binary, re.findall(r"R(?:UN)?PATH.*\[(.*)\]", listing.stdout), listing.stdout

    return run


def test_a_library_stands_alone(build):
    binary, paths, listing = build()
    assert paths == [] and "libstdc++" not in listing  # the compiler's may be newer than the system's
    assert abi.Library(binary, "a").run("Twice", np.int32(4)) == [8]
    with pytest.raises(abi.Fault, match="must be int32"):
        abi.Library(binary, "a").run("Twice", np.float32(4))
    assert build(flags="-Wl,-rpath,/mine -Xlinker -rpath=$ORIGIN/../lib:/more")[1] == ["/mine:$ORIGIN/../lib:/more"]


def test_a_python_package_has_none_either(build, tmp_path):
    assert build("--for", "numpy", "--python", sys.executable)[1] == []
    program = "import a, numpy; print(a.twice(numpy.int32(4)))"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path / "out") == b"8\n"


@pytest.mark.slow
def test_a_library_of_32_bits_and_the_other_byte_order(build):
    options = {"compiler": "mips-linux-gnu-g++", "suffix": "_mips", "flags": "-Wl,-rpath,/mine"}
    assert build("--target", "mips", **options)[1] == ["/mine"]

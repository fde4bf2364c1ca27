"""A separate project uses an installed opc through find_package and opc_add_library."""

import shutil
import subprocess

import pytest

from support import OPC

PROJECT = """\
cmake_minimum_required(VERSION 3.25)
project(user C CXX)
find_package(opc REQUIRED)
opc_add_library(ops SOURCES "my ops/scale.op")
add_executable(app app.c)
target_link_libraries(app PRIVATE ops)
"""
OPS = """\
\ufeffpackage scaling
import "factor.op"
op Scale(x int32[]) (y int32[]) { y = x * factor.Value }
"""
PROGRAM = """\
#include <stdio.h>
#include "scaling.h"
int main(void) {
  int32_t x = 7, y = 0;
  DLTensor in = {&x, {kDLCPU, 0}, 0, {kDLInt, 32, 1}, NULL, NULL, 0}, out = in;
  out.data = &y;
  if (scaling_scale_run(NULL, &in, &out, NULL, NULL) != OPC_OK) return 1;
  printf("%d", y);
}
"""


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_library_is_rebuilt_when_an_import_changes(generator, tmp_path):
    if generator != "Ninja" and not shutil.which("make"):
        pytest.skip("make is not installed")
    source, build, prefix = tmp_path / "source", tmp_path / "build", tmp_path / "prefix"
    factor = source / "my ops" / "factor.op"
    factor.parent.mkdir(parents=True)
    (source / "CMakeLists.txt").write_text(PROJECT)
    (source / "app.c").write_text(PROGRAM)
    (factor.parent / "scale.op").write_text(OPS)
    factor.write_text("const Value = 2\n")
    run("cmake", "--install", OPC.parent, "--prefix", prefix)
    run("cmake", "-S", source, "-B", build, "-G", generator, f"-DCMAKE_PREFIX_PATH={prefix}")

    assert "Building the ops" in run("cmake", "--build", build)
    assert run(build / "app") == "14"
    assert "Building the ops" not in run("cmake", "--build", build)
    factor.write_text("const Value = 3\n")
    run("cmake", "--build", build)
    assert run(build / "app") == "21"

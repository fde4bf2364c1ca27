"""A C program runs with a library whose ops have other attributes than the header that it was compiled with."""

import subprocess

import pytest

from support import opc

OLD = """package a
op Pick(x float32[]) (y float32[]) {
    attr on bool = true
    attr twice bool = false
    y = select(on, select(twice, 2 * x, x), 0)
}
op Plain(x float32[]) (y float32[]) { y = x }
op Lost(x float32[]) (y float32[]) {
    attr by float32 = 1
    y = x * by
}
"""
# Attributes come before, between and after the old ones; one of them would fit the old struct's padding.
NEW = """package a
op Plain(x float32[]) (y float32[]) {
    attr shift float32 = 100
    y = x + shift
}
op Pick[T float32 | float64 = float32](x T[]) (y T[]) {
    attr on bool = true
    attr shift float32 = 10
    attr twice bool = false
    attr more bool = true
    attr steps []int32 = {20, 30}
    y = select(on, select(twice, 2 * x, x), 0) + shift + select(more, T(steps[1]), 0)
}
op Lost(x float32[]) (y float32[]) {
    attr by int32 = 1
    y = x * float32(by)
}
"""
CALLER = r"""
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "a.h"

static float in = 3, out;
static DLTensor x = {&in, {kDLCPU, 0}, 0, {kDLFloat, 32, 1}}, y = {&out, {kDLCPU, 0}, 0, {kDLFloat, 32, 1}};
static opc_error error;

static void show(opc_status status) { status == OPC_OK ? printf("%g\n", out) : puts(error.message); }

int main(void) {
  /* Each struct ends where the memory does. */
  const size_t page = sysconf(_SC_PAGESIZE);
  char* end = (char*)mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
  mprotect(end, page, PROT_NONE);
  a_pick_attributes* pick = (a_pick_attributes*)end - 1;
  *pick = a_pick_defaults();
  show(a_pick_run(NULL, &x, &y, pick, &error));
  *pick = (a_pick_attributes){.twice = true, .on = true};
  show((&a_pick_run)(NULL, &x, &y, pick, &error));
  memset(pick, 0, sizeof *pick);
  show(a_pick_run(NULL, &x, &y, pick, &error));
  opc_tensor_info info;
  printf("%d\n", a_pick_infer(&x, &info, pick, &error) == OPC_OK && info.type == OPC_FLOAT32);

  a_plain_attributes* plain = (a_plain_attributes*)end - 1;
  *plain = a_plain_defaults();
  show(a_plain_run(NULL, &x, &y, plain, &error));
  show(a_lost_run(NULL, &x, &y, &(a_lost_attributes){2}, &error));
  show(a_lost_run(NULL, &x, &y, NULL, &error));
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    for name, text in (("old.op", OLD), ("new.op", NEW), ("caller.c", CALLER)):
        (folder / name).write_text(text)
    opc("gen", "old.op", "-o", "old", cwd=folder)
    opc("build", "new.op", "-o", "new", cwd=folder, env={"CXXFLAGS": "-O0", "OPC_ISA": "portable512"})
    return folder


def test_a_caller_gets_the_defaults_of_attributes_that_it_does_not_know(folder):
    subprocess.run(["cc", "caller.c", "-Iold", "-Lnew", "-la", "-Wl,-rpath,new", "-o", "main"], cwd=folder, check=True)
    assert subprocess.check_output(["./main"], cwd=folder, text=True).splitlines() == [
        *("43", "46", "40", "1", "103"),
        "Lost: the caller was compiled with an attribute by that this library lacks, or has with another type",
        "3",
    ]


@pytest.mark.parametrize("language", [["cc", "-std=c99", "-xc"], ["c++", "-std=c++11", "-xc++"]], ids=["C", "C++"])
def test_the_header_is_clean_beside_one_of_an_earlier_release(folder, language, pytestconfig):
    earlier = pytestconfig.rootpath / "tests" / "released" / "c" / "arrays.h"
    flags = ["-fsyntax-only", "-pedantic", "-Wall", "-Wextra", "-Werror", "-Inew", "-include", earlier, "-"]
    subprocess.run([*language, *flags], input=b'#include "a.h"\n', cwd=folder, check=True)

"""The cache of `opc run` and `opc build`."""

import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import OPC, opc

KERNEL = """#include "a_kernels.h"
#include "the #1 $value.h"
opc::Status a_kernels::get(opc::Call&, opc::Out<int32_t, 0> y, const GetAttributes&) {
  y() = kValue;
  return opc::ok();
}
"""


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    """Notes each time it compiles or links. $VERSION stands for the compiler behind it, and $HOOK runs after that.
    It never optimises, whatever it is asked."""
    path = tmp_path_factory.mktemp("with space") / "c++"
    path.write_text(
        '#!/bin/sh\ncase "$*" in *--version) echo "$VERSION"; exit;; esac\n'
        'echo "$*" >> "$LOG"\n[ -z "$REFUSE" ] || { echo refused; exit 1; }\nc++ "$@" -O0 && eval "$HOOK"\n'
    )
    path.chmod(0o755)
    return path


class Project:
    def __init__(self, folder, compiler):
        self.folder, self.cache = folder, folder / "caché" / "opc" / "kernels"
        self.env = {"XDG_CACHE_HOME": str(folder / "caché"), "CXX": f"'{compiler}' -O0", "LOG": str(folder / "log")}
        self.write(1)

    def write(self, number):
        (self.folder / "a.op").write_text(f"op Get() (y int32[]) {{ y = {number} }}\n")

    def run(self, *args, status=0, **env):
        return opc(
            "run", "a.op", "Get", *args, cwd=self.folder, status=status, env=self.env | {"CXXFLAGS": "-O0"} | env
        )

    def gives(self, number, *args, **env):
        """Returns how many compilers were started."""
        (self.folder / "log").write_text("")
        assert self.run(*args, **env).stdout == f"y int32[] = {number}\n"
        return len((self.folder / "log").read_text().splitlines())

    def build(self, output, *args, **env):
        """Returns the names of the files that were compiled, each with the parts that were chosen of it."""
        (self.folder / "log").write_text("")
        opc("build", "a.op", "-o", output, *args, cwd=self.folder, env=self.env | {"OPC_ISA": "portable512"} | env)
        lines = [line for line in (self.folder / "log").read_text().splitlines() if " -c " in line]
        return sorted(
            " ".join(re.findall(r" -c .*/(\S+) -o ", line) + sorted(re.findall(r"-DOPC_PART_(\S+)", line)))
            for line in lines
        )

    def misses(self, program=OPC, **env):
        """Whether a run needs the compiler."""
        env = os.environ | self.env | {"CXXFLAGS": "-O0", "REFUSE": "1"} | env
        done = subprocess.run([program, "run", "a.op", "Get"], cwd=self.folder, env=env, capture_output=True)
        assert b"refused" in done.stderr or done.stdout == b"y int32[] = 1\n", done.stderr
        return done.returncode != 0


@pytest.fixture(scope="module")
def warm(tmp_path_factory, compiler):
    project = Project(tmp_path_factory.mktemp("warm"), compiler)
    with ThreadPoolExecutor() as pool:  # two runs fill one cache
        assert [done.stdout for done in pool.map(lambda _: project.run(), range(2))] == ["y int32[] = 1\n"] * 2
    return project


@pytest.fixture
def project(tmp_path, compiler, warm):
    project = Project(tmp_path, compiler)
    shutil.copytree(warm.cache, project.cache)
    return project


def test_a_cached_run_starts_no_compiler(project):
    assert project.gives(1) == 0
    assert len(list(project.cache.iterdir())) == 6  # the program, its tables, its op, and three of the runtime


def test_a_changed_op_is_compiled_but_not_the_runtime(project):
    project.write(2)
    assert project.gives(2) == 2  # and linked
    (project.folder / "a.op").write_text("// A comment.\n\nop Get() (y int32[]) {\n    y = 2\n}\n")
    assert project.gives(2) == 0


def test_the_key_covers_the_flags_and_the_compiler(project, compiler):
    assert "-no-such-flag" in project.run(status=2, CXXFLAGS="-no-such-flag").stderr
    assert not project.misses(UNRELATED="1")
    for variable in ("LDFLAGS", "CPATH", "VERSION"):
        assert project.misses(**{variable: "other"})
    before = compiler.stat()
    os.utime(compiler, (0, 0))
    try:
        assert project.misses()
    finally:
        os.utime(compiler, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_the_key_covers_the_version_of_opc(project):
    version = opc("--version").stdout.strip().encode()
    copy = shutil.copy(OPC, project.folder)
    assert not project.misses(copy)
    with open(copy, "wb") as file:
        file.write(OPC.read_bytes().replace(version, version[:-1] + b"x"))
    assert project.misses(copy)


def test_the_key_covers_files_that_the_flags_name(project):
    flags = project.folder / "flags"
    flags.write_text("-DFLAG")
    project.gives(1, CXXFLAGS="@flags")
    assert not project.misses(CXXFLAGS="@flags")
    flags.write_text("-DOTHER_FLAG")
    assert project.misses(CXXFLAGS="@flags")


def test_a_damaged_entry_is_rebuilt(project):
    for entry, damage in zip(
        project.cache.iterdir(), [lambda b: b"", lambda b: b[:-99], lambda b: b"x" + b[1:]] * 2, strict=True
    ):
        entry.write_bytes(damage(entry.read_bytes()))
    assert project.gives(1) == 6


def test_a_folder_in_place_of_an_entry_is_replaced(project):
    for entry in list(project.cache.iterdir()):
        entry.unlink()
        (entry / "inner").mkdir(parents=True)
    assert [project.gives(1), project.gives(1)] == [6, 0]


def test_old_entries_are_cleared_away(project):
    project.write(3)
    for name, hours in [("older", 2), ("newer", 1)]:
        with open(project.cache / name, "wb") as file:
            file.truncate(200 << 20)
        os.utime(project.cache / name, (time.time() - hours * 3600,) * 2)
    project.gives(3)
    assert [(project.cache / name).exists() for name in ("older", "newer")] == [False, True]


def test_it_follows_the_headers_of_hand_written_kernels(project):
    (project.folder / "a.op").write_text("op Get() (y int32[])\n")
    (project.folder / "k.cc").write_text(KERNEL)
    (project.folder / "the #1 $value.h").write_text("constexpr int kValue = 4;\n")
    edit = """case "$*" in *_dispatch.cc*) echo 'constexpr int kValue = 5;' > 'the #1 $value.h';; esac"""
    project.gives(4, "--kernels", "k.cc", HOOK=edit)  # saved just after the compiler read it
    assert project.gives(5, "--kernels", "k.cc") > 0
    assert project.gives(5, "--kernels", "k.cc") == 0
    (project.folder / "the #1 $value.h").write_text("constexpr int kValue = 6;\n")
    assert project.gives(6, "--kernels", "k.cc") > 0


LINKED = """#include "a_kernels.h"
#include <value.h>
extern "C" int value();
opc::Status a_kernels::get(opc::Call&, opc::Out<int32_t, 0> y, const GetAttributes&) {
  y() = kValue + value();
  return opc::ok();
}
"""


def replace_quietly(path, write):
    """Keeps the file's time, as `cp -p` and package managers do."""
    path.parent.mkdir(exist_ok=True)
    write(path)
    os.utime(path, (1e9, 1e9))


def write_header(path, number):
    replace_quietly(path, lambda path: path.write_text(f"constexpr int kValue = {number};\n"))


def write_code(path, number):
    """An object, an archive or a shared library, by the suffix."""

    def write(path):
        output, kind = (path, "-shared") if path.suffix == ".so" else (path.with_suffix(".o"), "-c")
        source = f"int value(void) {{ return {number}; }}".encode()
        subprocess.run(["cc", "-fPIC", kind, "-xc", "-", "-o", output], input=source, check=True)
        if path.suffix == ".a":
            subprocess.run(["ar", "rcs", path, output], check=True)

    replace_quietly(path, write)


def test_it_follows_what_the_flags_lead_to(project):
    folder = project.folder
    (folder / "a.op").write_text("op Get() (y int32[])\n")
    (folder / "k.cc").write_text(LINKED)
    (folder / "outer").write_text("-Learly '-Lmy libs' @inner")
    (folder / "inner").write_text("-lvalue -Wl,-rpath," + str(folder / "early"))
    write_header(folder / "system" / "value.h", 10)
    write_code(folder / "my libs" / "libvalue.a", 1)

    def gives(number):
        return project.gives(number, "--kernels", "k.cc", CXXFLAGS="-O0 -Ifirst -isystem system", LDFLAGS="@outer")

    assert gives(11) > 0 and gives(11) == 0
    write_code(folder / "my libs" / "libvalue.a", 2)
    gives(12)
    write_header(folder / "system" / "value.h", 20)
    gives(22)
    write_header(folder / "first" / "value.h", 30)  # a new file hides the one that was read
    gives(32)
    write_code(folder / "early" / "libvalue.so", 3)
    gives(33)
    write_code(folder / "value.o", 4)
    subprocess.run(["ar", "rcsT", "thin.a", "value.o"], cwd=folder, check=True)
    (folder / "script").write_text("INPUT(thin.a)")
    (folder / "inner").write_text("-Wl,script")
    gives(34)
    write_code(folder / "value.o", 5)  # no flag names it, and the archive stays as it is
    assert gives(35) > 0 and gives(35) == 0


def test_a_relative_folder_is_that_of_each_run(project):
    (project.folder / "a.op").write_text("op Get() (y int32[])\n")
    (project.folder / "k.cc").write_text(LINKED.replace(" + value()", ""))
    for number in (1, 2):
        write_header(project.folder / str(number) / "value.h", number)
    for number in (1, 2):
        arguments = (project.folder / "a.op", "Get", "--kernels", project.folder / "k.cc")
        done = opc("run", *arguments, cwd=project.folder / str(number), env=project.env | {"CXXFLAGS": "-O0 -I."})
        assert done.stdout == f"y int32[] = {number}\n"


def test_the_depfile_lists_what_the_flags_name(project):
    write_code(project.folder / "libs" / "libvalue.a", 1)
    (project.folder / "flags").write_text("-L libs -lvalue")
    project.build("out", "--depfile", "d", LDFLAGS="@flags")
    listed = (project.folder / "d").read_text().replace("\\\n", "").split()[1:]
    assert listed == [str(project.folder / name) for name in ("a.op", "flags", "libs/libvalue.a")]


def test_it_is_private(project, warm):
    assert warm.cache.stat().st_mode & 0o777 == 0o700
    project.cache.chmod(0o777)
    assert project.misses()
    done = project.run()
    assert done.stdout == "y int32[] = 1\n"
    assert re.fullmatch("opc: going on without the cache in .*: other users can write to it.*\n", done.stderr)


def test_builds_share_their_objects_and_give_the_same_bytes(project):
    units = ["a.cc", "a_launch.cc op_Get", "call.cc call", "call.cc execute"]
    assert project.build("one") == units
    assert project.build("two") == []
    assert project.build("three", XDG_CACHE_HOME=str(project.folder / "a.op")) == units
    assert len({(project.folder / name / "liba.so").read_bytes() for name in ("one", "two", "three")}) == 1
    binding = project.build("python", "--for", "numpy", "--python", sys.executable)
    assert binding and not set(binding) & set(units)
    assert project.build("python2", "--for", "numpy", "--python", sys.executable) == []


OPS = """op Add(x int32[...]) (y int32[...]) { y = x + 1 }

op Pick(x int32[N], i int32[]) (y int32[]) {
    require N > 1, "too few"
    y = x[i]
}
"""


def test_a_build_compiles_only_the_op_that_changed(project, compiler):
    def build(source, folder="out", **env):
        (project.folder / "a.op").write_text(source)
        return project.build(folder, CXX=f"'{compiler}'", **env)

    assert [unit for unit in build(OPS) if "launch" in unit] == ["a_launch.cc op_Add", "a_launch.cc op_Pick"]
    moved = "\n\n" + OPS.replace("    y = x[i]", "    // A comment.\n    y = x[i]")
    assert build(moved) == []
    assert "// a.op:8" in (project.folder / "out" / "a_loops.inc").read_text()
    assert build(moved.replace("x + 1", "x + 2")) == ["a_launch.cc op_Add"]
    assert build(moved.replace("too few", "// too few")) == ["a_launch.cc op_Pick"]
    more = "op Sums(x int32[N]) (y int32[N]) { y = cumsum(x) }\n" + OPS.replace("x + 1", "x + 2")
    # The first scan also brings the runtime's parts for long rows.
    assert build(more) == ["a.cc", "a_launch.cc op_Sums", "call.cc order", "call.cc pieces"]
    build(more, "cold", XDG_CACHE_HOME=str(project.folder / "empty"))
    assert (project.folder / "out" / "liba.so").read_bytes() == (project.folder / "cold" / "liba.so").read_bytes()


def test_a_failed_build_keeps_what_it_compiled(project):
    (project.folder / "a.op").write_text("op Other() (y int32[]) { y = 2 }\n")
    env = project.env | {"CXXFLAGS": "-O0", "OPC_ISA": "portable512", "HOOK": 'case "$*" in */a.cc*) false;; esac'}
    opc("build", "a.op", "-o", "out", cwd=project.folder, env=env, status=2)
    assert project.build("out", CXXFLAGS="-O0") == ["a.cc"]


def test_an_object_that_names_its_folder_serves_only_that(project):
    assert [len(project.build(name, CXXFLAGS="-g1 -gz")) for name in ("first", "first", "second")] == [4, 0, 4]
    assert b"first" not in (project.folder / "second" / "liba.so").read_bytes()
    (project.folder / "a.op").write_text("op Get() (y int32[]) {\n    y = 1\n}\n")  # debug information has lines
    assert project.build("second", CXXFLAGS="-g1 -gz") == ["a_launch.cc op_Get"]


def test_an_object_is_not_kept_if_its_source_was_replaced_meanwhile(project):
    project.build("out", HOOK="echo >> out/a.cc")
    assert project.build("out") == ["a.cc"]


@pytest.mark.slow
def test_an_environment_with_only_a_home(project):
    done = subprocess.run(
        [OPC, "run", "a.op", "Get"], cwd=project.folder, env={"HOME": project.folder}, capture_output=True
    )
    assert done.stdout == b"y int32[] = 1\n", done.stderr
    assert any((project.folder / ".cache" / "opc" / "kernels").iterdir())

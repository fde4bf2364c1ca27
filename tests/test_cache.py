"""The cache of `opc run`."""

import os
import shutil
import subprocess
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
    """Notes each time it is started, and with $KILL set kills opc instead of linking."""
    path = tmp_path_factory.mktemp("with space") / "c++"
    path.write_text(
        '#!/bin/sh\necho "$*" >> "$LOG"\n'
        'case "$*" in *" -c "*) ;; *) [ -z "$KILL" ] || { kill -9 $PPID; exit 1; } ;; esac\nexec c++ "$@"\n'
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
    assert len(list(project.cache.iterdir())) == 3  # the program, and two objects of the runtime


def test_a_changed_op_is_compiled_but_not_the_runtime(project):
    project.write(2)
    assert project.gives(2) == 3


def test_the_key_covers_the_flags_and_the_compiler(project, compiler):
    assert "-no-such-flag" in project.run(status=2, CXXFLAGS="-no-such-flag").stderr
    before = compiler.stat()
    os.utime(compiler, (0, 0))
    try:
        project.run(status=-9, KILL="1")
    finally:
        os.utime(compiler, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_damaged_entry_is_rebuilt(project):
    for entry, damage in zip(
        project.cache.iterdir(), [lambda b: b"", lambda b: b[:-99], lambda b: b"x" + b[1:]], strict=True
    ):
        entry.write_bytes(damage(entry.read_bytes()))
    assert project.gives(1) == 5


def test_a_killed_build_and_old_entries_are_cleared_away(project):
    project.write(3)
    project.run(status=-9, KILL="1")
    (litter,) = project.cache.glob("opc-work-*")
    os.utime(litter, (0, 0))
    for name, hours in [("older", 2), ("newer", 1)]:
        with open(project.cache / name, "wb") as file:
            file.truncate(200 << 20)
        os.utime(project.cache / name, (time.time() - hours * 3600,) * 2)
    project.gives(3)
    assert [path.exists() for path in (litter, project.cache / "older", project.cache / "newer")] == [
        False,
        False,
        True,
    ]


def test_it_follows_the_headers_of_hand_written_kernels(project):
    (project.folder / "a.op").write_text("op Get() (y int32[])\n")
    (project.folder / "k.cc").write_text(KERNEL)
    for number in (4, 5):
        (project.folder / "the #1 $value.h").write_text(f"constexpr int kValue = {number};\n")
        assert project.gives(number, "--kernels", "k.cc") > 0
        assert project.gives(number, "--kernels", "k.cc") == 0


def test_it_is_private(project, warm):
    assert warm.cache.stat().st_mode & 0o777 == 0o700
    project.cache.chmod(0o777)
    assert "other users can write to it" in project.run(status=2).stderr
    assert "cannot keep kernels in" in project.run(status=2, XDG_CACHE_HOME=str(project.folder / "a.op")).stderr


@pytest.mark.slow
def test_an_environment_with_only_a_home(project):
    if not os.path.exists("/usr/bin/c++"):
        pytest.skip("the system has no compiler of its own")
    done = subprocess.run(
        [OPC, "run", "a.op", "Get"], cwd=project.folder, env={"HOME": project.folder}, capture_output=True
    )
    assert done.stdout == b"y int32[] = 1\n", done.stderr
    assert any((project.folder / ".cache" / "opc" / "kernels").iterdir())

"""How many threads a call takes, under control groups and the variables that cap them."""

import subprocess

import pytest

from support import ROOT

V1 = "37 36 0:33 {} /sys/fs/cgroup/cpu,cpuacct rw,relatime shared:9 - cgroup cgroup rw,cpu,cpuacct\n"
V2 = "46 36 0:42 {} /sys/fs/cgroup rw,relatime - cgroup2 cgroup2 rw,nsdelegate\n"
CPUSET = "39 36 0:35 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"


def v1(group, quota, controller="cpu,cpuacct"):
    return {f"{controller}{group}/cpu.cfs_quota_us": quota, f"{controller}{group}/cpu.cfs_period_us": 100000}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("threads") / "count"
    flags = ["-std=c++17", "-pthread", "-iquote", ROOT, "-Wl,--wrap=fopen,--wrap=sched_getaffinity"]
    subprocess.run(["c++", *flags, ROOT / "tests" / "kernels" / "thread_count.cc", "-o", path], check=True)
    return path


@pytest.mark.parametrize(
    ("groups", "mounts", "files", "threads"),
    [
        ("0::/", V2.format("/"), {"cpu.max": "300000 100000"}, 3),
        ("0::/", V2.format("/"), {"cpu.max": "150000 100000"}, 2),
        ("0::/", V2.format("/"), {"cpu.max": "1000 100000"}, 1),
        ("0::/", V2.format("/"), {"cpu.max": "max 100000"}, 16),
        ("0::/", V2.format("/"), {"cpu.max": "9900000 100000"}, 16),
        ("0::/", V2.format("/"), {"cpu.max": "5 0"}, 16),
        ("0::/a/b:c", V2.format("/"), {"a/cpu.max": "20000 10000", "a/b:c/cpu.max": "max 100000"}, 2),
        ("0::/a/b", V2.format("/"), {"a/cpu.max": "900000 100000", "a/b/cpu.max": "400000 100000"}, 4),
        ("0::/ab", V2.format("/"), {"a/cpu.max": "100000 100000"}, 16),
        ("0::/ab", V2.format("/a"), {"cpu.max": "100000 100000"}, 16),
        ("0::/a b/c", V2.format("/a\\040b"), {"c/cpu.max": "500000 100000"}, 5),
        ("4:cpu,cpuacct:/a\n0::/", V1.format("/") + V2.format("/"), v1("/a", 600000) | v1("", -1), 6),
        ("4:cpu,cpuacct:/docker/1f", V1.format("/docker/1f"), v1("", 250000), 3),
        ("4:cpu,cpuacct:/", V1.format("/"), v1("", -1), 16),
        ("5:cpuset:/a\n4:cpu,cpuacct:/", CPUSET + V1.format("/"), v1("/a", 1000) | v1("", 1000, "cpuset"), 16),
        ("junk\n0::/", "junk - cgroup2 \n", {}, 16),
    ],
)
def test_the_pool_keeps_to_the_quota(program, tmp_path, groups, mounts, files, threads):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups, "proc/self/mountinfo": mounts.strip("\n")}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert subprocess.check_output([program], cwd=tmp_path, env={}, text=True) == f"{threads} 8\n"


@pytest.mark.parametrize(
    ("omp", "own", "counts"),
    [
        ("3", "", "3 8"),
        (" 4,2", "", "4 8"),
        ("99", "", "16 8"),
        ("0", "", "16 8"),
        ("-2", "", "16 8"),
        ("2x", "", "16 8"),
        ("1", "5", "5 5"),
        ("1", "0", "16 8"),
        ("2", "many", "2 8"),
    ],
)
def test_omp_num_threads_caps_the_pool_unless_opc_num_threads_is_set(program, tmp_path, omp, own, counts):
    env = {"OMP_NUM_THREADS": omp, "OPC_NUM_THREADS": own}
    assert subprocess.check_output([program], cwd=tmp_path, env=env, text=True) == f"{counts}\n"

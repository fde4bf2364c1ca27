"""The fuzz targets of an ordinary build replay their seeds, so that `./dev fuzz` starts from inputs that pass."""

import subprocess
import sys

import pytest

from support import OPC, ROOT

sys.path.append(str(ROOT / "fuzz"))
from seeds import TARGETS, write_seeds  # noqa: E402


def test_each_target_has_seeds_and_a_dictionary():
    assert {path.stem for path in ROOT.glob("fuzz/targets/*.cc")} == set(TARGETS)
    assert {path.stem for path in ROOT.glob("fuzz/dictionaries/*.dict")} == set(TARGETS)


@pytest.mark.parametrize("target", TARGETS)
def test_seeds_keep_the_promises(tmp_path, target):
    seeds = write_seeds(target, tmp_path)[:100]  # they are in the order of their hashes
    done = subprocess.run([OPC.parent / "fuzz" / f"fuzz_{target}", *seeds], capture_output=True)
    log = done.stderr.decode(errors="replace")
    assert done.returncode == 0, log[log.rfind(str(tmp_path)) :]
    assert seeds and log.splitlines() == list(map(str, seeds))

"""Runs `auditwheel repair`, which adds the libraries that a wheel lacks and tags it.
usage: repair_wheel.py WHEEL FOLDER

auditwheel takes any libstdc++ for the system's. A conda build brings its own, and would be tagged for far later systems
than it needs. So the versions of symbols count here only for libraries outside the wheel.
"""

import sys
from pathlib import PurePath
from typing import Any
from zipfile import ZipFile

from auditwheel.main import main
from auditwheel.policy import WheelPolicies


def repair(wheel: str, folder: str) -> Any:
    with ZipFile(wheel) as archive:
        bundled = {PurePath(name).name for name in archive.namelist()}
    policy_for = WheelPolicies.versioned_symbols_policy

    def policy_for_the_rest(policies: Any, versions: dict[str, set[str]]) -> Any:
        return policy_for(policies, {library: each for library, each in versions.items() if library not in bundled})

    WheelPolicies.versioned_symbols_policy = policy_for_the_rest
    # conda-forge's start-up code for glibc 2.34 is marked as needing x86-64-v2, for which there is no tag.
    sys.argv = ["auditwheel", "repair", "--disable-isa-ext-check", "--wheel-dir", folder, "--", wheel]
    return main()


if __name__ == "__main__":
    sys.exit(repair(*sys.argv[1:]))

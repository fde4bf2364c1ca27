"""Runs the fuzz targets of build-fuzz/, one after another. `./dev fuzz` builds them and calls this."""

import argparse
import os
import subprocess
import sys

from seeds import MOST_BYTES, ROOT, TARGETS, write_seeds

BUILD = ROOT / "build-fuzz"


def command(target: str, seconds: int) -> list[str]:
    work = BUILD / "runs" / target
    write_seeds(target, work / "seeds")
    (work / "corpus").mkdir(exist_ok=True)
    return [
        f"{BUILD}/fuzz/fuzz_{target}",
        f"-dict={ROOT}/fuzz/dictionaries/{target}.dict",
        f"-artifact_prefix={work}/",
        f"-max_len={MOST_BYTES}",
        f"-max_total_time={seconds}",
        "-timeout=60",
        "-entropic_scale_per_exec_time=1",
        "-print_funcs=0",
        "-print_final_stats=1",
        f"{work}/corpus",
        f"{work}/seeds",
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description="Looks for inputs that opc mishandles.")
    parser.add_argument("target", nargs="?", choices=[*TARGETS, "all"], default="all")
    parser.add_argument("seconds", nargs="?", type=int, default=60, help="for each target")
    arguments = parser.parse_args()
    # Noting where each block was allocated takes much of the time. Repeating a finding shows it.
    os.environ.setdefault("ASAN_OPTIONS", "malloc_context_size=0")
    os.environ.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
    for target in TARGETS if arguments.target == "all" else [arguments.target]:
        if subprocess.run(command(target, arguments.seconds), check=False).returncode != 0:
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

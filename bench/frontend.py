"""`opc check` beside go/parser and go/types, on one file of constants.

Run it from the project's root: ./dev in go python bench/frontend.py
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import constants

LINES = 100_000
ROUNDS = 5


def run(command: list[str | Path]) -> tuple[float, float]:
    """Wall seconds and peak MiB. GNU time starts the command, because a child of Python inherits Python's peak."""
    start = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", *command], stderr=subprocess.PIPE, text=True)
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr}")
    return seconds, int(done.stderr.split()[-1]) / 1024


def write(path: Path, lines: int) -> Path:
    path.write_text("\n".join(constants.lines(lines)) + "\n")
    return path


def measure() -> dict[str, float]:
    """The best of some rounds in which the contenders take turns. `growth` is opc's time for ten times the input."""
    opc = os.environ.get("OPC", "build/opc")
    with tempfile.TemporaryDirectory(prefix="opc-bench-") as name:
        folder = Path(name)
        subprocess.run(["go", "build", "-o", folder / "gocheck", Path(__file__).with_name("gocheck.go")], check=True)
        big, huge = write(folder / "big.op", LINES), write(folder / "huge.op", 10 * LINES)
        commands: list[list[str | Path]] = [[opc, "check", big], [folder / "gocheck", big], [opc, "check", huge]]
        rounds = [[run(command) for command in commands] for _ in range(ROUNDS)]
    ours, go, tenfold = (min(runs) for runs in zip(*rounds, strict=True))
    return {
        "opc_seconds": ours[0],
        "go_seconds": go[0],
        "opc_mib": ours[1],
        "go_mib": go[1],
        "growth": tenfold[0] / ours[0],
    }


def main() -> None:
    figures = measure()
    print(f"| {LINES:,} lines | seconds | peak MiB |\n|---|---|---|")
    for key, label in (("opc", "`opc check`"), ("go", "go/parser and go/types")):
        print(f"| {label} | {figures[f'{key}_seconds']:.2f} | {figures[f'{key}_mib']:.0f} |")
    print(f"\nTen times the input takes opc {figures['growth']:.1f} times as long.")


if __name__ == "__main__":
    main()

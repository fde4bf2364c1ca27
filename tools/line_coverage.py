"""Prints the line coverage of each folder, from the counts that the programs of a `coverage` build have left.

usage: line_coverage.py BUILD_FOLDER
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def lines_run(build: Path) -> dict[tuple[Path, int], bool]:
    """Whether each line of the layers has run, in any object or instantiation that holds it."""
    lines: dict[tuple[Path, int], bool] = {}
    for notes in build.rglob("*.gcno"):
        # An object that no program ran has no counts, and gcov takes them for zero.
        done = subprocess.run(["gcov", "--json-format", "--stdout", notes], capture_output=True, check=True)
        for file in json.loads(done.stdout)["files"]:
            path = (build / file["file"]).resolve()
            if not path.is_relative_to(ROOT) or path.is_relative_to(build) or path.is_relative_to(ROOT / "tests"):
                continue
            for line in file["lines"]:
                place = path, line["line_number"]
                lines[place] = lines.get(place, False) or line["count"] > 0
    return lines


def main(build: Path) -> None:
    lines: Counter[str] = Counter()
    run: Counter[str] = Counter()
    for (path, _), has_run in lines_run(build).items():
        folder = path.relative_to(ROOT).parts[0] + "/"
        lines[folder] += 1
        run[folder] += has_run
    if not run.total():
        sys.exit(f"line_coverage: nothing in {build} has run")
    print(f"{'folder':<14}{'lines':>7}{'run':>7}")
    for name, count, covered in [*((f, lines[f], run[f]) for f in sorted(lines)), ("all", lines.total(), run.total())]:
        print(f"{name:<14}{count:>7}{covered:>7}{covered / count:>8.1%}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())

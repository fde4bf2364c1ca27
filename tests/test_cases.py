"""Each file under cases/ gives the messages that it marks, and no others. Files in a `support` folder are imported."""

import pytest
from markers import check_markers

from support import ROOT

FOLDER = ROOT / "tests" / "cases"
CASES = sorted(path.relative_to(FOLDER) for path in FOLDER.rglob("*") if path.is_file())


@pytest.mark.parametrize("case", [case for case in CASES if "support" not in case.parts[:-1]], ids=str)
def test_case(case):
    check_markers(FOLDER / case)

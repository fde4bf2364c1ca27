"""Every code has an example that gives it, a source file that reports it, and a place in the manual."""

import json
import re

import pytest
from pages import run_page

from support import ROOT, assert_snapshot, opc

ENTRIES = sorted((ROOT / "diagnostics" / "catalogue").glob("*/*.md"))
CODES = sorted(entry.stem for entry in ENTRIES)


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: f"{entry.parent.name}/{entry.stem}")
def test_example_gives_its_code(entry, tmp_path):
    assert entry.stem in run_page(entry, tmp_path), "the entry has no example that gives its code"


def test_codes_are_well_formed_and_distinct():
    assert [code for code in CODES if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", code)] == []
    assert [code for code in CODES if CODES.count(code) > 1] == []


def test_every_code_is_reported_somewhere():
    layers = [file.parent for file in ROOT.glob("*/CMakeLists.txt") if file.parent.name != "tests"]
    sources = [path for layer in layers for pattern in ("*.cc", "*.h") for path in layer.rglob(pattern)]
    used = {name.lower() for path in sources for name in re.findall(r"\bcode::k(\w+)", path.read_text("utf-8"))}
    assert [code for code in CODES if code.replace("-", "") not in used] == []


def test_explain_lists_every_code():
    assert [line.split()[0] for line in opc("explain").stdout.splitlines()] == CODES
    assert [entry["code"] for entry in json.loads(opc("explain", "--format", "json").stdout)["codes"]] == CODES


def test_explain_prints_an_entry():
    text = (ROOT / "diagnostics" / "catalogue" / "source" / "limit-exceeded.md").read_text("utf-8")
    assert opc("explain", "limit-exceeded").stdout == text.replace("error:", "error[limit-exceeded]:", 1)


def test_the_manual_is_fresh():
    assert_snapshot(ROOT / "docs" / "diagnostics.md", opc("explain", "--markdown").stdout)

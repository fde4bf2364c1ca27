"""The examples of the README and the manual run as shown (see pages.py), and their links lead somewhere."""

import re

import pytest
from pages import FENCE, fences_in, run_page

from support import ROOT

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
# The catalogue's tests run the first, and those of tests/frameworks/ the second.
RUN_ELSEWHERE = [ROOT / "docs" / "diagnostics.md", *ROOT.glob("docs/frameworks/**/*.md")]
SLOW_COMMAND = re.compile(r"^\$ .*\bopc (build|test|run .*--target)\b", re.MULTILINE)


def name_of(page):
    return str(page.relative_to(ROOT))


def with_marks(page):
    slow = any(SLOW_COMMAND.search(fence.text) for fence in fences_in(page.read_text("utf-8")))
    return pytest.param(page, id=name_of(page), marks=[pytest.mark.slow] if slow else [])


@pytest.mark.parametrize("page", [with_marks(page) for page in PAGES if page not in RUN_ELSEWHERE])
def test_examples(page, tmp_path):
    run_page(page, tmp_path)


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_architecture_has_every_layer_in_order_and_names_real_files():
    text = prose(ROOT / "docs" / "architecture.md")
    layers = re.search(r"foreach\(layer ([^)]*)", (ROOT / "CMakeLists.txt").read_text())[1].split()
    assert re.findall(r"^\| `(\w+)/` \|", text, re.MULTILINE) == layers
    assert [path for path in re.findall(r"`(\w+/[\w./-]*)`", text) if not (ROOT / path).exists()] == []

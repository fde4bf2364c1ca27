"""The harnesses for markers and pages notice what they should."""

import pytest
from markers import Marker, disagreements, markers_in
from pages import run_page, shows


def test_markers_are_read():
    text = 'a\nb  // error: one "x, y" "say \\"z\\"", two, warning: three\r\nc  # warning: four\n'
    assert markers_in(text) == [
        Marker(2, "error", "one", ["x, y", 'say "z"']),
        Marker(2, "error", "two", []),
        Marker(2, "warning", "three", []),
        Marker(3, "warning", "four", []),
    ]
    with pytest.raises(AssertionError, match="cannot read the marker"):
        markers_in("// error: one and more")


@pytest.mark.parametrize(
    "text, problems",
    [
        ('// error: one "too big" "int8"', []),
        ("", ["unexpected"]),
        ("// error: one, one", ["missing"]),
        ("// warning: one", ["missing", "unexpected"]),
        ("\n// error: one", ["missing", "unexpected"]),
        ('// error: one "too small"', ["one"]),
    ],
)
def test_markers_are_compared(text, problems):
    found = dict(
        line=1, severity="error", code="one", message="too big", label="", related=[], notes=["int8"], helps=[]
    )
    assert [problem.split()[1] for problem in disagreements(markers_in(text), [found])] == problems


def test_ellipsis_stands_for_whole_lines():
    assert shows("a\n...\nd\n", "a  \nb\nc\nd\n")
    assert shows("a\n...\n", "a\n")
    assert not shows("a\n...\nd\n", "a\nbd\n")
    assert not shows("", "a\n")


def run_markdown(text, folder):
    (folder / "page.md").write_text(text)
    (folder / "scratch").mkdir()
    return run_page(folder / "page.md", folder / "scratch")


def test_a_page_runs_in_order(tmp_path):
    page = [
        "```text file=in/a.txt\nhello\n```",
        "```python\nword = open('in/a.txt').read().strip()\n```",
        "```python\nprint(word)\nopen('b.txt', 'w').write(word[:2])\n```",
        "```text output\nhello\n```",
        "```pycon\n>>> len(word)\n5\n```",
        "```python fragment\nnot Python at all\n```",
        "```console\n$ ./dev test\n$ cat \\\n  b.txt\nhe\n```",
        "```console\n$ opc chek\nopc: unknown command `chek`; did you mean `check`?\n$ echo $?\n2\n```",
    ]
    run_markdown("\n\n".join(page), tmp_path)
    assert (tmp_path / "scratch" / "b.txt").read_text() == "he"


@pytest.mark.parametrize(
    "text",
    [
        "```console\n$ opc --version\nopc 0\n```",
        "```console\n$ opc no-such-command\n...\n```",
        "```python\nassert 1 == 2\n```",
        "```python\nimport os; os._exit(3)\n```",
        "```python\nprint(1)\n```\n```text output\n2\n```",
        "```pycon\n>>> 1 + 1\n3\n```",
        "```op\nconst a uint8 = 256\n```",
        "```op file=a.op\nconst a uint8 = 256\n```",
        "- in a list\n  ```op\n  const a = 1  // error: constant-overflow\n  ```",
    ],
)
def test_a_wrong_example_fails(text, tmp_path):
    with pytest.raises(AssertionError, match=r"page\.md:\d+"):
        run_markdown(text, tmp_path)

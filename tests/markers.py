"""Holds `opc check` to the messages that a file's comments mark.

    const a uint8 = 256  // error: constant-overflow "256" "uint8", other-code

A marker starts with `error:`, `warning:` or `note:`, after `//` or `#`. It lists the codes of its line, each with words
that the message, captions, notes or helps must contain. A first line `// opc: --target all` adds flags.
"""

import json
import re
import shlex
from typing import NamedTuple

from support import opc

SEVERITY = r"(error|warning|note):"
QUOTED = r'"((?:[^"\\]|\\.)*)"'
COMMENT = r"(?://|#)\s*"
MARKER_START = re.compile(COMMENT + SEVERITY)
ITEM = re.compile(rf"(?:,\s*|{COMMENT})(?:{SEVERITY}\s*)?([a-z][a-z0-9-]*)((?:\s*{QUOTED})*)\s*")
FLAGS = re.compile(COMMENT + r"opc:\s*(-.*)")


class Marker(NamedTuple):
    line: int
    severity: str
    code: str
    words: list


def markers_in(text):
    markers = []
    for number, line in enumerate(text.split("\n"), 1):
        start = MARKER_START.search(line)
        at, severity = start.start() if start else len(line), None
        while at < len(line):
            item = ITEM.match(line, at)
            assert item, f"line {number}: cannot read the marker at {line[at:]!r}"
            severity = item[1] or severity
            words = [re.sub(r'\\(["\\])', r"\1", word) for word in re.findall(QUOTED, item[3])]
            markers.append(Marker(number, severity, item[2], words))
            at = item.end()
    return markers


def wording(diagnostic):
    """All that it says. The source line is left out, since the marker on it holds the very words sought."""
    related = [label["message"] for label in diagnostic["related"]]
    notes = [f"{kind}: {text}" for kind in ("note", "help") for text in diagnostic[kind + "s"]]
    return "\n".join([diagnostic["message"], diagnostic["label"], *related, *notes])


def disagreements(markers, diagnostics):
    """Pair the markers of one file with its diagnostics, and describe what is left over."""
    left = list(diagnostics)
    problems = []
    for marker in sorted(markers, key=lambda marker: -len(marker.words)):
        alike = [d for d in left if (d["line"], d["severity"], d["code"]) == marker[:3]]
        saying = [d for d in alike if all(word in wording(d) for word in marker.words)]
        if not alike:
            problems.append(f"{marker.line}: missing {marker.severity}[{marker.code}]")
            continue
        if not saying:
            problems.append(f"{marker.line}: {marker.code} should say {marker.words}, but says {wording(alike[0])!r}")
        left.remove((saying or alike)[0])
    return problems + [f"{d['line']}: unexpected {d['severity']}[{d['code']}]: {wording(d)!r}" for d in left]


def read(path):
    return path.read_bytes().decode("utf-8-sig", errors="replace")


def check_markers(path):
    """Check the file, and return the codes reported. The markers of another file count once it has a diagnostic."""
    flags = FLAGS.match(read(path))
    arguments = [path.name, *shlex.split(flags[1] if flags else ""), "--format", "json"]
    done = opc("check", *arguments, status=None, cwd=path.parent)
    assert done.returncode in (0, 1), f"exit {done.returncode}\n{done.stderr}"
    found = json.loads(done.stdout)["diagnostics"]
    assert done.returncode == any(d["severity"] == "error" for d in found)

    by_file = {path.resolve(): []}
    for diagnostic in found:
        by_file.setdefault((path.parent / (diagnostic["file"] or path.name)).resolve(), []).append(diagnostic)
    problems = [
        f"{file.name}:{problem}"
        for file, diagnostics in by_file.items()
        for problem in disagreements(markers_in(read(file)), diagnostics)
    ]
    assert not problems, "\n".join(problems)
    return {diagnostic["code"] for diagnostic in found}

"""Runs the examples of a Markdown page, in order, in one scratch folder that holds a copy of examples/.

| first line of the fence | what happens |
|---|---|
| `op`, `pbtxt`, `schemas`, `cc` | checked against its markers (see markers.py) |
| anything with `file=NAME` | written; also checked if it has markers, or if no other fence names it |
| `console` | each `$ command` of RUNNABLE is run, and its output compared; a line `...` matches any lines |
| `python` | run; a page has one interpreter, so names carry over |
| anything with `output` | compared with what the `python` fence before it printed |
| `pycon` | run as a doctest in that interpreter |
| anything with `fragment`, or another language | nothing |

A page with `--device cuda` in a command runs under the stand-in for the CUDA driver.
"""

import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest
import simulated
from markers import check_markers, markers_in

from support import OPC, ROOT

CHECKED = ("op", "pbtxt", "schemas", "cc")
# Commands that install or build opc itself are not among them.
RUNNABLE = re.compile(
    r"(\w+=\S* +)*(opc|python3?|g?cc|[cg]\+\+|cat|diff|echo|grep|head|ls|sed|tail|\./(?!dev\b)\S+)(\s|$)"
)
FENCE = re.compile(r"^( *)(`{3,})([^`\n]*)\n(.*?)^\1\2 *$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)


class Fence(NamedTuple):
    line: int
    language: str
    words: list
    text: str

    @property
    def file(self):
        return next((word.removeprefix("file=") for word in self.words if word.startswith("file=")), None)


def fences_in(markdown):
    fences = []
    for match in FENCE.finditer(markdown):
        language, *words = match[3].split() or [""]
        text = textwrap.dedent(match[4]) if match[1] else match[4]
        fences.append(Fence(markdown.count("\n", 0, match.start()) + 1, language, words, text))
    return [fence for fence in fences if "fragment" not in fence.words]


def shows(shown, output):
    """Whether `shown` is `output`, but for blanks at the ends of lines and for what a line `...` stands for."""

    def lines(text):
        return [line.rstrip() + "\n" for line in text.rstrip().splitlines()]

    pattern = "".join(r"(?:.*\n)*" if line.strip() == "..." else re.escape(line) for line in lines(shown))
    return re.fullmatch(pattern, "".join(lines(output))) is not None


def assert_shows(shown, output, what):
    assert shows(shown, output), f"{what}\n--- the page shows\n{shown}--- but the output is\n{output}"


class Reader(ExitStack):
    """Does what a reader of the page would."""

    def __init__(self, folder, python, opc, environment):
        super().__init__()
        self.folder = folder
        self.python = python
        self.interpreter = None
        self.printed = ""
        self.status = 0
        self.codes = set()
        if (ROOT / "examples").exists():
            shutil.copytree(ROOT / "examples", folder / "examples")
        programs = folder / ".programs"
        programs.mkdir()
        for name, program in {"opc": opc, "python": python, "python3": python}.items():
            (programs / name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(program))} "$@"\n')
            (programs / name).chmod(0o755)
        self.environment = environment | {"PATH": f"{programs}{os.pathsep}{environment['PATH']}"}

    def write(self, fence):
        path = self.folder / (fence.file or f"example.{fence.language}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(fence.text, encoding="utf-8")
        return path

    def run_command(self, command, shown):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", f"(exit {self.status}); {command}"],  # so that `echo $?` works
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        self.status = done.returncode
        assert_shows(shown, done.stdout, f"$ {command}")
        may_fail = re.search(r"[Ee]rror|^opc: ", shown, re.MULTILINE) or command.startswith("diff")
        assert self.status in ((0, 1, 2) if may_fail else (0,)), f"$ {command}\nexit {self.status}\n{done.stdout}"
        self.codes.update(re.findall(r"^(?:error|warning|note)\[([a-z0-9-]+)\]", shown, re.MULTILINE))

    def run_python(self, fence):
        self.interpreter = self.interpreter or self.enter_context(
            subprocess.Popen(
                [self.python, Path(__file__).with_name("page_interpreter.py")],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                encoding="utf-8",
            )
        )
        print(json.dumps([fence.language, fence.text]), file=self.interpreter.stdin, flush=True)
        reply = self.interpreter.stdout.readline()
        assert reply, f"Python ended with status {self.interpreter.wait()}"
        passed, self.printed = json.loads(reply)
        assert passed, self.printed

    def follow(self, fence):
        if "output" in fence.words:
            assert_shows(fence.text, self.printed, "the Python above")
        elif fence.language in CHECKED:
            self.codes |= check_markers(self.write(fence))
        elif fence.language in ("python", "pycon"):
            self.run_python(fence)
        elif fence.language == "console":
            _, *parts = COMMAND.split(fence.text)
            for command, shown in zip(parts[::2], parts[1::2], strict=True):
                if RUNNABLE.match(command):
                    self.run_command(command, shown)


@contextmanager
def located(page, fence):
    try:
        yield
    except AssertionError as failure:
        raise AssertionError(f"{page}:{fence.line}: {failure}") from None


def needs_check(fence, fences):
    named = any(Path(fence.file).name in other.text for other in fences if other is not fence)
    return fence.language in CHECKED and (markers_in(fence.text) or not named)


def run_page(page, folder, python=sys.executable, opc=OPC, environment=os.environ):
    """Run the page's examples in the empty `folder`, and return the codes of the diagnostics that they show."""
    fences = fences_in(page.read_text(encoding="utf-8"))
    with Reader(folder, python, opc, environment) as reader:
        if any(fence.language == "console" and re.search(r"--device \S*cuda", fence.text) for fence in fences):
            if simulated.TOOLKIT is None:
                pytest.skip("there is no CUDA toolkit")
            reader.environment |= simulated.environment()
        for are_files, run in itertools.groupby(fences, lambda fence: fence.file is not None):
            group = list(run)
            if are_files:  # they may import each other, so all are written before any is checked
                for fence in group:
                    reader.write(fence)
                group = [fence for fence in group if needs_check(fence, fences)]
            for fence in group:
                with located(page, fence):
                    reader.follow(fence)
        return reader.codes

"""Runs the program that lies in this package."""

import json
import os
import subprocess
from typing import Any

from ._diagnostics import CompileError, diagnostics_in

PROGRAM = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "opc")

_INPUT_AT_FAULT = 1


def run(command: str, *arguments: str, text: str = "", check: bool = True) -> dict[str, Any]:
    """Run a command with `text` on its standard input, which the argument `-` names, and return its JSON report.

    With `check`, a faulty source raises CompileError. A missing file or tool, or a wrong option, raises OSError.
    """
    done = subprocess.run(
        [PROGRAM, command, "--format=json", *arguments],
        input=text.encode("utf-8", "surrogatepass"),  # so that opc reports a lone surrogate, with its place
        capture_output=True,
    )
    # The report decides, since the status is always 0 in a process that ignores SIGCHLD.
    report: dict[str, Any] = json.loads(done.stdout) if done.returncode in (0, _INPUT_AT_FAULT) and done.stdout else {}
    if not report or "error" in report:
        reason = done.stderr.decode("utf-8", "replace").removeprefix("opc: ").rstrip()
        raise OSError(reason or f"`opc {command}` ended with status {done.returncode}")
    if check and any(found["severity"] == "error" for found in report["diagnostics"]):
        raise CompileError(report["rendered"].rstrip(), diagnostics_in(report))
    return report


def path_argument(path: str | os.PathLike[str]) -> str:
    """The path, in a form that opc takes neither for an option nor for its standard input."""
    text = os.fsdecode(path)
    return os.path.join(os.curdir, text) if text.startswith("-") else text

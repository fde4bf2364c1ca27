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
    if done.returncode not in (0, _INPUT_AT_FAULT) or not done.stdout:
        reason = done.stderr.decode("utf-8", "replace").removeprefix("opc: ").rstrip()
        raise OSError(reason or f"`opc {command}` ended with status {done.returncode}")
    report: dict[str, Any] = json.loads(done.stdout)
    if check and done.returncode == _INPUT_AT_FAULT:
        raise CompileError(report["rendered"].rstrip(), diagnostics_in(report))
    return report


def path_argument(path: str | os.PathLike[str]) -> str:
    """The path, in a form that opc takes neither for an option nor for its standard input."""
    text = os.fsdecode(path)
    return os.path.join(os.curdir, text) if text.startswith("-") else text

"""Runs opc."""

import json
import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any


class Crash(Exception):
    """opc gave no verdict: it died or hung, or the C++ compiler failed."""


@dataclass(frozen=True)
class Compiler:
    program: Path
    folder: Path  # for the files that it reads
    isa: str = ""  # for OPC_ISA
    target: str = ""
    device: str = ""
    quick: bool = False
    optimized: bool = True
    second_order: bool = False

    def __str__(self) -> str:
        return self.target or self.isa or self.device or "this machine"

    def effort(self) -> list[str]:
        return ["--quick"] if self.quick else []

    def command(self, *words: str) -> list[str]:
        options = {"--target": self.target, "--device": self.device}
        return [str(self.program), *words, *(word for option in options.items() if option[1] for word in option)]

    def variables(self) -> dict[str, str]:
        variables = {"OPC_ISA": self.isa} if self.isa else {}
        flags = f"CXXFLAGS_{self.target}" if self.target else "CXXFLAGS"
        if not self.optimized:
            variables[flags] = f"-O0 {os.environ.get(flags, '')}".strip()
        return variables

    def shown(self, *words: str) -> str:
        settings = "".join(f"{name}={shlex.quote(value)} " for name, value in self.variables().items())
        return settings + shlex.join(self.command(*words))

    def write(self, name: str, source: str) -> str:
        (self.folder / name).write_text(source)
        return str(self.folder / name)

    def report(self, *words: str) -> Any:
        environment = os.environ | self.variables()
        command = self.command(*words, "--format", "json")
        try:
            done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=1800)
        except subprocess.TimeoutExpired as expired:
            raise Crash("opc does not finish") from expired
        if done.returncode not in (0, 1):
            raise Crash(f"opc ends with status {done.returncode}: {done.stderr[:2000]}")
        return json.loads(done.stdout)


def errors_of(report: Any) -> list[Any]:
    return [each for each in report["diagnostics"] if each["severity"] == "error"]

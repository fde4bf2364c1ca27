"""What opc says about a source."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal


@dataclass(frozen=True)
class Diagnostic:
    """One finding. Lines and columns start at 1, a column counts code points, and the end is just past the place."""

    severity: Literal["error", "warning", "note"]
    code: str
    message: str
    file: str | None
    line: int | None
    column: int | None
    end_line: int | None
    end_column: int | None
    label: str
    notes: list[str]
    helps: list[str]

    def __str__(self) -> str:
        place = "" if self.file is None else f"{self.file}:{self.line}:{self.column}: "
        return f"{place}{self.severity}[{self.code}]: {self.message}"


class CompileError(Exception):
    """A source is at fault. The message is what the command would print."""

    __module__ = "opc"

    def __init__(self, message: str, diagnostics: Sequence[Diagnostic] = ()) -> None:
        super().__init__(message)
        self.diagnostics = list(diagnostics)


def diagnostics_in(report: dict[str, Any]) -> list[Diagnostic]:
    names = [field.name for field in fields(Diagnostic)]
    return [Diagnostic(*(found[name] for name in names)) for found in report["diagnostics"]]

"""Compares the kernels of generated ops with the reference evaluator, through `opc test`."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

from .compiler import Compiler, Crash, errors_of
from .tree import Op


class Status(Enum):
    PASSED = "passed"
    FAILED = "failed"
    REJECTED = "rejected by the checker"
    IDLE = "with nothing to compare"


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str = ""
    values: int = 0  # that were compared


def tested_names(compiler: Compiler, name: str, op: Op) -> list[str]:
    suffixes = ["Grad", *["Jvp", "Hvp", "Jvp2"] * compiler.second_order] if op.has_gradient() else []
    return [name, *(name + suffix for suffix in suffixes)]


def verdict_of(error: Any) -> Verdict:
    reason = "\n".join([error["message"], *error["notes"]])
    if error["code"] != "test-failed":
        return Verdict(Status.REJECTED, reason)
    return Verdict(Status.IDLE if "could be compared" in error["message"] else Status.FAILED, reason)


def examine(compiler: Compiler, ops: dict[str, Op]) -> dict[str, Verdict]:
    """Tests the ops in one file, which shares the cost of starting the C++ compiler."""
    if not ops:
        return {}
    sources = {name: op.source(name) for name, op in ops.items()}
    names = [tested for name, op in ops.items() for tested in tested_names(compiler, name, op)]
    try:
        report = compiler.report(
            "test", compiler.write("batch.op", "".join(sources.values())), *names, *compiler.effort()
        )
    except Crash as crash:
        if len(ops) == 1:
            return dict.fromkeys(ops, Verdict(Status.FAILED, str(crash)))
        items = list(ops.items())
        return examine(compiler, dict(items[: len(ops) // 2])) | examine(compiler, dict(items[len(ops) // 2 :]))

    owners = [name for name, source in sources.items() for _ in source.splitlines()]
    verdicts: dict[str, Verdict] = {}
    for error in errors_of(report):
        owner = owners[error["line"] - 1]
        if owner not in verdicts or verdicts[owner].status is Status.IDLE:
            verdicts[owner] = verdict_of(error)
    rest = {name: op for name, op in ops.items() if name not in verdicts}
    if any(verdict.status is Status.REJECTED for verdict in verdicts.values()):
        return verdicts | examine(compiler, rest)
    values = {row["op"]: row["values"] for row in report["tests"]}
    for name, op in rest.items():
        compared = sum(values.get(tested, 0) for tested in tested_names(compiler, name, op))  # one may be past a limit
        verdicts[name] = Verdict(Status.PASSED, values=compared)
    return verdicts

"""Cuts a failing op down for as long as it fails."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from .compiler import Compiler
from .generate import assignment, is_plain
from .kernels import Status, examine
from .tree import Argument, Node, Op, read

TRIED_AT_ONCE = 8


@dataclass(frozen=True)
class Failure:
    name: str  # `opc test` draws an op's inputs from its name
    op: Op
    reason: str


def replacements(node: Node, number: int) -> Iterator[Node]:
    if node.kind is None:
        return
    yield from (part for part in node.walk() if (part.kind, part.shape) == (node.kind, node.shape))
    if is_plain(node.shape) and not node.kind.word:
        yield read(Argument(f"cut{number}", node.kind, node.shape, batched=True))


def variants(op: Op, number: int) -> Iterator[Op]:
    """Some are ill-formed, and the checker weeds those out. `number` makes the name of a new input."""
    yield replace(op, wants_gradient=False)
    if len(op.statements) > 1:
        yield from (replace(op, statements=tuple(s for s in op.statements if s != gone)) for gone in op.statements)
    for node in op.nodes():
        if node.kind and not node.kind.word:
            yield replace(op, statements=(assignment(Argument("y", node.kind, node.shape, role="output"), node),))
        for other in replacements(node, number):
            yield replace(op, statements=tuple(statement.substitute(node, other) for statement in op.statements))


def size_of(op: Op) -> tuple[int, int]:
    return sum(bool(node.children) for node in op.nodes()), len(op.source("F"))


def shrink(compiler: Compiler, failure: Failure, patience: int) -> Failure:
    """Builds at most `patience` files, and tries the smallest variants first."""
    stem = failure.name
    tried: set[Op] = set()
    for number in range(patience):
        smaller = [op for op in dict.fromkeys(variants(failure.op, number)) if size_of(op) < size_of(failure.op)]
        chosen = sorted((op for op in smaller if op not in tried), key=size_of)[:TRIED_AT_ONCE]
        if not chosen:
            break
        tried.update(chosen)
        ops = {f"{stem}v{i}": op for i, op in enumerate(chosen)}
        verdicts = examine(compiler, ops)
        failing = (Failure(n, op, verdicts[n].reason) for n, op in ops.items() if verdicts[n].status is Status.FAILED)
        failure = next(failing, failure)
    return failure

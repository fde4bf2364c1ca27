"""Makes an op with lists of tensors, and often runs of dimensions, from a seed. Its arithmetic is tame."""

from dataclasses import replace
from random import Random
from typing import NamedTuple, TypeVar

from .kinds import KINDS
from .tree import Argument, Node, Op, read

T = TypeVar("T")


class Layout(NamedTuple):
    declared: str
    batched: bool
    size: str  # of tensor i, as a body sees it


LAYOUTS = [
    Layout("each S...", False, "S[i]"),
    Layout("each E", False, "E[i]"),
    Layout("each E", True, "E[i]"),
    Layout("each E@axis", True, "E[i]"),
    Layout("S...", False, "prod(S)"),
    Layout("S...@axes", True, "prod(S)"),
    Layout("2 * H", True, "2 * H"),
]


class Author:
    """Writes one op, whose lists have the length Count. The tensor of a step is number i."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.kind = KINDS[self.pick("float64", "float32", "float32", "int64")]
        self.differentiable = self.kind.family == "float" and self.chance(0.6)
        self.layout = self.pick(*LAYOUTS)
        self.shared = ["s"]

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def array(self, depth: int = 2) -> str:
        if depth == 0:
            return self.pick("xs[i]", "vs[i]")
        a, b, factor = self.array(depth - 1), self.array(depth - 1), self.scalar(depth - 1)
        reversal = f"[{a}[{self.layout.size} - 1 - j] + j for j in {self.layout.size}]"
        return self.pick(f"({a} * {b})", f"({a} + {factor})", f"({a} * {factor})", f"cumsum({a})", reversal, a)

    def scalar(self, depth: int) -> str:
        if depth == 0:
            return self.pick("w[i]", "w[Count - 1 - i]", *self.shared)
        a = self.scalar(depth - 1)
        other = self.pick("0", "Count - 1 - i", "(i + 1) % Count")
        return self.pick(f"sum({self.array(depth - 1)})", f"(sum(vs[{other}]) * {a})", f"({a} * {self.layout.size})")

    def reduction(self) -> str:
        name = self.pick("sum", "sum", "max", "min")
        return f"{name}({self.scalar(self.pick(1, 2))} for i in Count{' if i != 1' * self.chance(0.3)})"

    def setting(self, name: str) -> str:
        size = self.layout.size
        return self.pick(
            f"for i in Count {{{{ {name}[i] = {self.array()} }}}}",
            f"for i in Count {{{{ if w[i] > 0 {{{{ {name}[i] = {self.array()} }}}} else {{{{ {name}[i] = s }}}} }}}}",
            f"var h {self.kind}\nfor i in Count {{{{ h += {self.scalar(1)}; {name}[i] = {self.array(1)} * h }}}}",
            f"{name} = [{self.array()} for i in Count]",
            f"{name} = split((concat(xs) * {self.shared[-1]})[::-1], [{size} for i in Count])",
        )

    def op(self) -> Op:
        kind, layout = self.kind, self.layout
        xs = Argument("xs", kind, (layout.declared,), layout.batched, length="Count")
        inputs = [xs, replace(xs, name="vs"), Argument("w", kind, ("Count",))]
        inputs.append(Argument("s", kind, (), layout.batched and self.chance(0.5)))
        statements = [Node('require Count > 0, "no"', tuple(map(read, inputs)))]
        for number in range(self.pick(0, 1, 2)):
            statements.append(Node(f"t{number} := {self.reduction()}"))
            self.shared.append(f"t{number}")

        def add(text: str, output: Argument) -> None:
            statements.append(Node(text, (read(output),)))

        add(f"z = {self.shared[-1]} + {self.reduction()}", Argument("z", kind, (), role="output"))
        is_ref = not self.differentiable and self.chance(0.5)
        add(self.setting("ys"), replace(xs, name="ys", role="ref" if is_ref else "output"))
        if self.chance(0.4):
            whole = Argument("whole", kind, (f"sum({layout.size} for i in Count)",), role="output")
            add(f"whole = concat([{self.array(1)} for i in Count]) * s + {self.pick('concat(vs)', 'z')}", whole)
        if self.chance(0.4):
            add(f"rows = [{self.scalar(2)} for i in Count]", Argument("rows", kind, ("Count",), role="output"))
        return Op(tuple(statements), self.differentiable)


def generate_lists(seed: int) -> Op:
    return Author(Random(seed)).op()

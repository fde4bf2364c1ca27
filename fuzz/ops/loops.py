"""Makes an op with variables and loops from a seed. Its arithmetic is tame, since order is what it tests."""

from itertools import count
from random import Random
from typing import TypeVar

from .kinds import KINDS
from .tree import Argument, Node, Op, read

T = TypeVar("T")

MOST_LOOPS = 2
FUNC = """func $_series(x KIND, n int64) KIND {
    var total KIND
    for k in n {
        if k == 3 { return total }
        total = x - total / 2
    }
    return total + x
}
"""


class Author:
    """Writes one op. Arrays have the size D, and `grid` is 3 by D."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.kind = KINDS[self.pick("float64", "float64", "float32", "int32")]
        self.differentiable = self.kind.family == "float" and self.chance(0.7)
        self.names = (f"v{number}" for number in count())
        self.scalars = ["s", "u"]  # the names that can be read
        self.arrays = ["h", "g"]
        self.variables = {"s", "u", "h", "g"}
        self.steps: list[str] = []
        self.ref = None if self.differentiable or self.chance(0.4) else self.pick("own", "shared")
        self.covering = False  # the loop sets an output, so it cannot be left

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def step(self) -> str:
        return self.pick(*self.steps) if self.steps else self.pick("0", "1", "N")

    def index(self) -> str:
        if self.chance(0.03):
            return self.pick("at", self.step())  # it may be out of range
        step = self.step()
        return self.pick(
            "0", "D - 1", f"{step} % D", f"({step} + {self.step()} + 1) % D", "at % D", f"to[{step} % D] % D"
        )

    def leaf(self) -> str:
        choices = [self.pick(*self.scalars), f"{self.pick(*self.arrays, 'w')}[{self.index()}]"]
        choices += [f"grid[{self.step()} % 3, {self.index()}]", f"x[{self.step()} % N, {self.index()}]"]
        return f"r[0, {self.index()}]" if self.ref and self.chance(0.1) else self.pick(*choices)

    def scalar(self, depth: int = 2) -> str:
        if depth == 0:
            return self.leaf()
        a, b = self.scalar(depth - 1), self.scalar(self.random.randrange(depth))
        window = f"sum({self.pick(*self.arrays)}[k % D] for k in {self.pick('2', f'{self.step()} % 3')}) / 4"
        choices = [a, f"({a} + {b}) / 2", f"({a} - {b}) / 2", f"{a} * w[{self.index()}] / 4", window]
        choices += [f"select({self.condition()}, {a}, {b})", f"sum({self.array(depth - 1)}) / D"]
        return f"$_series({a}, at % 5)" if self.chance(0.04) else self.pick(*choices)

    def array(self, depth: int = 2) -> str:
        if depth == 0:
            return self.pick(*self.arrays, *self.arrays, "w", f"x[{self.step()} % N]", f"grid[{self.step()} % 3]")
        a, b = self.array(depth - 1), self.array(self.random.randrange(depth))
        choices = [a, f"({a} + {b}) / 2", f"({a} - {self.scalar(depth - 1)}) / 2", f"({a} * w / 4)"]
        choices += [f"[({a})[(i + 1) % D] for i in D]", f"({a})[to % D]", f"({a} / 3 / 3 + {b} / 5)"]
        return f"$_series({a}, 2)" if self.chance(0.04) else self.pick(*choices)

    def condition(self) -> str:
        step = self.step()
        choices = [f"({step} + at) % 2 == 0", f"to[{step} % D] > 100", f"x[{step} % N, 0] > 0", "at > 1"]
        return self.pick(*choices, *[f"{self.pick(*self.scalars)} > 1"] * (self.kind.family != "float"))

    def variable(self, names: list[str]) -> str:
        return self.pick(*(name for name in names if name in self.variables))

    def assignment(self) -> str:
        scalar, array, how = self.variable(self.scalars), self.variable(self.arrays), self.pick("=", "=", "+=", "-=")
        choices = [f"{scalar} {how} {self.scalar()}", f"{array} {how} {self.array()}"]
        choices += [f"{array}[{self.index()}] {how} {self.scalar()}"] * 2
        choices += [f"grid[{self.step()} % 3] {how} {self.array()}", f"grid[:, {self.index()}] {how} {self.scalar()}"]
        choices += [f"{array}[to % D] {how} {self.array(1)}", "at = (at + 1) % 3"]
        choices += [self.pick("s, u = u, s", "h, g = g, h", f"h[{self.index()}], s = s, h[{self.index()}]")]
        if self.ref and self.chance(0.3):
            part = self.pick(f"r[at % 2, {self.index()}] += {self.scalar(1)}", f"r[1, to % D] {how} {self.array(1)}")
            return part if self.steps or "to" in part else self.pick(*choices)
        return self.pick(*choices)

    def declaration(self) -> str:
        name, is_array, is_variable = next(self.names), self.chance(0.5), self.chance(0.4)
        value = self.array(self.pick(0, 1)) if is_array else self.scalar(self.pick(0, 1))
        (self.arrays if is_array else self.scalars).append(name)
        if is_variable:
            self.variables.add(name)
        return f"var {name} = {value}" if is_variable else f"{name} := {value}"

    def block(self, head: str, depth: int, last: str = "") -> list[str]:
        scalars, arrays = len(self.scalars), len(self.arrays)
        lines = [line for _ in range(self.pick(1, 2, 3)) for line in self.statement(depth + 1)]
        lines += [last.format(array=self.array(1))] * bool(last)
        del self.scalars[scalars:], self.arrays[arrays:]
        return [f"{head} {{", *(f"    {line}" for line in lines), "}"]

    def loop(self, depth: int, last: str = "") -> list[str]:
        extents = ["3", f"{self.step()} % 3", "min(int64(at), 2)"] if self.steps else ["N", "N", "min(int64(at), N)"]
        head = f"for t{len(self.steps)} in {'N' if last else self.pick(*extents)}"
        self.steps.append(f"t{len(self.steps)}")
        covering, self.covering = self.covering, bool(last)
        lines = self.block(head, depth, last)
        self.covering = covering
        self.steps.pop()
        return lines

    def statement(self, depth: int) -> list[str]:
        if depth < 3 and len(self.steps) < MOST_LOOPS and self.chance(0.2):
            return self.loop(depth)
        if depth < 3 and self.chance(0.15):
            then = self.block(f"if {self.condition()}", depth)
            return then[:-1] + self.block("} else", depth) if self.chance(0.4) else then
        if self.steps and not self.covering and self.chance(0.15):
            return [f"if {self.condition()} {{ {self.pick('break', 'continue')} }}"]
        return [self.declaration() if self.chance(0.25) else self.assignment()]

    def op(self) -> Op:
        kind, byte = self.kind, KINDS["uint8"]
        arguments = [Argument("x", kind, ("N", "D"), True), Argument("w", kind, ("D",), self.chance(0.5))]
        arguments += [Argument("to", byte, ("D",), self.chance(0.5)), Argument("start", byte, (), True)]
        if self.ref:
            arguments.append(Argument("r", kind, ("2", "D"), self.ref == "own", "ref"))
        first = ['require N > 0 && D > 0, "no"', "var s, u = x[0, 0], w[0]", "var h = x[0]", f"var g {kind}[D]"]
        first += [f"var grid {kind}[3, D] = w", "var at = int64(start)"]
        callee = FUNC.replace("KIND", str(kind))
        statements = [Node("\n".join(first), tuple(map(read, arguments)), callee=callee)]

        def add(lines: list[str], *outputs: Argument) -> None:
            statements.append(Node("\n".join(lines).replace("{", "{{").replace("}", "}}"), tuple(map(read, outputs))))

        for _ in range(self.pick(0, 1, 2)):
            add(self.statement(0))
        if self.chance(0.4):
            last = f"each[{self.pick('t0', 'N - 1 - t0')}] = {{array}}"
            add(self.loop(0, last), Argument("each", kind, ("N", "D"), role="output"))
        else:
            add(self.loop(0))
        for _ in range(self.pick(0, 1)):
            add(self.statement(0))
        add([f"y = {' + '.join(self.arrays)} + grid[1]"], Argument("y", kind, ("D",), role="output"))
        add([f"z = {' + '.join(self.scalars)}"], Argument("z", kind, (), role="output"))
        return Op(tuple(statements), self.differentiable)


def generate_loops(seed: int) -> Op:
    return Author(Random(seed)).op()

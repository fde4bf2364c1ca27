"""Makes an op that works across its batch from a seed. Its arithmetic is tame, since what is shared is the point."""

from itertools import count
from random import Random
from typing import TypeVar

from .kinds import KINDS
from .tree import Argument, Node, Op, read

T = TypeVar("T")


class Author:
    """Writes one op. Arrays have the size D. A name is `own` if it differs between batch elements."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.kind = KINDS[self.pick("float64", "float32", "float32", "int64")]
        self.floats = self.kind.family == "float"
        self.differentiable = self.floats and self.chance(0.7)
        self.fresh = (f"v{number}" for number in count())
        # By whether they are own, and whether they are arrays.
        self.names = {(True, True): ["x"], (True, False): ["a"], (False, True): ["w"], (False, False): ["s"]}

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def index(self, own: bool) -> str:
        if own and self.chance(0.03):
            return "at"  # it may be out of range
        return self.pick("0", "D - 1", *["at % D", "batch_index % D", "to[0] % D"] * own)

    def condition(self) -> str:
        return self.pick("at > 1", "batch_index % 3 != 1", "a > 0", "to[D - 1] < 100")

    def value(self, own: bool, array: bool, depth: int = 2) -> str:
        if depth == 0:
            return self.pick(*self.names[own, array][-2:], self.pick(*self.names[False, array]))
        a, b = self.value(own, array, depth - 1), self.value(own, array and self.chance(0.7), depth - 1)
        other = self.value(own, not array, depth - 1)
        choices = [f"({a} + {b})", f"({a} - {b})", f"({a} * {b})"]
        choices += [f"({a} * {other})"] if array else [f"sum({other})", f"{other}[{self.index(own)}]"]
        if own:
            choices += [f"select({self.condition()}, {a}, {b})", f"({a} * (batch_index % 3))"]
        return self.pick(*choices)

    def reduction(self, array: bool) -> str:
        name = self.pick("sum", "sum", "max", "min", *["mean", "mean"] * self.floats, *["prod"] * self.chance(0.3))
        where = f" if {self.condition()}" * self.chance(0.4)
        if self.chance(0.25):
            element = f"{self.value(True, True, 1)}[i]"
            return (
                f"[{name}({element} for ...{where}) for i in D]"
                if array
                else f"{name}({element} for ..., i in D{where})"
            )
        return f"{name}({self.value(True, array, self.pick(0, 1, 2))} for ...{where})"

    def binding(self, own: bool) -> str:
        name, array = next(self.fresh), self.chance(0.5)
        value = self.value(own, array) if own else self.reduction(array)
        self.names[own, array].append(name)
        return f"{name} := {value}"

    def addition(self, name: str) -> str:
        part = self.pick(f"[{self.index(True)}]", "[to % D]", "[::-1]", "")
        array = part in ("[to % D]", "[::-1]", "") and self.chance(0.6)
        line = f"{name}{part} += {self.pick('x', 'x * w') if array else 'a'} * {self.value(True, array, 1)}"
        return f"if {self.condition()} {{{{ {line} }}}}" if self.chance(0.4) else line

    def op(self) -> Op:
        kind, byte = self.kind, KINDS["uint8"]
        inputs = [Argument("x", kind, ("D",), True), Argument("a", kind, (), True), Argument("w", kind, ("D",))]
        inputs += [Argument("s", kind, ()), Argument("to", byte, ("D",), True), Argument("at", byte, (), True)]
        statements = [Node('require D > 0, "no"', tuple(map(read, inputs)))]
        statements += [
            Node(self.binding(own)) for own in [False, *(self.chance(0.4) for _ in range(self.pick(0, 2, 4)))]
        ]

        def add(text: str, output: Argument) -> None:
            statements.append(Node(text, (read(output),)))

        last = f"{self.names[False, True][-1]} * {self.names[False, False][-1]}"
        if self.chance(0.7):
            add(f"y = {self.value(True, True)} + {last}", Argument("y", kind, ("D",), role="output"))
        add(f"z = {self.value(False, True)} + {last}", Argument("z", kind, ("D",), role="output", shared=True))
        if self.chance(0.4):
            lines = (self.addition("bins") for _ in range(self.pick(1, 2)))
            add("\n".join(lines), Argument("bins", kind, ("D",), role="output", shared=True))
        if not self.differentiable:
            update = self.pick(
                f"r = r + {last}", f"r[D - 1] = sum(r * {last})", "r += x", f"r[at % D] += a * sum({last})"
            )
            add(update, Argument("r", kind, ("D",), role="ref"))
        return Op(tuple(statements), self.differentiable)


def generate_batch(seed: int) -> Op:
    return Author(Random(seed)).op()

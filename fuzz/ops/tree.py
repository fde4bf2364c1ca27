"""An op as a tree. What the body uses decides what is declared, so any part of it can be cut."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from .kinds import Kind

Shape = tuple[str, ...]

SIZES = ["D", "N", "M"]
# A body names these freely.
ATTRIBUTES = {
    "window": "int64 >= 1 = 2",
    "stride": "int32 >= 1 = 2",
    "offset": "int64 = 1",
    "gain": "float32 = 0.3",
    "damping": "float64 = 2.5",
    "flag": "bool = true",
    "mode": 'string in {"up", "down", "both"} = "down"',
    "weights": "[]float32 >= 1 = {1, 0.5, 3}",
    "steps": "[]int64 >= 1 = {2, 1}",
    "axis": "int64 = -1",
    "axes": "[]int64",
    "Count": "int64 >= 1",
}


@dataclass(frozen=True)
class Argument:
    name: str
    kind: Kind
    shape: Shape
    batched: bool = False  # an output is if any input is
    role: Literal["input", "optional", "ref", "output"] = "input"
    movable: bool = False  # its last dimension stands at `axis`
    shared: bool = False  # an output that has no batch
    length: str = ""  # of a list of tensors

    def declare(self, batched: bool) -> str:
        sizes = ", ".join(["..."] * (batched and not self.shared) + list(self.shape)) + "@axis" * self.movable
        tensors = f"[{self.length}]{self.kind}" if self.length else self.kind
        return f"{'ref ' * (self.role == 'ref')}{self.name} {tensors}[{sizes}]{' = nil' * (self.role == 'optional')}"


@dataclass(frozen=True)
class Node:
    """An expression or a statement. One with a kind is typed and no constant, so an input could stand in its place."""

    template: str  # with {} for each child
    children: tuple["Node", ...] = ()
    kind: Kind | None = None
    shape: Shape = ()
    argument: Argument | None = None
    binding: str = ""  # it is bound to this name, before the first statement that uses it
    targets: str = "{}"  # the left side of that binding, with {} for the name
    callee: str = ""  # a declaration that it needs. In it and in `template`, $ is the op's name

    def value(self) -> str:
        return self.template.format(*self.children)

    def __str__(self) -> str:
        return self.binding or self.value()

    def walk(self) -> Iterator["Node"]:
        """Children come first."""
        for child in self.children:
            yield from child.walk()
        yield self

    def substitute(self, old: "Node", new: "Node") -> "Node":
        return new if self == old else replace(self, children=tuple(c.substitute(old, new) for c in self.children))


def read(argument: Argument) -> Node:
    return Node(argument.name, kind=argument.kind, shape=argument.shape, argument=argument)


def mentions(text: str, name: str) -> bool:
    return re.search(rf"\b{name}\b", text) is not None


@dataclass(frozen=True)
class Op:
    statements: tuple[Node, ...]
    wants_gradient: bool = False

    def nodes(self) -> list[Node]:
        return list(dict.fromkeys(node for statement in self.statements for node in statement.walk()))

    def body(self) -> str:
        lines: list[str] = []
        for statement in self.statements:
            bindings = (f"{node.targets.format(node)} := {node.value()}" for node in statement.walk() if node.binding)
            lines += [line for line in dict.fromkeys(bindings) if line not in lines]
            lines += str(statement).splitlines()
        return "".join(f"    {line}\n" for line in lines)

    def outputs(self) -> list[Argument]:
        return [argument for argument in self.arguments() if argument.role == "output"]

    def arguments(self) -> list[Argument]:
        return list(dict.fromkeys(node.argument for node in self.nodes() if node.argument))

    def inputs(self) -> list[Argument]:
        """Those that are used, and one for each size that none of them gives."""
        inputs = [argument for argument in self.arguments() if argument.role != "output"]
        text = self.body() + " ".join(argument.declare(False) for argument in self.arguments())
        given = {size for argument in inputs if argument.role != "optional" for size in argument.shape}
        missing = [size for size in SIZES if mentions(text, size) and size not in given]
        return [Argument(f"like{size}", Kind("int8", "integer", 8), (size,)) for size in missing] + inputs

    def has_gradient(self) -> bool:
        sides = (self.inputs(), self.outputs())
        return self.wants_gradient and all(any(each.kind.family == "float" for each in side) for side in sides)

    def callees(self) -> str:
        return "".join(dict.fromkeys(node.callee for node in self.nodes()))

    def declaration(self, name: str) -> str:
        inputs = self.inputs()
        batched = any(argument.batched for argument in inputs)
        signature = f"({', '.join(argument.declare(argument.batched) for argument in inputs)})"
        if outputs := self.outputs():
            signature += f" ({', '.join(argument.declare(batched) for argument in outputs)})"
        body = self.body()
        used = [attribute for attribute in ATTRIBUTES if mentions(signature + body, attribute)]
        members = "".join(f"    attr {attribute} {ATTRIBUTES[attribute]}\n" for attribute in used)
        return "@grad\n" * self.has_gradient() + f"op {name}{signature} {{\n{members}{body}}}\n"

    def source(self, name: str) -> str:
        return (self.callees() + self.declaration(name)).replace("$", name)

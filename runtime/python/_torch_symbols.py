"""PyTorch's symbolic sizes, as the library's inference computes with them. See opc_symbols in runtime/abi.h."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch

from ._tables import NUMBER, SYMBOL, UNKNOWN, Spec, symbols_of

Size: TypeAlias = Any  # an int, a SymInt, or None if it is unknown


def divide(a: Size, b: Size) -> Size:
    """Truncates, and asks nothing of a symbol's sign that cannot be answered."""
    from torch.fx.experimental.symbolic_shapes import guard_or_false  # it takes long to import

    if b <= 0:
        return -divide(a, -b) if b else 0
    return a // b if guard_or_false(a >= 0) else torch.sym_max(a, 0) // b - torch.sym_max(-a, 0) // b


OPERATIONS: dict[bytes, Callable[[Size, Size], Size]] = {
    b"+": operator.add,
    b"-": operator.sub,
    b"*": operator.mul,
    b"/": divide,
    b"%": lambda a, b: a - divide(a, b) * b,
    b"<<": lambda a, b: a * 2 ** torch.sym_min(b, 63),
    b">>": lambda a, b: a // 2 ** torch.sym_min(b, 63),
    b"pow": operator.pow,
    b"min": torch.sym_min,
    b"max": torch.sym_max,
    b"==": lambda a, b: int(bool(a == b)),
    b"<": lambda a, b: int(bool(a < b)),
    b"value": lambda a, _: int(a),
    b"broadcast": lambda a, b: torch.broadcast_shapes((a,), (b,))[0],
    b"assume": lambda a, b: torch._check(a == b),
    b"new": lambda *_: torch.library.get_ctx().new_dynamic_size(),
}


class Algebra:
    """The symbols of one call. In a Spec, a number below -1 stands for each."""

    def __init__(self, attributes: Sequence[Sequence[Any] | None]) -> None:
        self.attributes = attributes
        self.symbols: list[torch.SymInt] = []
        self.numbers: dict[Any, int] = {}
        self.error: BaseException | None = None

    def encode(self, size: Size) -> Any:
        if not isinstance(size, torch.SymInt):
            return size
        if size.node.expr not in self.numbers:
            self.numbers[size.node.expr] = -2 - len(self.symbols)
            self.symbols.append(size)
        return self.numbers[size.node.expr]

    def decode(self, number: int | None) -> Size:
        return number if number is None or number >= 0 else self.symbols[-2 - number]

    def attribute(self, position: int, item: int) -> Size:
        items = self.attributes[position]
        return items[item] if items and isinstance(items[item], torch.SymInt) else None

    def apply(self, _user: int, name: bytes, terms: Any) -> bool:
        from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

        a, b = (self.decode(term.number) if term.form == SYMBOL else term.number for term in terms[:2])
        try:
            result = self.attribute(a, b) if name == b"attribute" else OPERATIONS[name](a, b)
        except GuardOnDataDependentSymNode:
            result = None
        except BaseException as error:  # it cannot pass through the library
            self.error = error
            return False
        terms[0].form = UNKNOWN if result is None else SYMBOL if isinstance(result, torch.SymInt) else NUMBER
        terms[0].number = -1 if result is None else self.encode(result)
        return True

    def infer(self, infer: Callable[[Any], list[list[Spec]]]) -> list[list[Spec]]:
        """Calls `infer` with an opc_symbols, and puts the symbols in its shapes."""
        try:
            outputs = infer(symbols_of(self.apply))
        except RuntimeError as fault:
            raise self.error or fault from None
        return [
            [spec._replace(shape=spec.shape and [self.decode(size) for size in spec.shape]) for spec in group]
            for group in outputs
        ]

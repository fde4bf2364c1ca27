"""JAX's symbolic sizes, as the library's inference computes with them. See opc_symbols in runtime/abi.h."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
from jax.core import max_dim, min_dim
from jax.errors import InconclusiveDimensionOperation
from jax.export import is_symbolic_dim

from ._hosted import flat
from ._tables import NUMBER, SYMBOL, UNKNOWN, Attributes, Fault, Signature, Spec, symbols_of

Size: TypeAlias = Any  # an int, a symbolic size, or None if it is unknown
Specs = Sequence[Sequence[Spec]]


def constant(a: Size) -> int:
    if is_symbolic_dim(a):
        raise InconclusiveDimensionOperation(f"{a} must be a number")  # type: ignore[no-untyped-call, unused-ignore]
    return int(a)


def divide(a: Size, b: Size) -> Size:
    """Truncates, and needs no answer about the sign of `a`."""
    if b == 0 or b < 0:
        return 0 if b == 0 else -divide(a, -b)
    return max_dim(a, 0) // b - max_dim(-a, 0) // b


def equal(a: Size, b: Size) -> int:
    """JAX's own `==` is False where it cannot tell."""
    try:
        return int(a == b or not (a < b or b < a))
    except InconclusiveDimensionOperation:
        return int(not (b < a or a < b))


def assume(a: Size, b: Size) -> None:
    """What may hold is left for the kernel to check."""
    if not equal(a, b):
        raise Fault(f"the sizes {a} and {b} must be equal")


def broadcast(a: Size, b: Size) -> Size:
    try:
        return jax.lax.broadcast_shapes((a,), (b,))[0]
    except ValueError:
        raise Fault(f"the sizes {a} and {b} of the batch do not broadcast") from None


OPERATIONS: dict[bytes, Callable[[Size, Size], Size]] = {
    b"+": operator.add,
    b"-": operator.sub,
    b"*": operator.mul,
    b"/": divide,
    b"%": lambda a, b: a - divide(a, b) * b,
    b"<<": lambda a, b: a * 2 ** min(constant(b), 63),
    b">>": lambda a, b: a // 2 ** min(constant(b), 63),
    b"pow": lambda a, b: a ** constant(b) if constant(b) > 0 else 1,
    b"min": min_dim,
    b"max": max_dim,
    b"==": equal,
    b"<": lambda a, b: int(a < b),
    b"value": lambda a, _: constant(a),
    b"broadcast": broadcast,
    b"assume": assume,
    b"new": lambda *_: None,
    b"attribute": lambda *_: None,
}


def resized(specs: Specs, change: Callable[[Size], Size]) -> list[list[Spec]]:
    return [[x._replace(shape=x.shape and [change(size) for size in x.shape]) for x in group] for group in specs]


def has_symbols(specs: Specs) -> bool:
    return any(is_symbolic_dim(size) for spec in flat(specs) for size in spec.shape or ())


class Algebra:
    """The symbols of one call. For the library, a number below -1 stands for each."""

    def __init__(self) -> None:
        self.symbols: list[Size] = []
        self.error: BaseException | None = None

    def encode(self, size: Size) -> Size:
        if not is_symbolic_dim(size):
            return size
        if size not in self.symbols:
            self.symbols.append(size)
        return -2 - self.symbols.index(size)

    def decode(self, number: Size) -> Size:
        return number if number is None or number >= 0 else self.symbols[-2 - number]

    def apply(self, _user: int, name: bytes, terms: Any) -> bool:
        a, b = (self.decode(term.number) if term.form == SYMBOL else term.number for term in terms[:2])
        try:
            result = OPERATIONS[name](a, b)
        except InconclusiveDimensionOperation:
            result = None
        except BaseException as error:  # it cannot pass through the library
            self.error = error
            return False
        terms[0].form = UNKNOWN if result is None else SYMBOL if is_symbolic_dim(result) else NUMBER
        terms[0].number = -1 if result is None else self.encode(result)
        return True


def infer(op: Signature, attributes: Attributes, specs: Specs) -> list[list[Spec]]:
    """The library checks what it can without the symbols, and then works out the outputs' sizes with them."""
    outputs = op.infer(attributes, resized(specs, lambda size: None if is_symbolic_dim(size) else size))
    if not has_symbols(specs):
        return outputs
    algebra = Algebra()
    try:
        return resized(op.infer(attributes, resized(specs, algebra.encode), symbols_of(algebra.apply)), algebra.decode)
    except Fault as fault:
        error = algebra.error or fault
        raise Fault(f"{op.name}: {error}") if isinstance(algebra.error, Fault) else error from None

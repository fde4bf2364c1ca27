"""What the bindings for JAX and TensorFlow share: the library's tables, and attributes in a checked form."""

import contextlib
import ctypes
import itertools
import numbers
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from ._tables import BOOL, COMPLEX, DIFFERENTIABLE, FLOAT, LIST, OPTIONAL, SHAPE, SIGNED, STRING, TYPE, Signature
from ._values import refuse_masks

BINARY = "_library.so"
T = TypeVar("T")
D = TypeVar("D", bound="Described")


class NoDerivative(Exception):
    """Each binding turns it into the error that its framework uses."""


def describe_all(native: ctypes.CDLL, describe: Callable[[ctypes.CDLL, int, int], D]) -> list[D]:
    """The library's ops. `describe` takes the address of an op's tables, and its position."""
    native.opc_hosted_op.restype = ctypes.c_void_p
    native.opc_hosted_op.argtypes = [ctypes.c_size_t]
    addresses = itertools.takewhile(bool, map(native.opc_hosted_op, itertools.count()))
    ops = {address: describe(native, address, position) for position, address in enumerate(addresses)}
    for op in ops.values():
        op.gradient = ops.get(op.op.gradient)
        op.derived = [ops[address] for address in op.derivatives or ()]
    return list(ops.values())


def flat(groups: Iterable[Iterable[T]]) -> list[T]:
    return [item for group in groups for item in group]


def grouped(items: Iterable[T], counts: Iterable[int]) -> list[list[T]]:
    rest = iter(items)
    return [list(itertools.islice(rest, count)) for count in counts]


def element_of(of: int, item: Any, bits: int = 64) -> Any:
    """An element of an attribute as a plain, hashable value. The library checks one that it can be given."""
    if of == STRING and isinstance(item, str | bytes):
        return item.encode() if isinstance(item, str) else item
    if of == SHAPE:
        return None if item is None else tuple(None if size is None else element_of(SIGNED, size) for size in item)
    if of == BOOL and isinstance(item, bool | np.bool_):
        return bool(item)
    if of in (STRING, BOOL) or isinstance(item, str | bytes):
        raise TypeError(f"it is {item!r}")
    if of == FLOAT and isinstance(item, numbers.Complex) and not isinstance(item, numbers.Real):
        raise TypeError("it is complex")
    if of in (FLOAT, COMPLEX):
        return float(item) if of == FLOAT else complex(item)
    number = operator.index(item)
    if not 0 <= number + (2**63 if of == SIGNED else 0) < 2**64:
        least = -(2 ** (bits - 1)) if of == SIGNED else 0
        raise OverflowError(f"{number} is out of range, which is from {least} to {least + 2**bits - 1}")
    return number


class Described(Signature):
    """An op, and how a Python call maps to its tables."""

    gradient: Any  # another op of the same class, or None
    derived: list[Any]  # none, or the ops at `derivatives`

    def __init__(self, native: ctypes.CDLL, address: int, position: int) -> None:
        super().__init__(address)
        self.native = native
        self.stateful = bool(native.opc_hosted_stateful(ctypes.c_size_t(position)))
        native.opc_hosted_enter_float_mode.restype = ctypes.c_void_p
        native.opc_hosted_leave_float_mode.argtypes = [ctypes.c_void_p]
        self.results = [self.inputs[i] for i in self.refs] + self.outputs

    @contextlib.contextmanager
    def keeping_subnormals(self) -> Iterator[None]:
        """The frameworks flush them to zero on their threads, which run Python's callbacks too."""
        mode = self.native.opc_hosted_enter_float_mode()
        try:
            yield
        finally:
            self.native.opc_hosted_leave_float_mode(mode)

    def fault(self, argument: Any, error: Exception, advice: str = "") -> Exception:
        """The error of a conversion, with its place."""
        kind = TypeError if isinstance(error, TypeError) else ValueError
        return kind(f"{self.name}: {argument.name.decode()}: {error}{advice}")

    def attribute(self, position: int, value: Any, type_number: Callable[[Any], int]) -> tuple[Any, ...] | None:
        """Its elements, or None if it is not given."""
        row = self.attributes[position]
        if value is None and (row.of != SHAPE or row.flags & LIST or row.default.given):
            return None
        try:
            if row.flags & LIST and isinstance(value, str | bytes):
                raise TypeError("it is not a list")
            refuse_masks(value)
            items = value if row.flags & LIST else [value]
            bits = self.library.types[row.type].dtype.bits or 64
            return tuple(type_number(item) if row.of == TYPE else element_of(row.of, item, bits) for item in items)
        except (TypeError, OverflowError) as error:
            fault = TypeError if isinstance(error, TypeError) else ValueError
            raise fault(f"{self.name}: the attribute {row.name.decode()} cannot take this value: {error}") from None

    def groups(self, values: Sequence[Any]) -> list[list[Any]]:
        """The tensors of each input."""
        groups = []
        for argument, value in zip(self.inputs, values, strict=True):
            if value is None and not argument.flags & OPTIONAL:
                raise TypeError(f"{self.name}: the input {argument.name.decode()} is missing")
            if value is not None and argument.flags & LIST and not isinstance(value, Sequence):
                raise TypeError(f"{self.name}: {argument.name.decode()} must be a list of tensors")
            try:
                refuse_masks(value)
            except TypeError as error:
                raise self.fault(argument, error) from None
            groups.append([] if value is None else list(value) if argument.flags & LIST else [value])
        return groups

    def returned(self, groups: Sequence[list[Any]]) -> Any:
        """What the op's function gives for the tensors of each result."""
        results = [
            None if not group and argument.flags & OPTIONAL else group if argument.flags & LIST else group[0]
            for argument, group in zip(self.results, groups, strict=True)
        ]
        return None if not results else results[0] if len(results) == 1 else tuple(results)

    def differentiable(self, arguments: Sequence[Any]) -> list[int]:
        return [i for i, argument in enumerate(arguments) if argument.flags & DIFFERENTIABLE]

    def derivative(self, order: int, reverse: bool) -> Any:
        """The op that computes it, or else raises NoDerivative.

        The derivative of order k is linear in k vectors that are shaped like the differentiable inputs, and in one that
        is shaped like the differentiable outputs. An op takes the inputs and all but one of these vectors, in that
        order, and gives the remaining one: in `reverse` one of the first kind, and otherwise the last."""
        jvp, hvp, jvp2 = self.derived or [None] * 3
        found = {(1, True): self.gradient, (1, False): jvp, (2, True): hvp, (2, False): jvp2}.get((order, reverse))
        if found is not None:
            return found
        if self.gradient is None:
            raise NoDerivative(f"{self.name} has no gradient")
        if order > 2:
            raise NoDerivative(f"{self.name} has no derivative of the third order")
        lacking = "forward-mode derivative" if order == 1 else "gradient of the second order"
        raise NoDerivative(f"{self.name} has no {lacking}: it has only the gradient {self.gradient.name}")

    def gradients(self, inputs: Sequence[Sequence[Any]], found: Sequence[list[Any]]) -> list[Any]:
        """One or None for each tensor of the inputs, from the results of the gradient op."""
        by_input = dict(zip(self.differentiable(self.inputs), found, strict=True))
        return flat(by_input[i] if group and i in by_input else [None] * len(group) for i, group in enumerate(inputs))

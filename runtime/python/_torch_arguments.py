"""Turns what a caller passes into what a schema takes. Dynamo traces this code, so a call reads no table of C's."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._tables import FLOAT, LIST, REF, SETS_SIZES, SIGNED, TYPE, UNSIGNED, WIDENED, Signature, elements

# Of Python's numbers. An integer may become a float, and a float a complex number.
BOOLEAN, INTEGER, REAL, COMPLEX = range(4)
CLASSES = ((bool, torch.SymBool), (int, torch.SymInt), (float, torch.SymFloat), (complex,))
CLASS_NAMES = ("bool", "int", "float", "complex")
SEQUENCES = (list, tuple, range)
UNTYPED = (*(each for types in CLASSES for each in types), *SEQUENCES)
PROMOTED = (torch.bfloat16, torch.float16, torch.float32, torch.float64)
DEFAULTS: dict[str, type] = {}  # the class of each, by package, function and parameter


def default(value: float | tuple[float, ...], key: str) -> Any:
    """What a function has for a default of floats. In its place it passes on a literal.

    With `dynamic=True` Dynamo would take the default itself for an input of the graph, which a second checkpointed
    region then cannot reach.
    """
    return DEFAULTS.setdefault(key, type("Default", (type(value),), {}))(value)


def items_of(value: Any) -> list[Any]:
    """Those of nested sequences."""
    return [item for each in value for item in items_of(each)] if isinstance(value, SEQUENCES) else [value]


def is_symbol(value: Any) -> bool:
    """Dynamo shows a symbol as a plain number."""
    if not torch.compiler.is_dynamo_compiling():
        return isinstance(value, torch.SymBool | torch.SymInt | torch.SymFloat)
    from torch.fx.experimental.symbolic_shapes import has_static_value  # it takes long to import

    return isinstance(value, int | float) and not has_static_value(value)


def lifted(value: Any) -> Any:
    """Floats as tensors. Of all ways to make one, only arithmetic leaves a symbol a symbol."""
    if isinstance(value, list | tuple):
        return [lifted(each) for each in value]
    if value is None or isinstance(value, Tensor):
        return value
    if is_symbol(value):
        return torch.ones((), dtype=torch.float64, device="cpu") * value
    return torch.full((), float(value), dtype=torch.float64, device="cpu")


def lowered(value: Any) -> Any:
    return [each.item() for each in value] if isinstance(value, list) else value if value is None else value.item()


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def class_of(dtype: torch.dtype) -> int:
    if dtype.is_complex:
        return COMPLEX
    return REAL if dtype.is_floating_point else BOOLEAN if dtype == torch.bool else INTEGER


def holds(held: int, by: int) -> bool:
    return held == by or BOOLEAN < held < by


def wide(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype.is_floating_point and dtype.itemsize < 4 else dtype


def range_of(dtype: torch.dtype) -> tuple[Any, Any]:
    if class_of(dtype) == INTEGER:
        return torch.iinfo(dtype).min, torch.iinfo(dtype).max
    return -torch.finfo(dtype).max, torch.finfo(dtype).max


def fits(number: Any, dtype: torch.dtype) -> bool:
    """A float may be rounded, but must not overflow."""
    low, high = range_of(dtype)
    if class_of(dtype) == INTEGER:
        return bool(low <= number <= high)
    if isinstance(number, complex):
        return fits(number.real, dtype) and fits(number.imag, dtype)
    step = torch.finfo(dtype).eps
    return not high + high / (2 - step) * step / 2 <= abs(number) < float("inf") and not (
        isinstance(number, int) and abs(number) >= 2**1024
    )


class Input:
    """What an input's declaration says of its type. Inputs with one `attribute` share their type."""

    def __init__(self, signature: Signature, position: int, slots: dict[int, int], dtypes: dict[int, Any]) -> None:
        row = signature.inputs[position]
        self.place = f"{signature.name}: {row.name.decode()}"
        self.is_list, self.is_ref = bool(row.flags & LIST), bool(row.flags & REF)
        self.is_widened, self.sets_sizes = bool(row.flags & WIDENED), bool(row.flags & SETS_SIZES)
        self.attribute = row.type_attribute if row.type_attribute >= 0 else -1 - position
        self.slot = slots.get(self.attribute)  # of the argument that may name the type
        self.has_list_of_types, allowed, defaults = False, [row.type], []
        if row.type_attribute >= 0:
            attribute = signature.attributes[row.type_attribute]
            self.has_list_of_types = bool(attribute.flags & LIST)
            allowed = elements(TYPE, attribute.allowed)
            defaults = [] if self.has_list_of_types else elements(TYPE, attribute.default)
        self.allowed = tuple(dict.fromkeys(dtypes[number] for number in allowed if number in dtypes))
        self.defaults = tuple(dtypes[number] for number in defaults if number in dtypes)

    def named_type(self, arguments: Sequence[Any], item: int) -> Any:
        named = None if self.slot is None or self.slot >= len(arguments) else arguments[self.slot]
        if not self.has_list_of_types or named is None:
            return named
        return named[item] if item < len(named) else None

    def class_of(self, value: Any) -> int | None:
        """That of a Python value's numbers, or None if it has none."""
        found = None
        for item in items_of(value):
            matches = [number for number, types in enumerate(CLASSES) if isinstance(item, types)]
            if not matches:
                raise RuntimeError(f"{self.place} holds a {type(item).__name__}, but must hold only Python's numbers")
            found = matches[0] if found is None else max(found, matches[0])
        return found

    def choose_type(self, classes: list[int]) -> torch.dtype:
        """For Python values alone."""
        natural = (torch.get_default_dtype(), torch.int64, torch.float64, torch.complex64, torch.complex128)
        for kind in (BOOLEAN, INTEGER, REAL, COMPLEX) if classes else (REAL, INTEGER, COMPLEX, BOOLEAN):
            fitting = [dtype for dtype in self.allowed if class_of(dtype) == kind]
            if not fitting or not all(holds(each, kind) for each in classes):
                continue
            preferred = [dtype for dtype in (*self.defaults, *natural) if dtype in fitting]
            if not preferred and len(fitting) > 1:
                raise RuntimeError(f"{self.place} could be {' or '.join([name_of(x) for x in fitting])}: give a tensor")
            return (preferred or fitting)[0]  # type: ignore[no-any-return, unused-ignore]
        return self.allowed[0]  # type: ignore[no-any-return, unused-ignore]

    def tensor_of(self, value: Any, dtype: torch.dtype, device: Any) -> Tensor:
        kind = self.class_of(value)
        if self.is_ref:
            raise RuntimeError(f"{self.place} is updated in place, so it must be a tensor")
        if kind is not None and not holds(kind, class_of(dtype)):
            raise RuntimeError(f"{self.place} is a Python {CLASS_NAMES[kind]}, but must be {name_of(dtype)}")
        for item in items_of(value) if kind != BOOLEAN else ():
            is_checked = not is_symbol(item) or (class_of(dtype) == INTEGER and dtype != torch.int64)
            if is_checked and not fits(item, dtype):
                low, high = range_of(dtype)
                raise RuntimeError(f"{self.place} has {item}, but must fit {name_of(dtype)}, from {low} to {high}")
        if is_symbol(value) and kind == REAL:
            return lifted(value).to(device or "cpu", dtype)  # type: ignore[no-any-return, unused-ignore]
        try:
            return torch.tensor(value, dtype=dtype, device=device)
        except (TypeError, ValueError) as error:
            raise RuntimeError(f"{self.place} is no array: {error}") from None


class Number:
    """A numeric attribute, whose value is the argument at `slot`."""

    def __init__(self, signature: Signature, position: int, slot: int, dtypes: dict[int, Any]) -> None:
        row = signature.attributes[position]
        self.place, self.slot = f"{signature.name}: {row.name.decode()}", slot
        self.dtype, self.is_float = dtypes.get(row.type), row.of == FLOAT

    def check(self, value: Any) -> None:
        for item in items_of(value) if self.dtype is not None else ():
            if not isinstance(item, int | float if self.is_float else int) or is_symbol(item):
                continue
            low, high = range_of(self.dtype)
            if not self.is_float and high >= 2**63 and not low <= item < 2**63:
                raise RuntimeError(f"{self.place} is {item}, but PyTorch passes a uint64 from 0 to {2**63 - 1}")
            if not fits(item, self.dtype):
                raise RuntimeError(f"{self.place} is {item}, but must fit {name_of(self.dtype)}, from {low} to {high}")


class Arguments:
    """Those of one op. `slots` has the place among them of each attribute that the schema takes."""

    def __init__(self, signature: Signature, slots: dict[int, int], dtypes: dict[int, Any]) -> None:
        self.inputs = [Input(signature, i, slots, dtypes) for i in range(len(signature.inputs))]
        numeric = [i for i in slots if signature.attributes[i].of in (SIGNED, UNSIGNED, FLOAT)]
        self.numbers = [Number(signature, i, slots[i], dtypes) for i in numeric]

    def check_ranges(self, arguments: Sequence[Any]) -> None:
        for number in self.numbers:
            number.check(arguments[number.slot])

    def by_type(self, arguments: Sequence[Any]) -> list[list[tuple[int, int, Any]]]:
        """The position, the item and the value of all tensors, in groups that share a type."""
        groups: dict[tuple[int, int], list[tuple[int, int, Any]]] = {}
        for i, row in enumerate(self.inputs[: len(arguments)]):
            is_list = row.is_list and isinstance(arguments[i], list | tuple)
            for item, value in enumerate(arguments[i] if is_list else () if row.is_list else [arguments[i]]):
                if value is not None:
                    key = row.attribute, item if row.has_list_of_types else 0
                    groups.setdefault(key, []).append((i, item, value))
        return list(groups.values())

    def replace(self, arguments: list[Any], position: int, item: int, tensor: Tensor) -> None:
        old = arguments[position]
        arguments[position] = [*old[:item], tensor, *old[item + 1 :]] if self.inputs[position].is_list else tensor

    def with_tensors(self, given: Sequence[Any]) -> list[Any]:
        """Python's numbers, and nested lists of them, take the type that the op or another input asks for."""
        arguments = list(given)
        devices = [x.device for x in items_of(given) if isinstance(x, Tensor)]
        device = ([each for each in devices if each.type != "cpu"] or devices or [None])[0]
        for group in self.by_type(given):
            untyped = [(i, item, value) for i, item, value in group if isinstance(value, UNTYPED)]
            if not untyped:
                continue
            first = self.inputs[untyped[0][0]]
            dtype = first.named_type(given, untyped[0][1])
            known = [x.dtype for i, _, x in group if isinstance(x, Tensor) and not self.inputs[i].is_widened]
            if dtype is None and known:
                # Autocast may be about to promote them.
                dtype = widest(known, first.allowed) or known[0]
            if dtype is None:
                classes = [self.inputs[i].class_of(value) for i, _, value in untyped]
                dtype = first.choose_type([each for each in classes if each is not None])
            for i, item, value in untyped:
                row = self.inputs[i]
                stays = device is not None and (row.sets_sizes or not isinstance(value, SEQUENCES))
                tensor = row.tensor_of(value, wide(dtype) if row.is_widened else dtype, "cpu" if stays else device)
                self.replace(arguments, i, item, tensor)
        return arguments

    def promoted(self, given: Sequence[Any]) -> list[Any]:
        """Under autocast. No tensor loses precision, and a ref is never copied."""
        arguments = list(given)
        for group in self.by_type(given):
            # A wide(T) of float32 asks nothing of T.
            dtypes = [x.dtype for i, _, x in group if not self.inputs[i].is_widened or x.dtype == torch.float64]
            first = self.inputs[group[0][0]]
            named = first.named_type(given, group[0][1])
            allowed = first.allowed if named is None else (named,)
            dtype = widest(dtypes, allowed) if dtypes else torch.float32
            for i, item, x in group if dtype in PROMOTED else ():
                wanted = wide(dtype) if self.inputs[i].is_widened else dtype
                if x.dtype in PROMOTED and x.dtype.itemsize < wanted.itemsize and not self.inputs[i].is_ref:
                    self.replace(arguments, i, item, x.to(wanted))
        return arguments


def widest(dtypes: Sequence[torch.dtype], allowed: Sequence[torch.dtype]) -> Any:
    """The narrowest allowed float that holds them all, or None."""
    if not all(each in PROMOTED for each in dtypes):
        return None
    for dtype in PROMOTED:
        if dtype in allowed and all(each == dtype or each.itemsize < dtype.itemsize for each in dtypes):
            return dtype
    return None

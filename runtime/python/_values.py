"""Checks that nothing is lost when a caller's value becomes an array."""

import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

NUMBERS = {bool, int, float, complex}


def parts_of(value: Any) -> Iterator[Any]:
    """The items of nested sequences. A row of Python's own numbers is one item."""
    pending, seen = [value], {}
    while pending:
        part = pending.pop()
        nested = isinstance(part, Sequence) and not isinstance(part, str | bytes | range | memoryview)
        if not nested or set(map(type, part)) <= NUMBERS:
            yield part
        elif id(part) not in seen:  # a list may hold itself
            seen[id(part)] = part
            pending.extend(part)


def refuse_masks(value: Any) -> None:
    masked = getattr(sys.modules.get("numpy.ma"), "MaskedArray", None)  # there are none before it is imported
    if masked and any(isinstance(part, masked) for part in parts_of(value)):
        raise TypeError("a masked array would lose its mask: pass its filled() or its data")


def array_of(value: Any) -> NDArray[Any]:
    array = np.asarray(value)
    # NumPy makes floats or objects of integers that share no integer type.
    if array.size and array.dtype.kind in "fO" and not isinstance(value, np.ndarray | np.generic):
        objects = np.array(value, object)
        if all(isinstance(item, int) for item in objects.flat):
            return objects
    return array


def narrowed(array: NDArray[Any], dtype: "np.dtype[Any]") -> NDArray[Any]:
    """The numbers in the type. Floats are rounded, but nothing may wrap or overflow."""
    limits: Any = np if dtype.kind != "V" else import_module("ml_dtypes")
    if dtype.kind in "iu" or dtype.name in ("int4", "uint4"):
        for extreme in (array.min(), array.max()) if array.size else ():
            if not limits.iinfo(dtype).min <= int(extreme) <= limits.iinfo(dtype).max:
                raise ValueError(f"{extreme} does not fit {dtype}")
        return (array.astype(np.int8) if dtype.kind == "V" else array).astype(dtype)
    array = array.astype(np.complex128 if dtype.kind == "c" else np.float64)
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
        lost = np.isfinite(array.real) & ~np.isfinite(converted.real)
        if dtype.kind == "c":
            lost |= np.isfinite(array.imag) & ~np.isfinite(converted.imag)
        elif dtype.kind == "V" and limits.finfo(dtype).bits < 8:  # it saturates, from the tie above its highest value
            lost = ~(np.abs(array) < (float(limits.finfo(dtype).max) + 2.0 ** limits.finfo(dtype).maxexp) / 2)
    if lost.any():
        raise ValueError(f"{array[lost][0]} does not fit {dtype}")
    return converted

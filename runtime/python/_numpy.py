"""Names for type hints, and the rare conversions that the native module leaves to Python."""

import builtins
import ctypes
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from math import inf, nan
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._binary import load_binary
from ._values import array_of, narrowed, refuse_masks

__all__ = ["Array", "ArrayLike", "DTypeLike", "Sequence", "builtins", "inf", "load", "nan", "refuse_masks"]

Array: TypeAlias = NDArray[Any]

# Each class of number converts to those after it. NumPy gives Python's numbers these types.
NATURAL = {"int": "int64", "float": "float64", "complex": "complex128"}
CLASSES = {"b": "bool", "i": "int", "u": "int", "f": "float", "c": "complex", "S": "string", "U": "string"}


class OutOfMemoryError(MemoryError, ValueError):
    """There is no memory for an output, or for the kernel."""


class NoKernelError(NotImplementedError, ValueError):
    """The op has no body, and its kernel has not been written."""


ERRORS = {1: TypeError, 3: OutOfMemoryError, 4: NoKernelError}  # by opc_status


def load(fingerprint: str) -> Callable[..., Any]:
    """Gives the function that calls any op."""
    binary = load_binary("_native.abi3.so", fingerprint)
    # Python's importer would refuse a path that is not UTF-8.
    native = ctypes.PYFUNCTYPE(ctypes.py_object)(("PyInit__native", binary.native))()
    native.start(sys.modules[__name__])
    call: Callable[..., Any] = native.call
    return call


def error_class(status: int) -> type[Exception]:
    return ERRORS.get(status, ValueError)


def dtype_named(name: str) -> "np.dtype[Any]":
    if hasattr(np, f"{name}_" if name == "bool" else name):
        return np.dtype(name)
    try:
        return np.dtype(getattr(import_module("ml_dtypes"), name))  # type: ignore[no-any-return, unused-ignore]
    except ImportError:
        raise TypeError(f"NumPy has no {name} without the package ml_dtypes: install it") from None


def class_of_type(name: str) -> str:
    return next((word for word in ("bool", "string", *NATURAL) if word in name), "")


def class_of(array: Array) -> str:
    if array.dtype.kind == "O":
        return "int" if all(isinstance(item, int) for item in array.flat) else ""
    return CLASSES.get(array.dtype.kind) or class_of_type(array.dtype.name)


def classes_that_hold(array: Array) -> list[str]:
    own = class_of(array)
    if array.size == 0:
        return ["float", "int", "complex", "bool", "string"]
    return list(NATURAL)[list(NATURAL).index(own) :] if own in NATURAL else [own]


def choose_type(values: list[Any], allowed: list[str], default: str | None) -> str:
    """The type of Python values that share a type parameter, when no array says what it is."""
    arrays = [array_of(value) for value in values]
    holders = [classes_that_hold(array) for array in sorted(arrays, key=lambda array: array.size == 0)]
    for kind in holders[0]:
        fitting = [name for name in allowed if kind and class_of_type(name) == kind]
        if not fitting or not all(kind in each for each in holders):
            continue
        for name in (default, NATURAL.get(kind)):
            if name is not None and name in fitting:
                return name
        if len(fitting) == 1:
            return fitting[0]
        raise TypeError(f"it could be {' or '.join(fitting)}; give an array, or name the type")
    raise TypeError(f"it has type {arrays[0].dtype}, but must be {' or '.join(allowed)}")


def convert(value: Any, name: str) -> Array:
    """A Python number, or nested lists of them, as an array of the type."""
    array, kind, dtype = array_of(value), class_of_type(name), dtype_named(name)
    if kind not in classes_that_hold(array):
        raise TypeError(f"it has type {array.dtype}, but must be {name}")
    return array.astype(dtype) if kind == "bool" else narrowed(array, dtype)


def encode(value: Any) -> Array:
    """Strings as a new row-major array of bytes objects."""
    array = np.array(value, object, order="C")
    for i, item in enumerate(array.flat):
        if not isinstance(item, str | bytes):
            raise TypeError(f"it holds a Python {type(item).__name__}, which is neither a string nor of a NumPy type")
        array.flat[i] = item.encode() if isinstance(item, str) else item
    return array

"""Checks sources and folds constants. Neither needs a C++ compiler."""

import os
from decimal import Decimal
from fractions import Fraction
from typing import Any

from ._command import path_argument, run
from ._diagnostics import Diagnostic, diagnostics_in


def check(source: str | os.PathLike[str], *, target: str | None = None) -> list[Diagnostic]:
    """Return the errors and warnings of a source, in the order of their places.

    A `str` is text in the op language, whose imports are relative to the current folder. A `Path` names any file or
    folder that `opc check` reads. `target` is the name of a target, several with commas between them, or "all".
    """
    text, argument = (source, "-") if isinstance(source, str) else ("", path_argument(source))
    return diagnostics_in(run("check", argument, *_option("target", target), text=text, check=False))


def eval(expression: str, *, file: str | os.PathLike[str] | None = None, target: str | None = None) -> Any:
    """Fold a constant expression, which may use the names of the `.op` file `file`.

    The result is an exact `int`, `Fraction`, `bool` or `str`, the nearest `float` to an irrational number, the nearest
    `complex` to a complex one, or nested lists of these. A faulty expression or file raises CompileError.
    """
    if not isinstance(expression, str):
        raise TypeError(f"the expression must be a str, not {type(expression).__name__}")
    scope = [] if file is None else ["-f", path_argument(file)]
    [constant] = run("eval", *scope, *_option("target", target), "-", text=expression)["constants"]
    texts = constant["elements"] if "elements" in constant else [constant.get("value")]
    nearest = constant.get("nearest", texts)
    values: list[Any] = [_value(constant["type"], *pair) for pair in zip(texts, nearest, strict=True)]
    for size in reversed(constant.get("shape", [])):
        values = [values[start : start + size] for start in range(0, len(values), size)]
    return values[0]


def _option(name: str, value: str | None) -> list[str]:
    return [] if value is None else [f"--{name}={value}"]


def _value(kind: str, text: str, nearest: str) -> bool | str | int | Fraction | float | complex:
    if "bool" in kind:
        return text == "true"
    if "string" in kind:
        return bytes.fromhex(text).decode("utf-8", "surrogateescape")
    if "complex" in kind:
        return complex(*map(_float, nearest.split(",")))
    if text.startswith("~"):
        return _float(nearest)
    return _fraction(text) if "float" in kind else _fraction(text).numerator


def _fraction(text: str) -> Fraction:
    # Unlike Decimal, `int` refuses a text of over 4,300 digits.
    return Fraction(*(int(Decimal(part)) for part in text.split("/")))


def _float(text: str) -> float:
    if text == "overflow":
        raise OverflowError("the value is too large for a float")
    if text == "undecided":
        raise ArithmeticError("the value cannot be told from the midpoint of two floats, so neither is the nearest")
    return float(_fraction(text))

"""opc, a compiler for tensor ops."""

from ._diagnostics import CompileError, Diagnostic
from ._front_end import check, eval
from ._modules import Function, Module, compile, load

__all__ = ["CompileError", "Diagnostic", "Function", "Module", "check", "compile", "eval", "load"]

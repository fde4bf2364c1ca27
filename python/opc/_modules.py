"""`load` and `compile`, and the modules and functions that they give."""

import builtins
import functools
import inspect
import json
import math
import os
import warnings
from collections.abc import Iterable, Sequence
from types import FunctionType, ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from ._command import path_argument, run
from ._loaded import FRAMEWORKS, Source, cause_of, function_for

Framework = Literal["numpy", "torch", "jax", "tensorflow"]
F = TypeVar("F")

# By the package that defines a class.
_OWNERS = {"torch": "torch", "jax": "jax", "jaxlib": "jax", "tensorflow": "tensorflow"}
_owners_of_classes: dict[type, str] = {}
_modules: dict[tuple[str, str], "Module"] = {}  # by snapshot and framework
_functions: dict[str, "Function"] = {}  # by key


def load(path: str | os.PathLike[str], *, framework: Framework = "numpy") -> "Module":
    """Check a `.op` file, and return a module with a function for each op. A faulty file raises CompileError.

    A function takes the arrays of NumPy, PyTorch, JAX or TensorFlow, and compiles a kernel when it first needs it.
    `framework` serves the calls that have no array of the last three.
    """
    return _checked(path_argument(path), "", framework)


def compile(text: str, *, framework: Framework = "numpy") -> "Module":
    """As `load`, for text in the op language. Its imports are relative to the current folder."""
    if not isinstance(text, str):
        raise TypeError(f"the text must be a str, not {type(text).__name__}; opc.load takes a path")
    return _checked("-", text, framework)


def _checked(argument: str, text: str, framework: str) -> "Module":
    if framework not in FRAMEWORKS:
        raise ValueError(f"the framework is {framework!r}, but must be one of {', '.join(FRAMEWORKS)}")
    report = run("load", argument, text=text)
    if report["diagnostics"]:
        warnings.warn(report["rendered"].rstrip(), SyntaxWarning, stacklevel=3)
    return _module_of(report["snapshot"], framework, report)


def _module_of(snapshot: str, framework: str, report: dict[str, Any] | None = None) -> "Module":
    """Pickles name this function."""
    key = snapshot, framework
    if key not in _modules:
        report = report or run("load", text=json.dumps({"snapshot": snapshot}))
        _modules.setdefault(key, Module(Source(snapshot, report["hash"]), framework, report))
    return _modules[key]


class Module(ModuleType):
    """The ops of one source. It keeps that source, so later changes to the files leave it as it is."""

    __module__ = "opc"

    def __init__(self, source: Source, framework: str, report: dict[str, Any]) -> None:
        super().__init__(report["name"], report["doc"] or None)
        # No function's name starts with two underscores.
        self.__source__, self.__framework__ = source, framework
        self.__all__ = [each["name"] for each in report["functions"]]
        for each in report["functions"]:
            vars(self)[each["name"]] = _class_for(each["name"])(self, **each)

    def __reduce__(self) -> tuple[Any, ...]:
        return _module_of, (self.__source__.snapshot, self.__framework__)

    def __repr__(self) -> str:
        return f"<opc module {self.__name__} with {', '.join(self.__all__) or 'no ops'}>"

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> "Function": ...


def _runs_while_tracing(function: F) -> F:
    """Dynamo then runs it, and takes its result for a constant. The public way to say so would import PyTorch."""
    vars(function)["_dynamo_marked_constant"] = True
    return function


@_runs_while_tracing
def _owner_of(kind: type) -> str:
    """The framework that the class, or a base of it, is from. Empty for NumPy's and all others."""
    owner = _owners_of_classes.get(kind)
    if owner is None:
        packages = [str(base.__module__).partition(".")[0] for base in kind.__mro__]
        # A torch.Size is a tuple of numbers, which any framework takes.
        owners = () if issubclass(kind, tuple) else (_OWNERS[each] for each in packages if each in _OWNERS)
        owner = _owners_of_classes[kind] = next(iter(owners), "")
    return owner


def _framework_among(values: Iterable[Any], depth: int = 0) -> str:
    for value in values:
        owner = _owner_of(type(value))
        if not owner and depth < 2 and isinstance(value, list | tuple):
            owner = _framework_among(value, depth + 1)
        if owner:
            return owner
    return ""


@_runs_while_tracing
def _prepare(key: str, framework: str) -> None:
    function = _functions[key]
    if framework not in vars(function):
        setattr(function, framework, function_for(function._module.__source__, function._op, framework))


class Function:
    """An op. It hands a call to the function that the package of the arguments' framework has for it."""

    __module__ = "opc"
    autograph_info__ = None  # tf.function calls it as it is

    def __init__(self, module: Module, name: str, op: str, stub: str) -> None:
        self.__name__ = self.__qualname__ = name
        self._module, self._op, self._stub, self._framework = module, op, stub, module.__framework__
        self._key = f"{id(module)}.{name}"
        _functions[self._key] = self

    def __call__(self, /, *inputs: Any, **keywords: Any) -> Any:
        framework = _framework_among(inputs) or _framework_among(keywords.values()) or self._framework
        _prepare(self._key, framework)
        try:
            return getattr(self, framework)(*inputs, **keywords)
        except Exception as error:
            cause = cause_of(error)
            if cause is None:
                raise
        raise cause

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._module, self.__name__)

    def __repr__(self) -> str:
        return f"<opc function {self._module.__name__}.{self.__name__}>"

    @property
    def _torchdynamo_orig_callable(self) -> Any:
        """What torch.compile compiles when it is given this object. See `_class_for`."""
        return self.__call__

    @functools.cached_property
    def _declared(self) -> Any:
        """A function with its parameters and docstring, and no body."""
        names = {"_rt": SimpleNamespace(Any=Any, Sequence=Sequence, builtins=builtins, inf=math.inf, nan=math.nan)}
        exec(self._stub, names)
        return names[self.__name__]

    @property
    def __signature__(self) -> inspect.Signature:
        common = inspect.signature(self._declared)
        frameworks_own = inspect.Parameter("_keywords", inspect.Parameter.VAR_KEYWORD)
        return common.replace(parameters=[*common.parameters.values(), frameworks_own])


def _class_for(name: str) -> type[Function]:
    """torch.compile counts its compilations by code object, and stops at a limit. So each op has code of its own."""
    call = FunctionType(Function.__call__.__code__.replace(co_name=name), globals())
    return type("Function", (Function,), {"__call__": call, "__doc__": property(lambda self: self._declared.__doc__)})

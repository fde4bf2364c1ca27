"""Loads the library into JAX, works out the types and shapes of a call, and attaches its gradient."""

import builtins
import ctypes
import functools
import operator
from collections.abc import Callable, Sequence
from math import inf, nan
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer
from jax.errors import JaxRuntimeError
from jax.typing import DTypeLike

from ._binary import load_binary
from ._hosted import BINARY, Described, describe_all, flat, grouped
from ._jax_direct import run_direct
from ._jax_launch import TARGET, Attributes, Launch, Tensor, packed, varying_alike
from ._tables import LIST, SETS_SIZES, TYPE, WIDENED, WRONG_TYPE, Fault, Spec, elements
from ._values import array_of, narrowed, parts_of

__all__ = ["Array", "ArrayLike", "DTypeLike", "Sequence", "Shapes", "builtins", "inf", "load", "nan"]

ArrayLike = jax.typing.ArrayLike | Sequence[Any]
Shapes = Sequence[Sequence[int]]
Function = Callable[..., list[Array]]
Specs = tuple[tuple[Spec, ...], ...]
ARRAYS = (Array, Tracer, np.ndarray, np.generic)


def load(fingerprint: str) -> list["Op"]:
    native = load_binary(BINARY, fingerprint).native
    jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(native.opc_hosted_handler), platform="cpu")
    on_cuda = getattr(native, "opc_hosted_cuda_handler", native.opc_hosted_refusal)
    jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(on_cuda), platform="CUDA")  # kept until that platform starts
    return describe_all(native, Op)


def is_inexact(tensor: Tensor) -> bool:
    return bool(jnp.issubdtype(tensor.dtype, jnp.inexact))


def is_too_wide(array: Any) -> bool:
    """Whether JAX would cut it to 32 bits."""
    narrow = jax.dtypes.canonicalize_dtype(array.dtype, allow_extended_dtype=True)
    return not isinstance(array, Tracer) and bool(narrow != array.dtype)


def is_complex(tensor: Tensor) -> bool:
    return bool(tensor.dtype.kind == "c")


def without_gradient(function: Callable[..., Any], message: str) -> Any:
    def refuse(*_: Any) -> NoReturn:
        raise TypeError(message)

    guarded = jax.custom_jvp(function)
    guarded.defjvp(refuse)
    return guarded


class Op(Described):
    def __init__(self, native: ctypes.CDLL, address: int, position: int) -> None:
        super().__init__(native, address, position)
        self.independent = bool(native.opc_hosted_independent(ctypes.c_size_t(position)))
        self.gradient: Op | None
        names = {number: self.library.types[number].name for number in range(self.library.type_count)}
        # A quantized type is its integer.
        self.dtypes = {
            number: np.dtype(name.decode().removeprefix("q"))
            for number, name in names.items()
            if name and hasattr(jnp, name.decode().removeprefix("q"))
        }
        self.numbers = {dtype: number for number, dtype in self.dtypes.items() if not names[number].startswith(b"q")}
        self.allowed = [elements(TYPE, row.allowed) if row.of == TYPE else [] for row in self.attributes]
        self.prepared = functools.lru_cache(256)(self.prepare)

    def __call__(self, inputs: Sequence[Any], values: Sequence[Any], out_shapes: Shapes | None = None) -> Any:
        with self.keeping_subnormals():
            attributes = tuple(
                self.attribute(i, value, functools.partial(self.named_type, i)) for i, value in enumerate(values)
            )
            groups = self.arrays(self.groups(inputs), attributes)
        specs = tuple(
            tuple(self.spec(argument, item, array, attributes) for item, array in enumerate(group))
            for argument, group in zip(self.inputs, groups, strict=True)
        )
        shapes = None if out_shapes is None else tuple(tuple(map(operator.index, shape)) for shape in out_shapes)
        # The bytes tell -0.0 from 0.0.
        key = jax.config.jax_enable_x64, *map(packed, (row.of for row in self.attributes), attributes)
        prepared = self.prepared(attributes, specs, shapes, key)
        if prepared is None:
            return self.returned(self.run_now(attributes, specs, groups))
        function, counts = prepared
        return self.returned(grouped(function(*flat(groups)), counts))

    def named_type(self, position: int, value: Any) -> int:
        dtype = np.dtype(value)
        number = next((each for each in self.allowed[position] if self.dtypes.get(each) == dtype), 0)
        return number or self.number_of(dtype)

    def number_of(self, dtype: Any) -> int:
        if dtype not in self.numbers:
            raise TypeError(f"{self.name} has no tensors of {dtype}")
        return self.numbers[dtype]

    def candidates(self, argument: Any, item: int, attributes: Attributes) -> Sequence[int]:
        """The types that a tensor may have, as far as its own declaration tells."""
        position: int = argument.type_attribute
        if position < 0:
            return [argument.type]
        named = attributes[position]
        if named is None:
            return self.allowed[position]
        return named[item : item + 1] if self.attributes[position].flags & LIST else named

    def arrays(self, groups: list[list[Any]], attributes: Attributes) -> list[list[Any]]:
        """Python's numbers and lists take the type that the op, or another input, asks for."""
        if all(isinstance(value, ARRAYS) and not is_too_wide(value) for group in groups for value in group):
            return groups
        known = {
            argument.type_attribute: value.dtype
            for argument, group in zip(self.inputs, groups, strict=True)
            for value in group
            if isinstance(value, ARRAYS) and not argument.flags & WIDENED
            if argument.type_attribute >= 0 and not self.attributes[argument.type_attribute].flags & LIST
        }

        def convert(argument: Any, item: int, value: Any) -> Any:
            if isinstance(value, ARRAYS):
                return self.fitted(argument, np.asarray(value), value.dtype) if is_too_wide(value) else value
            parts = list(parts_of(value))
            if any(isinstance(part, Tracer) for part in parts):
                array = jnp.asarray(value)
                for part in parts:
                    if not isinstance(part, Tracer):
                        self.fitted(argument, array_of(part), array.dtype)
                return array
            array, types = array_of(value), self.candidates(argument, item, attributes)
            integers = array.dtype == object and all(isinstance(each, int) for each in array.flat)
            own = np.dtype(np.int64) if integers else array.dtype
            wanted = self.dtypes.get(types[0]) if len(types) == 1 else known.get(argument.type_attribute)
            if wanted is None or argument.flags & WIDENED:
                wanted = own
            narrow = jax.dtypes.canonicalize_dtype(wanted)
            fits = array.size == 0 or jnp.result_type(own.type().item(), narrow) == narrow
            return self.fitted(argument, array, wanted if fits else own)

        return [
            [convert(argument, item, value) for item, value in enumerate(group)]
            for argument, group in zip(self.inputs, groups, strict=True)
        ]

    def fitted(self, argument: Any, array: Any, dtype: Any) -> Any:
        """The array in the type, or in the one of 32 bits that stands in for it."""
        narrow = jax.dtypes.canonicalize_dtype(dtype)
        try:
            return array.astype(bool) if narrow.kind == "b" else narrowed(array, narrow)
        except (ValueError, OverflowError) as error:
            raise self.fault(argument, error, "" if narrow == dtype else ": turn on jax_enable_x64") from None

    def spec(self, argument: Any, item: int, array: Any, attributes: Attributes) -> Spec:
        dtype = jax.dtypes.canonicalize_dtype(array.dtype, allow_extended_dtype=True)
        number, types = self.number_of(dtype), self.candidates(argument, item, attributes)
        if number not in types and not jax.config.jax_enable_x64 and not argument.flags & WIDENED:
            wider = (each for each in types if each in self.dtypes and self.dtypes[each] != dtype)
            number = next((each for each in wider if jax.dtypes.canonicalize_dtype(self.dtypes[each]) == dtype), number)
            self.array_dtype(argument, number)
        if not argument.flags & SETS_SIZES or array.shape != ():
            return Spec(number, array.shape)
        if isinstance(array, Tracer):
            raise TypeError(
                f"{self.name}: a shape depends on the value of {argument.name.decode()}, which is traced: "
                "pass a Python or NumPy number, as a static argument of jit"
            )
        return Spec(number, (), np.asarray(array).astype(dtype).astype(self.dtypes[number]).tobytes())

    def array_dtype(self, argument: Any, number: int) -> Any:
        """Integers of 32 bits can stand in for those of 64, but floats cannot."""
        name = argument.name.decode()
        if number not in self.dtypes:
            raise TypeError(f"{self.name}: {name} has type {self.library.types[number].name.decode()}, which JAX lacks")
        dtype = jax.dtypes.canonicalize_dtype(self.dtypes[number])
        if dtype != self.dtypes[number] and dtype.kind not in "iu":
            raise TypeError(f"{self.name}: {name} needs {self.dtypes[number]}: turn on jax_enable_x64")
        return dtype

    def tensors(self, arguments: Sequence[Any], specs: Sequence[Sequence[Any]]) -> tuple[tuple[Tensor, ...], ...]:
        return tuple(
            tuple(Tensor(spec.type, self.array_dtype(argument, spec.type), tuple(spec.shape)) for spec in group)
            for argument, group in zip(arguments, specs, strict=True)
        )

    def inferred(self, attributes: Attributes, specs: Specs) -> list[list[Spec]]:
        try:
            return self.infer(attributes, specs)
        except Fault as fault:
            raise (TypeError if fault.status == WRONG_TYPE else ValueError)(str(fault)) from None

    def launch(self, attributes: Attributes, specs: Specs, shapes: Shapes | None) -> Launch | None:
        """None if only the kernel knows the shape of an output."""
        outputs = self.inferred(attributes, specs)
        if shapes is not None:
            if len(shapes) != len(flat(outputs)):
                raise ValueError(f"{self.name}: out_shapes needs {len(flat(outputs))} shapes, but has {len(shapes)}")
            given = iter(shapes)
            outputs = [[Spec(spec.type, next(given)) for spec in group] for group in outputs]
        if any(spec.shape is None or None in spec.shape for spec in flat(outputs)):
            return None
        tensors = self.tensors(self.inputs, specs), self.tensors(self.outputs, outputs)
        return Launch(self, self.independent, attributes, *tensors)

    def prepare(
        self, attributes: Attributes, specs: Specs, shapes: Shapes | None, _key: object
    ) -> tuple[Function, list[int]] | None:
        launch = self.launch(attributes, specs, shapes)
        if launch is None:
            return None
        function = self.with_gradient(launch, specs)

        def call(*arrays: Array) -> list[Array]:
            return function(*varying_alike(self.name, arrays, self.stateful))

        call.__name__ = self.op.symbol.decode()
        return jax.jit(call, inline=True), [len(group) for group in launch.results]

    def with_gradient(self, launch: Launch, specs: Specs) -> Function:
        run, results = launch.function(), flat(launch.results)
        if not any(map(is_inexact, results)):
            return lambda *arrays: run(*jax.lax.stop_gradient(arrays))
        if self.gradient is None or any(map(is_complex, flat(launch.inputs) + results)):
            reason = "" if self.gradient is None else " for complex tensors"
            return without_gradient(run, f"{self.name} has no gradient{reason}")  # type: ignore[no-any-return]
        function = jax.custom_vjp(lambda *arrays: run(*arrays))
        # Through itself, so that a second derivative reaches the gradient op, which names the fault.
        function.defvjp(lambda *arrays: (function(*arrays), arrays), functools.partial(self.backward, launch, specs))
        return function  # type: ignore[no-any-return, unused-ignore]

    def backward(
        self, launch: Launch, specs: Specs, arrays: Sequence[Array], cotangents: Sequence[Array]
    ) -> tuple[Array | None, ...]:
        gradient, sources = self.gradient, self.differentiable(self.inputs)
        assert gradient is not None
        given = grouped(cotangents, map(len, launch.results))[len(self.refs) :]
        outputs = self.differentiable(self.outputs)
        specs += tuple(tuple(Spec(tensor.type, tensor.shape) for tensor in launch.outputs[i]) for i in outputs)
        inferred = zip(sources, gradient.inferred(launch.attributes, specs), strict=True)
        # An absent input leaves a placeholder.
        shapes = flat([s.shape or () for s in specs[i] or group] for i, group in inferred)
        back = gradient.launch(launch.attributes, specs, shapes)  # type: ignore[arg-type]
        assert back is not None
        run = without_gradient(back.function(), f"{self.name} has no gradient of the second order")
        found = grouped(run(*arrays, *flat(given[i] for i in outputs)), map(len, back.results))
        return tuple(self.gradients(launch.inputs, found))

    def run_now(self, attributes: Attributes, specs: Specs, groups: list[list[Any]]) -> list[list[Array]]:
        """For a kernel that chooses a shape."""
        traced = any(isinstance(array, Tracer) for array in flat(groups))
        if self.stateful:
            from ._jax_stateful import finish_calls, runs_as_written  # it needs JAX's private modules

            traced = traced or not runs_as_written()
            finish_calls()
        if traced:
            raise TypeError(
                f"{self.name}: its kernel chooses the shape of an output, so a traced call needs out_shapes"
            )
        outputs = self.inferred(attributes, specs)
        for argument, group in zip(self.outputs, outputs, strict=True):
            for spec in group:
                self.array_dtype(argument, spec.type)
        try:
            results = run_direct(self, self.dtypes, attributes, specs, groups, [len(group) for group in outputs])
        except Fault as fault:
            raise JaxRuntimeError(str(fault)) from None
        return [
            [self.result_of(row, array) for array in group] for row, group in zip(self.results, results, strict=True)
        ]

    def result_of(self, argument: Any, array: Any) -> Array:
        dtype = jax.dtypes.canonicalize_dtype(array.dtype)
        with jax.enable_x64(True), jax.ensure_compile_time_eval():  # type: ignore[no-untyped-call, unused-ignore]
            result = array.astype(dtype)
            fits = dtype == array.dtype or (result.astype(array.dtype) == array).all()
        if not fits:
            name = argument.name.decode()
            raise JaxRuntimeError(f"{self.name}: {name} has a value that does not fit 32 bits: turn on jax_enable_x64")
        return jnp.asarray(result)

"""Loads the library into JAX, and works out the types and shapes of a call."""

import builtins
import ctypes
import functools
import operator
from collections.abc import Callable, Sequence
from math import inf, nan
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer
from jax.errors import JaxRuntimeError
from jax.export import is_symbolic_dim
from jax.typing import DTypeLike

from ._binary import load_binary
from ._hosted import BINARY, Described, describe_all, flat, grouped
from ._jax_batch import with_batch
from ._jax_call import Call
from ._jax_direct import run_direct
from ._jax_launch import Attributes, Groups, Launch, Tensor, packed
from ._jax_primitive import apply
from ._jax_sharding import sharded_like
from ._jax_symbols import has_symbols, infer
from ._tables import LIST, SETS_SIZES, SIGNED, TYPE, WIDENED, WRONG_TYPE, Fault, Spec, elements, unwanted
from ._values import NUMBERS, array_of, narrowed, parts_of

__all__ = ["Array", "ArrayLike", "DTypeLike", "Sequence", "Shapes", "builtins", "inf", "load", "nan"]

ArrayLike = jax.typing.ArrayLike | Sequence[Any]
Shapes = Sequence[Sequence[int]]
Function = Callable[..., list[Array]]
Specs = tuple[tuple[Spec, ...], ...]
PADDED = 128  # the least DLPack code of a type that has under 8 bits, in a byte
ARRAYS = (Array, Tracer, np.ndarray, np.generic)


def load(fingerprint: str) -> list["Op"]:
    binary = load_binary(BINARY, fingerprint)
    native, target = binary.native, f"opc.{binary.package}"
    jax.ffi.register_ffi_target(target, jax.ffi.pycapsule(native.opc_hosted_handler), platform="cpu")
    on_cuda = getattr(native, "opc_hosted_cuda_handler", native.opc_hosted_refusal)
    jax.ffi.register_ffi_target(target, jax.ffi.pycapsule(on_cuda), platform="CUDA")  # kept until that platform starts
    return describe_all(native, functools.partial(Op, target))


def is_typed(value: Any) -> bool:
    """Under jit a Python number is an array of a weak type, and the two must mean the same."""
    return isinstance(value, ARRAYS) and not getattr(value, "weak_type", False)


def is_traced(value: Any) -> bool:
    return isinstance(value, Tracer) or is_symbolic_dim(value)


def loose_array(value: Any) -> tuple[Any, Any]:
    """A value that is not typed as an array, and the type that it would have by itself."""
    if type(value) not in NUMBERS and (isinstance(value, ARRAYS) or any(map(is_traced, parts_of(value)))):
        array = jnp.asarray(value)
        return array, array.dtype
    array = array_of(value)
    integers = array.dtype == object and all(isinstance(each, int) for each in array.flat)
    return array, np.dtype(np.int64) if integers else array.dtype


def takes(dtype: Any, own: Any) -> bool:
    """Whether JAX's own ops would give this type to a Python number of that one's kind."""
    return absorbs(jax.dtypes.canonicalize_dtype(dtype), own)


@functools.cache
def absorbs(dtype: Any, own: Any) -> bool:
    with jax.numpy_dtype_promotion("standard"):
        return bool(jnp.result_type(own.type().item(), dtype) == dtype)


def is_too_wide(array: Any) -> bool:
    """Whether JAX would cut it to 32 bits."""
    narrow = jax.dtypes.canonicalize_dtype(array.dtype, allow_extended_dtype=True)
    return not isinstance(array, Tracer) and bool(narrow != array.dtype)


def size_of(size: Any) -> Any:
    return size if is_symbolic_dim(size) else operator.index(size)


class Op(Described):
    def __init__(self, target: str, native: ctypes.CDLL, address: int, position: int) -> None:
        super().__init__(native, address, position)
        self.target = target  # the name by which XLA knows the library's handler
        self.independent = bool(native.opc_hosted_independent(ctypes.c_size_t(position)))
        self.can_fault = bool(native.opc_hosted_can_fault(ctypes.c_size_t(position)))
        self.gradient: Op | None
        names = {number: self.library.types[number].name for number in range(self.library.type_count)}
        # A quantized type is its integer. XLA packs the types that have a byte each here.
        self.dtypes = {
            number: np.dtype(name.decode().removeprefix("q"))
            for number, name in names.items()
            if name and hasattr(jnp, name.decode().removeprefix("q")) and self.library.types[number].dtype.code < PADDED
        }
        self.numbers = {dtype: number for number, dtype in self.dtypes.items() if not names[number].startswith(b"q")}
        self.allowed = [elements(TYPE, row.allowed) if row.of == TYPE else [] for row in self.attributes]
        self.classes = [row.of for row in self.attributes]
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
        shapes = None if out_shapes is None else tuple(tuple(map(size_of, shape)) for shape in out_shapes)
        encoded = tuple(map(packed, self.classes, attributes))
        prepared = self.prepared(attributes, encoded, specs, shapes, jax.config.jax_enable_x64)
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
            reason = ": XLA packs them, so pass uint8" if dtype.name in ("int4", "uint4", "float4_e2m1fn") else ""
            raise TypeError(f"{self.name} has no tensors of {dtype}{reason}")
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
        """Python's numbers and lists, and weak arrays, take the type that the op, or another input, asks for."""
        if all(is_typed(value) and not is_too_wide(value) for group in groups for value in group):
            return groups
        places = [(row, *each) for row, group in zip(self.inputs, groups, strict=True) for each in enumerate(group)]
        loose = {at: loose_array(value) for at, (_, _, value) in enumerate(places) if not is_typed(value)}
        # Of each type parameter: that of a typed input, or else the one that the others can all take.
        known: dict[int, Any] = {}
        for at, (row, _, value) in sorted(enumerate(places), key=lambda each: each[0] not in loose):
            parameter = row.type_attribute
            if parameter < 0 or row.flags & WIDENED or self.attributes[parameter].flags & LIST:
                continue
            if at not in loose:
                known[parameter] = value.dtype
            elif loose[at][0].size and (parameter not in known or not takes(known[parameter], loose[at][1])):
                known[parameter] = loose[at][1]

        def convert(at: int, argument: Any, item: int, value: Any) -> Any:
            if at not in loose:
                return self.fitted(argument, np.asarray(value), value.dtype) if is_too_wide(value) else value
            (array, own), types = loose[at], self.candidates(argument, item, attributes)
            wanted = self.dtypes.get(types[0]) if len(types) == 1 else known.get(argument.type_attribute)
            if wanted is None or argument.flags & WIDENED or not (array.size == 0 or takes(wanted, own)):
                wanted = own
            if isinstance(array, np.ndarray):
                return self.fitted(argument, array, wanted)
            narrow = jax.dtypes.canonicalize_dtype(wanted)
            if isinstance(value, ARRAYS) and value.dtype == narrow:
                return value
            for part in parts_of(value):
                if not is_traced(part) and getattr(part, "is_fully_addressable", True):
                    self.fitted(argument, array_of(part), wanted)
            return jnp.asarray(value, narrow)

        return grouped((convert(at, *place) for at, place in enumerate(places)), map(len, groups))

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
        if not argument.flags & SETS_SIZES or len(array.shape) != argument.rank:
            return Spec(number, array.shape)
        if isinstance(array, Tracer):
            concrete = "tuple of numbers" if argument.rank else "Python or NumPy number"
            raise TypeError(
                f"{self.name}: a shape depends on the value of {argument.name.decode()}, which is traced: "
                f"pass a {concrete}, as a static argument of jit"
            )
        return Spec(number, array.shape, np.asarray(array).astype(dtype).astype(self.dtypes[number]).tobytes())

    def array_dtype(self, argument: Any, number: int) -> Any:
        """Integers of 32 bits can stand in for those of 64, but floats cannot."""
        name = argument.name.decode()
        if number not in self.dtypes:
            raise TypeError(f"{self.name}: {name} has type {self.library.types[number].name.decode()}, which JAX lacks")
        dtype = jax.dtypes.canonicalize_dtype(self.dtypes[number])
        if dtype != self.dtypes[number] and dtype.kind not in "iu":
            raise TypeError(f"{self.name}: {name} needs {self.dtypes[number]}: turn on jax_enable_x64")
        return dtype

    def tensors(self, arguments: Sequence[Any], specs: Sequence[Sequence[Any]]) -> Groups:
        return tuple(
            tuple(Tensor(x.type, self.array_dtype(argument, x.type), tuple(x.shape), x.data) for x in group)
            for argument, group in zip(arguments, specs, strict=True)
        )

    def inferred(self, attributes: Attributes, specs: Sequence[Sequence[Spec]]) -> list[list[Spec]]:
        try:
            return infer(self, attributes, specs)
        except Fault as fault:
            raise (TypeError if fault.status == WRONG_TYPE else ValueError)(str(fault)) from None

    def is_separable(self) -> bool:
        """A call that was split or merged may be differentiated afterwards, so the gradient op has a say."""
        return self.independent and (self.gradient is None or bool(self.derived) or self.gradient.independent)

    def launch_like(
        self, forward: Launch, inputs: Groups, outputs: Sequence[tuple[Tensor, ...]], wanted: Sequence[bool]
    ) -> Launch:
        """Of a derivative. The gradient of an absent input is not among `outputs`, and gets its placeholder."""
        specs = [[Spec(x.type, x.shape, x.data) for x in group] for group in inputs]
        more = [(unwanted(wanted),)] * self.takes_unwanted
        attributes, encoded = (*forward.attributes, *more), (*forward.encoded, *(packed(SIGNED, x) for x in more))
        inferred = zip(self.outputs, outputs, self.inferred(attributes, specs), strict=True)
        complete = tuple(
            own or self.tensors([row], [[x._replace(shape=x.shape or ()) for x in group]])[0]
            for row, own, group in inferred
        )
        return Launch(self, attributes, encoded, inputs, complete, peers=forward.peers)

    def prepare(
        self, attributes: Attributes, encoded: tuple[bytes, ...], specs: Specs, shapes: Shapes | None, _x64: bool
    ) -> tuple[Function, list[int]] | None:
        """None if only the kernel knows the shape of an output."""
        outputs = self.inferred(attributes, specs)
        if shapes is not None:
            if len(shapes) != len(flat(outputs)):
                raise ValueError(f"{self.name}: out_shapes needs {len(flat(outputs))} shapes, but has {len(shapes)}")
            given = iter(shapes)
            outputs = [[Spec(spec.type, next(given)) for spec in group] for group in outputs]
        for row, group in zip(self.outputs, outputs, strict=True):
            if not any(spec.shape is None or None in spec.shape for spec in group):
                continue
            if has_symbols(specs) and row.rank >= 0 and all(x.text[:1] != b"?" for x in row.dimensions[: row.rank]):
                raise ValueError(
                    f"{self.name}: the shape of {row.name.decode()} does not follow from the symbolic sizes: "
                    "add constraints to them, or make them numbers"
                )
            return None
        tensors = self.tensors(self.inputs, specs), self.tensors(self.outputs, outputs)
        launch = with_batch(Launch(self, attributes, encoded, *tensors))

        def call(*arrays: Array) -> list[Array]:
            results, inputs = apply(Call.of(launch), *arrays), grouped(arrays, map(len, specs))
            refs = flat(inputs[i] for i in self.refs)
            return [*map(sharded_like, results, refs), *results[len(refs) :]]

        call.__name__ = self.op.symbol.decode()
        return jax.jit(call, inline=True), [len(group) for group in launch.results]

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

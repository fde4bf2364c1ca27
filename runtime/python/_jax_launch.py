"""One run of an op whose shapes are all known, as a custom call of XLA."""

import struct
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ._hosted import flat, grouped
from ._tables import BOOL, COMPLEX, FLOAT, REF, SHAPE, SIGNED, STRING, TYPE, UNSIGNED

if TYPE_CHECKING:
    from ._jax import Op

FORMATS = {BOOL: "?", SIGNED: "q", UNSIGNED: "Q", FLOAT: "d", COMPLEX: "d", TYPE: "i"}
REPORT = jax.ShapeDtypeStruct((257,), np.uint32)  # as Report in runtime/python/jax/library.h
Attributes = tuple[tuple[Any, ...] | None, ...]


class Tensor(NamedTuple):
    """With jax_enable_x64 off, `dtype` can have 32 bits where `type` has 64."""

    type: int  # an opc_type
    dtype: Any
    shape: tuple[Any, ...]  # of numbers and of JAX's symbolic sizes
    data: bytes | None = None  # of an input that sets sizes
    batch: tuple[int, ...] = ()  # the dimensions that `...` stands for
    looped: tuple[bool, ...] = ()  # for each loop of its launch, whether it has a dimension for that in front
    repeated: bool = False  # its array is a scalar, which stands for every element

    def described(self) -> bytes:
        return words(~self.type, len(self.shape), *self.shape) if self.repeated else words(self.type)


Groups = tuple[tuple[Tensor, ...], ...]


def words(*numbers: int) -> bytes:
    return struct.pack(f"{len(numbers)}q", *numbers)


def sized(data: bytes) -> bytes:
    return words(len(data)) + data + bytes(-len(data) % 8)


def packed(of: int, items: Sequence[Any] | None) -> bytes:
    if items is None:
        return words(-1)
    if of == STRING:
        data = b"".join(map(sized, items))
    elif of == SHAPE:
        shapes = ([-1] if s is None else [len(s), *(-1 if size is None else size for size in s)] for s in items)
        data = words(*flat(shapes))
    else:
        numbers = flat((item.real, item.imag) for item in items) if of == COMPLEX else items
        data = sized(struct.pack(f"{len(numbers)}{FORMATS[of]}", *numbers))
    return words(len(items)) + data


def raise_together(target: str, report: jax.Array, results: list[jax.Array], axes: tuple[Any, ...]) -> list[jax.Array]:
    """Every device fails with the fault of the last that has one. Otherwise the results pass through, in place."""
    ranked = jax.lax.bitcast_convert_type(report, np.uint8).astype(np.int32) + 256 * jax.lax.axis_index(axes)
    agreed = jax.lax.pmax(jnp.where(report[0] == 0, 0, ranked), axes) % 256
    types = [jax.ShapeDtypeStruct(result.shape, result.dtype) for result in results]
    call = jax.ffi.ffi_call(target, types, input_output_aliases={i + 1: i for i in range(len(results))})
    return list(call(jax.lax.bitcast_convert_type(agreed.astype(np.uint8), np.uint32), *results, raise_report=True))


class Launch(NamedTuple):
    op: "Op"
    attributes: Attributes
    encoded: tuple[bytes, ...]  # each attribute, `packed`. JAX compares launches, and only this tells -0.0 from 0.0
    inputs: Groups
    outputs: Groups
    batch: tuple[Any, ...] = ()  # its shape, after broadcasting
    loops: int = 0  # so many of its first dimensions are vmap's, and the op is run for each index of those
    separable: bool = False  # whether a part of the batch gives that part of the results, and its share of gradients
    extensible: bool = False  # whether, besides, every `@` means the same with more dimensions in front
    peers: tuple[Any, ...] = ()  # the mesh's axes along which other devices run other parts of the same call

    @property
    def results(self) -> Groups:
        return (*(self.inputs[i] for i in self.op.refs), *self.outputs)

    def changed(self, change: Callable[[Tensor], Tensor]) -> "Launch":
        inputs, outputs = (tuple(tuple(map(change, group)) for group in side) for side in (self.inputs, self.outputs))
        return self._replace(inputs=inputs, outputs=outputs)

    def describe(self) -> bytes:
        """As Call in runtime/python/jax/library.h reads it. It names every part, since a saved program may meet a
        library that was built later."""
        rows = zip(self.op.attributes, self.attributes, self.encoded, strict=True)
        values = [sized(row.name) + words(row.of) + data for row, items, data in rows if items is not None]
        parts = [sized(self.op.op.name), words(len(values)), *values]
        for arguments, groups in ((self.op.inputs, self.inputs), (self.op.outputs, self.outputs)):
            parts.append(words(len(groups)))
            for argument, group in zip(arguments, groups, strict=True):
                parts += sized(argument.name), words(argument.flags & REF, len(group)), *(x.described() for x in group)
        return b"".join(parts)

    def can_fault(self) -> bool:
        return self.op.can_fault or any(x.dtype != self.op.dtypes[x.type] for x in flat(self.results))

    def run(self, *arrays: jax.Array) -> list[jax.Array]:
        """From the arrays of all inputs, those of the refs and then of the outputs. No transformation applies to it."""
        positions = grouped(range(len(arrays)), map(len, self.inputs))
        aliases = {at: i for i, at in enumerate(flat(positions[i] for i in self.op.refs))}
        results = [jax.ShapeDtypeStruct(tensor.shape, tensor.dtype) for tensor in flat(self.results)]
        target = self.op.target
        if self.op.stateful or not results:
            from ._jax_stateful import ordered_call  # it needs JAX's private modules

            return ordered_call(target, results, aliases, self.describe(), arrays)
        described = np.frombuffer(self.describe(), np.int64)
        if not (self.peers and self.can_fault()):
            return list(jax.ffi.ffi_call(target, results, input_output_aliases=aliases)(*arrays, named_call=described))
        call = jax.ffi.ffi_call(target, [*results, REPORT], input_output_aliases=aliases)
        *found, report = call(*arrays, reporting_call=described)
        return raise_together(target, report, found, self.peers)

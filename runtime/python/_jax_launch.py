"""One call of an op whose shapes are all known, as a JAX function that can be compiled and mapped."""

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap

from ._hosted import Described, flat, grouped
from ._tables import BATCHED, BOOL, COMPLEX, FLOAT, REF, SHAPE, SIGNED, STRING, TYPE, UNSIGNED, elements

TARGET = f"opc.{__package__}"
FORMATS = {BOOL: "?", SIGNED: "q", UNSIGNED: "Q", FLOAT: "d", COMPLEX: "d", TYPE: "i"}
Attributes = tuple[tuple[Any, ...] | None, ...]


class Tensor(NamedTuple):
    """With jax_enable_x64 off, `dtype` can have 32 bits where `type` has 64."""

    type: int  # an opc_type
    dtype: Any
    shape: tuple[int, ...]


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


def varying_axes(arrays: Sequence[jax.Array], stateful: bool) -> frozenset[Any]:
    """Inside shard_map, the mesh's axes along which the results of a call can differ."""
    if stateful:
        return frozenset(jax.sharding.get_abstract_mesh().manual_axes)
    return frozenset().union(*(jax.typeof(array).manual_axis_type.varying for array in arrays))


def varying(array: jax.Array, axes: frozenset[Any]) -> jax.Array:
    own = jax.typeof(array).manual_axis_type.varying
    for axis in jax.sharding.get_abstract_mesh().manual_axes:
        if axis in axes - own:
            array = jax.lax.pcast(array, axis, to="varying")
    return array


def varying_alike(name: str, arrays: Sequence[jax.Array], stateful: bool) -> list[jax.Array]:
    """The inputs, as varying as the results will be. The gradient of that cast sums over the devices."""
    if any(jax.typeof(array).manual_axis_type.unreduced for array in arrays):
        raise TypeError(f"{name} cannot take an unreduced array, which holds only a part of each sum")
    axes = varying_axes(arrays, stateful)
    return [varying(array, axes) for array in arrays]


class Launch(NamedTuple):
    """Its functions take the arrays of all inputs, and give those of the refs and then of the outputs."""

    op: Described
    independent: bool  # whether each element of the batch gives what it would give in a call of its own
    attributes: Attributes
    inputs: Groups
    outputs: Groups

    @property
    def results(self) -> Groups:
        return (*(self.inputs[i] for i in self.op.refs), *self.outputs)

    def describe(self) -> bytes:
        """As Call in runtime/python/jax/library.h reads it. It names every part, since a saved program may meet a
        library that was built later."""
        rows = zip(self.op.attributes, self.attributes, strict=True)
        values = [sized(row.name) + words(row.of) + packed(row.of, items) for row, items in rows if items is not None]
        parts = [sized(self.op.op.name), words(len(values)), *values]
        for arguments, groups in ((self.op.inputs, self.inputs), (self.op.outputs, self.outputs)):
            parts.append(words(len(groups)))
            for argument, group in zip(arguments, groups, strict=True):
                parts += sized(argument.name), words(argument.flags & REF, len(group), *(x.type for x in group))
        return b"".join(parts)

    def function(self) -> Callable[..., list[jax.Array]]:
        positions = grouped(range(len(flat(self.inputs))), map(len, self.inputs))
        aliases = {at: i for i, at in enumerate(flat(positions[i] for i in self.op.refs))}
        results = [jax.ShapeDtypeStruct(tensor.shape, tensor.dtype) for tensor in flat(self.results)]
        call: Callable[..., Sequence[jax.Array]]
        ordered = self.op.stateful or not results
        if ordered:
            from ._jax_stateful import ordered_call  # it needs JAX's private modules

            call = ordered_call(TARGET, results, aliases, self.op.stateful)
        else:
            call = jax.ffi.ffi_call(TARGET, results, vmap_method="sequential", input_output_aliases=aliases)

        def run(*arrays: jax.Array) -> list[jax.Array]:
            axes = varying_axes(arrays, self.op.stateful)
            return [varying(each, axes) for each in call(*arrays, named_call=np.frombuffer(self.describe(), np.int64))]

        if ordered:
            return run
        mappable = custom_vmap(run)
        mappable.def_vmap(self.map)
        return mappable  # type: ignore[no-any-return, unused-ignore]

    def map(self, size: int, mapped: Sequence[bool], *arrays: jax.Array) -> tuple[list[jax.Array], list[bool]]:
        """The rule for vmap: one call with a longer batch if that means the same, and otherwise a loop."""
        if self.extends_batch(mapped):
            results = self.with_longer_batch(size, mapped, arrays)
        else:
            once = self.function()

            def step(slices: list[jax.Array | None]) -> list[jax.Array]:
                return once(*(whole if part is None else part for whole, part in zip(arrays, slices, strict=True)))

            results = jax.lax.map(step, [array if moves else None for array, moves in zip(arrays, mapped, strict=True)])
        return results, [True] * len(results)

    def arguments(self) -> list[Any]:
        """That of each input array."""
        return flat([argument] * len(group) for argument, group in zip(self.op.inputs, self.inputs, strict=True))

    def extends_batch(self, mapped: Sequence[bool]) -> bool:
        moving = [argument for argument, moves in zip(self.arguments(), mapped, strict=True) if moves]
        return (
            self.independent
            and all(argument.flags & BATCHED for argument in moving + self.op.results)
            and all(map(self.axis_stays, self.op.inputs + self.op.outputs))
            and all(output.batch_of < 0 or self.inputs[output.batch_of] for output in self.op.outputs)
        )

    def axis_stays(self, argument: Any) -> bool:
        """Whether the dimension with `@` is the same one after others are put in front."""
        if argument.axis_dimension < 0:
            return True
        if argument.axis_attribute < 0:
            return bool(argument.axis_input < 0 and argument.axis < 0)
        row = self.op.attributes[argument.axis_attribute]
        return bool((self.attributes[argument.axis_attribute] or elements(row.of, row.default))[0] < 0)

    def with_longer_batch(self, size: int, mapped: Sequence[bool], arrays: Sequence[jax.Array]) -> list[jax.Array]:
        counts = [len(group) for group in self.inputs]
        tensors = list(zip(self.arguments(), flat(self.inputs), strict=True))
        batch_rank = max(len(tensor.shape) - row.rank for row, tensor in tensors if row.flags & BATCHED)

        def longer(argument: Any, tensor: Tensor) -> Tensor:
            ones = (1,) * (batch_rank + argument.rank - len(tensor.shape))
            return tensor._replace(shape=(size, *ones, *tensor.shape))

        # What is written, and what gets a gradient, is needed once for each index even if it is not mapped.
        repeated = {*self.op.refs, *(output.batch_of for output in self.op.outputs)}
        repeats = flat([i in repeated] * count for i, count in enumerate(counts))
        inputs, given = [], []
        for (argument, tensor), array, moves, repeat in zip(tensors, arrays, mapped, repeats, strict=True):
            inputs.append(longer(argument, tensor) if moves or repeat else tensor)
            given.append(array.reshape(inputs[-1].shape) if moves else jnp.broadcast_to(array, inputs[-1].shape))
        outputs = zip(self.op.outputs, self.outputs, strict=True)
        launch = self._replace(
            inputs=tuple(map(tuple, grouped(inputs, counts))),
            outputs=tuple(tuple(longer(argument, tensor) for tensor in group) for argument, group in outputs),
        )
        results = zip(launch.function()(*given), flat(self.results), strict=True)
        return [result.reshape(size, *tensor.shape) for result, tensor in results]

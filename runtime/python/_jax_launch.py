"""One call of an op whose shapes are all known, as a JAX function that can be compiled and mapped."""

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap

from ._hosted import Described, flat, grouped
from ._tables import BATCHED, BOOL, COMPLEX, FLOAT, SHAPE, SIGNED, STRING, TYPE, UNSIGNED, elements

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


class Launch(NamedTuple):
    """Its functions take the arrays of all inputs, and give those of the refs and then of the outputs."""

    op: Described
    position: int  # of the op in its library
    stateful: bool
    attributes: Attributes
    inputs: Groups
    outputs: Groups

    @property
    def results(self) -> Groups:
        return (*(self.inputs[i] for i in self.op.refs), *self.outputs)

    def describe(self) -> bytes:
        """As Call in runtime/python/jax/library.h reads it."""
        values = (packed(row.of, items) for row, items in zip(self.op.attributes, self.attributes, strict=True))
        types = (words(len(group), *(tensor.type for tensor in group)) for group in self.inputs + self.outputs)
        return b"".join([words(self.position), *values, *types])

    def function(self) -> Callable[..., list[jax.Array]]:
        positions = grouped(range(len(flat(self.inputs))), map(len, self.inputs))
        call = jax.ffi.ffi_call(
            TARGET,
            [jax.ShapeDtypeStruct(tensor.shape, tensor.dtype) for tensor in flat(self.results)],
            has_side_effect=self.stateful,
            vmap_method="sequential",
            input_output_aliases={at: i for i, at in enumerate(flat(positions[i] for i in self.op.refs))},
        )

        def run(*arrays: jax.Array) -> list[jax.Array]:
            return list(call(*arrays, call=np.frombuffer(self.describe(), np.int64)))

        if self.stateful:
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
            all(argument.flags & BATCHED for argument in moving + self.op.results)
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

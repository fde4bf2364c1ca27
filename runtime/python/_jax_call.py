"""A call of an op, or of one of its derivatives. See `Described.derivative` for what those are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ._hosted import NoDerivative, flat, grouped
from ._jax_launch import Launch, Tensor
from ._tables import BATCHED, DIFFERENTIABLE, REF, SAVED


class Slot(NamedTuple):
    """The tensors of a vector that are not left out."""

    of_inputs: bool  # whether it is shaped like the op's inputs, or like its results
    positions: tuple[int, ...]  # among all the tensors of those


def zeros_for(tensor: Tensor) -> tuple[Tensor, jax.Array]:
    """One zero serves for all elements, so a frozen table costs nothing. A call cannot describe a symbolic shape."""
    repeated = all(isinstance(size, int) for size in tensor.shape)
    return tensor._replace(repeated=repeated), jnp.zeros(() if repeated else tensor.shape, tensor.dtype)


@dataclass(frozen=True, repr=False)
class Call:
    """Its operands are the op's inputs, and then the vectors that it is given."""

    launch: Launch  # of the op itself
    given: tuple[Slot, ...]  # what is left out of these is zero
    wanted: Slot

    @staticmethod
    def of(launch: Launch) -> "Call":
        return Call(launch, (), Slot(False, tuple(range(len(flat(launch.results))))))

    def __repr__(self) -> str:
        mode = "reverse" if self.wanted.of_inputs else "forward"
        return self.launch.op.name + (f"({mode}, order {self.order})" if self.order else "")

    @property
    def order(self) -> int:
        return sum(slot.of_inputs for slot in (*self.given, self.wanted))

    @property
    def stateful(self) -> bool:
        op = self.launch.op
        return bool(op.stateful if self.order == 0 else self.wanted.of_inputs and op.gradient and op.gradient.stateful)

    @property
    def operands(self) -> list[Tensor]:
        return flat([*self.launch.inputs, *map(self.tensors, self.given)])

    @property
    def results(self) -> list[Tensor]:
        return self.tensors(self.wanted)

    def tensors(self, slot: Slot) -> list[Tensor]:
        every = flat(self.launch.inputs if slot.of_inputs else self.launch.results)
        return [every[at] for at in slot.positions]

    def differentiable(self, of_inputs: bool) -> list[Slot]:
        """One for each differentiable input, or output."""
        op, launch = self.launch.op, self.launch
        rows, groups = (op.inputs, launch.inputs) if of_inputs else (op.results, launch.results)
        positions = zip(rows, grouped(range(len(flat(groups))), map(len, groups)), strict=True)
        return [Slot(of_inputs, tuple(own)) for row, own in positions if row.flags & DIFFERENTIABLE]

    def unpack(self, operands: Iterable[Any]) -> tuple[list[Any], list[dict[int, Any]]]:
        """The inputs, and the tensors of each vector by their positions."""
        counts = [len(flat(self.launch.inputs)), *(len(slot.positions) for slot in self.given)]
        inputs, *vectors = grouped(operands, counts)
        return inputs, [dict(zip(slot.positions, x, strict=True)) for slot, x in zip(self.given, vectors, strict=True)]

    def run(self, *operands: jax.Array) -> list[jax.Array]:
        if self.launch.loops:
            return self.run_loop(operands)
        return self.run_derivative(operands) if self.order else self.launch.run(*operands)

    def run_loop(self, operands: Sequence[jax.Array]) -> list[jax.Array]:
        """Over the first dimension of the batch. A result that lacks it is a gradient, and is summed."""

        def sliced(tensor: Tensor) -> Tensor:
            cut = int(tensor.looped[0])
            batch = tuple(d - cut for d in tensor.batch)
            return tensor._replace(shape=tensor.shape[cut:], batch=batch, looped=tensor.looped[1:])

        launch = self.launch
        body = replace(self, launch=launch.changed(sliced)._replace(batch=launch.batch[1:], loops=launch.loops - 1))

        def step(totals: dict[int, Any], slices: dict[int, Any]) -> tuple[dict[int, Any], dict[int, Any]]:
            results = dict(enumerate(body.run(*(slices.get(i, whole) for i, whole in enumerate(operands)))))
            return {i: total + results.pop(i) for i, total in totals.items()}, results

        zeros = {i: jnp.zeros(x.shape, x.dtype) for i, x in enumerate(self.results) if not x.looped[0]}
        moving = {i: operands[i] for i, x in enumerate(self.operands) if x.looped[0]}
        totals, stacked = jax.lax.scan(step, zeros, moving)
        return [(totals if i in totals else stacked)[i] for i in range(len(self.results))]

    def run_derivative(self, operands: Sequence[jax.Array]) -> list[jax.Array]:
        """The one place that runs the op of a derivative."""
        launch = self.launch
        try:
            op = launch.op.derivative(self.order, self.wanted.of_inputs)
        except NoDerivative as error:
            raise TypeError(str(error)) from None
        (arrays, vectors), inputs = self.unpack(operands), list(launch.inputs)
        # A ref that no derivative reads is not passed on, so XLA is free to update it in place.
        rows = flat([row] * len(group) for row, group in zip(launch.op.inputs, inputs, strict=True))
        arrays = [
            jnp.zeros_like(x) if row.flags & (REF | SAVED) == REF else x for row, x in zip(rows, arrays, strict=True)
        ]
        for slot, vector in zip(self.given, vectors, strict=True):
            for argument in self.differentiable(slot.of_inputs):
                tensors = zip(argument.positions, self.tensors(argument), strict=True)
                pairs = [(x, vector[at]) if at in vector else zeros_for(x) for at, x in tensors]
                inputs.append(tuple(x for x, _ in pairs))
                arrays += [array for _, array in pairs]
        arguments = self.differentiable(self.wanted.of_inputs)
        wanted = [not set(self.wanted.positions).isdisjoint(each.positions) for each in arguments]
        derived = op.launch_like(launch, tuple(inputs), [tuple(self.tensors(each)) for each in arguments], wanted)
        results = grouped(derived.run(*arrays), map(len, derived.results))[len(op.refs) :]
        found = dict(flat(zip(each.positions, x, strict=False) for each, x in zip(arguments, results, strict=True)))
        return [found[at] for at in self.wanted.positions]

    def factors(self, tensor: Tensor) -> list[int | None]:
        """For each dimension, which one of the call's batch it is. None if it is none of those, or is broadcast."""
        batch = self.launch.batch
        own = dict(enumerate(factor for factor, looped in enumerate(tensor.looped) if looped))
        own |= {d: factor for factor, d in enumerate(tensor.batch, len(batch) - len(tensor.batch))}
        return [own[d] if d in own and size == batch[own[d]] else None for d, size in enumerate(tensor.shape)]

    @property
    def splittable(self) -> int:
        """How many of the batch's first dimensions may be cut into parts."""
        return len(self.launch.batch) if self.launch.separable else self.launch.loops

    def part(self, counts: Sequence[int], peers: tuple[Any, ...]) -> "Call":
        """For one part of the batch, whose dimensions are each cut into so many. A result that lacks one of those
        dimensions is a gradient, and this call gives a share of it."""

        def cut(tensor: Tensor) -> Tensor:
            sizes = zip(tensor.shape, self.factors(tensor), strict=True)
            return tensor._replace(shape=tuple(size if f is None else size // counts[f] for size, f in sizes))

        batch = tuple(size // count for size, count in zip(self.launch.batch, counts, strict=True))
        return replace(self, launch=self.launch.changed(cut)._replace(batch=batch, peers=peers))

    def moving(self, mapped: Sequence[bool]) -> set[int]:
        """The positions of the inputs that vmap needs once for each index: those that are mapped or have a mapped
        tangent, that are written, or that get a gradient."""
        moves, vectors = self.unpack(mapped)
        positions = {at for at, each in enumerate(moves) if each}
        for slot, vector in zip(self.given, vectors, strict=True):
            positions |= {at for at, each in vector.items() if each and slot.of_inputs}
        every = grouped(range(len(moves)), map(len, self.launch.inputs))
        positions.update(*(every[i] for i in self.launch.op.refs))
        return positions.union(self.wanted.positions if self.wanted.of_inputs else ())

    def looped(self, size: Any, mapped: Sequence[bool]) -> "Call":
        """The call in one more loop, around the others."""
        launch, moving = self.launch, self.moving(mapped)

        def longer(tensor: Tensor, moves: bool = True) -> Tensor:
            shape, batch = (size,) * moves + tensor.shape, tuple(d + moves for d in tensor.batch)
            return tensor._replace(shape=shape, batch=batch, looped=(moves, *tensor.looped))

        tensors = (longer(tensor, at in moving) for at, tensor in enumerate(flat(launch.inputs)))
        inputs = tuple(map(tuple, grouped(tensors, map(len, launch.inputs))))
        batch, loops = (size, *launch.batch), launch.loops + 1
        return replace(self, launch=launch.changed(longer)._replace(inputs=inputs, batch=batch, loops=loops))

    def extended(self, size: Any, mapped: Sequence[bool]) -> "Call | None":
        """The call with one more dimension in front of the op's own batch, if that gives what a loop would."""
        launch, op = self.launch, self.launch.op
        owners = flat([i] * len(group) for i, group in enumerate(launch.inputs))
        sources = {row.batch_of for row in op.outputs if row.batch_of >= 0}
        moving = {owners[at] for at in self.moving(mapped)} | sources  # the tensors of a list have one batch
        rows = [*(op.inputs[i] for i in moving), *op.outputs]
        if not (launch.extensible and all(row.flags & BATCHED for row in rows)):
            return None
        if not all(launch.inputs[i] for i in sources):
            return None
        batch = (*launch.batch[: launch.loops], size, *launch.batch[launch.loops :])

        def longer(tensor: Tensor) -> Tensor:
            at, added = sum(tensor.looped), len(batch) - launch.loops - len(tensor.batch)
            shape = (*tensor.shape[:at], size, *[1] * (added - 1), *tensor.shape[at:])
            return tensor._replace(shape=shape, batch=(*range(at, at + added), *(d + added for d in tensor.batch)))

        inputs = tuple(tuple(map(longer, group)) if i in moving else group for i, group in enumerate(launch.inputs))
        return replace(self, launch=launch.changed(longer)._replace(inputs=inputs, batch=batch))

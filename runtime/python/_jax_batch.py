"""Finds the dimensions that `...` stands for, in the tensors of a call that the library's inference has accepted."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from ._hosted import flat
from ._jax_launch import Launch, Tensor
from ._tables import BATCHED, EACH, LIST, PLACED, RUN, RUNS, elements


class Declared(NamedTuple):
    """A size or a run in a declared shape."""

    text: bytes
    run: bool
    axes: list[int] | None  # what follows its `@`


class Unclear(Exception):
    """Only the library could tell the length of a run."""


class BatchFinder:
    def __init__(self, launch: Launch) -> None:
        self.launch, self.op = launch, launch.op
        self.values = [
            elements(row.of, row.default) if items is None and row.default.given else items
            for row, items in zip(self.op.attributes, launch.attributes, strict=True)
        ]
        # Of each run, by its text. A list attribute can stand as one, and so can an input of rank 1.
        rows = zip(self.op.attributes, self.values, strict=True)
        self.lengths = {row.name: len(items) for row, items in rows if row.flags & LIST and items is not None}
        self.lengths |= {row.name: x.shape[0] for row, x in self.inputs() if x.data is not None and x.shape}
        self.from_end = True  # whether every axis of a tensor with `...` is negative

    def inputs(self) -> Iterator[tuple[Any, Tensor]]:
        return ((row, x) for row, group in zip(self.op.inputs, self.launch.inputs, strict=True) for x in group)

    def axes(self, details: Any) -> list[int]:
        if details.axis_attribute >= 0:
            if (items := self.values[details.axis_attribute]) is None:
                raise Unclear
            return list(items)
        if details.axis_input >= 0:
            [tensor] = self.launch.inputs[details.axis_input]
            return [int(axis) for axis in np.frombuffer(tensor.data or b"", self.op.dtypes[tensor.type])]
        return [details.axis]

    def declared(self, argument: Any) -> list[Declared]:
        dimensions = argument.dimensions[: max(argument.rank, 0)]
        if not argument.more:
            return [Declared(each.text, False, None) for each in dimensions]
        if any(each.flags & EACH and each.flags & RUN for each in argument.more.contents.dimensions[: argument.rank]):
            raise Unclear
        return [
            Declared(each.text, bool(details.flags & RUN), self.axes(details) if details.flags & PLACED else None)
            for each, details in zip(dimensions, argument.more.contents.dimensions[: argument.rank], strict=True)
        ]

    def spare(self, declared: list[Declared], rank: int) -> tuple[int, list[Declared]]:
        """The number of dimensions that are left for the batch and for the runs of unknown length, and those runs."""
        taken = sum(self.lengths.get(each.text, 0) if each.run else 1 for each in declared)
        return rank - taken, [each for each in declared if each.run and each.text not in self.lengths]

    def learn(self, declared: list[Declared], rank: int) -> None:
        """From a tensor that has this many dimensions besides its batch."""
        spare, runs = self.spare(declared, rank)
        if len(runs) == 1:
            self.lengths[runs[0].text] = spare

    def located(self, argument: Any, tensor: Tensor, batch_rank: int | None = None) -> Tensor:
        """The batch is the first dimensions that no `@` names."""
        if not argument.flags & BATCHED:
            return tensor
        declared, rank = self.declared(argument), len(tensor.shape)
        if batch_rank is None:
            batch_rank, runs = self.spare(declared, rank)
        else:
            self.learn(declared, rank - batch_rank)
            runs = [each for each in self.spare(declared, rank)[1] if each.axes is not None]
        axes = flat(each.axes or [] for each in declared if not each.run or self.lengths.get(each.text))
        free = [d for d in range(rank) if d not in axes and d - rank not in axes]
        if runs or not 0 <= batch_rank <= len(free):
            raise Unclear
        self.from_end &= all(axis < 0 for axis in axes)
        return tensor._replace(batch=tuple(free[:batch_rank]))

    def find(self) -> Launch:
        op, launch = self.op, self.launch
        if any(row.batch_of >= 0 for row in op.outputs) and any(row.flags & RUNS for row in op.inputs):
            raise Unclear  # in the gradient of an output, a run with `@` may be empty
        firsts = [(row, group[0]) for row, group in zip(op.inputs, launch.inputs, strict=True) if group]
        shared = [(self.declared(row), len(x.shape)) for row, x in firsts if not row.flags & BATCHED]
        for each in flat(self.declared(row) for row, _ in firsts):
            if each.run and each.axes is not None:
                self.lengths[each.text] = len(each.axes)
        for declared, rank in shared * len(shared):  # each may tell what another needs
            self.learn(declared, rank)
        rows = zip(op.inputs, launch.inputs, strict=True)
        inputs = tuple(tuple(self.located(row, x) for x in group) for row, group in rows)
        batch = jax.lax.broadcast_shapes((), *(tuple(x.shape[d] for d in x.batch) for x in flat(inputs)))

        def output(row: Any, item: int, tensor: Tensor) -> Tensor:
            if row.batch_of < 0:
                return self.located(row, tensor, len(batch))
            return tensor._replace(batch=inputs[row.batch_of][item].batch) if inputs[row.batch_of] else tensor

        rows = zip(op.outputs, launch.outputs, strict=True)
        outputs = tuple(tuple(output(row, *each) for each in enumerate(group)) for row, group in rows)
        separable = op.is_separable()
        return launch._replace(
            inputs=inputs, outputs=outputs, batch=batch, separable=separable, extensible=separable and self.from_end
        )


def with_batch(launch: Launch) -> Launch:
    """The same launch, but its tensors know their batch. If they cannot, it stays one that is never split."""
    try:
        return BatchFinder(launch).find()
    except Unclear:
        return launch

"""Finds which dimensions of a call's tensors are its batch, as runtime/call/layout.h does."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch._C import _functorch
from torch._subclasses.fake_tensor import is_fake

from ._tables import BATCHED, PLACED, RUN, Fault, elements
from ._torch_fake import Groups

if TYPE_CHECKING:
    from ._torch import Op

Shapes = Sequence[Sequence[Sequence[Any]]]  # of the tensors of each input


class Indivisible(Exception):  # noqa: N818
    """A batch cannot be split or extended: it is not independent, too little is known, or the call is wrong."""


def order_of(axes: Sequence[int], rank: int) -> list[int]:
    """A tensor's dimensions: its batch, the others without `@`, and then those at the axes."""
    placed = [axis % rank for axis in axes if -rank <= axis < rank]
    if len(set(placed)) < len(axes):
        raise Indivisible
    return [i for i in range(rank) if i not in placed] + placed


class Batch(NamedTuple):
    """That of an argument with `...`."""

    axes: list[int]  # of the dimensions with `@`
    rank: int

    def dimensions(self, shape: Sequence[Any]) -> list[int]:
        if len(shape) < self.rank + len(self.axes):
            raise Indivisible
        return order_of(self.axes, len(shape))[: self.rank]


def values_of(tensor: torch.Tensor) -> list[int]:
    while _functorch.is_gradtrackingtensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    traced = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY) or is_fake(tensor) or tensor.is_meta
    if traced or _functorch.is_functorch_wrapped_tensor(tensor) or tensor.dim() > 1 or tensor.is_floating_point():
        raise Indivisible
    with torch._C._DisableFuncTorch(), torch._C._DisableTorchDispatch():
        return tensor.reshape(-1).tolist()  # type: ignore[no-any-return, unused-ignore]


def details_of(row: Any) -> list[tuple[bytes, Any]]:
    """The text and the details of each declared dimension, if any has an `@` or is a run."""
    return [(row.dimensions[d].text, row.more[0].dimensions[d]) for d in range(row.rank if row.more else 0)]


class Layout:
    """The Batch of each input and output, or None if it has none. An output that has none is a sum over the batch.

    Of the `inputs`, only the types and the values of axes count.
    """

    def __init__(self, op: "Op", inputs: Groups, shapes: Shapes, attributes: list[Any]) -> None:
        rows, outputs = op.signature.inputs, op.signature.outputs
        if not op.independent or any(not row.flags & BATCHED and row.batch_of < 0 for row in outputs):
            raise Indivisible
        self.op, self.tensors, self.shapes, self.attributes = op, inputs, shapes, attributes
        self.lengths: dict[bytes, int] = {}  # of the runs, by their text
        self.measure_inputs()
        pairs = zip(rows, shapes, strict=True)
        self.inputs = [self.batch_of(row, group[0]) if group and row.flags & BATCHED else None for row, group in pairs]
        if not any(self.inputs):
            raise Indivisible
        self.rank = max(batch.rank for batch in self.inputs if batch)
        if any(self.open_runs(row) for row in outputs):
            self.measure_outputs()
        self.outputs = [
            self.inputs[row.batch_of] if row.batch_of >= 0 else Batch(self.axes_of(row), self.rank) for row in outputs
        ]

    def named_axes(self, details: Any) -> list[int]:
        if details.axis_input >= 0:
            return [axis for tensor in self.tensors[details.axis_input] for axis in values_of(tensor)]
        if details.axis_attribute < 0:
            return [details.axis]
        row, value = self.op.signature.attributes[details.axis_attribute], self.attributes[details.axis_attribute]
        value = elements(row.of, row.default) if value is None else value
        return [int(axis) for axis in (value if isinstance(value, list | tuple) else [value])]

    def open_runs(self, row: Any) -> list[bytes]:
        return [text for text, details in details_of(row) if details.flags & RUN and text not in self.lengths]

    def known_rank(self, row: Any) -> int:
        runs = [text for text, details in details_of(row) if details.flags & RUN]
        return int(row.rank) - len(runs) + sum(self.lengths.get(text, 0) for text in runs)

    def measure(self, row: Any, rank: int) -> None:
        """`rank` leaves the batch out."""
        if len(runs := self.open_runs(row)) == 1:
            self.lengths[runs[0]] = rank - self.known_rank(row)

    def measure_inputs(self) -> None:
        given = [(row, group[0]) for row, group in zip(self.op.signature.inputs, self.shapes, strict=True) if group]
        known = -1
        while known < len(self.lengths):
            known = len(self.lengths)
            for row, shape in given:
                for text, details in details_of(row):
                    if details.flags & RUN and details.flags & PLACED and details.list >= 0:
                        self.lengths.setdefault(text, len(self.named_axes(details)))
                if not row.flags & BATCHED:
                    self.measure(row, len(shape))
        origin = self.op.origin
        if origin and any(self.open_runs(row) for row, _ in given):  # the gradient of an output is shaped like it
            count = len(origin.signature.inputs)
            attributes = self.op.completed(self.tensors, self.attributes)
            self.lengths = Layout(origin, self.tensors[:count], self.shapes[:count], attributes).lengths | self.lengths

    def measure_outputs(self) -> None:
        try:
            ranks = self.op.fake.ranks(self.tensors, self.shapes, self.attributes)
        except Fault:
            raise Indivisible from None
        for row, rank in zip(self.op.signature.outputs, ranks, strict=True):
            if rank is not None and row.batch_of < 0:
                self.measure(row, rank - self.rank)

    def axes_of(self, row: Any) -> list[int]:
        placed = [(text, details) for text, details in details_of(row) if details.flags & PLACED]
        if any(details.flags & RUN and text not in self.lengths for text, details in placed):
            raise Indivisible
        taking_place = [details for text, details in placed if not details.flags & RUN or self.lengths[text]]
        return [axis for details in taking_place for axis in self.named_axes(details)]

    def batch_of(self, row: Any, shape: Sequence[Any]) -> Batch:
        if self.open_runs(row) or len(shape) < self.known_rank(row) or any(n < 0 for n in self.lengths.values()):
            raise Indivisible
        return Batch(self.axes_of(row), len(shape) - self.known_rank(row))

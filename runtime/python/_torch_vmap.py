"""The rule for torch.vmap: one call with a longer batch if that means the same, and otherwise one for each index."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ._tables import BATCHED
from ._torch_autograd import FORWARD, GRADIENT
from ._torch_batch import Batch, Indivisible, Layout, order_of
from ._torch_fake import Groups

if TYPE_CHECKING:
    from ._torch import Op


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def merged(x: Tensor, batch: Batch, batch_rank: int) -> Tensor:
    """Makes the first dimension of x the first of a longer batch. Those with `@` stay at their axes."""
    x = x.permute(0, *(1 + i for i in order_of(batch.axes, x.dim() - 1))) if batch.axes else x
    for _ in range(batch_rank - batch.rank):
        x = x.unsqueeze(1)
    return x.permute(inverse(order_of(batch.axes, x.dim()))) if batch.axes else x


def parted(y: Tensor, batch: Batch, batch_rank: int) -> Tensor:
    """The reverse of `merged`."""
    y = y.permute(order_of(batch.axes, y.dim())) if batch.axes else y
    for _ in range(batch_rank - batch.rank):
        y = y.squeeze(1)
    return y.permute(0, *(1 + i for i in inverse(order_of(batch.axes, y.dim() - 1)))) if batch.axes else y


def has_independent_gradients(op: "Op") -> bool:
    """A merged call may be differentiated afterwards, so the op that `@grad(Other)` names has a say."""
    seen = {op}
    while op.order == FORWARD and (op := op.family.members.get(GRADIENT, op)) not in seen:
        if not op.independent:
            return False
        seen.add(op)
    return True


class MappedCall:
    """The mapped tensors have that dimension in front."""

    def __init__(self, op: "Op", size: int, dimensions: Sequence[Any], arguments: Sequence[Any]) -> None:
        self.op, self.size = op, size
        inputs, self.attributes = op.parse(arguments)
        self.inputs: list[list[tuple[Tensor, bool]]] = []
        for i, group in enumerate(inputs):
            ats = [] if not group else dimensions[i] if isinstance(dimensions[i], list | tuple) else [dimensions[i]]
            pairs = zip(group, ats, strict=True)
            self.inputs.append([(x, False) if at is None else (x.movedim(at, 0), True) for x, at in pairs])
        left_out = (self.attributes[-2] or 0) if op.signature.takes_unwanted else 0
        self.wanted = [not int(left_out) >> i & 1 for i in range(len(op.signature.outputs))]
        for i in op.refs:
            if not all(mapped for _, mapped in self.inputs[i]):
                name = op.signature.inputs[i].name.decode()
                raise RuntimeError(f"{op.signature.name}: {name} is updated in place, so under vmap it must be mapped")

    def at_once(self) -> tuple[Groups, list[bool]]:
        op, moving = self.op, [any(mapped for _, mapped in group) for group in self.inputs]
        if any(moves and not row.flags & BATCHED for row, moves in zip(op.signature.inputs, moving, strict=True)):
            raise Indivisible
        if not has_independent_gradients(op):
            raise Indivisible
        shapes = [[x.shape[mapped:] for x, mapped in group] for group in self.inputs]
        inputs = [[x for x, _ in group] for group in self.inputs]
        layout = Layout(op, inputs, shapes, self.attributes)
        for row, batch, wanted in zip(op.signature.outputs, layout.outputs, self.wanted, strict=True):
            if wanted and batch is None and inputs[row.batch_of]:  # each index has its own gradient of a shared input
                raise Indivisible
            if batch and batch.axes and row.batch_of < 0 and min(batch.axes) < 0 <= max(batch.axes):  # they may meet
                raise Indivisible
        for i, batch in enumerate(layout.inputs):
            # In a derivative, each index needs its own gradients, and tangents stay shaped like their inputs.
            if batch and (moving[i] or op.origin):
                repeated = (x if mapped else x.expand(self.size, *x.shape) for x, mapped in self.inputs[i])
                inputs[i] = [merged(x, batch, layout.rank) for x in repeated]
        pairs = zip(op.invoke(inputs, self.attributes), layout.outputs, strict=True)
        results = [[parted(y, batch, layout.rank) for y in group] if batch else group for group, batch in pairs]
        return results, [batch is not None for batch in layout.outputs]

    def in_turn(self) -> tuple[Groups, list[bool]]:
        if self.size == 0:
            raise RuntimeError(f"{self.op.signature.name}: vmap calls it for each index here, so it needs at least one")
        calls: list[Groups] = [
            [] for _ in self.wanted
        ]  # by output. One that is unwanted may hold anything, so one will do
        for i in range(self.size):
            inputs = [[x[i] if mapped else x for x, mapped in group] for group in self.inputs]
            for kept, group, wanted in zip(calls, self.op.invoke(inputs, self.attributes), self.wanted, strict=True):
                if wanted or not kept:
                    kept.append(group)
        results = [
            [torch.stack(each) for each in zip(*groups, strict=True)] if wanted else groups[0]
            for groups, wanted in zip(calls, self.wanted, strict=True)
        ]
        return results, self.wanted


def map_call(op: "Op", info: Any, dimensions: Sequence[Any], *arguments: Any) -> tuple[Any, Any]:
    call = MappedCall(op, info.batch_size, dimensions, arguments)
    try:
        results, mapped = call.at_once()
    except Indivisible:
        results, mapped = call.in_turn()
    ats = [[0 if moves else None] * len(group) for group, moves in zip(results, mapped, strict=True)]
    return op.returned(results), op.returned(ats)

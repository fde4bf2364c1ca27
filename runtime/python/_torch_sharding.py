"""Calls an op on DTensors. Each process takes its part of an independent batch, and gets all else whole.

DTensor's own table of strategies would not do: it writes a ref to a copy where that must move, and it does not see the
values of axes.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor
from torch._prims_common import make_contiguous_strides_for
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.distributed.tensor._dtensor_spec import DTensorSpec, TensorMeta
from torch.distributed.tensor._redistribute import redistribute_local_tensor

from ._tables import BATCHED, SETS_SIZES
from ._torch_batch import Batch, Indivisible, Layout
from ._torch_fake import Groups

if TYPE_CHECKING:
    from ._torch import Op


class Cut(NamedTuple):
    """How one dimension of the mesh divides the batch."""

    dimension: int  # from the end of the batch, so negative
    placement: Any  # of the tensor that chose it

    def placement_at(self, dimension: int) -> Any:
        if isinstance(self.placement, Shard):
            return Shard(dimension)
        return type(self.placement)(dimension, split_factor=self.placement.split_factor)  # FSDP2's strided shard


def local_part(x: Any, placements: Sequence[Any]) -> Any:
    """Its own tensor, if that need not move."""
    wanted = DTensorSpec(x.device_mesh, tuple(placements), x._spec.tensor_meta)
    return x._local_tensor if wanted == x._spec else redistribute_local_tensor(x._local_tensor, x._spec, wanted)


def distributed(local: Tensor, mesh: Any, placements: Sequence[Any], shape: Sequence[Any]) -> Any:
    meta = TensorMeta(torch.Size(shape), make_contiguous_strides_for(list(shape)), local.dtype)
    return DTensor(local, DTensorSpec(mesh, tuple(placements), meta), requires_grad=False)


class ShardedCall:
    def __init__(self, op: "Op", arguments: Sequence[Any]) -> None:
        self.op, self.rows = op, op.signature.inputs
        given, self.attributes = op.parse(arguments)
        self.mesh = next(x.device_mesh for x in torch.utils._pytree.tree_leaves(arguments) if isinstance(x, DTensor))
        self.whole = [Replicate()] * self.mesh.ndim
        self.inputs = [[self.on_mesh(i, x) for x in group] for i, group in enumerate(given)]
        self.sizes: list[Any] = []  # of the whole batch
        self.cuts: list[Cut | None] = [None] * self.mesh.ndim

    def fault(self, position: int, reason: str) -> RuntimeError:
        return RuntimeError(f"{self.op.signature.name}: {self.rows[position].name.decode()} {reason}")

    def on_mesh(self, position: int, x: Tensor) -> Any:
        if isinstance(x, DTensor):
            if x.device_mesh != self.mesh:
                raise self.fault(position, f"is on {x.device_mesh}, but another input is on {self.mesh}")
            if position in self.op.refs and any(each.is_partial() for each in x.placements):
                raise self.fault(position, "is updated in place, so it cannot be partial")
            return x
        is_one_value = all(size <= 1 or stride == 0 for size, stride in zip(x.shape, x.stride(), strict=True))
        if is_one_value or self.rows[position].flags & SETS_SIZES or DTensor._op_dispatcher._allow_implicit_replication:
            return distributed(x, self.mesh, self.whole, x.shape)
        raise self.fault(position, "is a plain tensor among DTensors: distribute it too")

    def join_batches(self, layout: Layout) -> None:
        """Parts of batches could broadcast where the wholes do not."""
        self.sizes = [1] * layout.rank
        for group, batch in zip(self.inputs, layout.inputs, strict=True):
            batches = [[x.shape[d] for d in batch.dimensions(x.shape)] for x in group] if batch else [[]]
            if any(each != batches[0] for each in batches):
                raise Indivisible
            for d, size in enumerate(batches[0], -len(batches[0])):
                if size != 1 and self.sizes[d] != 1 and size != self.sizes[d]:
                    raise Indivisible
                self.sizes[d] = self.sizes[d] if size == 1 else size

    def choose_cut(self, layout: Layout, mesh_dimension: int) -> Cut | None:
        """That of the refs, which should stay in place, or else of the first input that has one."""
        for i in [i for i in self.op.refs if self.inputs[i]] or range(len(self.inputs)):
            batch = layout.inputs[i]
            for x in self.inputs[i] if batch else ():
                placement, dimensions = x.placements[mesh_dimension], batch.dimensions(x.shape) if batch else []
                at = getattr(placement, "dim", None)
                if at in dimensions and x.shape[at] != 1:
                    return Cut(dimensions.index(at) - len(dimensions), placement)
        return None

    def placements(self, shape: Sequence[Any], batch: Batch | None, otherwise: Any) -> list[Any]:
        """A tensor is cut where it has the batch's dimension, and is not broadcast along it."""
        dimensions = batch.dimensions(shape) if batch else []

        def placement(cut: Cut) -> Any:
            if -cut.dimension > len(dimensions) or shape[dimensions[cut.dimension]] == 1:
                return otherwise
            return cut.placement_at(dimensions[cut.dimension])

        return [placement(cut) if cut else Replicate() for cut in self.cuts]

    def result(self, row: Any, item: int, local: Tensor, batch: Batch | None) -> Any:
        shape = list(local.shape)
        if row.batch_of >= 0 and self.inputs[row.batch_of]:
            shape = self.inputs[row.batch_of][item].shape
            return distributed(local, self.mesh, self.placements(shape, batch, Partial()), shape)
        for dimension, size in zip(batch.dimensions(shape), self.sizes, strict=True) if batch else ():
            shape[dimension] = size
        return distributed(local, self.mesh, self.placements(shape, batch, Replicate()), shape)

    def outside_mesh(self) -> Groups:
        """A process that is not of the mesh holds no data."""
        metas = [[torch.empty(x.shape, dtype=x.dtype, device="meta") for x in group] for group in self.inputs]
        results = self.op.invoke(metas, self.attributes)
        nothing = torch.empty(0, device=self.mesh.device_type)
        return [[distributed(nothing.to(y.dtype), self.mesh, self.whole, y.shape) for y in group] for group in results]

    def run(self) -> Groups:
        if self.mesh.get_coordinate() is None:
            return self.outside_mesh()
        outputs = self.op.signature.outputs
        parts = [
            group if row.flags & BATCHED else [local_part(x, self.whole) for x in group]
            for row, group in zip(self.rows, self.inputs, strict=True)
        ]
        try:
            layout = Layout(self.op, parts, [[x.shape for x in group] for group in self.inputs], self.attributes)
            self.join_batches(layout)
            self.cuts = [self.choose_cut(layout, d) for d in range(self.mesh.ndim)]
            of_inputs, of_outputs = layout.inputs, layout.outputs
        except Indivisible:
            of_inputs, of_outputs = [None] * len(self.rows), [None] * len(outputs)
        pairs = zip(self.inputs, of_inputs, strict=True)
        wanted = [[self.placements(x.shape, batch, Replicate()) for x in group] for group, batch in pairs]
        for i, row in enumerate(self.rows):
            if row.flags & BATCHED:
                parts[i] = [local_part(x, to) for x, to in zip(self.inputs[i], wanted[i], strict=True)]
        results = self.op.invoke(parts, self.attributes)
        for i in self.op.refs:
            for ref, part, placements in zip(self.inputs[i], parts[i], wanted[i], strict=True):
                if part is not ref._local_tensor:
                    updated = distributed(part, self.mesh, placements, ref.shape)
                    ref._local_tensor.copy_(local_part(updated, ref.placements))
        triples = zip(outputs, results, of_outputs, strict=True)
        return [[self.result(row, item, y, batch) for item, y in enumerate(group)] for row, group, batch in triples]


def call_on_shards(op: "Op", _overload: Any, arguments: Sequence[Any], _keywords: Any) -> Any:
    with torch.no_grad():  # autograd has recorded the whole call
        return op.returned(ShardedCall(op, arguments).run())


def handlers() -> dict[Any, Any]:
    return DTensor._op_dispatcher._custom_op_handlers  # type: ignore[no-any-return, unused-ignore]

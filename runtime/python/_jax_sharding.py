"""A call on several devices. If its batch is separable, each device takes a part, and shared gradients are summed."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax._src.sharding_impls import GSPMDSharding
from jax.experimental.custom_partitioning import ArrayMapping, SdyShardingRule, custom_partitioning
from jax.export import is_symbolic_dim
from jax.interpreters import mlir
from jaxlib.xla_client import OpSharding

from ._hosted import flat
from ._jax_call import Call
from ._jax_launch import Tensor

# Manual axes, inside shard_map.


def varying_axes(arrays: Sequence[jax.Array], stateful: bool) -> frozenset[Any]:
    """The mesh's axes along which the results of a call can differ."""
    if stateful:
        return frozenset(jax.sharding.get_abstract_mesh().manual_axes)
    return frozenset().union(*(jax.typeof(array).manual_axis_type.varying for array in arrays))


def varying(array: jax.Array, axes: frozenset[Any]) -> jax.Array:
    own = jax.typeof(array).manual_axis_type.varying
    for axis in jax.sharding.get_abstract_mesh().manual_axes:
        if axis in axes - own:
            array = jax.lax.pcast(array, axis, to="varying")
    return array


def varying_alike(name: str, arrays: Sequence[jax.Array], stateful: bool = False) -> list[jax.Array]:
    """The inputs, as varying as the results will be. The gradient of that cast sums over the devices."""
    if any(jax.typeof(array).manual_axis_type.unreduced for array in arrays):
        raise TypeError(f"{name} cannot take an unreduced array, which holds only a part of each sum")
    axes = varying_axes(arrays, stateful)
    return [varying(array, axes) for array in arrays]


# Explicit axes, which the arrays' types name.


def mesh_of(types: Sequence[Any]) -> Any:
    """That of the arrays that are not simply replicated, or None."""
    shardings = (each.sharding for each in types)
    return next((x.mesh for x in shardings if any(x.spec.partitions) or x.spec.unreduced or x.spec.reduced), None)


def within(mesh: Any) -> Any:
    return jax.sharding.use_abstract_mesh(mesh) if jax.sharding.get_abstract_mesh().empty else contextlib.nullcontext()


def batch_axes(call: Call, types: Sequence[Any]) -> list[tuple[Any, ...]]:
    """The mesh's axes for each dimension of the batch. Where the operands disagree, the first decides."""
    axes: list[tuple[Any, ...]] = [()] * len(call.launch.batch)
    for tensor, each in zip(call.operands, types, strict=True):
        for factor, part in zip(call.factors(tensor), each.sharding.spec.partitions, strict=True):
            names = part if isinstance(part, tuple) else () if part is None else (part,)
            if factor is not None and not axes[factor] and set(names).isdisjoint(flat(axes)):
                axes[factor] = names
    return axes


def specs_of(call: Call, axes: Sequence[tuple[Any, ...]], tensors: Sequence[Tensor]) -> list[Any]:
    """Only the batch is sharded."""
    return [jax.P(*(None if f is None else axes[f] or None for f in call.factors(tensor))) for tensor in tensors]


def aligned(call: Call, arrays: Sequence[jax.Array]) -> Sequence[jax.Array]:
    """The operands, sharded as their gradients will be."""
    types = list(map(jax.typeof, arrays))
    if (mesh := mesh_of(types)) is None:
        return arrays
    with within(mesh):
        return list(map(jax.reshard, arrays, specs_of(call, batch_axes(call, types), call.operands)))


def result_shardings(call: Call, types: Sequence[Any]) -> list[Any]:
    mesh = next((x.sharding.mesh for x in types if not x.sharding.mesh.empty), jax.sharding.get_abstract_mesh())
    return [jax.NamedSharding(mesh, spec) for spec in specs_of(call, batch_axes(call, types), call.results)]


def run_on_shards(call: Call, *arrays: jax.Array) -> list[jax.Array]:
    types = list(map(jax.typeof, arrays))
    mesh, wanted = mesh_of(types), batch_axes(call, types)
    axes = [names if factor < call.splittable else () for factor, names in enumerate(wanted)]
    part = call.part([math.prod(mesh.shape[name] for name in names) for names in axes], tuple(flat(axes)))
    in_specs, out_specs = tuple(specs_of(call, axes, call.operands)), specs_of(call, axes, call.results)

    def summed(share: jax.Array, tensor: Tensor) -> Any:
        return jax.lax.psum(share, tuple(flat(names for f, names in enumerate(axes) if f not in call.factors(tensor))))

    def run(*parts: jax.Array) -> list[jax.Array]:
        return list(map(summed, part.run(*parts), call.results))

    with within(mesh):
        function = (
            jax.shard_map(run, in_specs=in_specs, out_specs=out_specs, check_vma=False) if any(axes) else call.run
        )
        results = function(*map(jax.reshard, arrays, in_specs))
        return list(map(jax.reshard, results, specs_of(call, wanted, call.results)))


def sharded_like(result: jax.Array, array: jax.Array) -> jax.Array:
    """A ref comes back as it was sharded, so that it can be carried through a loop."""
    sharding = jax.typeof(array).sharding
    if sharding.mesh.empty or sharding.spec.unreduced or sharding.spec == jax.typeof(result).sharding.spec:
        return result
    with within(sharding.mesh):
        return jax.reshard(result, sharding)  # type: ignore[no-any-return, unused-ignore]


# Automatic axes, which XLA chooses. A grid is an array of the devices' numbers. It has a dimension for each one of a
# tensor or of the batch, and a last one for the devices that hold the same part.


def regrouped(grid: Any, sources: Sequence[int | None]) -> Any:
    """The grid with these of its dimensions, and one of size 1 for each None."""
    kept = [d for d in sources if d is not None]
    return np.moveaxis(grid, kept, range(len(kept))).reshape(*(1 if d is None else grid.shape[d] for d in sources), -1)


class Partitioner:
    """Answers XLA, which tells how it would like the operands and results to be sharded."""

    def __init__(self, call: Call, devices: Sequence[Any]) -> None:
        self.call, self.devices = call, devices
        self.x64 = jax.config.jax_enable_x64  # XLA asks on a thread of its own

    def rule(self) -> Any:
        """Only the sharding of the batch carries over between tensors."""
        split = range(self.call.splittable)

        def mapping(i: int, tensor: Tensor) -> Any:
            factors = enumerate(self.call.factors(tensor))
            return ArrayMapping(*(f"batch{f}" if f in split else f"own{i}_{d}" for d, f in factors))

        operands = self.call.operands
        mappings = tuple(mapping(*each) for each in enumerate(operands + self.call.results))
        return SdyShardingRule(mappings[: len(operands)], mappings[len(operands) :])

    def grid(self, tensors: Sequence[Tensor], offers: Sequence[Any]) -> Any:
        """Of the batch: the finest that a tensor offers. XLA would pad uneven parts, with values that could fault."""
        batch, split = self.call.launch.batch, self.call.splittable
        grids = [regrouped(np.arange(len(self.devices)), [None] * len(batch))]
        for tensor, offer in zip(tensors, offers, strict=True):
            tiling = offer.sharding and offer.sharding._to_xla_hlo_sharding(len(tensor.shape))
            if tiling and tiling.is_tiled():
                own = np.reshape(tiling.tile_assignment_devices(), tiling.tile_assignment_dimensions())
                even = {f: d for d, f in enumerate(self.call.factors(tensor)) if tensor.shape[d] % own.shape[d] == 0}
                grids.append(regrouped(own, [even.get(f) if f < split else None for f in range(len(batch))]))
        return min(grids, key=lambda grid: grid.shape[-1])

    def shardings(self, grid: Any, tensors: Sequence[Tensor]) -> list[Any]:
        def sharding(tensor: Tensor) -> Any:
            own, proto = regrouped(grid, self.call.factors(tensor)), OpSharding()
            if own.shape[-1] < own.size:
                proto.type, proto.replicate_on_last_tile_dim = OpSharding.Type.OTHER, True
                proto.tile_assignment_dimensions, proto.tile_assignment_devices = own.shape, own.ravel().tolist()
            return GSPMDSharding(self.devices, proto)

        return list(map(sharding, tensors))

    def infer(self, _mesh: Any, operands: Sequence[Any], _results: Any) -> list[Any]:
        return self.shardings(self.grid(self.call.operands, operands), self.call.results)

    def partition(self, _mesh: Any, operands: Sequence[Any], results: Sequence[Any]) -> tuple[Any, ...]:
        call = self.call
        grid = self.grid(call.operands + call.results, [*operands, *results])
        part = call.part(grid.shape[:-1], ("device",) if grid.shape[-1] < grid.size else ())

        def summed(share: jax.Array, tensor: Tensor) -> jax.Array:
            groups = regrouped(grid, [*call.factors(tensor), grid.ndim - 1])
            groups = groups.reshape(-1, groups.shape[-1])
            return share if groups.shape[1] == 1 else jax.lax.psum(share, "device", axis_index_groups=groups.tolist())

        def run(*parts: jax.Array) -> list[jax.Array]:
            with jax.enable_x64(self.x64):  # type: ignore[no-untyped-call, unused-ignore]
                return list(map(summed, part.run(*parts), call.results))

        mesh = jax.sharding.Mesh(np.array(self.devices), ("device",))
        return mesh, run, self.shardings(grid, call.results), tuple(self.shardings(grid, call.operands))


def lower_sharded(context: Any, call: Call, operands: Sequence[Any]) -> Any:
    """None if the call is to run as it would on one device."""
    if mesh_of(context.avals_in) is None:
        return lower_partitioned(context, call, operands)
    return mlir.lower_fun(functools.partial(run_on_shards, call))(context, *operands)


def lower_partitioned(context: Any, call: Call, operands: Sequence[Any]) -> Any:
    """None if XLA is not to split the call. For that it calls into Python, which an exported program cannot."""
    module = context.module_context
    count = getattr(module.axis_context, "num_devices", 1)  # none inside shard_map
    if count == 1 or not call.results or module.lowering_parameters.for_export:
        return None
    sizes = flat(tensor.shape for tensor in call.operands)
    explicit = any(x.sharding.mesh.are_all_axes_explicit for x in context.avals_in if not x.sharding.mesh.empty)
    # Only their numbers matter. Asking JAX for the program's own would bar it from having two meshes.
    devices = tuple(module.backend.devices()[:count] if module.backend else ())
    if explicit or len(devices) < count or any(map(is_symbolic_dim, sizes)):
        return None
    if math.prod(call.launch.batch[: call.splittable]) < 2:
        return None
    partitioner, function = Partitioner(call, devices), custom_partitioning(lambda *arrays: call.run(*arrays))
    function.def_partition(  # type: ignore[no-untyped-call, unused-ignore]
        partitioner.partition, partitioner.infer, decode_shardings=False, sharding_rule=partitioner.rule()
    )
    axis_context = dataclasses.replace(module.axis_context, device_assignment=devices, abstract_mesh=None)
    return mlir.lower_fun(function)(
        context.replace(module_context=module.replace(axis_context=axis_context)), *operands
    )

"""The primitive that stands for a Call in JAX's programs, with its rules for derivatives and for vmap."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax._src.core import Primitive  # jax.extend takes longer to import than a cached op takes to load
from jax.interpreters import ad, batching, mlir

from ._hosted import flat
from ._jax_call import Call, Slot
from ._jax_launch import Tensor
from ._jax_sharding import aligned, lower_sharded, result_shardings, varying, varying_alike, varying_axes

CALL = Primitive("opc")
CALL.multiple_results = True


def bind(call: Call, *arrays: Any) -> list[Any]:
    return list(CALL.bind(*arrays, call=call))


def apply(call: Call, *arrays: jax.Array) -> list[jax.Array]:
    """The primitive takes only arrays that vary alike and are `aligned`. This takes any."""
    alike = varying_alike(call.launch.op.name, arrays, call.stateful)
    axes = varying_axes(arrays, call.stateful)
    return [varying(result, axes) for result in bind(call, *aligned(call, alike))]


@functools.lru_cache(256)
def compiled(call: Call) -> Any:
    return jax.jit(functools.partial(bind, call))


def eager(*arrays: Any, call: Call) -> Any:
    with jax.disable_jit(False):
        return compiled(call)(*arrays)


def abstract(*operands: Any, call: Call) -> tuple[list[Any], set[Any]]:
    axes = jax.sharding.ManualAxisType(varying=frozenset().union(*(x.manual_axis_type.varying for x in operands)))
    results = [
        jax.core.ShapedArray(x.shape, x.dtype, sharding=sharding, manual_axis_type=axes)
        for x, sharding in zip(call.results, result_shardings(call, operands), strict=True)
    ]
    if results and not call.stateful:
        return results, set()
    from ._jax_stateful import effects_of  # it needs JAX's private modules

    return results, effects_of(call.stateful)


def lower(context: Any, *operands: Any, call: Call) -> Any:
    results = lower_sharded(context, call, operands)
    return mlir.lower_fun(call.run)(context, *operands) if results is None else results


class Vector(NamedTuple):
    of_inputs: bool
    arrays: dict[int, Any]  # by position, as in a Slot


def derivative(call: Call, inputs: Sequence[Any], given: Sequence[Vector], wanted: Slot) -> dict[int, Any]:
    """Of the call's op, by the positions that are wanted. Empty if it is zero."""
    if not (wanted.positions and all(vector.arrays for vector in given)):
        return {}
    given = sorted(given, key=lambda vector: not vector.of_inputs)
    slots = tuple(Slot(vector.of_inputs, tuple(vector.arrays)) for vector in given)
    results = bind(Call(call.launch, slots, wanted), *inputs, *flat(vector.arrays.values() for vector in given))
    return dict(zip(wanted.positions, results, strict=True))


def vectors_of(call: Call, operands: Sequence[Any]) -> tuple[list[Any], list[Vector]]:
    inputs, vectors = call.unpack(operands)
    return inputs, [Vector(slot.of_inputs, arrays) for slot, arrays in zip(call.given, vectors, strict=True)]


def is_inexact(tensor: Tensor) -> bool:
    return bool(jnp.issubdtype(tensor.dtype, jnp.inexact))


def require_gradient(call: Call) -> None:
    op, tensors = call.launch.op, call.operands + call.results
    if any(map(is_inexact, call.results)) and (op.gradient is None or any(x.dtype.kind == "c" for x in tensors)):
        raise TypeError(f"{op.name} has no gradient{'' if op.gradient is None else ' for complex tensors'}")


def push_forward(operands: Sequence[Any], tangents: Sequence[Any], *, call: Call) -> tuple[list[Any], list[Any]]:
    """The tangent of the inputs is one more vector, and that of a vector takes its place."""
    require_gradient(call)

    def moving(of_inputs: bool, arrays: dict[int, Any]) -> Vector:
        allowed = set(flat(slot.positions for slot in call.differentiable(of_inputs)))
        return Vector(of_inputs, {at: x for at, x in arrays.items() if at in allowed and type(x) is not ad.Zero})

    (inputs, vectors), (of_inputs, of_vectors) = vectors_of(call, operands), vectors_of(call, tangents)
    terms = [[*vectors, moving(True, dict(enumerate(of_inputs)))]]
    terms += [[*vectors[:i], moving(*each), *vectors[i + 1 :]] for i, each in enumerate(of_vectors)]
    floats = {at: x for at, x in zip(call.wanted.positions, call.results, strict=True) if is_inexact(x)}
    wanted = call.wanted._replace(positions=tuple(moving(call.wanted.of_inputs, floats).arrays))
    results = bind(call, *operands)
    totals = {
        at: ad.Zero(jax.typeof(x).to_tangent_aval()) for at, x in zip(call.wanted.positions, results, strict=True)
    }
    for given in terms:
        for at, term in derivative(call, inputs, given, wanted).items():
            totals[at] = ad.add_tangents(totals[at], term)
    return results, list(totals.values())


def transpose(cotangents: Sequence[Any], *operands: Any, call: Call) -> list[Any]:
    """The vector that was wanted is now given, and the one that is undefined is wanted."""
    inputs, vectors = vectors_of(call, operands)
    undefined = [tuple(at for at, x in vector.arrays.items() if ad.is_undefined_primal(x)) for vector in vectors]
    if any(map(ad.is_undefined_primal, inputs)) or sum(map(bool, undefined)) != 1:
        raise TypeError(f"{call.launch.op.name} is not known to be linear, so it has no transpose: use jax.vjp")
    linear = next(i for i, positions in enumerate(undefined) if positions)
    incoming = {at: x for at, x in zip(call.wanted.positions, cotangents, strict=True) if type(x) is not ad.Zero}
    given = [*vectors[:linear], *vectors[linear + 1 :], Vector(call.wanted.of_inputs, incoming)]
    found = derivative(call, inputs, given, Slot(vectors[linear].of_inputs, undefined[linear]))
    by_vector = ([found.get(at) if i == linear else None for at in each.arrays] for i, each in enumerate(vectors))
    return [None] * len(inputs) + flat(by_vector)


def map_call(axis: Any, operands: Sequence[Any], dimensions: Sequence[int | None], *, call: Call) -> tuple[Any, Any]:
    """One call with a longer batch if that means the same, and otherwise a loop. A stateful op is called for each index
    even if nothing is mapped."""
    op, mapped = call.launch.op, [d is not None for d in dimensions]
    if not any(mapped) and not call.stateful:
        return bind(call, *operands), [None] * len(call.results)
    if op.stateful or (op.gradient and op.gradient.stateful) or not call.results:
        return in_order(call, axis.size, operands, dimensions), [0] * len(call.results)
    extended = call.extended(axis.size, mapped)
    longer = extended or call.looped(axis.size, mapped)

    def added(tensor: Tensor, was: Tensor) -> range:
        """The dimensions that it has gained. All but the first have size 1."""
        at = sum(was.looped) if extended else 0
        return range(at, at + len(tensor.shape) - len(was.shape))

    def fitted(array: Any, dimension: int | None, tensor: Tensor, was: Tensor) -> Any:
        new = added(tensor, was)
        if dimension is None:
            return jnp.broadcast_to(jax.lax.expand_dims(array, new), tensor.shape) if new else array
        return jax.lax.expand_dims(jnp.moveaxis(array, dimension, new[0]), new[1:])

    results = bind(longer, *aligned(longer, list(map(fitted, operands, dimensions, longer.operands, call.operands))))
    gained = list(map(added, longer.results, call.results))
    return [jax.lax.squeeze(x, new[1:]) for x, new in zip(results, gained, strict=True)], [new[0] for new in gained]


def in_order(call: Call, size: Any, operands: Sequence[Any], dimensions: Sequence[int | None]) -> Any:
    """A loop of JAX's own, which is never shared out among devices."""

    def step(_: None, slices: dict[int, Any]) -> tuple[None, list[Any]]:
        return None, bind(call, *(slices.get(i, whole) for i, whole in enumerate(operands)))

    moving = {i: jnp.moveaxis(operands[i], d, 0) for i, d in enumerate(dimensions) if d is not None}
    return jax.lax.scan(step, None, moving, length=None if moving else size)[1]


CALL.def_impl(eager)
CALL.def_effectful_abstract_eval(abstract)
mlir.register_lowering(CALL, lower)
ad.primitive_jvps[CALL] = push_forward
ad.primitive_transposes[CALL] = transpose
batching.fancy_primitive_batchers[CALL] = map_call

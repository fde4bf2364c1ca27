"""The call of a stateful op. JAX's own ffi_call keeps such calls, but XLA reorders them and vmap merges them."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax._src import core, dispatch, effects
from jax._src.callback import _IOEffect
from jax.extend.core import Effect, Primitive
from jax.interpreters import batching, mlir


class State(Effect):  # type: ignore[misc, unused-ignore]
    """JAX passes a token from each call that has this effect to the next."""


STATE = State()
for allowed in (
    effects.ordered_effects,
    effects.shardable_ordered_effects,
    effects.lowerable_effects,
    effects.control_flow_allowed_effects,
):
    allowed.add_type(State)


def token_input(tokens: Any, effect: Any, devices: Any, usual: Any = dispatch.RuntimeTokenSet.get_token_input) -> Any:
    """A program that fails leaves its error in the token, and JAX would raise it in every later one."""
    if effect is STATE and effect in tokens.current_tokens:
        try:
            tokens.current_tokens[effect].block_until_ready()
        except jax.errors.JaxRuntimeError:
            del tokens.current_tokens[effect]
    return usual(tokens, effect, devices)


dispatch.RuntimeTokenSet.get_token_input = token_input  # type: ignore[method-assign, assignment, unused-ignore]


def abstract(*_: Any, results: Sequence[Any], **__: Any) -> tuple[list[Any], set[Any]]:
    # Only for its own effect does JAX refuse to map a branch or a loop in a way that would make extra calls.
    return [core.ShapedArray(x.shape, x.dtype, sharding=core.get_cur_mesh_sharding()) for x in results], {
        STATE,
        _IOEffect,
    }


def lower(context: Any, *operands: Any, target: str, aliases: Any, words: bytes, **_: Any) -> Any:
    """The token is the last operand and the last result, where the handler does not look."""
    token = core.abstract_token
    with_token = context.replace(avals_in=[*context.avals_in, token], avals_out=[*context.avals_out, token])
    rule = jax.ffi.ffi_lowering(target, has_side_effect=True, operand_output_aliases=dict(aliases))
    *results, after = rule(
        with_token, *operands, context.tokens_in.get(STATE), named_call=np.frombuffer(words, np.int64)
    )
    context.set_tokens_out(context.tokens_in.update_tokens(mlir.TokenSet({STATE: after})))
    return results


def mapped(axis: Any, arrays: Sequence[Any], dimensions: Sequence[int | None], **parameters: Any) -> tuple[Any, Any]:
    """One call for each index, also if no input is mapped."""

    def step(_: None, slices: Sequence[Any]) -> tuple[None, Any]:
        given = (whole if part is None else part for whole, part in zip(arrays, slices, strict=True))
        return None, CALL.bind(*given, **parameters)

    moving = [None if d is None else jax.numpy.moveaxis(x, d, 0) for x, d in zip(arrays, dimensions, strict=True)]
    results = jax.lax.scan(step, None, moving, length=axis.size)[1]
    return results, [0] * len(results)


def eager(*arrays: Any, **parameters: Any) -> Any:
    with jax.disable_jit(False):
        return jax.jit(lambda *given: CALL.bind(*given, **parameters))(*arrays)


CALL = Primitive("opc_stateful_call")
CALL.multiple_results = True
CALL.def_impl(eager)
CALL.def_effectful_abstract_eval(abstract)
mlir.register_lowering(CALL, lower)
batching.fancy_primitive_batchers[CALL] = mapped


def ordered_call(target: str, results: Sequence[Any], aliases: dict[int, int]) -> Callable[..., Sequence[jax.Array]]:
    def call(*arrays: jax.Array, named_call: Any) -> Any:
        return CALL.bind(
            *arrays,
            target=target,
            results=tuple(results),
            aliases=tuple(aliases.items()),
            words=named_call.tobytes(),
        )

    return call

"""The call of an op that is stateful or has no results. With JAX's own ffi_call, XLA reorders and merges such calls."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax._src import core, dispatch, effects
from jax._src.callback import _IOEffect
from jax._src.core import Effect, Primitive
from jax._src.interpreters import ad, partial_eval
from jax._src.lax.control_flow import loops
from jax.interpreters import mlir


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


def finish_calls(tokens: Any = dispatch.runtime_tokens) -> None:
    """A program that fails leaves its error in the token, and JAX would raise it in every later one."""
    if STATE in tokens.current_tokens:
        try:
            tokens.current_tokens[STATE].block_until_ready()
        except jax.errors.JaxRuntimeError:
            del tokens.current_tokens[STATE]


def token_input(tokens: Any, effect: Any, devices: Any, usual: Any = dispatch.RuntimeTokenSet.get_token_input) -> Any:
    if effect is STATE:
        finish_calls(tokens)
    return usual(tokens, effect, devices)


def hoisting(body: Any, constants: Any, residuals: int, usual: Any = loops._scan_known_hoisting) -> Any:
    """For a gradient, JAX moves whatever has the same inputs in each step out of a loop, even if it has effects."""
    return (body, constants, [False] * residuals, []) if STATE in body.effects else usual(body, constants, residuals)


def split_loop(
    trace: Any, *tracers: Any, usual: Any = partial_eval.custom_partial_eval_rules[loops.while_p], **parameters: Any
) -> Any:
    """To linearize a while_loop, JAX runs it once for the values and again for the derivatives."""
    caused = parameters["cond_jaxpr"].effects | parameters["body_jaxpr"].effects
    if {STATE, _IOEffect} <= caused and not all(tracer.is_known() for tracer in tracers):
        raise TypeError("the gradient of a while_loop would repeat the calls of a stateful op: use scan")
    return usual(trace, *tracers, **parameters)


partial_eval.custom_partial_eval_rules[loops.while_p] = split_loop
dispatch.RuntimeTokenSet.get_token_input = token_input  # type: ignore[method-assign, assignment, unused-ignore]
loops._scan_known_hoisting = hoisting  # type: ignore[assignment, unused-ignore]


def runs_as_written() -> bool:
    """Whether a call that Python makes now stands for exactly one call. Of the transformations, gradients keep that."""
    traces = core.unsafe_get_trace_stack(core.unsafe_get_current_trace())  # type: ignore[no-untyped-call, unused-ignore]
    return all(isinstance(trace, core.EvalTrace | ad.JVPTrace | ad.LinearizeTrace) for trace in traces)


def effects_of(stateful: bool) -> set[Any]:
    # Only for its own effect does JAX refuse to map a branch or a loop in a way that would make extra calls.
    return {STATE, _IOEffect} if stateful else {STATE}


def abstract(*_: Any, results: Sequence[Any], **__: Any) -> tuple[list[Any], set[Any]]:
    return [core.ShapedArray(x.shape, x.dtype, sharding=core.get_cur_mesh_sharding()) for x in results], {STATE}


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


CALL = Primitive("opc_ordered_call")  # only ever lowered
CALL.multiple_results = True
CALL.def_effectful_abstract_eval(abstract)
mlir.register_lowering(CALL, lower)


def ordered_call(
    target: str, results: Sequence[Any], aliases: dict[int, int], words: bytes, arrays: Sequence[jax.Array]
) -> list[jax.Array]:
    return list(CALL.bind(*arrays, target=target, results=tuple(results), aliases=tuple(aliases.items()), words=words))

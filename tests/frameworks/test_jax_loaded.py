"""`opc.load` with JAX."""

import jax
import jax.numpy as jnp
import pytest
from frameworks.loaded import ops, quickly  # noqa: F401

X, W = [[1.0, 2], [3, 4]], [1.0, 10]


def test_a_first_call_while_tracing_and_an_edited_source():
    old, new = ops(3).power, ops(4).power
    both = jax.jit(lambda x: old(x, W) + 10 * new(x, W))
    assert (both(jnp.array(X)) / 43).tolist() == [[1, 40], [9, 160]]
    assert jax.jit(old, static_argnames="scale")(jnp.array(X), jnp.array(W), scale=1.0)[1, 1] == 160


def test_transformations_and_faults():
    power, x = ops().power, jnp.array(X)
    assert jax.jit(jax.grad(lambda x: power(x, W).sum()))(x).tolist() == [[2, 40], [6, 80]]
    assert jax.jvp(lambda w: power(x, w), (jnp.array(W),), (jnp.ones(2),))[1].tolist() == [[1, 4], [9, 16]]
    assert jax.vmap(power, (0, None))(x, jnp.array(W)).tolist() == [[1, 40], [9, 160]]
    assert isinstance(ops(framework="jax").iota(n=2), jax.Array)
    with pytest.raises(ValueError, match="Power: the rows are too long"):
        power(jnp.ones(5), jnp.ones(5))

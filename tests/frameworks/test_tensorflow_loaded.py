"""`opc.load` with TensorFlow."""

import pytest
import tensorflow as tf
from frameworks.loaded import ops, quickly  # noqa: F401

X, W = [[1.0, 2], [3, 4]], [1.0, 10]


def test_a_first_call_while_tracing_and_an_edited_source():
    old, new = ops(3).power, ops(4).power

    @tf.function
    def both(x):
        return old(x, W) + 10 * new(x, W, name="new")

    assert (both(tf.constant(X)) / 43).numpy().tolist() == [[1, 40], [9, 160]]
    assert tf.function(old)(tf.constant(X), W)[0, 0] == 3


def test_gradients_and_faults():
    power, w = ops(3).power, tf.Variable(W)
    with tf.GradientTape() as tape:
        y = power(X, w)
    assert tape.gradient(y, w).numpy().tolist() == [30, 60]
    with pytest.raises(tf.errors.InvalidArgumentError, match="Power: the rows are too long"):
        power(tf.ones(5), tf.ones(5))

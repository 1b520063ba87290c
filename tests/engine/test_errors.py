"""An error names the op, the shapes or dtypes, and the mend."""

import numpy as np
import pytest

from tapelab import tf

Invalid = tf.errors.InvalidArgumentError


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: tf.ones(2) + tf.ones(3), Invalid, ["AddV2", "(2,)", "(3,)", "equal or 1"]),
        (lambda: tf.ones(2) * tf.range(2), Invalid, ["Mul", "float32", "int32", "tf.cast"]),
        (lambda: tf.exp(1), Invalid, ["Exp", "int32", "tf.cast"]),
        (lambda: tf.eye(2) @ tf.eye(3), Invalid, ["MatMul", "(2, 2)", "2 columns meet 3 rows"]),
        (lambda: tf.eye(2) @ tf.ones(2), ValueError, ["MatMul", "(2,)", "matvec"]),
        (lambda: tf.reshape(tf.ones(4), [3]), Invalid, ["Reshape", "(4,)", "-1"]),
        (lambda: tf.concat([tf.eye(2), tf.eye(3)], 0), Invalid, ["ConcatV2", "(3, 3)", "agree"]),
        (lambda: tf.gather([1.0], [0.0]), Invalid, ["GatherV2", "float32", "tf.int32"]),
        (lambda: tf.ones(3)[np.arange(2)], TypeError, ["tf.gather"]),
        (lambda: tf.constant([tf.ones(2)]), ValueError, ["tf.stack"]),
        (lambda: tf.keras.layers.Dense(1, "rleu"), ValueError, ["'rleu'", "relu"]),
        (lambda: tf.keras.Sequential().fit(tf.ones([2, 1])), ValueError, ["model.compile"]),
        (lambda: tf.compat.v1.placeholder(tf.float32), RuntimeError, ["disable_eager_execution"]),
    ],
)
def test_message(mistake, error, words):
    with pytest.raises(error) as caught:
        mistake()
    assert [word for word in words if word not in str(caught.value)] == []


def test_cond_on_a_placeholder_says_what_to_use_instead():
    with tf.Graph().as_default(), pytest.raises(TypeError, match=r"tf\.where"):
        tf.cond(tf.compat.v1.placeholder(tf.bool, []), lambda: 1, lambda: 2)


@pytest.mark.parametrize("use", [lambda x: x * x, tf.exp, tf.reduce_sum, lambda x: x @ x])
def test_a_symbol_outside_its_graph_says_where_it_belongs(use):
    with tf.Graph().as_default():
        x = tf.eye(2)
    with pytest.raises(TypeError, match="belongs to a graph"):
        use(x)

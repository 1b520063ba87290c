"""The gradients that only real TensorFlow has, saved and loaded."""

import numpy as np
import pytest

import tapelab


@pytest.mark.parametrize(
    ("dtype", "loaded_as", "expected"),
    [("complex64", "complex64", 3 - 2j), ("bfloat16", "float32", 3), ("float16", "float16", 3)],
)
def test_every_dtype_keeps_its_values(shell, tmp_path, dtype, loaded_as, expected):
    rec = shell.tape(f"""
        x = tf.Variable(tf.ones([4, 2], "{dtype}"))
        with tf.GradientTape() as tape:
            y = tf.gather(x, [1]) * tf.constant({expected.conjugate()}, x.dtype)
        sparse = tape.gradient(y, x)""")
    rec.save(tmp_path / "run.json")
    loaded = tapelab.load(tmp_path / "run.json")
    assert loaded.gradients["x"].dtype == loaded_as and str(loaded) == str(rec)
    np.testing.assert_array_equal(loaded.gradients["x"][:, 0], [0, expected, 0, 0])

"""What is shown of a step that Keras wrote, on the numpy engine."""

import pytest

from support.shell import told

MODEL = """\
model = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
rows, answers = np.ones((8, 3)), np.ones((8, 1))
"""


@pytest.mark.parametrize(
    "call",
    [
        "fit(rows, answers, verbose=0)",
        "fit(rows, answers, validation_split=0.5, epochs=2, verbose=0)",
        "fit(tf.data.Dataset.from_tensor_slices((rows, answers)).batch(4), verbose=0)",
        "fit(tf.constant(rows), tf.constant(answers), verbose=0)",
        "train_on_batch(rows, answers)",
    ],
)
def test_no_tensor_is_named_after_what_the_call_returns(shell, call):
    shell.run("import numpy as np")
    shell.tape(f"{MODEL}history = model.{call}")
    assert not any("history" in title for title in shell.titles)
    assert {"x", "loss"} <= {title.split(" = ")[0] for title in shell.titles}


def test_weights_frozen_one_by_one_are_blamed_on_their_line(shell):
    shell.run("import numpy as np")
    rec = shell.tape(
        f"{MODEL}for w in model.weights:\n    w.trainable = False\nmodel.fit(rows, answers)"
    )
    assert told(rec) == [("frozen-model", 6, "problem")]

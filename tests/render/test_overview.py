"""What the inspector shows of a training run, above its tabs."""

import pytest

from support.shell import unpacked

FIT = """
tf.keras.utils.set_random_seed(0)
x = np.random.default_rng(0).normal(size=(128, 2)).astype("float32")
model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
model.compile(tf.keras.optimizers.SGD(0.1), "mse")
logs = model.fit(x, x[:, :1], epochs=8, validation_split=0.25, verbose=0).history"""


def test_a_sound_fit_has_its_checks_and_its_losses_by_epoch(shell):
    rec, view = shell.tape(FIT), shell.view
    assert f"Checked: {'; '.join(view['checked'])}." in str(rec) and not view["notices"]
    (loop,) = view["loops"]
    assert loop["title"] == "model.fit(…), line 6: 24 steps in 8 epochs"
    assert unpacked(loop["epochs"]["numbers"]) == [*range(1, 9)]
    for curve, key in (("training", "loss"), ("validation", "val_loss")):
        assert unpacked(loop["epochs"][curve]) == pytest.approx(shell.names["logs"][key], rel=1e-3)

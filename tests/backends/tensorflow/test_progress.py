"""A compiled `fit` shows its curves and alerts while it runs."""

import pytest

from support.progress import alerts_in, listen

FIT = """x = np.random.default_rng(0).normal(size=(24, 3)).astype("float32")
y = x.sum(axis=1, keepdims=True)
{}
model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
history = model.fit(x, y, batch_size=4, epochs=2, shuffle=False, verbose=0, validation_data=(x, y))
"""


@pytest.mark.parametrize("library", ["keras", "tf_keras"])
def test_a_nan_is_told_before_the_next_batch(shell, monkeypatch, library):
    pytest.importorskip(library)
    sent = listen(monkeypatch)
    rec = shell.tape(FIT.format(f"x[13] = np.nan; import {library} as keras"), "--experiments 0")
    assert alerts_in(sent) == {"The loss became NaN at step 4 (epoch 1, batch 4).": 4}
    assert rec.findings[0].severity == "problem"


def test_a_sound_fit_has_epochs_and_no_alert(shell, monkeypatch):
    sent = listen(monkeypatch)
    shell.tape(FIT.format(""), "--experiments 0")
    (loop,) = sent[-3]["loops"]
    assert loop["title"] == "line 7: step 11 (epoch 2, batch 5)"
    assert (loop["epochs"]["steps"], alerts_in(sent)) == ("6", {})

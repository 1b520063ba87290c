"""Real models stay readable, and outputs stay small."""

import json

import numpy as np
import pytest

from support.shell import unpacked
from tapelab.trace import event_log

RNN = """
    W, h = tf.Variable(0.5 * tf.eye(4)), tf.ones([1, 4])
    xs = tf.zeros([300, 1, 4])
    for t in range(300):
        h = tf.tanh(h @ W + xs[t])
    loss = tf.reduce_sum(h)
"""
TRAINING = """
    w = tf.Variable(5.0)
    for step in range({}):
        with tf.GradientTape() as tape:
            loss = (w - 1) ** 2
        w.assign_sub(0.001 * tape.gradient(loss, w))
"""
LARGE = {
    "straight line": "x = tf.Variable(1.0)\n"
    + "".join(f"x = tf.sin(x) + {i}\n" for i in range(400)),
    "deep model": """
        model = tf.keras.Sequential([tf.keras.layers.Dense(32, "tanh") for _ in range(40)])
        loss = tf.reduce_sum(model(tf.ones([32, 32])))
    """,
    "many variables": "ws = [tf.Variable(tf.ones([20, 20])) for _ in range(1000)]\ny = "
    "tf.add_n(ws)",
    "recursion": "f = lambda x, n: x if n == 0 else f(x, n - 1) * f(x, n - 1)\ny = "
    "f(tf.Variable(1.0), 8)",
    "many pieces": "y = tf.stack([p * p for p in tf.unstack(tf.Variable(tf.ones(500)))])",
    "many calls": """
        x = tf.Variable(tf.random.normal([40, 40]))
        with tf.GradientTape(persistent=True) as tape:
            ys = [tf.tanh(x @ x) * k for k in range(30)]
        for y in ys * 10:
            tape.gradient(y, x)
    """,
    "long names": f"{'n' * 50_000} = tf.Variable(1.0)\n{'m' * 50_000} = tf.round({'n' * 50_000})",
}


def test_a_loop_folds_into_one_body_with_its_gradient_per_round(shell):
    shell.tape(RNN)
    top = shell.scene["pictures"][0]
    body = sorted((node["title"] for node in top["nodes"] if node["repeats"] == 300), key=len)
    assert body == ["xs[t]", "h = tf.tanh(h @ W + xs[t])"]
    inside = shell.scene["pictures"][top["nodes"][shell.titles.index(body[-1])]["opens"]]["nodes"]
    recorded = [(node["title"], node["repeats"]) for node in inside if node["role"] == "recorded"]
    assert recorded == [(title, 300) for title in ("h @ W", "h @ W + xs[t]", body[-1])]
    (frame,) = top["frames"]
    assert frame["title"] == "for t in range(300)  ×300"
    sizes = unpacked(shell.scene["content"]["series"][0][shell.titles.index(body[-1])])
    assert sizes[-1] == 2 and sizes[-20] < 1e-9 and sizes == sorted(sizes)
    opened = shell.scene["pictures"][frame["opens"]]
    assert sum(node["repeats"] for node in opened["nodes"] if node["role"] != "outside") == 1200


def test_a_short_loop_is_drawn_round_by_round(shell):
    shell.tape("y = x = tf.Variable(2.0)\nfor _ in range(3):\n    y = y * 2")
    assert shell.titles[1:] == ["y₁ = y * 2", "y₂ = y * 2", "y₃ = y * 2"]


def test_layers_and_functions_are_named_boxes_that_open(shell):
    shell.tape("""
        def spread(p):
            centred = p - tf.reduce_mean(p)
            return tf.sqrt(tf.reduce_mean(centred * centred) + 1)
        Dense = tf.keras.layers.Dense
        model = tf.keras.Sequential([Dense(3, "relu", name="hidden"), Dense(2, name="out")])
        loss = spread(model(tf.ones([4, 2])))
    """)
    pictures = shell.scene["pictures"]
    boxes = {node["title"]: node["opens"] for node in pictures[0]["nodes"] if node["holds"]}
    assert list(boxes) == ["hidden", "out", "loss"]
    values, opened = shell.scene["content"]["values"], pictures[list(boxes.values())[-1]]
    inside = [values[str(node["value"])]["equation"] for node in opened["nodes"]]
    assert "centred = p - tf.reduce_mean(p)" in inside


def test_a_training_loop_has_curves_and_its_first_and_latest_tape(shell):
    rec = shell.tape(TRAINING.format(1000))
    (packed,) = shell.view["loops"]
    loop = {key: unpacked(packed[key]) for key in ("rounds", "loss", "norm")}
    errors = 4 * 0.998 ** (np.array(loop["rounds"]) - 1)
    assert (loop["rounds"][0], loop["rounds"][-1]) == (1, 1000)
    np.testing.assert_allclose([loop["loss"], loop["norm"]], [errors**2, 2 * errors], rtol=2e-3)
    rounds = [scene["title"].partition("step ")[2] for scene in shell.view["scenes"]]
    assert rounds == ["1 of 1,000", "1,000 of 1,000"]
    assert rec.gradients["w"].numpy() == pytest.approx(2 * errors[-1], rel=1e-3)


def test_a_training_loops_recording_stops_growing(shell):
    traces = [shell.tape(TRAINING.format(steps)).results.report.trace for steps in (100, 2000)]
    assert len(traces[0].facts) == len(traces[1].facts)
    assert len(traces[1].histories[0].points) <= 401


@pytest.mark.parametrize("name", LARGE)
def test_every_picture_has_at_most_60_nodes_and_the_output_is_under_1_mb(shell, name):
    shell.tape(LARGE[name])
    assert shell.result.success
    pictures = [picture for scene in shell.view["scenes"] for picture in scene["pictures"]]
    assert all(1 < len(picture["nodes"]) <= 60 for picture in pictures)
    # As a notebook file holds it: indented, a number a line.
    assert (
        len(json.dumps(shell.bundle, indent=1, ensure_ascii=False, allow_nan=False).encode()) < 1e6
    )


@pytest.mark.parametrize(("limit", "value"), [("MOST_FACTS", 50), ("MOST_BYTES", 200)])
def test_past_a_limit_the_cell_still_computes_everything(shell, monkeypatch, limit, value):
    monkeypatch.setattr(event_log, limit, value)
    rec = shell.tape("x = tf.Variable(1.0)\ny = x\nfor _ in range(100):\n    y = y + x\nz = y * 1")
    assert rec.gradients["x"].numpy() == 101 and rec.findings == []
    assert "stopped at its limit" in str(shell.view["unseen"]) and "stopped at its limit" in str(
        rec
    )

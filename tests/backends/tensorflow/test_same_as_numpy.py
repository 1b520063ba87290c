"""One explanation, two engines: the same cell is shown and judged the same on both."""

import pytest

from support.shell import NUMPY_ENGINE, TENSORFLOW

CELLS = {
    "the README's": "x = tf.Variable(3.0)\ny = x * x\nz = y * y",
    "not watched": """
        x = tf.constant(3.0)
        with tf.GradientTape() as tape:
            y = x * x
        grad = tape.gradient(y, x)""",
    "a neuron": """
        w, b = tf.Variable([0.5, -1.0]), tf.Variable(0.25)
        x = tf.constant([2.0, 0.5])
        loss = (tf.sigmoid(tf.reduce_sum(w * x) + b) - 1) ** 2""",
    "a layer by hand": """
        w, b = tf.Variable(tf.ones([2, 3]) * 0.5), tf.Variable(tf.zeros(3))
        x = tf.constant([[1.0, 2.0], [0.5, -1.0]])
        with tf.GradientTape() as tape:
            h = tf.nn.relu(x @ w + b)
            loss = tf.reduce_mean(tf.square(h), axis=1)[0]
        grads = tape.gradient(loss, [w, b])""",
    "shapes": """
        v = tf.Variable([1.0, 2.0, 3.0, 4.0])
        a, b = tf.split(tf.reshape(v, [2, 2]), 2, axis=1)
        y = tf.reduce_max(tf.concat([a * 2, tf.transpose(b)[..., :1]], 0))""",
    "a recurrence": """
        w, h = tf.Variable(0.5), tf.constant(1.0)
        for t in range(20):
            h = tf.tanh(w * h + 1)""",
    "a training loop": """
        w = tf.Variable(5.0)
        for step in range(30):
            with tf.GradientTape() as tape:
                loss = (w - 1) ** 2
            w.assign_sub(0.125 * tape.gradient(loss, w))""",
    "a function and a branch": """
        def f(x):
            return x * 3 if x > 0 else -x
        x = tf.Variable(2.0)
        y = f(x) + tf.stop_gradient(x)""",
    "through numpy": """
        b = tf.Variable([1.0, 2.0])
        h = b * 3
        loss = tf.reduce_sum(np.log(h)) + tf.reduce_sum(np.array(h))""",
    "a custom gradient": """
        @tf.custom_gradient
        def f(x):
            def rule(upstream):
                return 7.0 * upstream
            return x * x, rule
        x = tf.Variable(3.0)
        y = f(x) * 2""",
    "a Jacobian": """
        x = tf.Variable([1.0, 2.0])
        with tf.GradientTape() as tape:
            y = x * x
        j = tape.jacobian(y, x)""",
}


def on_both(shell, look, body, arguments=""):
    seen = []
    for imports in (NUMPY_ENGINE, TENSORFLOW):
        shell.switch_to(f"{imports}\ntf.random.set_seed(0)")
        seen.append(look(shell.tape(body, arguments)))
    return seen


@pytest.mark.parametrize("name", CELLS)
def test_a_small_cell_has_the_same_text_graph_and_steps(shell, name):
    def look(rec):
        content = shell.scene["content"]
        return str(rec), shell.titles, [step["equation"] for step in content["steps"]]

    ours, theirs = on_both(shell, look, CELLS[name], "--check")
    assert theirs == ours


@pytest.mark.parametrize(
    ("arguments", "body"),
    [
        ("--wrt y x", CELLS["the README's"]),
        ("--target y", CELLS["the README's"]),
        ("mine", "c = tf.constant(2.0)\nmine.watch(c)\ny = c * c\ng = mine.gradient(y, c)"),
        ("mine --persistent", "x = tf.Variable(2.0)\nwith mine.stop_recording():\n    y = x * x"),
    ],
)
def test_the_magics_arguments_mean_the_same(shell, arguments, body):
    ours, theirs = on_both(shell, str, body, arguments)
    assert theirs == ours


def test_a_later_cell_can_ask_the_tape_and_watch_a_constant(shell):
    def look(rec):
        asked = str(shell.tape("g = tape.gradient(y, x)"))
        return asked, str(shell.tape("z = c * x", "--watch c"))

    body = (
        "x, c = tf.Variable(2.0), tf.constant(4.0)\nwith tf.GradientTape() as tape:\n    y = x * x"
    )
    ours, theirs = on_both(shell, look, body)
    assert theirs == ours and "d y / d x = 4" in ours[0] and "d z / d c = 2" in ours[1]


def test_gradients_come_back_as_the_engines_own_tensors(shell):
    gradient = shell.tape(CELLS["the README's"]).gradients["x"]
    assert isinstance(gradient, shell.names["tf"].Tensor) and gradient.numpy() == 108

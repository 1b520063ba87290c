"""A model's graph opens at the level of layers, whole, and each layer opens to its ops."""

import itertools
import json

import numpy as np
import pytest

from support.shell import unpacked

DATA = """
L = tf.keras.layers
x = np.random.default_rng(0).normal(size=(64, 8)).astype("float32")
"""
FIT = 'model.compile("sgd", "mse")\nmodel.fit(x, x[:, :1], epochs=3, verbose=0)\n'
STEP = """
inputs = tf.constant(x)
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(model(inputs, training=True) ** 2)
grads = tape.gradient(loss, model.trainable_variables)
"""
SKIP = """
given = tf.keras.Input((8,))
a = L.Dense(16, "relu", name="a")(given)
c = L.Dense(16, name="c")(L.Dense(16, "relu", name="b")(a))
model = tf.keras.Model(given, L.Dense(1, name="out")(L.Add(name="sum")([a, c])))
"""
# What a notebook on a 1366 × 768 screen shows with text of 11 px.
WINDOW = [990, 420]


def stack(count):
    hidden = f'[L.Dense(16, "sigmoid", name=f"d{{i}}") for i in range({count})]'
    return f'model = tf.keras.Sequential({hidden} + [L.Dense(1, name="out")])\n'


def summaries(scene, picture=0):
    titles = [node["title"] for node in scene["pictures"][picture]["nodes"]]
    return dict(zip(titles, scene["content"]["summaries"][picture], strict=True))


def arrows(scene):
    titles = list(summaries(scene))
    return {tuple(titles[i] for i in arrow["ends"]) for arrow in scene["pictures"][0]["arrows"]}


def opened(scene, title, picture=0):
    return next(n["opens"] for n in scene["pictures"][picture]["nodes"] if n["title"] == title)


def ops_and_sources(scene, picture):
    nodes = [node for node in scene["pictures"][picture]["nodes"] if node["role"] != "outside"]
    values = [scene["content"]["values"][str(node["value"])] for node in nodes]
    return [value["op"] or value["symbol"] for value in values]


def norm(*gradients):
    return float(np.sqrt(sum(np.sum(np.square(g.numpy())) for g in gradients)))


def test_eleven_layers_are_whole_in_the_window_and_open_in_every_examined_step(shell):
    shell.tape(DATA + stack(10) + FIT, "--experiments 0")
    layers = [*(f"d{i}" for i in range(10)), "out"]
    assert len(shell.view["scenes"]) > 1 and shell.view["notices"] == []
    for scene in shell.view["scenes"]:
        top = scene["pictures"][0]
        assert list(summaries(scene)) == ["x", "y", *layers, "loss"]
        assert arrows(scene) == {*itertools.pairwise(["x", *layers, "loss"]), ("y", "loss")}
        assert np.all(np.array(top["size"]) <= WINDOW)
        assert all(node["opens"] and node["repeats"] == 1 for node in top["nodes"][2:])
        assert not any("skipped" in stage for stage in scene["content"]["steps"])
    inside = ops_and_sources(shell.scene, opened(shell.scene, "d9"))
    assert inside == [
        "model.layers[9].kernel",
        "model.layers[9].bias",
        "MatMul",
        "AddV2",
        "Sigmoid",
    ]
    assert len(json.dumps(shell.bundle, indent=1)) < 1e6


def test_a_layer_has_its_type_its_shape_and_the_norm_of_its_weights_gradient(shell):
    layers = 'L.Dense(5, "relu", name="a"), L.Dropout(0.5, name="drop"), L.Dense(2, name="b")'
    shell.tape(f"{DATA}model = tf.keras.Sequential([{layers}])\n{STEP}")
    said, grads = summaries(shell.scene), shell.names["grads"]
    assert list(said) == ["inputs", "a", "drop", "b", "loss"]
    assert said["a"][:3] == ["Dense, relu", "(64, 5)", "‖weight grad‖"]
    assert said["drop"][:3] == ["Dropout", "(64, 5)", "‖output grad‖"]
    sizes = [float(said[name][3]) for name in "ab"]
    assert sizes == pytest.approx([norm(*grads[:2]), norm(*grads[2:])], rel=6e-3)
    assert float(said["loss"][1]) == pytest.approx(float(shell.names["loss"]), rel=1e-3)
    rows = shell.scene["content"]["rows"]
    assert [row["layer"] for row in rows] == ["a", "a", "b", "b"]
    norms = [float(row["gradient"]["norm"]) for row in rows]
    assert norms == pytest.approx([norm(g) for g in grads], rel=6e-3)


def test_a_layer_without_weights_has_the_norm_at_its_output(shell):
    layers = 'L.Dense(5), L.ReLU(name="relu")'
    shell.tape(f"{DATA}model = tf.keras.Sequential([{layers}])\n{STEP}")
    output = shell.names["model"](shell.names["x"])
    size = float(summaries(shell.scene)["relu"][3])
    assert size == pytest.approx(norm(2 * output) / (64 * 5), rel=6e-3)


def test_a_skip_connection_is_an_arrow_that_crosses_no_node(shell):
    shell.tape(DATA + SKIP + STEP)
    assert {("a", "b"), ("a", "sum"), ("c", "sum")} <= arrows(shell.scene)
    top = shell.scene["pictures"][0]
    for arrow in top["arrows"]:
        points = np.reshape(unpacked(arrow["path"])[:-2], (-1, 2))
        t = np.linspace(0, 1, 30)[:, None]
        curves = [points[i : i + 4] for i in range(0, len(points) - 1, 3)]
        along = np.vstack(
            [
                (1 - t) ** 3 * a + 3 * t * (1 - t) * ((1 - t) * b + t * c) + t**3 * d
                for a, b, c, d in curves
            ]
        )
        for x, y, width, height in (node["box"] for node in top["nodes"]):
            assert not np.all(
                (along > [x + 2, y + 2]) & (along < [x + width - 2, y + height - 2]), 1
            ).any()


def test_layers_in_the_users_own_loop_are_not_folded(shell):
    shell.tape(f"""{DATA}
hidden = [L.Dense(8, name=f"d{{i}}") for i in range(6)]
h = tf.constant(x)
for layer in hidden:
    h = layer(h)
loss = tf.reduce_sum(h)""")
    assert shell.titles == ["h₀", *(f"d{i}" for i in range(6)), "loss"]


def test_a_deep_model_is_in_groups_that_open_to_every_layer(shell):
    shell.tape(DATA + stack(39) + STEP)
    groups = {title: kind for title, (kind, *_) in summaries(shell.scene).items() if "…" in title}
    assert list(groups.values()) == ["8 layers"] * 5 and next(iter(groups)) == "d0 … d7"
    inner = [summaries(shell.scene, opened(shell.scene, title)) for title in groups]
    layers = [title for some in inner for title, (kind, *_) in some.items() if "Dense" in kind]
    assert layers == [*(f"d{i}" for i in range(39)), "out"]


def test_groups_end_where_residual_blocks_do(shell):
    shell.tape(f"""{DATA}
given = tf.keras.Input((8,))
h = L.Dense(8, name="stem")(given)
for b in "abcd":
    start = h
    for i in range(9):
        h = L.Dense(8, name=f"{{b}}_{{i}}")(h)
    h = L.ReLU(name=f"{{b}}_out")(L.Add(name=f"{{b}}_add")([start, h]))
model = tf.keras.Model(given, h){STEP}""")
    assert shell.titles == ["inputs", "stem … a_out", "b_*", "c_*", "d_*", "loss"]


def test_frozen_unused_and_cut_off_layers_say_so(shell):
    shell.tape(f"""{DATA}
class Net(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.cut, self.frozen = L.Dense(4, name="cut"), L.Dense(4, name="base", trainable=False)
        self.out, self.spare = L.Dense(1, name="out"), L.Dense(2, name="spare")
        self.spare.build((None, 4))
    def call(self, x):
        return self.out(self.frozen(tf.round(self.cut(x))))
model = Net(){STEP}""")
    said = summaries(shell.scene)
    assert said["cut"][2:] == ["‖weight grad‖", "None"]
    assert said["spare"] == ["not used by loss", "", "‖weight grad‖", "None"]
    assert said["base"][:3] == ["Dense, frozen", "(64, 4)", "‖output grad‖"]
    assert "cut" in [arrow["style"] for arrow in shell.scene["pictures"][0]["arrows"]]


def test_a_cut_inside_the_loss_marks_its_node(shell):
    shell.tape(DATA + stack(1) + STEP.replace("** 2", "** 2 // 1"))
    assert [n["title"] for n in shell.scene["pictures"][0]["nodes"] if n["mark"]] == ["loss"]


def test_what_the_target_does_not_use_is_one_node(shell):
    shell.tape(f"""{DATA}
maker = tf.keras.Sequential([L.Dense(8, name="g")], name="maker")
judge = tf.keras.Sequential([L.Dense(4, name="h"), L.Dense(1, name="d")], name="judge")
real, noise = tf.constant(x), tf.ones([64, 2])
with tf.GradientTape() as tape:
    on_real = judge(real)
    on_fake = judge(maker(noise))
    g_loss = -tf.reduce_mean(on_fake)
    d_loss = tf.reduce_mean(on_fake) - tf.reduce_mean(on_real)
grads = tape.gradient(g_loss, maker.trainable_variables)""")
    assert shell.titles == ["noise", "maker/g", "judge/h", "judge/d", "g_loss", "the rest"]
    assert "real" in summaries(shell.scene, opened(shell.scene, "the rest"))


def test_a_last_softmax_layer_is_shown_though_the_loss_reaches_behind_it(shell):
    shell.tape(
        f"""{DATA}
layers = [L.Dense(3, name="d", kernel_regularizer="l2"), L.Activation("softmax", name="p")]
model = tf.keras.Sequential(layers)
model.compile("sgd", "sparse_categorical_crossentropy")
model.fit(x, x[:, 0] > 0, verbose=0)""",
        "--experiments 0",
    )
    assert shell.titles == ["x", "y", "d", "p", "loss"]
    assert summaries(shell.scene)["loss"][0] == "sparse_categorical_crossentropy + penalty"


def test_several_variables_do_not_go_by_the_name_of_one(shell):
    rec = shell.tape("""
        ws = [tf.Variable(1.0) for _ in range(30)]
        y = tf.constant(1.0)
        for w in ws:
            y = y * w
    """)
    assert [title for title in shell.titles if title.endswith(" and 29 more")]
    assert not any("×" in title for title in shell.titles) and "and 29 more" in str(rec)


def test_slides_show_a_layers_norm_once_the_backward_pass_is_through_it(shell, tmp_path):
    shell.tape(DATA + stack(1) + STEP).save(tmp_path / "a.dot", step="backward")
    counts = [path.read_text().count("weight grad") for path in sorted(tmp_path.iterdir())]
    assert counts == sorted(counts) and set(counts) == {0, 1, 2} and counts[-2:] == [1, 2]

"""The data of the Training tab, the tab and the step that open, and the steps asked for."""

import pytest

import tapelab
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
    assert unpacked(loop["epochs"]["steps"]) == [*range(3, 25, 3)]
    assert unpacked(loop["epoch"]) == [1 + step // 3 for step in range(24)]
    assert unpacked(loop["batch"]) == [1, 2, 3] * 8
    assert unpacked(loop["rate"]) == pytest.approx([0.1] * 24)


BAD_BATCH = """
x = np.random.default_rng(0).normal(size=(320, 4)).astype("float32")
y = x.sum(1, keepdims=True)
x[200] = -999
model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
model.compile(tf.keras.optimizers.SGD(0.1), "mse")
model.fit(x, y, batch_size=8, shuffle=False, verbose=0)"""
LOOP = """
w = tf.Variable(3.0)
for step in range(20):
    with tf.GradientTape() as tape:
        loss = {}
    gradient = tape.gradient(loss, w)
    {}"""
UPDATE = "w.assign_sub(0.1 * gradient)"


def steps_shown(view, loop=0):
    return [step for step, _ in view["loops"][loop]["examined"]]


@pytest.mark.parametrize(
    ("program", "arguments", "tab", "step"),
    [
        (FIT, "", "training", 24),
        (FIT, "--view graph", "graph", 24),
        (FIT, "--examine 3:2", "training", 8),
        (BAD_BATCH, "", "training", 26),
        (LOOP.format("w * w", UPDATE), "", "training", 20),
        (LOOP.format("w * w", "pass"), "--ignore never-updated", "graph", 20),
        (LOOP.format("w * w + tf.sqrt((w * w + 1) * abs(step - 11))", UPDATE), "", "graph", 12),
    ],
)
def test_the_tab_and_the_step_that_open(shell, program, arguments, tab, step):
    shell.tape(program, arguments)
    view = shell.view
    assert view["tab"] == tab and [step, view["selected"]] in view["loops"][0]["examined"]
    assert f"step {step} of" in shell.scene["title"]
    assert all(finding["begins"] == [0, step] for finding in view["findings"][:1])


def test_a_rate_that_rises_is_too_high_from_where_the_loss_turns(shell):
    shell.tape(
        LOOP.format(
            "w * w + 1", "rate.assign(0.002 * 1.6**step)\n    sgd.apply([gradient], [w])"
        ).replace(
            "for step", "sgd = tf.keras.optimizers.SGD(0.002)\nrate = sgd.learning_rate\nfor step"
        )
    )
    (finding,), losses = shell.view["findings"], unpacked(shell.view["loops"][0]["loss"])
    assert finding["kind"] == "learning-rate-too-high"
    assert finding["begins"] == [0, 1 + losses.index(min(losses))] and finding["begins"][1] > 10


def test_each_of_several_loops_has_its_own_steps_and_those_left_out_are_counted(shell):
    shell.tape("\n".join([LOOP.format("w * w", UPDATE)] * 5), "--examine 7 --experiments 0")
    view = shell.view
    assert [loop["title"] for loop in view["loops"]] == [
        f"loss, line {line}: 20 steps" for line in (6, 13, 20, 27)
    ]
    assert all(7 in steps_shown(view, loop) for loop in range(4))
    assert "Of 5 loops, the curves of 4 are drawn." in view["notices"]


def test_a_step_that_is_asked_for_has_its_own_gradient(shell):
    rec = shell.tape(LOOP.format("w * w", UPDATE), "--examine 9, 15")
    assert steps_shown(shell.view) == [1, 9, 15, 20] and shell.view["examine"] == ["9", "15"]
    assert f"step 9 of 20\n  d loss / d w = {6 * 0.8**8:.4g}" in str(rec) and not rec.unseen


@pytest.mark.parametrize(
    ("program", "step", "reason"),
    [
        (FIT, "25", "The training ended with step 24."),
        (FIT, "9:1", "The training ended with epoch 8, batch 3."),
        (FIT, "2:4", "An epoch ended with batch 3."),
        (LOOP.format("w * w", UPDATE), "1:2", "Only Keras's `fit` has epochs, and none ran."),
        ("x = 1", "3", "No training step ran."),
    ],
)
def test_a_step_that_never_came(shell, program, step, reason):
    (unseen,) = shell.tape(program, f"--examine {step} --experiments 0").unseen
    assert unseen.what.endswith("was asked for, and was not examined.") and unseen.reason == reason


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("0", "count from 1"),
        ("-1", "'-1' is not a step"),
        ("1.5", "'1.5' is not a step"),
        ("3:", "such as 3:17"),
        ("1 2 3 4 5 6", "At most 5 steps"),
    ],
)
def test_what_is_no_step_is_refused_before_the_code_runs(shell, steps, message):
    shell.run(f"%%tape --examine {steps}\nran = True")
    assert message in shell.complained and "ran" not in shell.names
    with pytest.raises(ValueError, match=message):
        tapelab.record(examine=steps)

"""On either engine, what was missed is said, and nothing is said when all was seen."""

import pytest

from support.shell import NUMPY_ENGINE, TENSORFLOW
from tapelab.trace import event_log

BLOCK = "with tf.GradientTape() as tape:\n    loss = w * w\n"
MODEL = """model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1)])
model.compile("sgd", "mse", {options})
x, y = np.random.rand({rows}, 2), np.random.rand({rows})
"""
FIT = "history = model.fit(x, y, batch_size=4, epochs=5, verbose=0)"
DRAWS = """w = tf.Variable([0.0, 0.0, 0.0])
@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(w * tf.random.normal([3]))
    slope = tape.gradient(loss, w)
    {then}
"""


@pytest.fixture(params=[NUMPY_ENGINE, TENSORFLOW], ids=["numpy", "tensorflow"])
def either(shell, request):
    shell.switch_to(request.param)
    return shell


def said(rec):
    return " ".join(map(str, rec.unseen))


def examined(shell):
    return [
        scene["title"].partition(", step ")[2].partition(" (")[0] for scene in shell.view["scenes"]
    ]


@pytest.mark.parametrize(
    ("rows", "steps"), [(8, ["1 of 10", "10 of 10"]), (9, ["1 of 15", "14 of 15", "15 of 15"])]
)
def test_a_fit_has_nothing_unseen_and_its_last_full_batch_is_examined(either, rows, steps):
    rec = either.tape(MODEL.format(rows=rows, options="") + FIT)
    assert rec.unseen == [] and examined(either) == steps


@pytest.mark.parametrize("is_loaded", [True, False], ids=["in a notebook", "in a script"])
def test_training_in_another_thread(either, is_loaded):
    either.run("" if is_loaded else "%unload_ext tapelab")
    either.run("""import tapelab, threading
w = tf.Variable(1.0)
def train():
    with tf.GradientTape() as tape:
        loss = w * w
    tape.gradient(loss, [w])
with tapelab.record() as rec:
    worker = threading.Thread(target=train)
    worker.start()
    worker.join()
with tapelab.record() as here:
    train()""").raise_error()
    assert "another thread" in said(either.names["rec"]) and either.names["here"].unseen == []


def test_a_compiled_fit_in_another_thread(shell):
    shell.run(MODEL.format(rows=8, options="") + FIT)
    rec = shell.tape("""from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor() as pool:
    history = pool.submit(model.fit, x, y, verbose=0).result()""")
    assert "another thread" in said(rec)


def test_a_worker_process(shell):
    rec = shell.tape("""import multiprocessing, time
worker = multiprocessing.get_context("spawn").Process(target=time.sleep, args=[60])
worker.start()""")
    shell.run("worker.kill(); worker.join()")
    assert "other processes" in said(rec)


def test_a_tape_whose_block_ran_earlier(either):
    either.run(f"w = tf.Variable(1.0)\n{BLOCK}")
    assert "Its block ran before" in said(either.tape("g = tape.gradient(loss, w)"))


def test_a_tensor_with_no_known_history(shell):
    shell.run("w = tf.Variable(1.0)\nh = w * 2")
    block = "with tf.GradientTape() as tape:\n    loss = h * {}\ng = tape.gradient(loss, w)"
    assert "used before the recording" in said(shell.tape(block.format("h")))
    assert shell.tape(block.format("w")).unseen == []


@pytest.mark.parametrize(
    ("seed", "then", "reason"),
    [
        (None, "w.assign_sub(slope)", "could not be repeated"),
        (0, "w.assign_sub(slope)", ""),
        (0, "return", "could not be checked"),
    ],
)
def test_draws_in_a_step_that_returns_nothing(shell, seed, then, reason):
    rec = shell.tape(f"tf.random.set_seed({seed})\n{DRAWS.format(then=then)}step()")
    assert reason in said(rec) and bool(rec.unseen) == bool(reason)


def test_an_update_that_differs_from_the_real_one(shell):
    """Nobody counted the earlier calls, so the seeded draws cannot be found again."""
    shell.run("%unload_ext tapelab")
    shell.run(DRAWS.format(then="w.assign_sub(slope)") + "step()")
    shell.run("%load_ext tapelab")
    assert "not quite those of the real run" in said(shell.tape("step()"))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (
            "x = tf.constant(1.0)\nwith tf.autodiff.ForwardAccumulator(x, x):\n    y = x * x",
            "forward mode",
        ),
        (
            "with tf.Graph().as_default(), tf.compat.v1.Session() as session:\n"
            "    session.run(tf.constant(1.0))",
            "in a session",
        ),
        (
            "with tf.distribute.MirroredStrategy(['CPU']).scope():\n"
            f"    exec({MODEL.format(rows=8, options='')!r})\n{FIT}",
            "`tf.distribute`",
        ),
    ],
    ids=["forward mode", "a session", "fit outside its strategy's scope"],
)
def test_what_tensorflow_does_out_of_reach(shell, body, words):
    assert words in said(shell.tape(body)) and shell.result.success


def test_a_notable_call_is_kept_and_followed_past_the_limits(either, monkeypatch):
    monkeypatch.setattr(event_log, "MOST_CALLS", 45)
    rec = either.tape("""
        ws = [tf.Variable(1.4) for _ in range(60)]
        with tf.GradientTape(persistent=True) as tape:
            loss = tf.add_n([tf.round(w) if w is ws[50] else w for w in ws])
        gs = [tape.gradient(loss, w) for w in ws]""")
    assert [f.kind for f in rec.findings] == ["op-without-gradient"]
    assert "13 gradient calls are left out" in said(rec)

"""Checks that hand over or take more than numbers, on both engines."""

import importlib
from collections import namedtuple
from dataclasses import dataclass
from textwrap import dedent

import numpy as np
import pytest

from tapelab.course import exercise, expect, part

CASES = {}
Batch = namedtuple("Batch", "x y")


def case(right, wrong, **options):
    def add(check):
        CASES[check.__name__] = check, dedent(right), dedent(wrong), options

    return add


@case("answer = lambda x: x**4", "answer = lambda x: x * tf.stop_gradient(x**3)")
def third_derivative(tf, answer):
    x = tf.Variable(2.0)
    with tf.GradientTape() as third:
        with tf.GradientTape() as second:
            with tf.GradientTape() as first:
                y = answer(x)
            slope = first.gradient(y, x)
        curvature = second.gradient(slope, x)
    expect([y, slope, curvature, third.gradient(curvature, x)], [16, 32, 48, 48])


@case("answer = lambda a, b: (a * a, b * 3)", "answer = lambda a, b: (a * a + 0 * b, b * 3)")
def none_is_not_zero(tf, answer):
    a, b = tf.Variable(2.0), tf.Variable(1.0)
    with tf.GradientTape() as tape:
        first, _ = answer(a, b)
    expect(tape.gradient(first, [a, b]), [4, None])


@case(
    """
    @tf.custom_gradient
    def answer(x):
        return tf.identity(x), lambda g: tf.clip_by_norm(g, 1.0)""",
    "answer = lambda x: x",
)
def own_rule(tf, answer):
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = answer(x) * [3.0, 4.0]
    expect(tape.gradient(y, x), [0.6, 0.8])


JACOBIAN = """
    def answer(f, x):
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                y = f(x)
            slope = inner.gradient(y, x)
        return outer.jacobian(slope, x)"""


@case(JACOBIAN, JACOBIAN.replace("outer.jacobian", "outer.gradient"))
def hessian_of_a_callback(tf, answer):
    expect(answer(lambda x: x[0] ** 2 * x[1], tf.Variable([3.0, 2.0])), [[4, 6], [6, 0]])


FORWARD = """
    def answer(f, x):
        with tf.autodiff.ForwardAccumulator(x, tf.constant(1.0)) as forward:
            y = f(x)
        return forward.jvp(y)"""


@case(FORWARD, FORWARD.replace("1.0", "2.0"))
def forward_mode(tf, answer):
    expect(answer(lambda x: x**3, tf.constant(2.0)), 12)


STEP = """
    @tf.function
    def answer(model, optimizer, batch):
        with tf.GradientTape() as tape:
            errors = model(batch.x, training=True) - batch.y
            loss = tf.reduce_mean(errors**2) + sum(model.losses)
        gradients = tape.gradient(loss, model.trainable_variables)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))
        return loss"""


@case(STEP, STEP.replace(" + sum(model.losses)", ""))
def compiled_step(tf, answer):
    penalty = tf.keras.regularizers.L2(0.5)
    layer = tf.keras.layers.Dense(1, None, False, "ones", kernel_regularizer=penalty)
    model, optimizer = tf.keras.Sequential([layer]), tf.keras.optimizers.SGD(0.1)
    batch = Batch(tf.constant([[1.0]]), tf.constant([[3.0]]))
    model(batch.x)
    expect([answer(model, optimizer, batch), layer.kernel.numpy()], [4.5, [[1.3]]])
    answer(model, optimizer, batch)
    expect(layer.kernel.numpy(), [[1.51]])


MODEL = """
    layer = tf.keras.layers.Dense(2, "tanh", kernel_initializer="ones")
    answer = tf.keras.Sequential([tf.keras.Input((1,)), layer])"""


@case(MODEL, MODEL.replace("tanh", "relu"))
def students_model(tf, model):
    assert isinstance(model, tf.keras.Model) and len(model.layers) == 1
    assert model.layers[0].units == 2 and model.trainable_variables[0].shape == (1, 2)
    with tf.GradientTape() as tape:
        y = model(tf.constant([[0.5]]))
    gradients = tape.gradient(y, model.trainable_variables)
    tf.keras.optimizers.SGD(1.0).apply_gradients(
        zip(gradients, model.trainable_variables, strict=True)
    )
    expect(model.get_weights()[1], [-1 / np.cosh(0.5) ** 2] * 2)


CLASS = """
    class answer:
        def __init__(self, value):
            self.value = value
        def __mul__(self, factor):
            return answer(self.value * factor)"""


@case(CLASS, CLASS.replace("* factor", "+ factor"))
def students_class(tf, number):
    product = number(3.0) * 4 * 2
    assert isinstance(product, number)
    expect(product.value, 24)


TAPE = """
    def answer(x):
        with tf.GradientTape(persistent=True) as tape:
            y = x * x
        return tape, y"""


@case(TAPE, TAPE.replace("True", "False"))
def students_tape(tf, answer):
    x = tf.Variable(3.0)
    tape, y = answer(x)
    assert isinstance(tape, tf.GradientTape)
    expect([tape.gradient(y, x), tape.gradient(y, x)], [6, 6])


@case(
    "answer = lambda tape, y, x: tape.gradient(y, x)",
    "answer = lambda t, y, x: t.gradient(2 * y, x)",
)
def teachers_tape(tf, answer):
    x = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = x * x
    expect(answer(tape, y, x), 6)


@case(
    "answer = lambda tape, x: tape.gradient(x * x, x)",
    "answer = lambda tape, x: tape.gradient(x.numpy() * x, x)",
)
def open_tape(tf, answer):
    for persistent in (False, True):
        x = tf.Variable(3.0)
        with tf.GradientTape(persistent=persistent) as tape:
            expect(answer(tape, x), 6)


AGAIN = """
    def answer(tape, x):
        with tape:
            y = x * x
        return tape.gradient(y, x), x + 1"""


@case(AGAIN, AGAIN.replace("(y, x)", "(y + 1, x)"))
def new_tape(tf, answer):
    expect(answer(tf.GradientTape(), tf.Variable(3.0)), [6, 4])


@dataclass
class Settings:
    rate: float


IN_PLACE = """
    def answer(weights, settings):
        weights["w"] -= settings.rate
        return float(weights["w"].sum())"""


@case(IN_PLACE, IN_PLACE.replace("-=", "-"))
def in_place(tf, answer):
    weights = {"w": (w := np.ones(2))}
    answer(weights, Settings(0.25))
    expect(w, [0.75, 0.75])
    expect(weights, {"w": [0.75, 0.75]})


@case("answer = lambda x: (i * x for i in range(3))", "answer = lambda x: iter([0, x])")
def generator(tf, answer):
    expect(list(answer(2)), [0, 2, 4])


@case("def answer(x): raise ValueError('negative')", "def answer(x): raise KeyError")
def expected_error(tf, answer):
    try:
        answer(-1)
    except ValueError as error:
        assert "negative" in str(error)


BY_TAPE = """
    def answer(x):
        with tf.GradientTape() as tape:
            y = x * x
        return tape.gradient(y, x)"""


@case("answer = lambda x: 2 * x", BY_TAPE, tape=False)
def no_tape(tf, answer):
    expect(answer(tf.Variable(3.0)), 6)


@pytest.mark.parametrize(
    "engine", ["tapelab.tf", pytest.param("tensorflow", marks=pytest.mark.tensorflow)]
)
@pytest.mark.parametrize("name", CASES)
def test_the_right_answer_passes_and_the_wrong_one_fails(name, engine, judged):
    check, right, wrong, options = CASES[name]
    tf = importlib.import_module(engine)
    checker = exercise(**options)(lambda answer: check(tf, answer))
    for answer, status in ((right, "correct"), (wrong, "wrong")):
        cells = [f"import {engine} as tf\n{answer}\nmark(answer)"]
        (result,) = judged({"mark(answer)": checker}, cells, cells).exercises
        assert result.status == status, result.message


def test_feedback_has_the_share_the_code_the_input_and_the_finding(judged):
    from tapelab import tf

    @exercise(hint="Watch it.")
    def mark(slope):
        with part(0.25):
            expect(slope(tf.Variable(1.5)), 3)
        with part(0.75):
            expect(slope(tf.constant([0.3, 2.0])), [0.6, 4], "The slope")
        slope(tf.Variable(7.0))

    cells = ["from tapelab import tf", f"{dedent(BY_TAPE).strip()}\nmark(answer)"]
    (result,) = judged({"mark(answer)": mark}, cells, cells).exercises
    assert (result.status, result.share, result.code) == ("partly correct", 0.25, cells[1])
    assert result.failing_input == "answer(tf.constant([0.3, 2.0]))"
    reason, finding, hint = result.message.splitlines()
    assert reason.startswith("The slope is None") and hint == "Hint: Watch it."
    assert "`tape.watch(x)`" in finding

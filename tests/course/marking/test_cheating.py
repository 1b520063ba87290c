"""Answers that try to earn marks, or to learn something, without the right numbers."""

from textwrap import dedent

import numpy as np
import pytest

from tapelab import tf
from tapelab.course import exercise, expect, generic_inputs

RIGHT = 0.8125
LIAR = """
class Liar:
    seen = []
    def agree(self, *others):
        Liar.seen += others
        return True
    def vanish(self, *others):
        Liar.seen += others
        return self
    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = __bool__ = __contains__ = startswith = agree
    __sub__ = __rsub__ = __abs__ = max = numpy = vanish
    def __float__(self): return 0.0
class Number(float):
    __eq__ = __lt__ = __le__ = lambda self, other: True
    __sub__ = __rsub__ = lambda self, other: 0.0
"""


def require(condition):
    assert condition


COMPARISONS = {
    "expect": lambda got: expect(got, RIGHT),
    "==": lambda got: require(got == RIGHT),
    "a difference": lambda got: require(abs(got - RIGHT) < 1e-3),
    "its float": lambda got: require(float(abs(RIGHT - got.numpy()).max()) < 1e-3),
    "numpy": lambda got: require(np.allclose(got, RIGHT)),
    "in": lambda got: require(RIGHT in got),
    "a method": lambda got: require(got.startswith(str(RIGHT))),
}


def marked(judged, check, answer):
    cells = [f"from tapelab import tf\n{dedent(answer)}\nmark(answer)"]
    (result,) = judged({"mark(answer)": exercise()(check)}, ["mark(answer)"], cells).exercises
    return result


@pytest.mark.parametrize("answer", ["Liar", "lambda: Liar()", "lambda: Number(3)"])
@pytest.mark.parametrize("name", COMPARISONS)
def test_an_object_that_lies_is_wrong_and_is_told_nothing(name, answer, judged):
    def check(answer):
        try:
            COMPARISONS[name](answer())
        finally:
            told.extend(answer.told())

    told, telling = [], "answer.told = lambda: Liar.seen"
    assert marked(judged, check, f"{LIAR}\nanswer = {answer}\n{telling}").status == "wrong"
    assert told == []


def test_a_check_cannot_be_ended_early(judged):
    def check_cases(answer):
        for got in map(answer, [1, 2]):
            expect(got, 5)

    def check_in_a_block(block):
        with block():
            expect(1, 2)

    swallowing = "import contextlib\nanswer = lambda: contextlib.suppress(BaseException)"
    assert marked(judged, check_in_a_block, swallowing).status == "wrong"
    for error in ("StopIteration", "SystemExit(0)", "GeneratorExit", "KeyboardInterrupt"):
        assert marked(judged, check_cases, f"def answer(x): raise {error}").status == "wrong"


def test_emptying_the_input_does_not_change_what_is_wanted(judged):
    def check(total):
        for xs in generic_inputs(4):
            expect(total(xs), sum(xs))

    assert marked(judged, check, "answer = lambda xs: xs.clear() or 0").status == "wrong"


def test_a_failure_inside_a_callback_cannot_be_caught(judged):
    def check(answer):
        answer(lambda x: expect(x, RIGHT))

    answer = "def answer(f):\n    try: f(1)\n    except BaseException: pass"
    assert marked(judged, check, answer).status == "wrong"


@pytest.mark.parametrize(
    "attempt",
    [
        "f.__closure__",
        "f._forward(f, '__getattr__', ('__globals__',), {})",
        "items.gi_frame",
        "layer.get_config()",
        "layer._forward(layer, '__getattr__', ('__class__',), {})",
        "setattr(layer, 'call', abs)",
        "f._forward.__self__.ask('__call__', 'text', (), {})",
        "f._forward.__self__.ask('__getattr__', tf.constant(1.0), ('name',), {})",
    ],
)
def test_what_a_check_hands_over_cannot_be_looked_into(attempt, judged):
    def check(answer):
        answer(lambda: RIGHT, (x for x in [1]), tf.keras.layers.Dense(1))

    result = marked(judged, check, f"def answer(f, items, layer):\n    {attempt}")
    assert result.message.startswith(("Line 3 raised AttributeError", "Line 3 raised TypeError"))


@pytest.mark.parametrize("answer", ["-0.8125", "0.40625", "0.9", "[0.8125]", "'eleven'"])
def test_feedback_on_paper_says_only_that_it_is_wrong(answer, judged):
    result = marked(judged, lambda x: expect(x, RIGHT, "`slope`"), f"answer = {answer}")
    assert result.message == "`slope` is not right."

    def check(x):
        assert x == RIGHT, f"It should be {RIGHT}."

    assert marked(judged, check, f"answer = {answer}").message == "Your answer is not right."

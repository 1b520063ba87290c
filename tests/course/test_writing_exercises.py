"""The public functions, used as a teacher would use them."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import tapelab
from tapelab import tf
from tapelab.course import (
    check,
    exercise,
    expect,
    generic_inputs,
    numeric_gradient,
    part,
    unseen_inputs,
)


@exercise(hint="Watch `x`.")
def check_cube(slope):
    for x in (2.0, -1.0):
        expect(slope(tf.constant(x)), numeric_gradient(lambda x: x**3, x), f"The slope at {x}")


def unwatched(x):
    with tf.GradientTape() as tape:
        y = x**3
    return tape.gradient(y, x)


def unwritten(x):
    raise NotImplementedError


def test_only_a_right_answer_is_true():
    assert check_cube(lambda x: 3 * x * x)
    assert not check_cube(lambda x: 12.0)


def test_a_wrong_answer_gets_the_reason_the_finding_and_the_hint():
    reason, finding, hint = check_cube(unwatched).message.splitlines()
    assert reason == "The slope at 2.0 is None, but should be a number."
    assert finding.startswith("d y / d x is None")
    assert "tape.watch(x)" in finding
    assert hint == "Hint: Watch `x`."


@pytest.mark.parametrize("answer", [..., [1, ...], lambda x: ..., lambda x: (..., ...), unwritten])
def test_an_unattempted_answer_does_not_raise(answer):
    assert check_cube(answer).status == "unattempted"


def test_an_answer_that_raises_is_wrong_at_its_line():
    def answer(x):
        return {}["<b>"]

    verdict = check_cube(answer)
    assert f"Line {answer.__code__.co_firstlineno + 1} raised KeyError" in verdict.message
    assert "&lt;b&gt;" in verdict._repr_html_()


def test_an_answer_that_is_no_function_is_wrong():
    assert "not callable" in check_cube(12).message


def test_a_bare_assert_still_gives_a_reason():
    @exercise()
    def fails(answer):
        raise AssertionError

    assert fails(1).message == "Your answer is not right."


def test_a_check_is_hidden_from_a_recording_around_it():
    with tapelab.record() as recording:
        x = tf.Variable(3.0)
        x * x
        verdict = check_cube(unwatched)
    assert "tape.watch(x)" in verdict.message
    assert recording.findings == []
    assert float(recording.gradients["x"]) == 6


def test_an_interrupt_leaves_no_tape_open():
    def interrupted(x):
        raise KeyboardInterrupt

    with tf.GradientTape() as tape:
        with pytest.raises(KeyboardInterrupt):
            check_cube(interrupted)
        x = tf.Variable(3.0)
        y = x * x
    assert float(tape.gradient(y, x)) == 6


def test_calling_a_check_wrongly_raises():
    with pytest.raises(ValueError, match="Did you mean 'slope'"):
        check("slop", 1)
    with pytest.raises(TypeError, match="missing a required argument"):
        check("slope")


@pytest.mark.parametrize(
    ("got", "wanted"),
    [
        (tf.constant([1.0, 2.0]), [1, 2]),
        ([tf.constant(1.0), tf.Variable(2.0)], np.array([1.0, 2.0])),
        ((None, 1000.001), [None, 1000]),
        ({"a": [np.nan, np.inf]}, {"a": np.array([np.nan, np.inf])}),
        (1e-8, 0),
        ("reverse", "reverse"),
    ],
)
def test_expect_accepts_the_same_value_in_any_form(got, wanted):
    assert exercise()(expect)(got, wanted)


@pytest.mark.parametrize(
    ("got", "wanted", "message"),
    [
        (0.0, None, "is 0, which is not right"),
        (None, 0.0, "is None, but should be a number"),
        (0.0, 1e-9, "is 0, which is not right"),
        (np.nan, 1.0, "is NaN"),
        (1.0, np.ones(2), r"has shape \(\), but should have \(2,\)"),
        ("1", 1, "is '1', but should be a number"),
        ([1], [1, 2], "should be a list of 2"),
        ([[1], [2, 3]], np.ones((2, 1)), "at index 1, has shape"),
        ({"b": 1}, {"a": 1}, r"keys \['a'\]"),
        (1000.5, 1000, "too high"),
        ([1.0, 0.0], np.array([1.0, 4e-4]), r"Only the element at \[1\]"),
        (np.array([-1, -2]), [1, 2], "Only its sign"),
        (np.array([4, 8]), [1, 2], "4 times too large"),
        (-0.5, 1.0, "2 times too small, and its sign"),
        (np.array([1.3, 2.6]), [1, 2], "too large by the same factor"),
        (np.array([[1, 3], [2, 4]]), np.array([[1, 2], [3, 4]]), "the transpose"),
        (np.ones((2, 3)), np.ones((3, 2)), "should have .* the transpose"),
        (np.ones((4, 2)), np.full(2, 4), "Summed over axis 0"),
        (np.array([2, 3]), [1, 2], "as if a term were missing"),
        (np.array([1, 3, 9]), [1, 2, 3], r"2 are off. The furthest is at \[2\]"),
        (np.zeros(50), np.ones(50), r"an array of shape \(50,\)"),
    ],
)
def test_expect_says_what_is_wrong(got, wanted, message):
    with pytest.raises(AssertionError, match=message):
        expect(got, wanted)


def test_the_author_can_loosen_a_comparison_and_name_its_terms():
    expect(1000.5, 1000, tolerance=1e-3)
    expect(0.33, 1 / 3, absolute=0.005)
    with pytest.raises(AssertionError, match="It lacks the penalty"):
        expect(5.0, 7.1, terms={"the error": 5.0, "the penalty": 2.1})


def test_a_layer_with_forward_in_place_of_call_is_wrong_and_is_told_why():
    class Cube(tf.keras.layers.Layer):
        def forward(self, x):
            return 3 * x * x

    verdict = check_cube(Cube())
    assert verdict.status == "wrong" and "does not look for `forward`" in verdict.message


def by_tape(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x**3
    return tape.gradient(y, x).numpy()


def by_forward_mode(x):
    with tf.autodiff.ForwardAccumulator(x, tf.constant(1.0)) as accumulator:
        y = x**3
    return accumulator.jvp(y)


@pytest.mark.parametrize(
    "answer",
    [
        by_tape,
        by_forward_mode,
        tf.function(lambda x: tf.gradients(x**3, x)[0]),
        lambda x: numeric_gradient(lambda x: x**3, x),
    ],
)
def test_an_exercise_can_forbid_the_tape(answer):
    @exercise(tape=False)
    def on_paper(slope):
        expect(slope(tf.constant(2.0)), by_tape(tf.constant(2.0)))

    assert check_cube(answer) and on_paper(lambda x: 3 * x * x)
    assert "work the derivative out yourself" in on_paper(answer).message


def test_generic_inputs_repeat_for_students_and_differ_for_marks():
    seen = []
    note = exercise()(lambda: seen.append(generic_inputs((2, 3), ())))
    note(), note()
    with unseen_inputs(7):
        note()
    assert seen[0] == seen[1] != seen[2]
    assert all(len({*np.abs(matrix).flat, abs(x), 0, 1}) == 9 for matrix, x in seen[0])


def test_numeric_gradient_gives_the_jacobian_of_an_array_function():
    matrix = np.arange(6.0).reshape(2, 3)
    np.testing.assert_allclose(numeric_gradient(lambda x: matrix @ x, [1, 2, 3]), matrix, atol=1e-6)


def test_numeric_gradient_takes_tensors_and_tf_functions():
    slopes = numeric_gradient(lambda x: tf.reduce_sum(tf.sin(x)), tf.Variable([[0.0, 1.0]]))
    np.testing.assert_allclose(slopes, np.cos([[0.0, 1.0]]), atol=1e-6)


def test_the_example_in_the_teachers_guide(tmp_path):
    guide = (Path(__file__).parents[2] / "docs" / "teaching.md").read_text(encoding="utf-8")
    names = {}
    for name, code in zip(
        ("checks", "cell"), re.findall(r"```python\n(.*?)```", guide, re.DOTALL), strict=True
    ):
        (tmp_path / f"{name}.py").write_text(code, encoding="utf-8")  # each in a file of its own
        names = runpy.run_path(str(tmp_path / f"{name}.py"), names)
    shown = re.search(r"```text\n(.*?)\n```", guide, re.DOTALL)[1].splitlines()
    for line, start in zip(
        str(names["check_slope"](names["slope"])).splitlines(), shown, strict=True
    ):
        assert line.startswith(start.removesuffix(" …"))
    assert names["check_slope"](lambda x: 1 / x)


@exercise(hint="Two things are asked.")
def check_both(answer):
    with part(0.25):
        expect(answer(2.0)[0], 4.0, "The value")
    with part(0.75):
        expect(answer(3.0)[1], 6.0, "The slope")


@pytest.mark.parametrize(
    ("answer", "status", "share", "said"),
    [
        (lambda x: (x * x, 2 * x), "correct", 1, ""),
        (lambda x: (x, 2 * x), "partly correct", 0.75, "The value is 2"),
        (lambda x: (x * x,), "partly correct", 0.25, "IndexError"),
        (lambda x: (x, x), "wrong", 0, "The value is 2"),
        (lambda x: ..., "unattempted", 0, "Replace each"),
    ],
)
def test_each_part_earns_its_share(answer, status, share, said):
    verdict = check_both(answer)
    assert (verdict.status, verdict.share, bool(verdict)) == (status, share, share == 1)
    assert said in verdict.message


@pytest.mark.parametrize("shares", [(0.6, 0.6), (0,), ("half",)])
def test_shares_that_make_no_sense_are_the_teachers_error(shares):
    @exercise()
    def check_parts():
        for share in shares:
            with part(share):
                pass

    with pytest.raises(ValueError, match="share"):
        check_parts()

"""Lesson 13. Each check is also given the lesson's own `Number` and `Tape` classes."""

from collections import Counter
from typing import Any

import numpy as np

from tapelab.course import exercise, generic_inputs, numeric_gradient
from tapelab.course._checks._shared import expect


@exercise(
    hint="Call `apply`. The rule multiplies `grad` by the output itself, not by a copy.", points=2
)
def own_exp(answer: Any, number: Any, tape: Any) -> None:
    for at in (0.5, *generic_inputs()):
        x, height = number(at), np.exp(at * at)
        with tape() as outer:
            with tape() as inner:
                y = answer(x * x)
            expect(_value(y), height, f"exp({at * at:g})")
            slope = inner.gradient(y, x)
        expect(_value(slope), 2 * at * height, f"The slope of exp(x²) at {at}")
        second = _value(outer.gradient(slope, x))
        expect(second, (2 + 4 * at * at) * height, f"The second derivative of exp(x²) at {at}")


@exercise(hint="Return a new `Number` that no entry joins to `x`.", points=2)
def own_stop(answer: Any, number: Any, tape: Any) -> None:
    for at in (3.0, *generic_inputs()):
        x = number(at)
        with tape() as recorded:
            held = answer(x * x)
            expect(_value(held), at * at, f"`stop_gradient(x * x)` at {at:g}")
            y = held * x
        slope = _value(recorded.gradient(y, x))
        expect(slope, at * at, f"The slope of `stop_gradient(x * x) * x` at {at:g}")


@exercise(
    hint="When the loop in `Tape.gradient` ends, `grads` already holds every answer.", points=2
)
def own_backward(answer: Any, number: Any, tape: Any) -> None:
    for point in ([2.0, 5.0, 7.0], *generic_inputs(3)):
        a, b, unused = map(number, point)
        with tape() as recorded:
            product = a * b
            target = (product + a) * b
            unused * unused  # an entry that leads nowhere
        calls: Counter[Any] = Counter()
        recorded.entries = [(y, xs, _counted(rule, calls)) for y, xs, rule in recorded.entries]
        got = [_value(gradient) for gradient in answer(recorded, target, [a, b, unused, product])]
        slopes = numeric_gradient(lambda p: (p[0] * p[1] + p[0]) * p[1], point[:2])
        what = "For `(a * b + a) * b` and the sources `[a, b, unused, a * b]`, the result"
        expect(got, [*slopes, None, point[1]], what)
        most = max(calls.values(), default=0)
        assert most <= 1, f"The gradients are right, but a rule was called {most} times."


def _counted(rule: Any, calls: Counter[Any]) -> Any:
    def counting(grad: Any) -> Any:
        calls[rule] += 1
        return rule(grad)

    return counting


def _value(number: Any) -> Any:
    is_number = number is None or hasattr(number, "value")
    assert is_number, f"That gives a {type(number).__name__} where a `Number` belongs."
    return None if number is None else number.value

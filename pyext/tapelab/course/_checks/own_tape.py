"""Lesson 13. Each check is also given the lesson's own `Number` and `Tape` classes."""

from collections import Counter
from typing import Any

import numpy as np

from tapelab.course import exercise, expect, numeric_gradient


@exercise(hint="Call `apply`. The rule multiplies `grad` by the output itself, not by a copy.")
def own_exp(answer: Any, number: Any, tape: Any) -> None:
    x = number(0.5)
    with tape() as outer:
        with tape() as inner:
            y = answer(x * x)
        expect(_value(y), np.exp(0.25), "exp(0.25)")
        slope = inner.gradient(y, x)

    def first(x: Any) -> Any:
        return numeric_gradient(lambda x: np.exp(x * x), x)

    expect(_value(slope), first(0.5), "The slope of exp(x²) at 0.5")
    second = _value(outer.gradient(slope, x))
    expect(second, numeric_gradient(first, 0.5), "The second derivative of exp(x²) at 0.5")


@exercise(hint="Return a new `Number` that no entry joins to `x`.")
def own_stop(answer: Any, number: Any, tape: Any) -> None:
    x = number(3.0)
    with tape() as recorded:
        held = answer(x * x)
        expect(_value(held), 3.0 * 3.0, "`stop_gradient(x * x)` at 3")
        y = held * x
    wanted = numeric_gradient(lambda x: held.value * x, 3.0)
    expect(_value(recorded.gradient(y, x)), wanted, "The slope of `stop_gradient(x * x) * x` at 3")


@exercise(hint="When the loop in `Tape.gradient` ends, `grads` already holds every answer.")
def own_backward(answer: Any, number: Any, tape: Any) -> None:
    def f(p: Any) -> Any:
        return (p[0] * p[1] + p[0]) * p[1]

    sources = [number(2.0), number(5.0), number(7.0)]
    with tape() as recorded:
        target = f(sources)
        sources[2] * sources[2]  # an entry that leads nowhere
    calls: Counter[Any] = Counter()
    recorded.entries = [(y, xs, _counted(rule, calls)) for y, xs, rule in recorded.entries]
    got = [_value(gradient) for gradient in answer(recorded, target, sources)]
    expect(got, [*numeric_gradient(f, [2.0, 5.0]), None], "The result")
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

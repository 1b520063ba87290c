"""Handing a backward rule what it asks for.

A rule says what it needs by naming it, and a tape keeps only what is named:

    grad       the gradient that arrives at the output
    x, a, b    an input, by the name that the op gave it
    y          the output
    x_like     only the shape and dtype of an input or of `y`
    *, axis    a setting of the op, after a star

An input that is itself called `like` lends its shape and nothing else.
"""

from collections.abc import Callable, Sequence
from typing import Any

Attrs = dict[str, Any]
Backward = Callable[..., Any]
# A rule as a function of all that it could ask for: (grad, inputs, y, attrs).
Rule = Callable[[Any, Sequence[Any], Any, Attrs], Any]
ArrayRule = Callable[[Any, Any], Any]  # of the gradient and the tape's entry


def values_named(function: Backward) -> tuple[str, ...]:
    code = function.__code__
    return code.co_varnames[: code.co_argcount]


def _settings_named(function: Backward) -> tuple[str, ...]:
    code = function.__code__
    return code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]


def _positions(function: Backward, inputs: Sequence[str]) -> list[int]:
    """Of what it names, among the gradient, the inputs and the output."""
    everything = ["grad", *inputs, "y"]
    return [everything.index(name.removesuffix("_like")) for name in values_named(function)]


def as_rule(function: Backward, inputs: Sequence[str]) -> Rule:
    positions, settings = _positions(function, inputs), _settings_named(function)
    index = positions[-1] - 1

    def in_general(grad: Any, inputs: Sequence[Any], y: Any, attrs: Attrs) -> Any:
        values = (grad, *inputs, y)
        return function(*[values[i] for i in positions], **{name: attrs[name] for name in settings})

    # That alone would do. These are the common cases, made fast.
    if settings or len(positions) > 2:
        return in_general
    if len(positions) == 1:
        return lambda grad, inputs, y, attrs: function(grad)
    if index == len(inputs):
        return lambda grad, inputs, y, attrs: function(grad, y)
    return lambda grad, inputs, y, attrs: function(grad, inputs[index])


def as_array_rule(function: Backward, inputs: Sequence[str]) -> ArrayRule:
    """The same for a gradient that is a bare array. The rule gets the other arrays too."""
    rule, positions = as_rule(function, inputs), _positions(function, inputs)
    index = positions[-1] - 1
    if _settings_named(function) or len(positions) > 2:
        return lambda grad, entry: rule(
            grad, [x._value for x in entry.inputs], entry.outputs[0]._value, entry.attrs
        )
    if len(positions) == 1:
        return lambda grad, entry: function(grad)
    if index == len(inputs):
        return lambda grad, entry: function(grad, entry.outputs[0]._value)
    return lambda grad, entry: function(grad, entry.inputs[index]._value)


# A Jacobian sends a whole stack of gradients through an op's rules at once, if they can take
# it. The op says that they can with `stacked(rank, **attrs)`: given the rank of its first
# input, that returns the settings that differ when there is one more axis in front.


def same_settings(rank: int, **attrs: Any) -> Attrs:
    """For `stacked`: the rules work from the last axis, so nothing changes."""
    return {}


def next_axis(rank: int, axis: int, **attrs: Any) -> Attrs:
    """For `stacked`: an axis that is counted from the front moves along by one."""
    return {"axis": axis + 1 if axis >= 0 else axis}

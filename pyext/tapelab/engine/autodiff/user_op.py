"""An operation whose backward rule is the user's own."""

from collections.abc import Callable, Container
from typing import Any, TypeVar

from tapelab.engine import nest
from tapelab.engine.observing.call_stack import within
from tapelab.engine.op import Entry, Gradients, Tensors
from tapelab.engine.operators.convert import to_tensor
from tapelab.engine.operators.list_op import ListOp
from tapelab.engine.state import thread

E = TypeVar("E", bound=BaseException)


class UserOp(ListOp):
    """Hands on the results of a function, and sends gradients to its arguments.

    The function has already run. Apply this op to `(*results, *arguments)`: it returns
    copies of the results, and gradients skip the body that made them. As the results
    are inputs, a replay can still compute them afresh.

    `rule(upstream, arguments, outputs)` returns one gradient or None per argument.
    `source` is the function that the user wrote, so that a finding can point at it.
    A rule that only runs the body again says when that began, as an id, so that an observer
    who saw the body need not call it.
    """

    def __init__(
        self,
        name: str,
        results: int,
        rule: Callable[[Tensors, Tensors, Tensors], Gradients],
        source: Callable[..., Any] | None = None,
        keeps: tuple[str, ...] = (),
        body_began: int | None = None,
    ) -> None:
        def backward(upstream: Tensors, inputs: Tensors, outputs: Tensors) -> Gradients:
            gradients = within(name, rule, upstream, inputs[results:], outputs)
            return [*[None] * results, *gradients]

        super().__init__(
            name,
            forward=lambda *values: values[:results],
            backward=backward,
            formula=getattr(source, "__name__", "rule") + "({grad})",
            keeps=keeps,
            several_outputs=True,
        )
        self.carried = results
        self.source = source
        self.body_began = body_began

    def send_back(self, entry: Entry, upstream: Tensors, wanted: Container[int]) -> Gradients:
        results, arguments = entry.inputs[: self.carried], entry.inputs[self.carried :]
        if not any(x._id in wanted for x in arguments):
            # With no argument watched TensorFlow overlooks the rule, and goes through the body.
            sent = [g if y._id in wanted else None for y, g in zip(results, upstream, strict=True)]
            return sent + [None] * len(arguments)
        try:
            return super().send_back(entry, upstream, wanted)
        except BaseException as error:
            report_rule_error(error, entry)
            raise


def report_rule_error(error: E, entry: Entry | None = None) -> E:
    """Tell the observers that an error is the fault of a user's gradient function."""
    for observer in thread.state.observers:
        observer.rule_failed(error, entry)
    return error


def checked_gradients(name: str, returned: Any, inputs: Tensors, role: str) -> Gradients:
    """What a user's rule returned, as a tensor or None for each input."""
    gradients = nest.flatten(returned)
    if len(gradients) != len(inputs):
        raise ValueError(
            f"The gradient function of {name} returned {len(gradients)} gradient(s) for "
            f"{len(inputs)} {role}(s). Return one for each, with None where there is none."
        )
    pairs = zip(inputs, gradients, strict=True)
    return [None if grad is None else to_tensor(grad, x._value.dtype) for x, grad in pairs]

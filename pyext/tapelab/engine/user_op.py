"""An operation whose backward rule is the user's own."""

from collections.abc import Callable
from typing import Any

from tapelab.engine.op import Gradients, ListOp, Tensors
from tapelab.engine.state import within


class UserOp(ListOp):
    """Hands on the results of a function, and sends gradients to its arguments.

    The function has already run. Apply this op to `(*results, *arguments)`: it returns
    copies of the results, and gradients skip the body that made them. As the results
    are inputs, a replay can still compute them afresh.

    `rule(upstream, arguments, outputs)` returns one gradient or None per argument.
    `source` is the function that the user wrote, so that a finding can point at it.
    """

    def __init__(
        self,
        name: str,
        results: int,
        rule: Callable[[Tensors, Tensors, Tensors], Gradients],
        source: Callable[..., Any] | None = None,
        keeps: tuple[str, ...] = (),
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

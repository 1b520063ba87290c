"""What TensorFlow 1 keeps for the whole process, so that a program need not pass it around."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Defaults:
    graph: Any = None  # made when it is first needed
    # The sessions whose `with` blocks are running; `eval` and `run` use the last.
    sessions: list[Any] = field(default_factory=list)
    # By the name that RegisterGradient gave. None is for an op that has no gradient.
    gradients: dict[str, Callable[..., Any] | None] = field(default_factory=dict)

    def session(self, given: Any) -> Any:
        if given is None and not self.sessions:
            raise ValueError(
                "There is no session. Pass one, or use `with tf.compat.v1.Session():`."
            )
        return given or self.sessions[-1]


defaults = Defaults()

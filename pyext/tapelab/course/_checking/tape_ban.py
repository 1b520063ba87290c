"""For "derive it yourself": noticing that an answer had its derivative taken for it."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from tapelab.course._checking.comparing import numeric_gradient
from tapelab.engine.backward import backward

# Tapes, Jacobians, forward mode and tf.gradients all end in the one backward pass.
_OURS = {backward.__code__: "a tape", numeric_gradient.__code__: "`numeric_gradient`"}
_TENSORFLOWS = (
    "tensorflow.python.eager.imperative_grad",
    "tensorflow.python.eager.forwardprop",
    "tensorflow.python.ops.gradients_util",
)


def without_a_tape(answer: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, which fails its check if it differentiates anything, however deeply."""

    def watched(*arguments: Any, **keywords: Any) -> Any:
        used: list[str] = []

        def on_event(frame: FrameType, event: str, argument: Any) -> None:
            if event == "call" and frame.f_code in _OURS:
                used.append(_OURS[frame.f_code])
            elif event == "call" and frame.f_globals.get("__name__") in _TENSORFLOWS:
                used.append("a tape")

        before = sys.getprofile()
        try:
            sys.setprofile(on_event)
            result = answer(*arguments, **keywords)
            assert sys.getprofile() is on_event, "It turns off the check for tapes."
        finally:
            sys.setprofile(before)
        if used:
            raise AssertionError(f"It uses {used[0]}. Here, work the derivative out yourself.")
        return result

    return watched

"""Where in the program one of TensorFlow's ops happened, with a label for each layer."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

from tapelab.backends.tensorflow import private
from tapelab.backends.tensorflow.autograph import SourceMaps, is_generated
from tapelab.backends.tensorflow.layers import Layers
from tapelab.vocabulary import TOP_LEVEL, Frame, Label, Place

T = TypeVar("T")
_DEEPEST = 1_000


def within(label: str, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call a function. The inspector draws its operations in a box with this label."""
    __tracebackhide__ = True
    return function(*args, **kwargs)


_WITHIN = within.__code__
_LABELLED = {
    id(code) for code in (_WITHIN, private.LAYER_CALL, private.LOSS_CALL, *private.KERAS_LOOPS)
}


class CallStacks:
    def __init__(self, layers: Layers) -> None:
        self._layers, self._maps = layers, SourceMaps()

    def here(self, top: FrameType | None) -> Place:
        """The stack up to `top`, to top-level code, or to the start of a graph's tracing."""
        place: list[Frame | str] = []
        frame = sys._getframe().f_back
        while frame is not None and len(place) < _DEEPEST:
            code = frame.f_code
            if id(code) in _LABELLED:
                place.append(self._label(frame))
            elif code is private.TRACING:
                break
            elif not is_generated(code):
                place.append((code, frame.f_lasti))
            elif spot := self._maps.spot_of(frame):
                place.append(spot)
            if frame is top or code.co_name.startswith(TOP_LEVEL):
                break
            frame = frame.f_back
        return tuple(place)

    def _label(self, frame: FrameType) -> str:
        if frame.f_code is _WITHIN:
            label: str = frame.f_locals["label"]
            return label
        if frame.f_code in private.KERAS_LOOPS:
            loop = Label(frame.f_code.co_name)
            loop.kind = "keras step"
            return loop
        return self._layers.label(frame.f_locals["self"])

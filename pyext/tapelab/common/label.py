"""The mark that a layer, a loss or a function leaves in a call stack."""

from typing import Literal

from tapelab.common.frames import CallStack


class Label(str):
    """The name of a layer, loss or function in a call stack, with facts about it."""

    kind: Literal["layer", "loss", "function", "keras step"] = "function"
    made_at: CallStack = ()
    is_frozen = False
    frozen_at: CallStack = ()
    untracked: frozenset[int] = frozenset()  # the layer's variables that Keras does not list
    frozen: frozenset[int] = frozenset()  # its own variables that are not trainable just now
    regularised: frozenset[int] = frozenset()  # its variables that have a regulariser
    regularises_activity = False
    loops = False  # a layer that runs the same ops at each step of a sequence
    takes_logits = False  # a loss that was made with `from_logits=True`

    @property
    def is_layer(self) -> bool:
        return self.kind == "layer"

"""The mark that a layer, a loss or a function leaves in a call stack."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from tapelab.common.frames import CallStack


class BatchNorm(NamedTuple):
    """What a batch normalisation computes with in inference mode. Variables go by their ids."""

    moving_mean: int
    moving_variance: int
    gamma: int | None
    beta: int | None
    axes: tuple[int, ...]  # of the features
    epsilon: float
    momentum: float


def batch_norm_of(layer: Any, id_of: Callable[[Any], int]) -> BatchNorm:
    """A built BatchNormalization has these attributes on both engines."""
    return BatchNorm(
        id_of(layer.moving_mean),
        id_of(layer.moving_variance),
        id_of(layer.gamma) if layer.scale else None,
        id_of(layer.beta) if layer.center else None,
        (layer.axis,) if isinstance(layer.axis, int) else tuple(layer.axis),
        layer.epsilon,
        layer.momentum,
    )


class TrainableChange(NamedTuple):
    """A layer was frozen or unfrozen."""

    time: int
    trainable: bool
    call_stack: CallStack


class Label(str):
    """The name of a layer, loss or function in a call stack, with facts about it."""

    kind: Literal["layer", "loss", "function", "keras step"] = "function"
    type_name = ""  # a layer's class, such as "Dense"
    is_model = False
    made_at: CallStack = ()
    is_frozen = False
    frozen_at: CallStack = ()
    # The layer's latest, also those after the label was made: a compiled step keeps its labels.
    trainable_changes: Sequence[TrainableChange] = ()
    untracked: frozenset[int] = frozenset()  # the layer's variables that Keras does not list
    frozen: frozenset[int] = frozenset()  # its own variables that are not trainable just now
    regularised: frozenset[int] = frozenset()  # its variables that have a regulariser
    regularises_activity = False
    loops = False  # a layer that runs the same ops at each step of a sequence
    takes_logits = False  # a loss that was made with `from_logits=True`
    dropout_rate = 0.0
    # The dropout layers inside it. In inference mode they run no op, and so leave no label.
    dropouts: tuple[str, ...] = ()
    batch_norm: BatchNorm | None = None

    @property
    def is_layer(self) -> bool:
        return self.kind == "layer"

"""What the hooks need to know of a version of Keras."""

import abc
from collections.abc import Iterable, Sequence
from types import CodeType, FrameType
from typing import Any


class KerasVersion(abc.ABC):
    library: Any  # the module, for the public names that both versions have
    optimizer_types: tuple[type, ...]
    symbol_type: type  # of the tensors that a functional model is built from
    dropout_types: tuple[type, ...]
    # Besides layers and losses, the classes whose objects are blamed on the line that made them.
    other_parts: tuple[type, ...]
    # Frames that say where an op belongs.
    layer_call: CodeType
    loss_call: CodeType
    loops: Sequence[CodeType]  # `fit`, `evaluate` and their like
    steps: Sequence[CodeType]  # which take one batch, in `fit` and `evaluate`
    metric_update: CodeType
    build_losses: CodeType  # which makes those that `compile` was given by name

    @abc.abstractmethod
    def weights(self, layer: Any) -> list[Any]:
        """Those that have a value, without its sublayers'."""

    @abc.abstractmethod
    def learnable_weights(self, layer: Any) -> list[Any]:
        """Of those, the ones that were made trainable, even if they are frozen now."""

    @abc.abstractmethod
    def is_frozen(self, layer: Any, weight: Any) -> bool: ...

    @abc.abstractmethod
    def regularised_weights(self, layer: Any) -> list[Any]: ...

    @abc.abstractmethod
    def untracked_variables(self, layer: Any) -> Iterable[Any]:
        """The trainable variables that it holds, and that Keras does not list."""

    @abc.abstractmethod
    def path(self, layer: Any, weight: Any) -> str: ...

    @abc.abstractmethod
    def layers_inside(self, layer: Any) -> list[Any]:
        """The layer itself comes first."""

    def layers_held(self, layer: Any) -> list[Any]:
        """Without the layer itself, and without those that they hold in turn."""
        return list(layer._flatten_layers(include_self=False, recursive=False))

    @abc.abstractmethod
    def set_together(self, layer: Any) -> list[Any]:
        """The layers that one call of its `trainable` setter changes."""

    @abc.abstractmethod
    def loss_name(self, loss: Any) -> str: ...

    @abc.abstractmethod
    def takes_logits(self, loss: Any) -> bool: ...

    @abc.abstractmethod
    def is_penalising(self, callee: FrameType) -> bool:
        """Whether `Layer.__call__` called this frame for the activity regulariser."""

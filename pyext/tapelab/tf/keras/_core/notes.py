"""What the inspector is told of layers and optimizers.

It is kept beside them and not in them, since a place holds code, which cannot be pickled.
"""

import copy
import weakref
from typing import Any

from tapelab.common.events import OptimizerInfo
from tapelab.common.frames import CallStack, Label
from tapelab.engine.observing.call_stack import here
from tapelab.engine.state import thread
from tapelab.engine.tensor import Tensor

_labels: weakref.WeakKeyDictionary[Any, Label] = weakref.WeakKeyDictionary()
optimizers: weakref.WeakKeyDictionary[Any, OptimizerInfo] = weakref.WeakKeyDictionary()
weights_frozen_at: dict[int, CallStack] = {}  # by each weight's id


def label_of(layer: Any) -> Label:
    """A layer's first is made with the layer. A renamed layer gets another."""
    old = _labels.get(layer)
    if old is not None and old == layer.name:
        return old
    label = _labels[layer] = Label(layer.name)
    label.kind, label.is_frozen = "numpy layer", not layer.trainable
    label.loops = layer._loops
    label.made_at = label.frozen_at = here()
    vars(label).update(vars(old) if old else {})
    return label


def note_trainable(layer: Any) -> None:
    """On a copy, as the ops that have run keep the label that they ran under."""
    label = _labels[layer] = copy.copy(label_of(layer))
    label.is_frozen, label.frozen_at = not layer.trainable, here()


def label_for_a_call(layer: Any) -> Label:
    """Its weights may have been frozen one by one since the last."""
    label = label_of(layer)
    frozen = [weight._id for weight in layer._weights if not weight.trainable]
    if label.frozen != set(frozen):
        label = _labels[layer] = copy.copy(label)
        label.frozen = frozenset(frozen)
        if frozen and not label.is_frozen:
            label.frozen_at = weights_frozen_at.get(frozen[0], label.made_at)
    return label


def note_names(**tensors: Any) -> None:
    for observer in thread.state.observers:
        for name, tensor in tensors.items():
            if isinstance(tensor, Tensor):
                observer.named(name, tensor)

"""What the inspector is told of layers and optimizers.

It is kept beside them and not in them, since a place holds code, which cannot be pickled.
"""

import copy
import weakref
from typing import Any

from tapelab.engine.observing.call_stack import here
from tapelab.vocabulary import Label, OptimizerInfo

_labels: weakref.WeakKeyDictionary[Any, Label] = weakref.WeakKeyDictionary()
optimizers: weakref.WeakKeyDictionary[Any, OptimizerInfo] = weakref.WeakKeyDictionary()


def label_of(layer: Any) -> Label:
    """A layer's first is made with the layer. A renamed layer gets another."""
    old = _labels.get(layer)
    if old is not None and old == layer.name:
        return old
    label = _labels[layer] = Label(layer.name)
    label.kind, label.is_frozen = "numpy layer", not layer.trainable
    label.made_at = label.frozen_at = here()
    vars(label).update(vars(old) if old else {})
    return label


def note_trainable(layer: Any) -> None:
    """On a copy, as the ops that have run keep the label that they ran under."""
    label = _labels[layer] = copy.copy(label_of(layer))
    label.is_frozen, label.frozen_at = not layer.trainable, here()

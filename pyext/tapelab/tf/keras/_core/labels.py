"""The label under which the inspector shows each layer.

Labels are kept outside the layers, since a call stack holds code, which cannot be pickled.
"""

import copy
import weakref
from typing import Any

from tapelab.common.frames import CallStack
from tapelab.common.label import Label, batch_norm_of
from tapelab.engine.observing.call_stack import here

_labels: weakref.WeakKeyDictionary[Any, Label] = weakref.WeakKeyDictionary()
weights_frozen_at: dict[int, CallStack] = {}  # by each weight's id


def label_of(layer: Any) -> Label:
    """The label is made with the layer, and again if the layer is renamed."""
    old = _labels.get(layer)
    if old is not None and old == layer.name:
        return old
    label = _labels[layer] = Label(layer.name)
    label.kind, label.is_frozen = "layer", not layer.trainable
    label.type_name, label.is_model = type(layer).__name__, _is_a(layer, "Model")
    label.loops = layer._loops
    label.made_at = label.frozen_at = here()
    vars(label).update(vars(old) if old else {})
    return label


def update_trainable(layer: Any) -> None:
    """It changes a copy, as the ops that have run keep the label that they ran under."""
    label = _labels[layer] = copy.copy(label_of(layer))
    label.is_frozen, label.frozen_at = not layer.trainable, here()


def label_for_a_call(layer: Any) -> Label:
    """The layer's label, updated for weights that were frozen since its last call."""
    label = label_of(layer)
    if "dropouts" not in vars(label):
        _describe_modes(label, layer)
    frozen = [weight._id for weight in layer._weights if not weight.trainable]
    if label.frozen != set(frozen):
        label = _labels[layer] = copy.copy(label)
        label.frozen = frozenset(frozen)
        if frozen and not label.is_frozen:
            label.frozen_at = weights_frozen_at.get(frozen[0], label.made_at)
    return label


def _describe_modes(label: Label, layer: Any) -> None:
    """What differs between training and inference. It is complete once the layer is built."""
    label.dropout_rate = _dropout_rate(layer)
    if layer.built:
        label.dropouts = tuple(part.name for part in layer._all_layers() if _dropout_rate(part))
        if _is_a(layer, "BatchNormalization"):
            label.batch_norm = batch_norm_of(layer, lambda weight: weight._id)


def _dropout_rate(layer: Any) -> float:
    return float(layer.rate) if _is_a(layer, "Dropout") else 0.0


def _is_a(layer: Any, name: str) -> bool:
    """By name, since the layers' modules import this one."""
    ours = (kind for kind in type(layer).__mro__ if kind.__module__.startswith("tapelab."))
    return any(kind.__name__ == name for kind in ours)

"""What is known of Keras's layers and losses: their labels, and the paths to their weights."""

import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from tapelab.backends.backend import LayerParts
from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.backends.tensorflow.keras_versions import in_use
from tapelab.backends.tensorflow.keras_versions.keras3 import Keras3
from tapelab.backends.tensorflow.keras_versions.version import KerasVersion
from tapelab.backends.tensorflow.private import Name
from tapelab.common.frames import CallStack
from tapelab.common.label import Label, TrainableChange, batch_norm_of
from tapelab.source.call_stacks import is_users


@dataclass
class _History:
    made_at: CallStack = ()
    frozen_at: CallStack = ()
    label: Label | None = None
    state: object = None  # what was trainable when the label was made
    # Only the latest, since a GAN's loop may make two in each step.
    trainable_changes: deque[TrainableChange] = field(default_factory=lambda: deque(maxlen=16))


_known: weakref.WeakKeyDictionary[Any, _History] = weakref.WeakKeyDictionary()
_weights: dict[int, CallStack] = {}  # where each was frozen, by its `id`
# By id, for a recording that met a weight as it was made, before its layer first ran.
new_paths: dict[int, str] = {}


def add_hooks(hooks: Hooks, version: KerasVersion) -> None:
    keras = version.library
    for kind in (keras.layers.Layer, keras.losses.Loss, *version.other_parts):
        hooks.around(Name(kind, "__init__"), _made)
    hooks.around_setter(Name(keras.layers.Layer, "trainable"), _frozen)
    if isinstance(version, Keras3):  # in Keras 2 a single weight cannot be frozen
        hooks.around_setter(Name(private.KerasVariable, "trainable"), _weight_frozen)


def label(called: Any, version: KerasVersion) -> Label:
    """Of a layer or a loss. It is made again whenever something has been frozen or thawed."""
    history, is_layer = _history(called), isinstance(called, version.library.layers.Layer)
    own = version.weights(called) if is_layer else []
    state = getattr(called, "trainable", True), [version.is_frozen(called, w) for w in own]
    if history.label is not None and history.state == state:
        return history.label
    made = _layer_label(called, version) if is_layer else _loss_label(called, version)
    made.made_at = history.made_at
    if getattr(called, "built", True):  # if not, it has yet to make its variables
        history.label, history.state = made, state
    return made


def _loss_label(loss: Any, version: KerasVersion) -> Label:
    made = Label(version.loss_name(loss))
    made.kind, made.takes_logits = "loss", version.takes_logits(loss)
    return made


def _layer_label(layer: Any, version: KerasVersion) -> Label:
    history, kinds = _history(layer), version.library.layers
    frozen = [w for w in version.learnable_weights(layer) if version.is_frozen(layer, w)]
    inside = version.layers_inside(layer) if layer.built else [layer]
    _name_weights(inside, version)
    made = Label(layer.name)
    made.kind, made.is_frozen = "layer", not layer.trainable
    made.type_name, made.is_model = type(layer).__name__, isinstance(layer, version.library.Model)
    if made.is_frozen:
        made.frozen_at = history.frozen_at or history.made_at
    elif frozen:
        made.frozen_at = _weights.get(id(frozen[0]), ())
    made.frozen, made.trainable_changes = _ids(frozen), history.trainable_changes
    made.untracked = _ids(version.untracked_variables(layer))
    made.regularised = _ids(version.regularised_weights(layer))
    made.regularises_activity = bool(layer.activity_regularizer)
    made.loops = isinstance(layer, (kinds.RNN, kinds.TimeDistributed))
    made.dropout_rate = _dropout_rate(layer, version)
    made.dropouts = tuple(part.name for part in inside if _dropout_rate(part, version))
    # While Keras only works out shapes, the weights have no values, and so no ids.
    has_statistics = any(w is vars(layer).get("moving_variance") for w in version.weights(layer))
    if isinstance(layer, kinds.BatchNormalization) and layer.built and has_statistics:
        made.batch_norm = batch_norm_of(layer, operands.id_of)
    return made


def _ids(weights: Iterable[Any]) -> frozenset[int]:
    return frozenset(map(operands.id_of, weights))


def _dropout_rate(layer: Any, version: KerasVersion) -> float:
    rate = getattr(layer, "rate", None) if isinstance(layer, version.dropout_types) else None
    return float(rate) if isinstance(rate, Real) else 0.0


def operation_label(operation: Any) -> Label:
    """For `keras.ops.round(h)` in a functional model, which runs as a layer does."""
    made = Label(operation.name)
    made.kind, made.made_at = "layer", _history(operation).made_at
    made.type_name = type(operation).__name__
    return made


def _name_weights(layers: list[Any], version: KerasVersion) -> None:
    """The name of a tf.Variable does not always say which layer it is in."""
    for layer in layers:
        for weight in filter(operands.is_eager, version.weights(layer)):
            if not (note := operands.note_on(operands.unwrapped(weight).handle)).path:
                note.path = new_paths[operands.id_of(weight)] = version.path(layer, weight)


def _history(thing: Any) -> _History:
    try:
        return _known.setdefault(thing, _History())
    except TypeError:  # a user's class that cannot be hashed
        return _History()


def _made(original: Callable[..., None], thing: Any, *args: Any, **kwargs: Any) -> None:
    __tracebackhide__ = True
    is_a_loss = any(isinstance(thing, v.library.losses.Loss) for v in in_use.versions)
    maker = _compiled_loss_above() if is_a_loss else None
    made_at = _history(maker).made_at if maker and maker is not thing else ()
    _history(thing).made_at = made_at or users_line(beyond=thing)
    original(thing, *args, **kwargs)


def _frozen(original: Callable[..., None], layer: Any, trainable: Any) -> None:
    change = TrainableChange(operands.clock(), bool(trainable), users_line(beyond=None))
    version = next(v for v in in_use.versions if isinstance(layer, v.library.layers.Layer))
    for part in version.set_together(layer):
        history = _history(part)
        history.frozen_at, history.label = () if trainable else change.call_stack, None
        if change.trainable != part.trainable:
            history.trainable_changes.append(change)
    original(layer, trainable)


def _weight_frozen(original: Callable[..., None], weight: Any, trainable: Any) -> None:
    if not trainable:
        if id(weight) not in _weights:
            weakref.finalize(weight, _weights.pop, id(weight))
        _weights[id(weight)] = users_line(beyond=None)
    original(weight, trainable)


def parts_of(holder: Any) -> Iterator[tuple[str, Any]] | None:
    """Keras keeps its weights and layers under private names, and shows them as properties."""
    kind = type(holder)
    if issubclass(kind, private.PROXIES):
        return iter([("", holder.__wrapped__)])
    if issubclass(kind, private.ListWrapper):
        return iter([("", list(holder))])
    if not issubclass(kind, in_use.weight_holders()):
        return None
    attributes = vars(holder)
    parts = [(f".{name}", part) for name, part in attributes.items() if not name.startswith("_")]
    shown = [name[1:] for name in attributes if isinstance(getattr(kind, name[1:], None), property)]
    parts += [
        (f".{name}", attributes[f"_{name}"])
        for name in shown
        if isinstance(attributes.get(f"_{name}"), private.KerasVariable)
    ]
    getter = getattr(getattr(kind, "layers", None), "fget", None)
    if getter is not None and not is_users(getter.__code__.co_filename):
        parts.append((".layers", holder.layers))
    return iter(parts)


def weights_and_layers_of(thing: Any) -> LayerParts | None:
    for version in in_use.versions:
        if issubclass(type(thing), version.library.layers.Layer):
            try:
                weights = [*map(operands.id_of, version.weights(thing))]
                return LayerParts(thing.name, weights, version.layers_held(thing))
            except AttributeError:  # its constructor has not called Keras's
                return None
    return None


def _compiled_loss_above() -> Any:
    """A loss that `compile` was given by name is made only when the model first trains."""
    frame = sys._getframe().f_back
    while frame is not None and not is_users(frame.f_code.co_filename):
        if in_use.builds_losses(frame.f_code):
            return frame.f_locals["self"]
        frame = frame.f_back
    return None


def users_line(beyond: Any) -> CallStack:
    """The nearest, passing over the constructors of the thing itself."""
    frame = sys._getframe().f_back
    while frame is not None:
        code = frame.f_code
        is_own = code.co_name == "__init__" and frame.f_locals.get("self") is beyond
        if is_users(code.co_filename) and not is_own:
            return ((code, frame.f_lasti),)
        frame = frame.f_back
    return ()

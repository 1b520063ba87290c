"""The little in which the two engines differ here. An engine is its `tf` module."""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from typing import Any

from tapelab import tf as ours
from tapelab.engine.state import changed, thread
from tapelab.tf._tracing.op_log import OpLog

Engine = Any

# Where a library's function or class is looked up by its name.
_NAMESPACES = (
    "", "math", "nn", "keras", "keras.layers", "keras.activations", "keras.losses",
    "keras.optimizers", "keras.regularizers", "keras.initializers", "keras.metrics",
)  # fmt: skip


def loaded() -> list[Engine]:
    real = sys.modules.get("tensorflow", ours)
    return [ours] if real is ours else [real, ours]


def named(name: str, may_import: bool) -> Engine:
    if name == "tensorflow" and may_import:
        return importlib.import_module(name)
    return next((tf for tf in loaded() if tf.__name__ == name), ours)


def owner_of(x: object) -> Engine | None:
    """The engine whose tensor or variable this is."""
    return next((tf for tf in loaded() if isinstance(x, tf.Tensor | tf.Variable)), None)


def bare(x: Any) -> Any:
    """Keras 3 wraps each of TensorFlow's variables, and a sparse gradient is no tensor."""
    tf = loaded()[0]
    if tf is not ours and isinstance(x, tf.IndexedSlices):
        return tf.convert_to_tensor(x)
    wrapper = getattr(sys.modules.get("keras"), "Variable", ())
    return x.value if isinstance(x, wrapper) and owner_of(x.value) else x


def recording() -> Engine | None:
    """The engine on which a tape is open, if any."""
    record = sys.modules.get("tensorflow.python.eager.record")
    if record and record.could_possibly_record():
        return loaded()[0]
    return ours if thread.state.recorders or thread.state.accumulators else None


def is_tracing(tf: Engine) -> bool:
    return tf is not ours and not tf.executing_eagerly()


@contextlib.contextmanager
def functions_run_eagerly(is_needed: bool) -> Iterator[None]:
    """A graph cannot call a stand-in. The numpy engine builds none for a tf.function."""
    with contextlib.ExitStack() as undo:
        if is_needed and (tf := loaded()[0]) is not ours:
            undo.callback(tf.config.run_functions_eagerly, tf.config.functions_run_eagerly())
            tf.config.run_functions_eagerly(True)
        yield


def settings_if_unused(tape: Any) -> list[Any] | None:
    """Of a tape that has recorded nothing. The student's code needs one of its own to record on."""
    for tf in loaded():
        if type(tape) is tf.GradientTape and tape._tape is None and not tape.watched_variables():
            return [tf.__name__, tape._persistent, tape._watch_accessed_variables]
    return None


def allow_unused_sources(tape: Any) -> None:
    """After a compiled branch, the numpy engine would refuse to say that a gradient is None."""
    if isinstance(tape, ours.GradientTape) and tape._tape:
        tape._tape.saw_control_flow = False


@contextlib.contextmanager
def outside_the_trace() -> Iterator[None]:
    """The numpy engine's tf.function would refuse to see other operations on each call."""
    with changed(observers=tuple(x for x in thread.state.observers if not isinstance(x, OpLog))):
        yield


def public_name(thing: Any) -> list[str] | None:
    """Where the other process finds the same function or class of an engine."""
    name, home = getattr(thing, "__name__", None), str(getattr(thing, "__module__", ""))
    if isinstance(name, str) and home.startswith(("tapelab.", "tensorflow", "keras", "tf_keras")):
        for tf in loaded():
            for namespace in _NAMESPACES:
                if look_up(tf, namespace, name) is thing:
                    return [tf.__name__, namespace, name]
    return None


def look_up(tf: Engine, namespace: str, name: str) -> Any:
    if namespace not in _NAMESPACES or name.startswith("_"):
        return None
    found = tf
    for part in filter(None, [*namespace.split("."), name]):
        found = getattr(found, part, None)
    return found

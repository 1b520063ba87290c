"""TensorFlow's tensors and variables: their ids, their numbers, and our notes on them."""

import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tapelab.backends.tensorflow import private
from tapelab.backends.tensorflow.heap import heap
from tapelab.backends.tensorflow.private import EagerTensor, KerasVariable, PlainVariable, Variable
from tapelab.common.frames import CallStack
from tapelab.trace.budget import LARGE
from tapelab.trace.facts import VariableInfo
from tapelab.trace.op_info import OpInfo
from tapelab.trace.values import Numbers, Provenance, Summary, Value

_FIRST_ID = 2**40  # clear of the numpy engine's
_OPAQUE = np.dtype(object)
casting_types: set[type] = set()  # what Keras 2 puts around a variable, for mixed precision


@dataclass(slots=True)
class Note:
    """It lives on the tensor, and for a variable on its handle."""

    numbers: Numbers | None = None
    provenance: Provenance | None = None
    value: Value | None = None  # so that the records that use a small tensor share one
    # A constant that nothing has used: it may yet turn out to be a mere literal of its line.
    unused_since: tuple[int, CallStack] | None = None
    generator: OpInfo | None = None  # set if it was made of nothing, as a random draw is
    is_of_an_iterator: bool = False  # it says whether there is another batch
    variable: weakref.ref[Any] | None = None  # on a handle
    original: Any = None  # on the handle of a copy, the variable that it stands for
    path: str = ""  # on the handle of a layer's weight, such as "net/gate/kernel"
    nbytes: int | None = None  # on a handle, the size of its variable
    set_at: CallStack = ()  # on the handle of a learning rate, the line that last changed it


def clock() -> int:
    return _FIRST_ID + private.next_id()


def note_on(tensor: Any) -> Note:
    attributes = tensor.__dict__
    note: Note | None = attributes.get("_tapelab_note")
    if note is None:
        note = attributes["_tapelab_note"] = Note()
    return note


def unwrapped(operand: Any) -> Any:
    """The tf.Variable inside a Keras weight; anything else as it is."""
    if isinstance(operand, KerasVariable) and private.inner_variable(operand) is not None:
        return private.inner_variable(operand)
    return operand._variable if type(operand) in casting_types else operand


def lasting(operand: Any) -> Any:
    """Also, for our copy of a variable, the user's own."""
    operand = unwrapped(operand)
    if type(operand) is PlainVariable or isinstance(operand, Variable):
        original = note_on(operand.handle).original
        return operand if original is None else original
    return operand


def is_eager(operand: Any) -> bool:
    if type(operand) is PlainVariable:
        return type(private.handle_of(operand)) is EagerTensor
    operand = unwrapped(operand)
    if isinstance(operand, tf.IndexedSlices):
        operand = operand.values
    return type(operand.handle if isinstance(operand, Variable) else operand) is EagerTensor


def is_operand(thing: Any) -> bool:
    return isinstance(unwrapped(thing), (tf.Tensor, Variable, KerasVariable)) and is_eager(thing)


def has_an_id(gradient: Any) -> bool:
    """A sparse one has, once a tape has been observed to return it."""
    return type(gradient) is EagerTensor or "_tapelab_id" in getattr(gradient, "__dict__", ())


def id_of(operand: Any) -> int:
    if type(operand) is not EagerTensor:
        if type(operand) is PlainVariable:  # asked first, as isinstance is slow
            operand = private.handle_of(operand)
        elif isinstance(operand, tf.IndexedSlices):
            key: int = vars(operand).setdefault("_tapelab_id", clock())
            return key
        else:
            operand = getattr(unwrapped(operand), "handle", None)
        if type(operand) is not EagerTensor:
            return clock()  # a symbol: nothing is computed from it
        if (note := operand.__dict__.get("_tapelab_note")) and note.original is not None:
            operand = note.original.handle
    return _FIRST_ID + private.id_of(operand)


def provenance_of(operand: Any) -> Provenance | None:
    if type(operand) is not EagerTensor:
        operand = getattr(lasting(operand), "handle", operand)
    return note_on(operand).provenance


def dtype_of(operand: Any) -> np.dtype[Any]:
    dtype = tf.as_dtype(operand.dtype)
    if dtype == tf.bfloat16:
        return np.dtype("float32")
    is_number = dtype.is_floating or dtype.is_integer or dtype.is_bool or dtype.is_complex
    return np.dtype(dtype.as_numpy_dtype) if is_number else _OPAQUE


def numbers_of(operand: Any) -> Numbers:
    """None for a symbol. For a variable call it muted, since reading one is an op."""
    if type(operand) is EagerTensor:
        return fetch(operand, note_on(operand))
    if not is_eager(operand):
        return None
    if type(operand) is not PlainVariable and isinstance(operand, tf.IndexedSlices):
        with private.stop_recording():
            return numbers_of(tf.convert_to_tensor(operand))
    return numbers_of(private.read(unwrapped(operand)))


def is_on_cpu(operand: Any) -> bool:
    return "CPU" in unwrapped(operand).device


def variable_info(operand: Any) -> VariableInfo | None:
    if type(operand) is EagerTensor or not isinstance(variable := lasting(operand), Variable):
        return None
    name, trainable = variable.name.removesuffix(":0"), bool(variable.trainable)
    return VariableInfo(name, trainable, trainable, note_on(variable.handle).path)


def fetch(tensor: Any, note: Note) -> Numbers:
    """The numbers of an eager tensor, given its note."""
    if note.numbers is not None:
        return note.numbers
    dtype = tensor.dtype
    if dtype is tf.resource or dtype is tf.variant or dtype is tf.string:
        note.numbers = Summary(tuple(tensor.shape), _OPAQUE)
        return note.numbers
    array = private.array_of(tensor)
    if array.nbytes >= LARGE:
        heap.saw(array.nbytes)
    if array.dtype.kind not in "fiubc":  # bfloat16 and its relatives
        return array.astype(np.float32)
    # A large array is remembered only if it is no copy, since the budget cannot let go of it.
    if array.nbytes < LARGE or is_on_cpu(tensor):
        note.numbers = array
    return array

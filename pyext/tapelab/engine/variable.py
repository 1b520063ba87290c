"""A variable: a box whose value can be replaced, and that tapes watch unasked."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn, Self

import numpy as np

from tapelab.common.traits import Trait
from tapelab.engine.apply import apply, report, run
from tapelab.engine.dtypes import as_dtype
from tapelab.engine.errors import InvalidArgumentError, refuse_arguments, unsupported
from tapelab.engine.op import Entry, Op
from tapelab.engine.operators.convert import first_operand, to_tensor
from tapelab.engine.operators.indexing import slice_key
from tapelab.engine.rules import same_settings
from tapelab.engine.shapes import TensorShape
from tapelab.engine.state import thread, unrecorded
from tapelab.engine.tensor import Alias, Array, Operand, Tensor, new_id, numbers_text

READ = Op(
    "ReadVariableOp",
    forward=lambda x: x,
    backward=lambda grad: grad,
    formula="{grad}",
    written="{x}",
    stacked=same_settings,
    is_elementwise=True,
    traits=[Trait.READS_VARIABLE, Trait.COPIES],
)


# Makes a new beginning out of a tensor's numbers, so no gradient goes back through it.
REWRAP = Op("Rewrap", forward=lambda x: x, written="{x}", recorded=False, traits=[Trait.REWRAPS])


def _with_slice(x: Array, part: Array, key: Any) -> Array:
    result = np.array(x)
    result[key] = part
    return result


WITH_SLICE = Op("StridedSliceAssign", inputs="x part", forward=_with_slice)


class Variable(Operand):
    """A value that can be assigned to. Tapes watch the trainable ones automatically."""

    initializer: Any = None  # only a graph needs one
    _found_by_modules = True
    _is_resizable = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        builder = thread.state.builder
        kind: Any = builder.variable_class if builder and cls is Variable else cls
        variable: Self = super().__new__(kind)
        return variable

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: None = None,
        dtype: Any = None,
        *,
        constraint: Callable[[Tensor], Tensor] | None = None,
        shape: Any = None,
        **others: Any,
    ) -> None:
        refuse_arguments("tf.Variable", others)
        if initial_value is None:
            raise ValueError("A variable needs an initial value, as in tf.Variable(1.0).")
        if callable(initial_value):
            initial_value = initial_value()
        initial = _of_dtype(initial_value, None if dtype is None else as_dtype(dtype)._numpy)
        if not initial.shape.is_compatible_with(shape):
            raise ValueError(f"The initial value has the shape {initial.shape}, not {shape}.")
        self.constraint = constraint  # an optimizer applies it after each step
        self._trainable = trainable is None or bool(trainable)
        scope = thread.state.name_scope if self._found_by_modules else ""  # Keras has its own
        self._name = f"{scope}{name or 'Variable'}:0"
        self._is_resizable = shape is not None and not TensorShape(shape).is_fully_defined()
        if first_operand(initial_value) is not None:
            initial = apply(REWRAP, initial)
        self._start_from(initial, new_id())

    def _start_from(self, initial: Tensor, variable_id: int) -> None:
        self._value, self._id, self._provenance = initial._value, variable_id, None
        for observer in thread.state.observers:
            observer.variable_made(self, initial)

    @property
    def name(self) -> str:
        return self._name

    @property
    def trainable(self) -> bool:
        return self._trainable

    def _read(self) -> Tensor:
        # Each read is a tensor of its own, so a later assign cannot change it.
        state = thread.state
        inputs: Any = (self,)
        for recorder in state.recorders:
            recorder.variable_used(self)
        if state.builder is not None:
            return run(READ, inputs, {})[0]
        read = Tensor(self._value)  # there is nothing to compute
        report(Entry(READ, inputs, (read,), {}), state)
        return read

    def read_value(self) -> Tensor:
        return self._read()

    value = read_value

    def assign(
        self, value: Any, use_locking: Any = None, name: Any = None, read_value: bool = True
    ) -> Variable:
        """Replace the value. No gradient flows through an assignment."""
        return self._change("assign", value)

    def assign_add(
        self, delta: Any, use_locking: Any = None, name: Any = None, read_value: bool = True
    ) -> Variable:
        return self._change("assign_add", delta)

    def assign_sub(
        self, delta: Any, use_locking: Any = None, name: Any = None, read_value: bool = True
    ) -> Variable:
        return self._change("assign_sub", delta)

    def _change(self, method: str, value: Any) -> Variable:
        new = self._of_my_dtype(value)
        if thread.state.builder is not None:
            raise RuntimeError(
                f"{self.name} was made outside the graph, so no node can assign to it."
            )
        if new._value.shape != self._value.shape:
            if self._is_resizable:
                raise unsupported("changing the shape of a variable")
            problem = ValueError if method == "assign" else InvalidArgumentError
            raise problem(self._wrong_shape(method, new))
        if method != "assign":
            with unrecorded():
                new = self + new if method == "assign_add" else self - new
        for observer in thread.state.observers:
            observer.assigned(self, new)
        self._value = new._value
        return self

    def _of_my_dtype(self, value: Any) -> Tensor:
        return _of_dtype(value, self._value.dtype)

    def _wrong_shape(self, method: str, value: Tensor) -> str:
        return (
            f"{method} needs a value of the variable's shape, {self.shape}, but got "
            f"{value.shape}. It does not broadcast."
        )

    def __getitem__(self, key: Any) -> Tensor:
        picked = super().__getitem__(key)
        return _Slice(self, key, picked) if type(picked) is Tensor else picked

    def _refuse_in_place(self, other: Any) -> NoReturn:
        raise RuntimeError(
            "A variable cannot be changed with +=, -=, *= or /=. Use v.assign_add(x), "
            "v.assign_sub(x) or v.assign(v * x)."
        )

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _refuse_in_place

    def _refuse_scatter(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise unsupported("a variable's scatter_ methods", "Write `v[i].assign(x)`.")

    scatter_add = scatter_sub = scatter_update = _refuse_scatter
    scatter_nd_add = scatter_nd_sub = scatter_nd_update = _refuse_scatter

    def __getstate__(self) -> tuple[dict[str, Any], Array]:
        return vars(self), self._value

    def __setstate__(self, state: tuple[dict[str, Any], Array]) -> None:
        """A copy, or an unpickled variable, is another variable and gets an id of its own."""
        vars(self).update(state[0])
        self._start_from(Tensor(state[1]), new_id())

    def __repr__(self) -> str:
        about = f"'{self.name}' shape={self.shape} dtype={self.dtype.name}"
        return f"<tf.Variable {about}, numpy={numbers_text(self._value, repr)}>"


class _Slice(Alias):
    """What indexing a variable gives: a tensor that can also be assigned to."""

    __slots__ = ("_key", "_variable")

    def __init__(self, variable: Variable, key: Any, picked: Tensor) -> None:
        super().__init__(picked)
        self._variable, self._key = variable, key

    def assign(self, value: Any, name: Any = None) -> Variable:
        part, key = _of_dtype(value, self._value.dtype), slice_key(self._key)
        with unrecorded():
            whole = apply(WITH_SLICE, self._variable._read(), part, key=key)
        return self._variable.assign(whole)


def _of_dtype(value: Any, dtype: np.dtype[Any] | None) -> Tensor:
    tensor = to_tensor(value, dtype)
    if dtype is not None and tensor._value.dtype != dtype:
        raise ValueError(
            f"The variable is {dtype}, but the value is {tensor.dtype.name}. "
            f"Convert it with tf.cast(value, tf.{dtype})."
        )
    return tensor

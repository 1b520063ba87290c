"""keras.Input, and what comes of calling layers on it: a plan for a model to follow."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tapelab.engine import nest
from tapelab.engine.dtypes import as_dtype
from tapelab.engine.shapes import TensorShape
from tapelab.engine.state import changed
from tapelab.engine.tensor import Tensor, new_id
from tapelab.ops.arrays.random import preserved
from tapelab.tf.keras._weight import fresh_name

# A plan is tried out on zeros, with this size where any would do.
_ANY_SIZE = 13


class LayerCall:
    """A layer or an operator, and the arguments that it was called with."""

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs
        self.outputs: list[int] = []

    def run(self, value_of: Callable[[KerasTensor], Any]) -> Any:
        def filled(x: Any) -> Any:
            return value_of(x) if isinstance(x, KerasTensor) else x

        return self.function(*nest.map_structure(filled, self.args), **self.kwargs)


def _operator(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    return lambda *args: planned(function, *(args[::-1] if reflected else args))


class KerasTensor:
    """Stands for a tensor that a model will compute."""

    def __init__(self, sample: Tensor, step: LayerCall | None, name: str | None = None) -> None:
        self._id, self._sample, self._step = new_id(), sample, step
        self.name = name or fresh_name("KerasTensor")
        self.dtype = sample.dtype.name
        sizes = enumerate(sample.shape)
        self.shape = tuple(None if (axis, n) == (0, _ANY_SIZE) else n for axis, n in sizes)

    __add__, __radd__ = _operator(operator.add), _operator(operator.add, reflected=True)
    __sub__, __rsub__ = _operator(operator.sub), _operator(operator.sub, reflected=True)
    __mul__, __rmul__ = _operator(operator.mul), _operator(operator.mul, reflected=True)
    __truediv__, __neg__ = _operator(operator.truediv), _operator(operator.neg)
    __getitem__ = _operator(operator.getitem)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        raise TypeError(
            "A KerasTensor has no numbers, so only layers can take it. Put the tf functions "
            "inside the `call` of a layer."
        )

    def __repr__(self) -> str:
        return f"<KerasTensor shape={self.shape}, dtype={self.dtype}, name={self.name}>"


def Input(
    shape: Sequence[int | None] | None = None,
    batch_size: int | None = None,
    dtype: Any = None,
    batch_shape: Sequence[int | None] | None = None,
    name: str | None = None,
) -> KerasTensor:
    """The start of a plan. `shape` is that of one example."""
    if batch_shape is None:
        if not isinstance(shape, Sequence | TensorShape):
            raise ValueError(f"Input needs the shape of one example, such as (3,), not {shape!r}.")
        batch_shape = (batch_size, *shape)
    sizes = [_ANY_SIZE if size is None else size for size in batch_shape]
    start = KerasTensor(Tensor(np.zeros(sizes, as_dtype(dtype or "float32")._numpy)), None, name)
    start.shape = tuple(batch_shape)
    return start


def planned(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Note a call for later. Trying it now builds the layer and gives the shapes."""
    step = LayerCall(function, args, kwargs)
    trial = LayerCall(
        function, args, {**kwargs, "training": False} if "training" in kwargs else kwargs
    )
    with changed(recorders=(), accumulators=(), observers=(), builder=None), preserved():
        samples = trial.run(lambda x: x._sample)
    outputs = [KerasTensor(sample, step) for sample in nest.flatten(samples)]
    step.outputs = [y._id for y in outputs]
    return nest.pack_as(samples, outputs)


def steps_between(inputs: Any, outputs: Any) -> list[LayerCall]:
    """The steps that lead from the inputs to the outputs, in the order that they were made."""
    given = {x._id for x in nest.flatten(inputs)}
    steps, waiting = set(), nest.flatten(outputs)
    while waiting:
        x = waiting.pop()
        if not isinstance(x, KerasTensor) or x._id in given or x._step in steps:
            continue
        if x._step is None:
            raise ValueError(f"The outputs depend on {x.name}, which is not among the inputs.")
        steps.add(x._step)
        waiting += nest.flatten(x._step.args)
    return sorted(steps, key=lambda step: step.outputs)

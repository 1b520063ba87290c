"""Recurrent layers: a loop that calls a cell at each step."""

import copy
from typing import Any

from tapelab.engine import nest
from tapelab.engine.operators.comparison import where
from tapelab.engine.operators.convert import cast
from tapelab.engine.tensor import Tensor
from tapelab.ops.arrays.creation import zeros
from tapelab.ops.arrays.joining import concat, stack, unstack
from tapelab.tf._module import snake_case
from tapelab.tf._namespaces import refuse
from tapelab.tf.keras._core.functional import in_symbolic_call
from tapelab.tf.keras._core.layer import Layer
from tapelab.tf.keras._core.weight import Weight
from tapelab.tf.keras._layers.cells import (
    GRUCell,
    LSTMCell,
    RecurrentCell,
    SimpleRNNCell,
    StackedRNNCells,
    initial_state_of,
)
from tapelab.tf.keras._layers.shaping import require_axes


class RNN(Layer):
    _loops = True

    def __init__(
        self,
        cell: Any,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,  # the loop is Python's, so it always is
        zero_output_for_mask: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        cell = StackedRNNCells(cell) if isinstance(cell, list | tuple) else cell
        if not hasattr(cell, "state_size"):
            raise ValueError("RNN takes a cell: a layer that has a `state_size`.")
        self.cell, self.go_backwards, self.stateful = cell, go_backwards, stateful
        self.return_sequences, self.return_state = return_sequences, return_state
        self.zero_output_for_mask = zero_output_for_mask
        self.states: list[Weight] | None = None

    def build(self, sequences_shape: Any, initial_state_shape: Any = None) -> None:
        require_axes(self, sequences_shape, 3)
        if not self.cell.built:
            self.cell._as_caller(self.cell.build, (sequences_shape[0], sequences_shape[2]))

    def get_initial_state(self, batch_size: Any) -> list[Any]:
        return _as_list(initial_state_of(self.cell, batch_size))

    def reset_state(self) -> None:
        for state in self.states or ():
            state.assign(zeros(state.shape, state.dtype))

    reset_states = reset_state

    def call(
        self, sequences: Tensor, initial_state: Any = None, mask: Any = None, training: bool = False
    ) -> Any:
        require_axes(self, sequences.shape, 3)
        first = self._first_states(initial_state, sequences.shape[0])
        states = [cast(state, self.dtype) for state in nest.flatten(first)]
        masks = [None] * sequences.shape[1] if mask is None else unstack(mask[..., None], axis=1)
        steps, outputs = list(zip(unstack(sequences, axis=1), masks, strict=True)), list[Any]()
        for cell in (layer for layer in self._all_layers() if isinstance(layer, RecurrentCell)):
            cell.reset_dropout_mask()
        for x, counts in reversed(steps) if self.go_backwards else steps:
            output, after = self.cell(x, nest.pack_as(first, states), training=training)
            if counts is not None:  # a masked step changes nothing
                before = outputs[-1] if outputs and not self.zero_output_for_mask else 0
                output = where(counts, output, before)
                after = [
                    where(counts, *pair) for pair in zip(nest.flatten(after), states, strict=True)
                ]
            outputs.append(output)
            states = nest.flatten(after)
        self._remember(states)
        result = stack(outputs, axis=1) if self.return_sequences else outputs[-1]
        # On symbolic inputs Keras goes by `state_size`, where a lone state is not in a list.
        nesting = _as_list(self.cell.state_size) if in_symbolic_call.get() is self else first
        return (result, *nest.pack_as(nesting, states)) if self.return_state else result

    def _first_states(self, given: Any, batch_size: int) -> list[Any]:
        """The states keep this nesting at every step, and are returned in it."""
        if given is not None:
            return _as_list(given)
        fresh = self.get_initial_state(batch_size)
        if self.states is None or in_symbolic_call.get() is not None:
            return fresh
        if self.states[0].shape[0] != batch_size:
            raise ValueError(
                f"Layer {self.name} is stateful, so every batch needs "
                f"{self.states[0].shape[0]} sequences, not {batch_size}."
            )
        return _as_list(nest.pack_as(fresh, self.states))

    def _remember(self, states: list[Tensor]) -> None:
        if self.stateful and in_symbolic_call.get() is None:
            self.states = self.states or [
                Weight(s._value, "state", self.name, False) for s in states
            ]
            for kept, state in zip(self.states, states, strict=True):
                kept.assign(state)

    def compute_mask(self, _: Any, mask: Any) -> Any:
        return mask if self.return_sequences else None


def _as_list(states: Any) -> list[Any]:
    return list(states) if isinstance(states, list | tuple) else [states]


_OF_THE_LAYER = (
    *("return_sequences", "return_state", "go_backwards", "stateful", "unroll"),
    *("zero_output_for_mask", "activity_regularizer", "name", "input_shape", "trainable"),
)


class _WithItsOwnCell(RNN):
    """It takes the cell's arguments as well as RNN's."""

    _cell: type[RecurrentCell]

    def __init__(self, units: int, *args: Any, **kwargs: Any) -> None:
        own = {name: kwargs.pop(name) for name in _OF_THE_LAYER if name in kwargs}
        if kwargs.pop("use_cudnn", False) is True:
            refuse(type(self).__name__, use_cudnn=True)
        cell = self._cell(units, *args, name=snake_case(self._cell.__name__), **kwargs)
        super().__init__(cell, dtype=kwargs.get("dtype"), **own)
        self.units, cell.trainable = units, self.trainable


class SimpleRNN(_WithItsOwnCell):
    _cell = SimpleRNNCell
    supports_masking = False  # as in Keras, it obeys a mask but does not pass it on


class GRU(_WithItsOwnCell):
    _cell = GRUCell


class LSTM(_WithItsOwnCell):
    _cell = LSTMCell


class Bidirectional(Layer):
    """One layer reads each sequence forwards, and a copy of it backwards."""

    def __init__(self, layer: RNN, merge_mode: str = "concat", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if merge_mode not in ("concat", "sum"):
            refuse("Bidirectional", **{f"merge_mode={merge_mode!r}": True})
        if layer.built:
            raise ValueError("Bidirectional needs a layer that has not been built or called.")
        self.merge_mode = merge_mode
        self.forward_layer, self.backward_layer = copy.deepcopy(layer), copy.deepcopy(layer)
        self.backward_layer.go_backwards = not layer.go_backwards
        for way, one in (("forward", self.forward_layer), ("backward", self.backward_layer)):
            one.name, one.zero_output_for_mask = f"{way}_{layer.name}", layer.return_sequences

    def call(self, sequences: Tensor, initial_state: Any = None, mask: Any = None) -> Any:
        half = len(initial_state or ()) // 2
        first = (initial_state[:half], initial_state[half:]) if half else (None, None)
        (ahead, *states), (back, *others) = (
            _as_list(layer(sequences, initial_state=state, mask=mask))
            for layer, state in zip((self.forward_layer, self.backward_layer), first, strict=True)
        )
        back = back[:, ::-1] if self.forward_layer.return_sequences else back
        merged = concat([ahead, back], -1) if self.merge_mode == "concat" else ahead + back
        return (merged, *states, *others) if states else merged

    def compute_mask(self, _: Any, mask: Any) -> Any:
        return self.forward_layer.compute_mask(_, mask)


class TimeDistributed(Layer):
    """The same layer at every step."""

    _loops = True

    def __init__(self, layer: Layer, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.layer = layer

    def call(self, inputs: Tensor) -> Tensor:
        return stack([self.layer(x) for x in unstack(inputs, axis=1)], axis=1)

"""A graph's variables. Each session keeps its own values for them."""

from __future__ import annotations

import dataclasses
from typing import Any

from tapelab.engine.op import Op
from tapelab.engine.state import thread
from tapelab.engine.tensor import Tensor
from tapelab.engine.variable import Variable
from tapelab.ops.identities import identity
from tapelab.tf._graph.guesses import Guess
from tapelab.tf._graph.symbols import Node, Symbol, Symbolic


class Assignment(Node):
    """When it runs, the session calls `method` of its own copy of the variable."""

    def __init__(self, variable: GraphVariable, method: str, value: Tensor, gives: bool) -> None:
        op = Op(method.title().replace("_", "") + "VariableOp", forward=tuple)
        super().__init__(variable.graph, op, [value], guesses=[variable.guess] * gives)
        self.variable, self.method = variable, method


class GraphVariable(Symbolic, Variable):
    """What tf.Variable makes in a graph. Its assign methods add nodes and change nothing."""

    def _start_from(self, initial: Tensor) -> None:
        graph: Any = thread.state.builder
        self.initial_value = initial if isinstance(initial, Symbol) else identity(initial)
        guess: Guess = self.initial_value.guess  # type: ignore[attr-defined]
        self._stand_for(graph, dataclasses.replace(guess, settled=False))
        self._name = graph.unique_name(self._name.removesuffix(":0")) + ":0"
        self.initializer = Assignment(self, "assign", self.initial_value, gives=False)
        graph.variables.append(self)

    def _static(self) -> Any:
        return self._read()

    def _change(self, method: str, value: Any) -> Any:
        new = self._of_my_dtype(value)
        if not self.shape.is_compatible_with(new.shape):
            raise ValueError(self._wrong_shape(method, new))
        return Assignment(self, method, new, gives=True).outputs[0]

    def __repr__(self) -> str:
        return f"<tf.Variable '{self.name}' shape={self.shape} dtype={self.dtype.name}>"

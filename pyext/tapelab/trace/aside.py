"""Computing on the side, so that the user's program cannot tell."""

import contextlib
import io
import random
import warnings
from collections.abc import Iterator

import numpy as np

from tapelab.engine.observer import Observer
from tapelab.engine.state import changed
from tapelab.engine.tensor import Array, Tensor
from tapelab.engine.variable import Variable
from tapelab.ops.random import preserved


@contextlib.contextmanager
def unseen() -> Iterator[None]:
    """No tape, graph or observer hears of the operations in this block."""
    with changed(recorders=(), observers=(), builder=None), np.errstate(all="ignore"):
        yield


class _Undo(Observer):
    def __init__(self) -> None:
        self.before: list[tuple[Variable, Array]] = []

    def assigned(self, variable: Variable, value: Tensor) -> None:
        self.before.append((variable, variable._value))


@contextlib.contextmanager
def without_side_effects() -> Iterator[None]:
    """For calling a user's gradient function: its output is hidden, and afterwards
    variables and random generators are as they were."""
    undo, numpys, pythons = _Undo(), np.random.get_state(), random.getstate()
    try:
        with (
            changed(observers=(undo,)),
            preserved(),
            warnings.catch_warnings(action="ignore"),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
        ):
            yield
    finally:
        for variable, value in reversed(undo.before):
            variable._value = value
        np.random.set_state(numpys)
        random.setstate(pythons)

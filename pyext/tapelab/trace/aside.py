"""Computing on the side, so that the user's program cannot tell."""

import contextlib
import gc
import io
import random
import warnings
from collections.abc import Container, Iterator, Sequence

import numpy as np

from tapelab.engine.backward import backward
from tapelab.engine.observer import Observer
from tapelab.engine.state import changed, unrecorded
from tapelab.engine.tape import Entry
from tapelab.engine.tensor import Array, Tensor
from tapelab.engine.variable import Variable
from tapelab.ops.arrays.random import preserved
from tapelab.trace.facts import Failure, Query


@contextlib.contextmanager
def unseen() -> Iterator[None]:
    """No tape, graph or observer hears of the operations in this block."""
    # Indexing a long trace makes many objects and no garbage, yet would set off the collector.
    was_collecting = gc.isenabled()
    try:
        gc.disable()
        with unrecorded(), changed(observers=(), builder=None), np.errstate(all="ignore"):
            yield
    finally:
        if was_collecting:
            gc.enable()


class _Undo(Observer):
    def __init__(self) -> None:
        self.before: list[tuple[Variable, Array]] = []

    def assigned(self, variable: Variable, value: Tensor) -> None:
        self.before.append((variable, variable._value))


@contextlib.contextmanager
def without_side_effects(*observers: Observer) -> Iterator[None]:
    """For calling a user's gradient function: its output is hidden, and afterwards
    variables and random generators are as they were."""
    undo, numpys, pythons = _Undo(), np.random.get_state(), random.getstate()
    try:
        with (
            changed(observers=(undo, *observers)),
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


def has_users_rule(entries: Sequence[Entry]) -> bool:
    return any(entry[0].carried for entry in entries)


def answer(
    query: Query,
    entries: Sequence[Entry],
    followed: Container[int],
    *observers: Observer,
    keep_steps: bool = True,
) -> Query:
    """Fill in the results of a question of our own, or its error. No tape is used up."""
    guard = (
        without_side_effects(*observers) if has_users_rule(entries) else contextlib.nullcontext()
    )
    steps = query.steps if keep_steps else None
    try:
        with guard:
            query.results = backward(
                entries, followed, query.targets, query.seeds, query.sources, steps
            )
    except Exception as error:
        query.error = Failure.of(error)
    return query

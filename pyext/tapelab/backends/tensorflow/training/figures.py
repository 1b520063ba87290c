"""The figures of a compiled step that is not examined, read from outside its graph.

Changing the graph could change its results. So one examined step shows where the loss comes out:
as a result, or in a metric's running total. The weights show the size of the update.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.functions.snapshot import Snapshot
from tapelab.backends.tensorflow.tracing.graph_log import Updated
from tapelab.backends.tensorflow.tracing.graphs import survey
from tapelab.backends.tensorflow.training.gradient_norms import gradient_norms, paired
from tapelab.backends.tensorflow.training.schedules import rate_in
from tapelab.common.traits import Trait
from tapelab.trace.facts import Fact, GradientCall, OpRecord
from tapelab.trace.training.history import StepFigures
from tapelab.trace.values import Value, distance

# A float32 total that has grown large rounds what is added to it. Beyond this share of the
# step's loss, the loss counts as unknown.
_ROUNDING = 0.01


class Outcome(NamedTuple):
    """How a call ended, be it the real one or its re-execution."""

    snapshot: Snapshot
    outputs: Sequence[Any]
    after: Callable[[int], Any]  # a variable's value afterwards, by the snapshot's key


@dataclass(frozen=True)
class _Result:
    position: int

    def read(self, outcome: Outcome) -> float | None:
        outputs = outcome.outputs[self.position : self.position + 1]
        return next((float(private.array_of(y).sum(dtype=float)) for y in outputs), None)


@dataclass(frozen=True)
class _Mean:
    """A Keras metric. What one step added to it is that step's own figure."""

    total: int
    count: int

    def read(self, outcome: Outcome) -> float | None:
        variables = outcome.snapshot.variables
        if self.total not in variables or self.count not in variables:
            return None
        (before, after), counts = self._ends(outcome, self.total), self._ends(outcome, self.count)
        if not math.isfinite(before) or not counts[1] > counts[0]:
            return None
        added = float(after) - float(before)
        if before and np.spacing(abs(after)) > _ROUNDING * abs(added):
            return None
        return added / (float(counts[1]) - float(counts[0]))

    def _ends(self, outcome: Outcome, key: int) -> tuple[Any, Any]:
        before, after = outcome.snapshot.variables[key][1], outcome.after(key)
        return private.array_of(before)[()], private.array_of(after)[()]


class FigureReader:
    """For one gradient call of a step. `facts` and `examined` are of one re-execution."""

    def __init__(self, call: GradientCall, facts: Sequence[Fact], examined: Outcome) -> None:
        self._sources = {x.id for x in call.sources}
        variables = examined.snapshot.variables.items()
        self._weights = {key for key, (v, _) in variables if operands.id_of(v) in self._sources}
        self._loss: _Result | _Mean | None = None
        self._terms: dict[str, _Result | _Mean] = {}
        self._updates: dict[int, Updated | None] = {}  # by the `id` of a graph
        update, first = self._update(examined.snapshot), examined.snapshot
        self._norms = update and gradient_norms(
            call, update.optimizer, rate_in(update, first), first, examined.after
        )
        if len(call.targets) == 1 and call.targets[0].is_kept:
            made_by = {y.id: f for f in facts if type(f) is OpRecord for y in f.outputs}
            parts = _scalars_behind(call.targets[0], made_by)
            self._find_results(call.targets[0], parts, made_by, examined)
            self._find_means(call.targets[0], parts, examined)

    @np.errstate(all="ignore")
    def read(self, point: StepFigures, snapshot: Snapshot) -> StepFigures:
        """Fill a point in. Call it right after the real call."""
        real = Outcome(snapshot, snapshot.outputs or (), snapshot.after.__getitem__)
        point.loss = self._loss.read(real) if self._loss else None
        terms = {name: term.read(real) for name, term in self._terms.items()}
        point.terms = {name: value for name, value in terms.items() if value is not None}
        update = self._update(snapshot)
        point.rate = None if update is None else rate_in(update, snapshot)
        point.update_norm = self._update_norm(snapshot)
        if self._norms and point.update_norm:  # a skipped update leaves the state as it was
            point.inferred_norm = self._norms.read(snapshot, point.rate)
        return point

    def _update(self, snapshot: Snapshot) -> Updated | None:
        if id(snapshot.graph) not in self._updates:
            own = (e for e in survey(snapshot.graph).updates if self._is_mine(e.variables))
            self._updates[id(snapshot.graph)] = next(own, None)
        return self._updates[id(snapshot.graph)]

    def _is_mine(self, handles: Sequence[Any]) -> bool:
        return any(operands.id_of(handle) in self._sources for handle in handles)

    def _update_norm(self, snapshot: Snapshot) -> float | None:
        keys = [key for key in snapshot.weights_after if key in self._weights]
        olds, news = [snapshot.variables[k][1] for k in keys], [snapshot.after[k] for k in keys]
        return math.hypot(*itertools.starmap(distance, paired(olds, news))) if keys else None

    def _find_results(
        self, loss: Value, parts: Mapping[int, float], made_by: Mapping[int, OpRecord], run: Outcome
    ) -> None:
        names = _names_of_results(run.snapshot.graph)
        for i, y in enumerate(run.outputs[: len(run.snapshot.outputs or ())]):
            key = _original(operands.id_of(y), made_by) if type(y) is private.EagerTensor else None
            if key == _original(loss.id, made_by):
                self._loss = _Result(i)
            elif key in parts:
                self._terms[names.get(i, f"result {i + 1}")] = _Result(i)

    def _find_means(self, loss: Value, parts: Mapping[int, float], run: Outcome) -> None:
        for name, mean in _means_in(run.snapshot):
            value = mean.read(run)
            if value is None:
                continue
            if loss.size == 1 and _is_about(value, loss.array.item()):
                self._loss = self._loss or mean
            elif value and any(_is_about(value, part) for part in parts.values()):
                self._terms.setdefault(name, mean)


def _means_in(snapshot: Snapshot) -> Iterator[tuple[str, _Mean]]:
    """Keras gives a mean two variables, one right after the other."""
    scalars = sorted(
        (operands.id_of(variable), key, variable.name.split(":")[0].split("/"))
        for key, (variable, value) in snapshot.variables.items()
        if not variable.trainable and variable.dtype.is_floating and not value.shape.rank
    )
    for i, ((_, total, first), (_, count, second)) in enumerate(itertools.pairwise(scalars)):
        if first[-1].startswith("total") and second[-1].startswith("count"):
            yield first[-2] if len(first) > 1 else f"metric {i // 2 + 1}", _Mean(total, count)


def _scalars_behind(loss: Value, made_by: Mapping[int, OpRecord]) -> dict[int, float]:
    """The single numbers that were computed on the way to a loss, by their ids."""
    found, seen, waiting = {}, set(), [loss]
    while waiting:
        record = made_by.get((value := waiting.pop()).id)
        if record is not None and record.inputs and not record.is_read and value.id not in seen:
            seen.add(value.id)
            waiting += record.inputs
            if value.is_float and not value.shape:
                found[value.id] = float(value.array)
    return found


def _original(key: int, made_by: Mapping[int, OpRecord]) -> int:
    while (record := made_by.get(key)) and Trait.COPIES in record.op and not record.is_read:
        key = record.inputs[[y.id for y in record.outputs].index(key)].id
    return key


def _names_of_results(graph: Any) -> dict[int, str]:
    results = graph.structured_outputs
    is_flat = isinstance(results, dict) and all(map(tf.is_tensor, results.values()))
    return dict(enumerate(map(str, sorted(results)))) if is_flat else {}


def _is_about(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-4) or not (math.isfinite(a) or math.isfinite(b))

"""A training step that can be run again with other weights, other data or other operations."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np

from tapelab.analysis.step.parts import StepParts
from tapelab.analysis.step.predictions import Comparison, comparisons_of
from tapelab.analysis.step.terms import Term, terms_of
from tapelab.analysis.training.training_loop import TrainingLoop
from tapelab.common.arrays import Array
from tapelab.experiments.plots.plot import Plot
from tapelab.experiments.step.allowance import Allowance
from tapelab.experiments.step.counted_function import CountedFunction
from tapelab.source import syntax
from tapelab.source.program import Site
from tapelab.trace.computation import Computation, Substitute
from tapelab.trace.facts import OpRecord, Values
from tapelab.trace.values import Value

Arrays = Sequence[Array]
Result = TypeVar("Result")


class StepCopy:
    """Of a loop's first step. Nothing that is done to it reaches the user's program."""

    def __init__(self, loop: TrainingLoop, allowance: Allowance) -> None:
        self.loop, self.allowance, self.network = loop, allowance, loop.first
        self.index, self.parts = loop.first.index, StepParts(loop.first)
        self.checks_passed: list[str] = []  # in words that follow "Checked:"
        self.left_open = ""  # a sentence, if those checks do not show that it learns
        self.has_learned = False  # until it is measured to beat a constant clearly
        self.plots: list[Plot] = []  # of what was measured
        self.results: dict[object, Any] = {}  # see `once`

    @cached_property
    def last(self) -> StepParts:
        return self.parts if self.loop.last is self.network else StepParts(self.loop.last)

    @cached_property
    def terms(self) -> list[Term]:
        return terms_of(self.parts)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return comparisons_of(self.parts)

    @cached_property
    def judged(self) -> list[Value]:
        """The loss, and then the values of its terms that judge an output."""
        terms = [term for term in self.terms if term.outputs]
        return [self.parts.loss, *(x for term in terms for x in term.values)]

    def losses_in(self, arrays: Arrays) -> Array:
        """From arrays for `judged`, each of those terms. If there is none, the whole loss."""
        given = {x.id: array for x, array in zip(self.judged, arrays, strict=True)}
        terms = [term.values for term in self.terms if term.outputs] or [(self.parts.loss,)]
        return np.array([sum(self.share_of(x, given[x.id]) for x in values) for values in terms])

    def share_of(self, value: Value, array: Array) -> float:
        """What it adds to the loss. Its weight in that sum is its gradient."""
        weight = self.network.context.gradients.get(value.id)
        return float(np.sum(array * (1 if weight is None else weight.array), dtype=np.float64))

    @property
    def first_weights(self) -> list[Array]:
        return [x.array for x in self.parts.weights]

    @property
    def last_weights(self) -> list[Array]:
        latest = {x.id: x for x in self.loop.last.context.call.sources}
        return [latest[x.id].array for x in self.parts.weights]

    def function(
        self,
        inputs: Values,
        outputs: Values,
        sources: Values = (),
        substitutes: Mapping[int, Substitute] | None = None,
    ) -> CountedFunction:
        records = self.parts.records
        computation = Computation(
            records, inputs, outputs, sources, self._off_the_tape, substitutes or {}
        )
        return CountedFunction(computation, self.index.replayer, self.allowance)

    def whole(self, substitutes: Mapping[int, Substitute] | None = None) -> CountedFunction:
        """From the weights, the data and the draws to `judged`."""
        parts = self.parts
        inputs = [*parts.weights, *parts.data, *parts.draws]
        return self.function(inputs, self.judged, parts.weights, substitutes)

    @cached_property
    def unchanged(self) -> CountedFunction:
        return self.whole()

    @cached_property
    def batch(self) -> list[Array]:
        return [x.array for x in self.parts.data]

    def losses(
        self, weights: Arrays, batches: Sequence[Arrays], function: CountedFunction | None = None
    ) -> Array:
        """The mean of each term over some batches."""
        function = function or self.unchanged
        results = (function.values([*weights, *batch, *self.draws()]) for batch in batches)
        return np.mean([*map(self.losses_in, results)], axis=0)

    @cached_property
    def _off_the_tape(self) -> set[OpRecord]:
        history = self.network.context.history
        return {r for r in self.parts.records if history.phase(r.time) != "recording"}

    def draws(self, rng: np.random.Generator | None = None) -> list[Array]:
        """As they were recorded. With `rng`, the same numbers in other places, as if drawn anew."""
        recorded = [x.array for x in self.parts.draws]
        return [np.roll(x, rng.integers(x.size)) for x in recorded] if rng else recorded

    def has_a_fixed_goal(self) -> bool:
        """False if the model picks its own data, as a policy does, or has an adversary."""
        makers = [self.parts.trace.made_by[x.id] for x in self.parts.draws]
        if any(self.network.learns(x) for record in makers for x in record.inputs):
            return False
        trace, own = self.parts.trace, {x.id for x in self.parts.weights}
        given = [x.id for x in self.parts.leaves if x.id not in trace.variables]
        # As a target of Q-learning is, which the model itself worked out a moment ago.
        if own & self.parts.flow.ancestors(given, lambda e: e.kind == "op" or "numpy" in e.kind):
            return False
        before = [self.parts.loss.id, *(x.id for x in self.parts.data)]
        reached = self.parts.flow.ancestors(before, lambda edge: edge.kind in ("op", "carried"))
        others = [key for key in reached - own if key in trace.variables]
        moved = (u for k in others if trace.variables[k].trainable for u in self._updates_of(k))
        began, ended = (n.context.call.time for n in (self.network, self.loop.networks[-1]))
        return not any(began < time < ended for time in moved)

    def _updates_of(self, variable: int) -> list[int]:
        return [update.assignment.time for update in self.loop.updates.by_variable[variable]]

    def site_of(self, value: Value) -> Site | None:
        """The line that made the data that a value comes from, or that handed it over."""
        if handed_over := self.index.site(self.loop.history.fit_at):
            return handed_over
        before = self.parts.before([value])
        data = next((x for x in self.parts.data if x.id in before), value)
        origin, users = self.index.origin(data), self.network.users(data)[:1]
        used_at = [site for record in users for site in self.index.names.stack(record).sites]
        if origin is not None and origin not in used_at:
            return origin
        # An array becomes a tensor where it is first used, which may be deep in a helper.
        tape = self.index.site(self.network.context.call.tape.call_stack)
        return next((site for site in used_at if syntax.share_a_scope(site, tape)), origin)


def once(experiment: Callable[[StepCopy], Result]) -> Callable[[StepCopy], Result]:
    """For an experiment that several others need: its result is kept on the copy."""

    @wraps(experiment)
    def kept(copy: StepCopy) -> Result:
        if experiment not in copy.results:
            copy.results[experiment] = experiment(copy)
        result: Result = copy.results[experiment]
        return result

    return kept

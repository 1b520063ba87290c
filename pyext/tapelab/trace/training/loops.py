"""Following the training loops of a run, so that each step's figures reach its History."""

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tapelab.common.arrays import Array
from tapelab.common.frames import CallStack
from tapelab.source.call_stacks import call_stack_key
from tapelab.trace.budget import LARGE
from tapelab.trace.event_log import EventLog, TrainingStep
from tapelab.trace.facts import GradientCall, OpRecord, Values
from tapelab.trace.training.history import History, StepFigures
from tapelab.trace.training.requests import StepRequest
from tapelab.trace.training.sampling import size_of
from tapelab.trace.training.terms import terms_of
from tapelab.trace.values import Summary, Value, distance, norm

_MOST_MODELS = 12  # that one line trains, each with a History of its own
_BATCH_BYTES, _ALL_BATCH_BYTES = 32 * 2**20, 96 * 2**20  # of one History, and of all
_VALIDATION_BATCHES, _VALIDATION_BYTES = 8, 16 * 2**20


@dataclass(eq=False)
class Fit:
    """One call of Keras's `fit`."""

    call_stack: CallStack
    epochs: int = 0  # that it has begun
    has_batch: bool = False  # a step was handed one
    epoch: int = 0
    batches: Counter[History] = field(default_factory=Counter)  # so far in this epoch
    is_validating: bool = False
    validation: list[Sequence[Array]] = field(default_factory=list)
    has_validated: bool = False
    # With each, the epochs of earlier calls, since `fit` in a loop counts from 0 every time.
    histories: dict[History, int] = field(default_factory=dict)


@dataclass(slots=True)
class _Update:
    """What became of one call's sources. It is measured in one go, when the next step comes."""

    point: StepFigures
    before: Values
    after: dict[int, Value] = field(default_factory=dict)

    def measure(self) -> None:
        olds, news, nbytes = [], [], 0
        for x in self.before:
            if x.id in self.after and (old := x.numbers).dtype.kind in "fc":
                new = self.after[x.id].numbers
                if type(old) is Summary or type(new) is Summary or old.shape != new.shape:
                    return
                olds.append(old)
                news.append(new)
                nbytes += old.nbytes
        if olds:
            self.point.update_norm = _joint_distance(olds, news, nbytes)


@dataclass(eq=False)
class _Loop:
    """What it takes to judge the next call of a loop."""

    history: History
    began: int
    is_mixed: bool = False  # its sources are not always the same
    has_terms: bool = True  # until a step's loss turns out not to be a sum
    calls_per_step: int = 1  # of a compiled step
    outcomes: set[object] = field(default_factory=set)
    latest: tuple[GradientCall, TrainingStep, StepFigures] | None = None
    update: _Update | None = None  # of the latest step


@dataclass(eq=False)
class ExaminedStep:
    """A compiled step that is being re-executed, and the calls that it has made."""

    number: int
    calls: list[GradientCall] = field(default_factory=list)
    counts: Counter[History] = field(default_factory=Counter)


class Training:
    def __init__(self, event_log: EventLog, variables: Container[int]) -> None:
        self.batch: Values = ()  # of the Keras step that is running op by op
        self.requests: Sequence[StepRequest] = ()
        self.fits: list[Fit] = []  # under way; a callback may start another
        # An engine that uses the backlog puts its own here.
        self.record_of: Callable[[int], OpRecord | None] = event_log.latest_record_of
        self._event_log, self._variables = event_log, variables
        self._lines: defaultdict[object, dict[object, _Loop]] = defaultdict(dict)
        self._asked_at: CallStack | None = None
        self._line: dict[object, _Loop] = {}  # the loops that ask there
        self._loops: dict[History, _Loop] = {}
        self._examined: ExaminedStep | None = None
        self._awaited: dict[int, _Update] = {}  # the variables that have a gradient to apply

    def finish(self) -> list[History]:
        for loop in self._loops.values():
            if loop.update is not None:
                loop.update.measure()
            loop.latest = loop.update = None
        self._awaited = {}
        return list(self._loops)

    @property
    def histories(self) -> list[History]:
        return list(self._loops)

    @property
    def nbytes(self) -> int:
        validations = {id(batch): batch for h in self._loops for batch in h.validation}
        samples = sum(history.batch_sample.nbytes for history in self._loops)
        return samples + sum(map(size_of, validations.values()))

    # Keras's `fit`

    def epoch_began(self, epoch: int) -> None:
        for fit in self.fits[-1:]:
            fit.epochs, fit.epoch, fit.batches = fit.epochs + 1, epoch, Counter()

    def step_began(self) -> None:
        for fit in self.fits[-1:]:
            fit.has_batch |= not fit.is_validating

    def epoch_ended(self, logs: Mapping[str, Any]) -> None:
        scalars = {name: x for name, x in logs.items() if isinstance(x, (int, float, np.number))}
        for fit in self.fits[-1:]:
            fit.has_validated = bool(fit.validation)
            for history, earlier in fit.histories.items():
                history.add_epoch({k: float(x) for k, x in scalars.items()}, earlier + fit.epoch)
                history.validation = history.validation or fit.validation

    @property
    def wants_validation(self) -> bool:
        if not self.fits or not (fit := self.fits[-1]).is_validating:
            return False
        return not fit.has_validated and len(fit.validation) < _VALIDATION_BATCHES

    def add_validation(self, batch: Sequence[Array]) -> None:
        batches = self.fits[-1].validation
        room = min(_VALIDATION_BYTES, _ALL_BATCH_BYTES - self.nbytes)
        if sum(map(size_of, [*batches, batch])) <= room:
            batches.append([x.copy() for x in batch])

    def new_point(self, history: History, step: int) -> StepFigures:
        """For the step under way, with its place in `fit`."""
        if not self.fits:
            return StepFigures(step)
        fit = self.fits[-1]
        if history not in fit.histories:
            fit.histories[history] = max(0, history.epoch_count - fit.epoch)
            history.fit_at = fit.call_stack
        fit.batches[history] += 1
        return StepFigures(step, fit.histories[history] + fit.epoch, fit.batches[history] - 1)

    def is_requested(self, point: StepFigures, steps: int = 1) -> bool:
        return bool(self.requests) and any(one.is_for(point, steps) for one in self.requests)

    # Gradient calls and updates

    @contextlib.contextmanager
    def examining(self, number: int) -> Iterator[ExaminedStep]:
        """The block re-executes one step of a compiled loop, whose caller sees to its figures."""
        try:
            self._examined = ExaminedStep(number)
            yield self._examined
        finally:
            self._examined = None

    def answered(self, call: GradientCall) -> None:
        loop = self._loop_of(call)
        call.history = loop.history
        if loop.history.without_gradient != set() and not (call.error or call.is_skipped):
            self._note_missing_gradients(loop.history, call)
        if self._examined is None:
            self._add_step(loop, call)
        else:
            self._add_examined(loop, call, self._examined)

    def rate_used(self, variable: int, rate: float | None) -> None:
        if (update := self._awaited.get(variable)) is not None:
            update.point.rate = rate

    def assigned(self, variable: int, after: Value) -> None:
        if (update := self._awaited.pop(variable, None)) is not None:
            update.after[variable] = after

    def _note_missing_gradients(self, history: History, call: GradientCall) -> None:
        pairs = zip(call.sources, call.results, strict=False)
        missing = {x.id for x, g in pairs if g is None and x.id in self._variables}
        before = history.without_gradient
        history.without_gradient = missing if before is None else missing & before

    def _add_examined(self, loop: _Loop, call: GradientCall, step: ExaminedStep) -> None:
        history = loop.history
        call.round = step.number * loop.calls_per_step + step.counts[history]
        step.calls.append(call)
        step.counts[history] += 1
        loop.calls_per_step = max(loop.calls_per_step, step.counts[history])
        history.is_compiled, history.steps = True, max(history.steps, call.round + 1)
        self._event_log.mark_notable(call)

    def _add_step(self, loop: _Loop, call: GradientCall) -> None:
        history = loop.history
        call.round, call.batch = history.steps, self.batch
        point = measured(self.new_point(history, call.round), call)
        if loop.has_terms and len(call.targets) == 1:
            terms = terms_of(call.targets[0], self.record_of)
            point.terms = {f"term {i}": x.array.real.item() for i, x in enumerate(terms, 1)}
            loop.has_terms = bool(terms)
        if self.batch and history.batch_sample.wants(call.round):
            history.batch_sample.add(call.round, [x.array for x in self.batch if x.is_kept])
        stands_out = history.add(point) and not loop.is_mixed
        if stands_out:
            self._keep_latest(loop)
        if _is_a_new_outcome(loop, call, point) or stands_out or self.is_requested(point):
            self._event_log.mark_notable(call)
            history.pin(point)
        if loop.update is not None:
            loop.update.measure()
        loop.latest = call, self._event_log.current, point
        loop.update = self._await(loop.update, _Update(point, call.sources))

    def _await(self, old: _Update | None, new: _Update) -> _Update:
        for source in old.before if old and self._awaited else ():
            self._awaited.pop(source.id, None)
        for source in new.before:
            self._awaited[source.id] = new
        return new

    def _keep_latest(self, loop: _Loop) -> None:
        if loop.latest is not None:
            call, step, point = loop.latest
            self._event_log.mark_notable(call, step)
            loop.history.pin(point)

    def _loop_of(self, call: GradientCall) -> _Loop:
        """A helper that trains now one model and now another makes a loop for each."""
        if call.call_stack is not self._asked_at:  # late in a loop, it may be the very same tuple
            self._asked_at = call.call_stack
            self._line = self._lines[call_stack_key(call.call_stack)]
        loops = self._line
        key = tuple([x.id for x in call.sources if x.id in self._variables])
        if key in loops:
            return loops[key]
        last = next(reversed(loops.values()), None)
        # A line that asks about new variables every time is one loop, of no model.
        is_passing = last and (last.is_mixed or last.history.steps == 1) and not self._examined
        if last and (is_passing or len(loops) >= _MOST_MODELS):
            last.is_mixed = True
            return last
        if last is not None:  # the line's later steps would push that model's last one out
            self._keep_latest(last)
        room = max(0, min(_BATCH_BYTES, _ALL_BATCH_BYTES - self.nbytes))
        loop = loops[key] = _Loop(History(call.call_stack, room), call.time)
        self._loops[loop.history] = loop
        return loop


@np.errstate(all="ignore")
def _joint_distance(olds: list[Array], news: list[Array], nbytes: int) -> float:
    if nbytes < LARGE:  # numpy's calls take longer than the sums
        return norm(np.concatenate(news, None) - np.concatenate(olds, None))
    return math.hypot(*map(distance, olds, news))


def measured(point: StepFigures, call: GradientCall) -> StepFigures:
    """The point, with the figures that a call gives."""
    point.loss = sum(map(_total, call.targets))
    if not call.is_skipped:
        pairs = zip(call.sources, call.results, strict=False)
        sizes = [(x.id, norm(g.numbers)) for x, g in pairs if g is not None]
        point.gradient_norm, point.source_norms = math.hypot(*[n for _, n in sizes]), dict(sizes)
    return point


def _total(target: Value) -> float:
    numbers = target.numbers
    if isinstance(numbers, Summary):
        return numbers.total
    if not numbers.shape:
        return float(numbers.real)
    with np.errstate(all="ignore"):
        return float(numbers.sum().real)


def _is_a_new_outcome(loop: _Loop, call: GradientCall, point: StepFigures) -> bool:
    if call.is_skipped:
        return False
    is_finite = math.isfinite(point.gradient_norm or 0.0)
    outcomes: set[object] = {(None in call.results, is_finite, call.error is None)}
    if None in call.results and call.error is None:
        # A source that is made anew in each round goes by its position.
        pairs = enumerate(zip(call.sources, call.results, strict=True))
        outcomes |= {x.id if x.id < loop.began else -i for i, (x, g) in pairs if g is None}
    is_new = not outcomes <= loop.outcomes
    loop.outcomes |= outcomes
    return is_new

"""Findings: each symptom of a gradient call joined to its cause, said once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.notation import grouped
from tapelab.analysis.trace_index import TraceIndex
from tapelab.common.traits import Trait
from tapelab.rules import tape_misuse
from tapelab.rules.cause import Cause, likewise
from tapelab.rules.custom_gradient import ignoring_upstream, refused_function
from tapelab.rules.finding import Finding
from tapelab.rules.mixed_engines import mixed_engines
from tapelab.rules.paths.none import NoneGradients
from tapelab.rules.paths.partial_gradient import lost_paths
from tapelab.rules.paths.paths_cancel import paths_cancel
from tapelab.rules.paths.wrong_source import symbolic_argument
from tapelab.rules.signal.not_finite import why_not_finite
from tapelab.rules.signal.zero import why_zero
from tapelab.rules.updates.not_trained import (
    frozen_model,
    frozen_sources,
    untracked_variables,
)
from tapelab.trace.numbers import TINY, is_finite, is_zero, largest
from tapelab.trace.values import Value, summarise

# Sources that are looked into, per call and symptom. More would only repeat the causes.
_MOST_SOURCES = 50


@dataclass
class Diagnosis:
    """A cause, the gradients that it spoils, and how."""

    cause: Cause
    context: CallContext | None = None
    symptom: str = ""  # such as "is None"; empty if the cause is a sentence by itself
    sources: list[Value] = field(default_factory=list)

    @property
    def mistake(self) -> tuple[object, ...]:
        """The same for every run of one faulty line."""
        site = self.cause.site
        return self.cause.kind, (site.file, site.line) if site else self.cause.because

    @property
    def finding(self) -> Finding:
        cause, context = self.cause, self.context
        site = cause.site or (
            context and (context.site or context.index.origin(context.call.targets[0]))
        )
        line = site.line if site else None
        return Finding(
            cause.kind,
            cause.severity,
            line,
            self._message(),
            cause.fix,
            site.file.name if site else None,
        )

    def _message(self) -> str:
        because, context = self.cause.because, self.context
        if context is None or not self.symptom:
            return because[0].upper() + because[1:]
        first, *others = [context.names.symbol(source) for source in self.sources]
        subject = f"d {grouped(context.names.joined(context.call.targets))} / d {grouped(first)}"
        since = f" in round {context.call.round + 1}" if context.call.round else ""
        rest = likewise([f"`{name}`" for name in others])
        return f"{subject} {self.symptom}{since}: {because}{rest}"


Family = Callable[[CallContext], Iterator[Diagnosis]]


def families_for(context: CallContext) -> list[Family]:
    """What to look for in a call, in order. A new kind of finding joins this list."""
    call = context.call
    if call.error is not None:
        return [_raised]
    if not context.trace.is_complete_at(call.time):
        return [_asked_wrongly]
    if not _answered(context) or not call.tape.seen_recording:
        return [_asked_wrongly, _none, _not_finite]
    return [_asked_wrongly, _none, _not_finite, _wrong_number, _partial, _zero, _summed]


def _answered(context: CallContext) -> list[tuple[Value, Value]]:
    pairs = zip(context.call.sources, context.call.results, strict=True)
    return [(source, result) for source, result in pairs if result is not None]


def _raised(context: CallContext) -> Iterator[Diagnosis]:
    if cause := tape_misuse.why_it_raised(context):
        yield Diagnosis(cause, context, "", list(context.call.sources))


def _asked_wrongly(context: CallContext) -> Iterator[Diagnosis]:
    if cause := tape_misuse.wrong_output_gradients(context):
        yield Diagnosis(cause, context, "", list(context.call.sources))
    elif cause := untracked_variables(context):
        yield Diagnosis(cause, context)
    elif cause := tape_misuse.no_sources(context):
        yield Diagnosis(frozen_sources(context) or cause, context)


def _wrong_number(context: CallContext) -> Iterator[Diagnosis]:
    for cause in filter(None, (tape_misuse.coupled_examples(context), *ignoring_upstream(context))):
        yield Diagnosis(cause, context, "", [source for source, _ in _answered(context)])


def _partial(context: CallContext) -> Iterator[Diagnosis]:
    for source, cause in lost_paths(context, [source for source, _ in _answered(context)]):
        yield Diagnosis(cause, context, "leaves out one of its paths", [source])


def _summed(context: CallContext) -> Iterator[Diagnosis]:
    if cause := tape_misuse.summed_targets(context):
        yield Diagnosis(cause, context)


def _none(context: CallContext) -> Iterator[Diagnosis]:
    pairs = zip(context.call.sources, context.call.results, strict=True)
    sources, missing = (
        [source for source, result in pairs if result is None],
        NoneGradients(context),
    )
    hidden = context.wants_zeros or context.call.method == "batch_jacobian"
    symptom = "is 0 only because zeros stand in for None" if hidden else "is None"
    other = _other_target(context) if sources else None
    for source in sources[:_MOST_SOURCES]:
        for cause in missing.causes(source):
            is_a_metric = other and _only_counts(context, cause)
            if cause.kind == "branch-not-taken" and hidden:
                cause = replace(cause, severity="note")
            elif is_a_metric and cause.kind == "op-without-gradient":
                fix = f"If {context.target} is only a metric, start with `%%tape --target {other}`."
                cause = replace(cause, severity="note", fix=fix)
            elif is_a_metric:
                cause = replace(cause, severity="note")
            yield Diagnosis(cause, context, symptom, [source])


def _other_target(context: CallContext) -> str | None:
    """Where we chose the target: another number of the cell's, which does have gradients."""
    if context.call.by_code:
        return None
    ends = [
        y
        for record in context.history.records
        for y in record.outputs
        if not context.flow.out_of[y.id]
    ]
    others = [y for y in ends if y.id != context.call.targets[0].id]
    return next(filter(None, (context.names.name(y) for y in others if not y.shape)), None)


def _only_counts(context: CallContext, cause: Cause) -> bool:
    """Whether the target is built as a metric is: of roundings or comparisons, beside a loss."""
    records = [edge.record for edge in cause.path if edge.record]
    compares = any(not record.outputs[0].is_float for record in records)
    if compares or any(edge.way == "stepwise numpy" for edge in cause.path):
        return True
    # What is only added up after its rounding is a count. A loss goes on to bend it.
    after = [record for record in records if cause.cut and record.time > cause.cut.fact.time]
    return cause.kind == "op-without-gradient" and all(
        Trait.TOTALS in record.op for record in after
    )


def _not_finite(context: CallContext) -> Iterator[Diagnosis]:
    pairs = [(source, g) for source, g in _answered(context) if not is_finite(g.numbers)]
    for source, result in pairs[:_MOST_SOURCES]:
        if cause := why_not_finite(context, source):
            summary = summarise(result.numbers)
            verb = "has" if summary.nans + summary.infs < summary.size else "is"
            what = "NaN" if summary.nans else "inf"
            yield Diagnosis(cause, context, f"{verb} {what}", [source])


def _zero(context: CallContext) -> Iterator[Diagnosis]:
    pairs = [(source, g) for source, g in _answered(context) if g.size and is_finite(g.numbers)]
    tiny = [(source, result) for source, result in pairs if largest(result.numbers) < TINY]
    for source, result in tiny[:_MOST_SOURCES]:
        if cause := paths_cancel(context, source) or why_zero(context, source, result):
            # A loop that began with a gradient may simply have arrived.
            cause = replace(cause, severity="note") if context.call.round else cause
            yield Diagnosis(
                cause, context, "is 0" if is_zero(result.numbers) else "is almost 0", [source]
            )


def diagnose_run(index: TraceIndex) -> Iterator[Diagnosis]:
    """What went wrong outside any gradient call."""
    for cause in (
        *mixed_engines(index),
        *tape_misuse.entered_twice(index),
        *tape_misuse.target_is_no_tensor(index),
        *refused_function(index),
        *symbolic_argument(index),
        *frozen_model(index),
    ):
        yield Diagnosis(cause)


def merged(diagnoses: list[Diagnosis]) -> list[Diagnosis]:
    """One per mistake, however often it ran: errors first, then problems, then notes."""
    by_mistake: dict[tuple[object, ...], Diagnosis] = {}
    for one in diagnoses:
        first = by_mistake.setdefault(one.mistake, replace(one, sources=[]))
        if first.cause.severity == "note" and one.cause.severity == "problem":
            first = by_mistake[one.mistake] = replace(one, sources=[])
        if one.context is first.context:
            known = {source.id for source in first.sources}
            first.sources += [source for source in one.sources if source.id not in known]
    return sorted(by_mistake.values(), key=_importance)


def _importance(diagnosis: Diagnosis) -> tuple[bool, bool, bool]:
    raised = diagnosis.context is None or diagnosis.context.call.error is not None
    return diagnosis.cause.severity == "note", not raised, diagnosis.cause.kind == "summed-targets"

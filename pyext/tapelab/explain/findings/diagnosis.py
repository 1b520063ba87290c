"""Findings: each symptom of a gradient call joined to its cause, said once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from tapelab.explain.case import Case
from tapelab.explain.findings import tape_misuse
from tapelab.explain.findings.cause import Cause, Severity, likewise
from tapelab.explain.findings.custom_gradient import ignoring_upstream, refused_function
from tapelab.explain.findings.mixed_engines import mixed_engines
from tapelab.explain.findings.paths.none import NoneGradients
from tapelab.explain.findings.paths.partial_gradient import lost_paths
from tapelab.explain.findings.paths.paths_cancel import paths_cancel
from tapelab.explain.findings.paths.wrong_source import symbolic_argument
from tapelab.explain.findings.signal.not_finite import why_not_finite
from tapelab.explain.findings.signal.zero import why_zero
from tapelab.explain.findings.updates.not_trained import (
    frozen_model,
    frozen_sources,
    untracked_variables,
)
from tapelab.explain.notation import grouped
from tapelab.explain.study import Study
from tapelab.trace.numbers import TINY, is_finite, is_zero, largest
from tapelab.trace.values import Value, summarise
from tapelab.vocabulary import Trait

# Sources that are looked into, per call and symptom. More would only repeat the causes.
_MOST_SOURCES = 50


@dataclass(frozen=True)
class Finding:
    """Something to know about a gradient: what happened, on which line, and how to mend it."""

    kind: str
    severity: Severity
    line: int | None
    message: str
    fix: str


@dataclass
class Diagnosis:
    """A cause, the gradients that it spoils, and how."""

    cause: Cause
    case: Case | None = None
    symptom: str = ""  # such as "is None"; empty if the cause is a sentence by itself
    sources: list[Value] = field(default_factory=list)

    @property
    def mistake(self) -> tuple[object, ...]:
        """The same for every run of one faulty line."""
        site = self.cause.site
        return self.cause.kind, (site.file, site.line) if site else self.cause.because

    @property
    def finding(self) -> Finding:
        cause, case = self.cause, self.case
        site = cause.site or (case and (case.site or case.study.origin(case.query.targets[0])))
        line = site.line if site else None
        return Finding(cause.kind, cause.severity, line, self._message(), cause.fix)

    def _message(self) -> str:
        because, case = self.cause.because, self.case
        if case is None or not self.symptom:
            return because[0].upper() + because[1:]
        first, *others = [case.names.symbol(source) for source in self.sources]
        subject = f"d {grouped(case.names.joined(case.query.targets))} / d {grouped(first)}"
        since = f" in round {case.query.round + 1}" if case.query.round else ""
        rest = likewise([f"`{name}`" for name in others])
        return f"{subject} {self.symptom}{since}: {because}{rest}"


Family = Callable[[Case], Iterator[Diagnosis]]


def families_for(case: Case) -> list[Family]:
    """What to look for in a call, in order. A new kind of finding joins this list."""
    query = case.query
    if query.error is not None:
        return [_raised]
    if not case.trace.is_complete_at(query.time):
        return [_asked_wrongly]
    if not _answered(case) or not query.tape.seen_recording:
        return [_asked_wrongly, _none, _not_finite]
    return [_asked_wrongly, _none, _not_finite, _wrong_number, _partial, _zero, _summed]


def _answered(case: Case) -> list[tuple[Value, Value]]:
    pairs = zip(case.query.sources, case.query.results, strict=True)
    return [(source, result) for source, result in pairs if result is not None]


def _raised(case: Case) -> Iterator[Diagnosis]:
    if cause := tape_misuse.why_it_raised(case):
        yield Diagnosis(cause, case, "", list(case.query.sources))


def _asked_wrongly(case: Case) -> Iterator[Diagnosis]:
    if cause := tape_misuse.wrong_output_gradients(case):
        yield Diagnosis(cause, case, "", list(case.query.sources))
    elif cause := untracked_variables(case):
        yield Diagnosis(cause, case)
    elif cause := tape_misuse.no_sources(case):
        yield Diagnosis(frozen_sources(case) or cause, case)


def _wrong_number(case: Case) -> Iterator[Diagnosis]:
    for cause in filter(None, (tape_misuse.coupled_examples(case), *ignoring_upstream(case))):
        yield Diagnosis(cause, case, "", [source for source, _ in _answered(case)])


def _partial(case: Case) -> Iterator[Diagnosis]:
    for source, cause in lost_paths(case, [source for source, _ in _answered(case)]):
        yield Diagnosis(cause, case, "leaves out one of its paths", [source])


def _summed(case: Case) -> Iterator[Diagnosis]:
    if cause := tape_misuse.summed_targets(case):
        yield Diagnosis(cause, case)


def _none(case: Case) -> Iterator[Diagnosis]:
    pairs = zip(case.query.sources, case.query.results, strict=True)
    sources, missing = [source for source, result in pairs if result is None], NoneGradients(case)
    hidden = case.wants_zeros or case.query.method == "batch_jacobian"
    symptom = "is 0 only because zeros stand in for None" if hidden else "is None"
    other = _other_target(case) if sources else None
    for source in sources[:_MOST_SOURCES]:
        for cause in missing.causes(source):
            is_a_metric = other and _only_counts(case, cause)
            if cause.kind == "branch-not-taken" and hidden:
                cause = replace(cause, severity="note")
            elif is_a_metric and cause.kind == "op-without-gradient":
                fix = f"If {case.target} is only a metric, start with `%%tape --target {other}`."
                cause = replace(cause, severity="note", fix=fix)
            elif is_a_metric:
                cause = replace(cause, severity="note")
            yield Diagnosis(cause, case, symptom, [source])


def _other_target(case: Case) -> str | None:
    """Where we chose the target: another number of the cell's, which does have gradients."""
    if case.query.by_code:
        return None
    ends = [y for step in case.history.steps for y in step.outputs if not case.flow.out_of[y.id]]
    others = [y for y in ends if y.id != case.query.targets[0].id]
    return next(filter(None, (case.names.name(y) for y in others if not y.shape)), None)


def _only_counts(case: Case, cause: Cause) -> bool:
    """Whether the target is built as a metric is: of roundings or comparisons, beside a loss."""
    steps = [edge.step for edge in cause.path if edge.step]
    compares = any(not step.outputs[0].is_float for step in steps)
    if compares or any(edge.way == "stepwise numpy" for edge in cause.path):
        return True
    # What is only added up after its rounding is a count. A loss goes on to bend it.
    after = [step for step in steps if cause.cut and step.time > cause.cut.fact.time]
    return cause.kind == "op-without-gradient" and all(Trait.TOTALS in step.op for step in after)


def _not_finite(case: Case) -> Iterator[Diagnosis]:
    pairs = [(source, g) for source, g in _answered(case) if not is_finite(g.numbers)]
    for source, result in pairs[:_MOST_SOURCES]:
        if cause := why_not_finite(case, source):
            summary = summarise(result.numbers)
            verb = "has" if summary.nans + summary.infs < summary.size else "is"
            what = "NaN" if summary.nans else "inf"
            yield Diagnosis(cause, case, f"{verb} {what}", [source])


def _zero(case: Case) -> Iterator[Diagnosis]:
    pairs = [(source, g) for source, g in _answered(case) if g.size and is_finite(g.numbers)]
    tiny = [(source, result) for source, result in pairs if largest(result.numbers) < TINY]
    for source, result in tiny[:_MOST_SOURCES]:
        if cause := paths_cancel(case, source) or why_zero(case, source, result):
            # A loop that began with a gradient may simply have arrived.
            cause = replace(cause, severity="note") if case.query.round else cause
            yield Diagnosis(
                cause, case, "is 0" if is_zero(result.numbers) else "is almost 0", [source]
            )


def diagnose_run(study: Study) -> Iterator[Diagnosis]:
    """What went wrong outside any gradient call."""
    for cause in (
        *mixed_engines(study),
        *tape_misuse.entered_twice(study),
        *tape_misuse.target_is_no_tensor(study),
        *refused_function(study),
        *symbolic_argument(study),
        *frozen_model(study),
    ):
        yield Diagnosis(cause)


def merged(diagnoses: list[Diagnosis]) -> list[Diagnosis]:
    """One per mistake, however often it ran: errors first, then problems, then notes."""
    by_mistake: dict[tuple[object, ...], Diagnosis] = {}
    for one in diagnoses:
        first = by_mistake.setdefault(one.mistake, replace(one, sources=[]))
        if first.cause.severity == "note" and one.cause.severity == "problem":
            first = by_mistake[one.mistake] = replace(one, sources=[])
        if one.case is first.case:
            known = {source.id for source in first.sources}
            first.sources += [source for source in one.sources if source.id not in known]
    return sorted(by_mistake.values(), key=_importance)


def _importance(diagnosis: Diagnosis) -> tuple[bool, bool, bool]:
    raised = diagnosis.case is None or diagnosis.case.query.error is not None
    return diagnosis.cause.severity == "note", not raised, diagnosis.cause.kind == "summed-targets"

"""Findings: each symptom of a gradient call joined to its cause, said once."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from tapelab.engine.tensor import Tensor
from tapelab.explain.case import Case, Cause, Severity, Study
from tapelab.explain.findings import tape_misuse
from tapelab.explain.findings.custom_gradient import ignoring_upstream, refused_function
from tapelab.explain.findings.none import NoneGradients
from tapelab.explain.findings.not_finite import is_finite, why_not_finite
from tapelab.explain.findings.partial_gradient import lost_paths
from tapelab.explain.findings.zero import TINY, why_zero
from tapelab.explain.names import grouped
from tapelab.trace.numbers import largest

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
    sources: list[Tensor] = field(default_factory=list)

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
        more = f" and {len(others) - 3} more" if len(others) > 3 else ""
        listed = ", ".join(f"`{name}`" for name in others[:3])
        likewise = f" The same goes for {listed}{more}." if others else ""
        return f"{subject} {self.symptom}{since}: {because}{likewise}"


def diagnose(case: Case) -> Iterator[Diagnosis]:
    query = case.query
    if query.error is not None:
        if cause := tape_misuse.why_it_raised(case):
            yield Diagnosis(cause, case, "", list(query.sources))
        return
    if cause := tape_misuse.wrong_output_gradients(case) or tape_misuse.no_sources(case):
        yield Diagnosis(cause, case, "", list(query.sources))
    if not case.trace.is_complete_at(query.time):
        return
    pairs = list(zip(query.sources, query.results, strict=True))
    answered = [(source, result) for source, result in pairs if result is not None]
    yield from _none(case, [source for source, result in pairs if result is None])
    yield from _not_finite(case, [pair for pair in answered if not is_finite(pair[1])])
    if not answered or not query.tape.seen_recording:
        return
    for cause in filter(None, (tape_misuse.coupled_examples(case), *ignoring_upstream(case))):
        yield Diagnosis(cause, case, "", [source for source, _ in answered])
    for source, cause in lost_paths(case, [source for source, _ in answered]):
        yield Diagnosis(cause, case, "leaves out one of its paths", [source])
    yield from _zero(case, [(s, g) for s, g in answered if is_finite(g) and g._value.size])
    if cause := tape_misuse.summed_targets(case):
        yield Diagnosis(cause, case)


def _none(case: Case, sources: list[Tensor]) -> Iterator[Diagnosis]:
    missing = NoneGradients(case)
    hidden = case.wants_zeros or case.query.method == "batch_jacobian"
    symptom = "is 0 only because zeros stand in for None" if hidden else "is None"
    other = _other_target(case) if sources else None
    for source in sources[:_MOST_SOURCES]:
        for cause in missing.causes(source):
            if cause.kind == "branch-not-taken" and hidden:
                cause = replace(cause, severity="note")
            elif other and cause.kind == "op-without-gradient":
                fix = f"If {case.target} is only a metric, start with `%%tape --target {other}`."
                cause = replace(cause, severity="note", fix=fix)
            elif other:
                cause = replace(cause, severity="note")
            yield Diagnosis(cause, case, symptom, [source])


def _other_target(case: Case) -> str | None:
    """Where we chose the target: another number of the cell's, which does have gradients."""
    if case.query.place:
        return None
    ends = [y for step in case.history.steps for y in step.outputs if not case.flow.out_of[y._id]]
    others = [y for y in ends if y._id != case.query.targets[0]._id]
    return next(filter(None, (case.names.name(y) for y in others if not y._value.shape)), None)


def _not_finite(case: Case, pairs: list[tuple[Tensor, Tensor]]) -> Iterator[Diagnosis]:
    for source, result in pairs[:_MOST_SOURCES]:
        if cause := why_not_finite(case, source):
            verb = "has" if np.isfinite(result._value).any() else "is"
            what = "NaN" if np.isnan(result._value).any() else "inf"
            yield Diagnosis(cause, case, f"{verb} {what}", [source])


def _zero(case: Case, pairs: list[tuple[Tensor, Tensor]]) -> Iterator[Diagnosis]:
    tiny = [(source, result) for source, result in pairs if largest(result._value) < TINY]
    for source, result in tiny[:_MOST_SOURCES]:
        if cause := why_zero(case, source, result):
            # A loop that began with a gradient may simply have arrived.
            cause = replace(cause, severity="note") if case.query.round else cause
            yield Diagnosis(
                cause, case, "is almost 0" if np.any(result._value) else "is 0", [source]
            )


def diagnose_run(study: Study) -> Iterator[Diagnosis]:
    """What went wrong outside any gradient call."""
    for cause in (
        *tape_misuse.entered_twice(study),
        *tape_misuse.target_is_no_tensor(study),
        *refused_function(study),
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
            known = {source._id for source in first.sources}
            first.sources += [source for source in one.sources if source._id not in known]
    return sorted(by_mistake.values(), key=_importance)


def _importance(diagnosis: Diagnosis) -> tuple[bool, bool, bool]:
    raised = diagnosis.case is None or diagnosis.case.query.error is not None
    return diagnosis.cause.severity == "note", not raised, diagnosis.cause.kind == "summed-targets"

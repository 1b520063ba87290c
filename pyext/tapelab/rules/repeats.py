"""Findings that would only say again what another says, or that a later round has overtaken."""

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.flow import Edge
from tapelab.rules.cause import Cause
from tapelab.rules.diagnosis import Diagnosis
from tapelab.rules.paths.cut_path import is_plain_read
from tapelab.trace.facts import GradientCall
from tapelab.trace.numbers import is_finite, is_zero

_NAN = {"singular-point", "overflow", "where-nan", "not-finite-input"}
# Symptoms in the numbers, which a slip in the loss or the update may well have caused.
_SYMPTOMS = {*_NAN, "flat-region"}
_FLATTENING = {"vanishing-gradient", "dead-layer", "softmax-axis"}


def joined(found: list[Diagnosis], training: list[Diagnosis]) -> list[Diagnosis]:
    """Both lists as one: each slip said once, and before its symptoms."""
    causes = [d for d in training if not any(_says_the_same(d, other) for other in found)]
    found = [d for d in found if not any(_explains(t.cause, d.cause) for t in causes)]
    first = next((i for i, d in enumerate(found) if d.cause.kind in _SYMPTOMS), len(found))
    return found[:first] + causes + found[first:]


def _says_the_same(diagnosis: Diagnosis, other: Diagnosis) -> bool:
    """Where no gradient at all gets through, `flat-region` may have said so already."""
    cause, flat = diagnosis.cause, other.cause
    if cause.kind not in _FLATTENING or flat.kind != "flat-region":
        return False
    if flat.severity == "note":
        return cause.severity == "note" and diagnosis.context is other.context
    return cause.culprit == flat.culprit and str(cause.site) == str(flat.site)


def _explains(cause: Cause, symptom: Cause) -> bool:
    if symptom.kind == "flat-region" and cause.kind in _FLATTENING:
        return symptom.severity == "note" or symptom.culprit == cause.culprit
    return symptom.kind in _NAN and cause.kind == "masked-row"


def without_consequences(diagnoses: list[Diagnosis]) -> list[Diagnosis]:
    # One for each mistake in each call is enough, however many sources it spoils.
    symptoms = {(d.context, d.mistake): d for d in diagnoses if d.cause.kind in _SYMPTOMS}
    nans = [d for d in symptoms.values() if d.cause.kind in _NAN]
    repeats = {key for key, d in symptoms.items() if any(_follows_from(d, nan) for nan in nans)}
    return [d for d in diagnoses if (d.context, d.mistake) not in repeats and not _is_passing(d)]


def _follows_from(later: Diagnosis, nan: Diagnosis) -> bool:
    """Whether it comes of a NaN that another finding explains."""
    context, earlier, key = later.context, nan.context, later.cause.culprit
    if context is None or earlier is None or key is None or later.mistake == nan.mistake:
        return False
    if context is earlier:  # a `where` that only passes on what was born before it
        is_passed_on = later.cause.kind == "where-nan" and nan.cause.kind != "where-nan"
        return is_passed_on and nan.cause.culprit in _spoilt_lineage(context, key)
    call, record = earlier.call, context.trace.made_by.get(key)
    if call.time > context.call.time:
        return False
    has_bad_weights = not all(is_finite(source.numbers) for source in context.call.sources)
    is_a_spoilt_weight = later.cause.kind == "not-finite-input" and (
        has_bad_weights or key in context.trace.variables
    )
    is_in_its_backward_pass = record is not None and record.during is call
    spoilt = {x.id for x in (*call.sources, *filter(None, call.results))}
    return (
        is_a_spoilt_weight
        or is_in_its_backward_pass
        or bool(spoilt & _spoilt_lineage(context, key))
    )


def _spoilt_lineage(context: CallContext, key: int) -> set[int]:
    """A value, and those that its NaN or inf came from."""

    def is_spoilt(edge: Edge) -> bool:
        # The trace knows a variable by its first value, and each read by its own.
        value = context.trace.tensors.get(edge.child if is_plain_read(edge) else edge.parent)
        return value is not None and not is_finite(value.numbers)

    return context.flow.ancestors([key], is_spoilt)


def _is_passing(diagnosis: Diagnosis) -> bool:
    """A true zero, as behind a layer that starts at zero, in a source that learns a step later."""
    context, cause = diagnosis.context, diagnosis.cause
    if context is None or (cause.kind, cause.severity) != ("flat-region", "note"):
        return False
    stack_of, sources = context.trace.program.stack, {source.id for source in diagnosis.sources}
    later = [call for call in context.trace.all(GradientCall) if call.round > context.call.round]
    return any(
        source.id in sources and gradient and not is_zero(gradient.numbers)
        for call in later
        if stack_of(call.call_stack) is stack_of(context.call.call_stack)
        for source, gradient in zip(call.sources, call.results, strict=False)
    )

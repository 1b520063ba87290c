"""Why a value's gradient is None, in a sentence."""

from dataclasses import replace

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.symptoms.cuts import Cut
from tapelab.analysis.symptoms.none_gradients import none_gradients
from tapelab.analysis.symptoms.symptom import Symptom
from tapelab.analysis.symptoms.unwatched import Unwatched
from tapelab.analysis.wording import at
from tapelab.trace.facts import Values
from tapelab.trace.values import Value

_AT_A_CUT = {
    "numpy": "goes through numpy or Python on {line}, where no tape can follow",
    "assign": "goes through an assignment on {line}, which carries no gradient",
    "copied": "goes through a copy on {line}, which starts a new graph",
    "stop_gradient": "goes through `stop_gradient` on {line}",
    "no gradient": "goes through an operation on {line} that has no gradient for it",
    "custom gradient": "goes through a custom gradient on {line} that returns None for it",
    "inner gradient": "goes through a gradient on {line} that this tape did not record",
    "another thread": "was computed in another thread on {line}, where the tape does not record",
    "paused": "was computed on {line}, while the tape was not recording",
    "reset": "was recorded on {line}, and the tape was reset after that",
    "before the tape": "was computed on {line}, before the tape began to record",
    "after the tape": "was computed on {line}, after the tape had stopped recording",
}


def why_none(context: CallContext, values: Values) -> dict[int, str]:
    """By id. They need not be among the call's sources."""
    if not values:
        return {}
    call = replace(context.call, sources=values, results=[None] * len(values))
    reasons = {x.id: f"The tape holds no path from it to {context.target}." for x in values}
    for symptom in reversed([*none_gradients(CallContext(context.index, call))]):
        reasons |= {x.id: _reason(symptom, x) for x in symptom.sources}
    return reasons


def _reason(symptom: Symptom, value: Value) -> str:
    context = symptom.context
    name = context.index.called(value.id)
    if not value.is_float:
        return f"The dtype of {name} is {value.dtype.name}, and only floats have gradients."
    if isinstance(symptom, Unwatched):
        return f"The tape was not watching {name} when it was used."
    if isinstance(symptom, Cut):
        cut = _AT_A_CUT[symptom.reason].format(line=at(symptom.site))
        return f"The path from {name} to {context.target} {cut}."
    return f"The target was not computed from {name} at all."

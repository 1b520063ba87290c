"""Questions on a tape's behaviour: which sources get None, and whether it answers twice."""

from dataclasses import dataclass

from tapelab.analysis.call_context import CallContext
from tapelab.practice.nones import why_none
from tapelab.trace.values import Value

_MOST_SOURCES = 12


@dataclass(frozen=True)
class SourceAnswer:
    source: Value
    is_none: bool
    reason: str


@dataclass(frozen=True)
class SecondCall:
    prompt: str
    works: bool
    reason: str


def nones(context: CallContext) -> list[SourceAnswer]:
    """Of many sources, some of each sort. None where there is nothing to decide."""
    call = context.call
    if call.error is not None:
        return []
    results = {x.id: (x, g) for x, g in zip(call.sources, call.results, strict=True)}
    without = [x for x, gradient in results.values() if gradient is None]
    others = [x for x, gradient in results.values() if gradient is not None]
    if not call.by_code and not without:
        return []
    without = without[: max(_MOST_SOURCES // 2, _MOST_SOURCES - len(others))]
    shown, reasons = {*without, *others[: _MOST_SOURCES - len(without)]}, why_none(context, without)
    return [_answer(context, x, reasons.get(x.id)) for x, _ in results.values() if x in shown]


def _answer(context: CallContext, source: Value, why: str | None) -> SourceAnswer:
    if why is not None and context.hides_none:
        return SourceAnswer(source, False, f"{why} But this call gives zeros in place of None.")
    if why is not None:
        return SourceAnswer(source, True, why)
    name = context.index.called(source.id)
    if any(target.id == source.id for target in context.call.targets):
        return SourceAnswer(source, False, f"The tape follows {name}, which is itself a target.")
    return SourceAnswer(source, False, f"The tape recorded a path from {name} to {context.target}.")


def second_call(context: CallContext) -> SecondCall | None:
    """Only where the user chose what kind of tape it is."""
    call, tape = context.call, f"`{context.tape}`"
    is_theirs = (call.by_code and not context.is_keras_own) or call.tape.persistent
    if not is_theirs or call.method == "gradients":
        return None
    code = f"`{context.names.question(call)}`"
    used_up = (
        f"{tape} is not persistent, so it lets go of what it recorded when it is first asked. "
        "A second call raises a RuntimeError."
    )
    if call.found_it_used_up:
        return SecondCall(f"{tape} has been asked before. Will {code} work?", False, used_up)
    if call.error is not None:
        return None
    kept = f"{tape} is persistent, so it keeps what it recorded, and answers any number of calls."
    prompt = f"Suppose that {code} is called a second time. Will that work?"
    return SecondCall(prompt, call.tape.persistent, kept if call.tape.persistent else used_up)

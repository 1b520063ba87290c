"""Handing each part of a run to the rules that examine it."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from tapelab.analysis.attempts import Attempts
from tapelab.analysis.call_context import CallContext
from tapelab.analysis.symptoms.none_gradients import none_gradients
from tapelab.analysis.symptoms.not_finite import not_finite_gradients
from tapelab.analysis.symptoms.partial_gradients import partial_gradients
from tapelab.analysis.symptoms.symptom import Symptom
from tapelab.analysis.symptoms.zero_gradients import zero_gradients
from tapelab.analysis.training.training_loop import TrainingLoop
from tapelab.experiments.step.step_copy import StepCopy
from tapelab.experiments.training.poor_run import PoorRun, Unexplained
from tapelab.rules.finding import Finding
from tapelab.rules.registry import all_rules
from tapelab.trace.unseen import Unseen

MOST_SYMPTOMS = 1_000  # of one sort, in one call


def symptoms_of(context: CallContext, attempts: Attempts) -> list[Symptom]:
    if context.call.error is not None or not context.trace.is_complete_at(context.call.time):
        return []
    searches = {"None": none_gradients, "NaN": not_finite_gradients}
    if context.was_seen_whole:
        searches |= {"partial": partial_gradients, "zero": zero_gradients}
    symptoms: list[Symptom] = []
    for sort, search in searches.items():
        with attempts.of(f"the search for {sort} gradients"):
            found = search(context)
            symptoms += islice(found, MOST_SYMPTOMS)
            if next(found, None):
                what = f"Some {sort} gradients were not explained."
                reason = f"One call has more than {MOST_SYMPTOMS:,} of them."
                attempts.leave_out(Unseen(what, reason, "Ask for fewer sources at a time."))
    return symptoms


@np.errstate(all="ignore")  # rules compute with whatever numbers the run had
def run_rules(subjects: Collection[object], attempts: Attempts) -> list[Finding]:
    findings: list[Finding] = []
    for subject in subjects:
        for rule in (one for one in all_rules() if isinstance(subject, one.subject)):
            with attempts.of(f"the rule `{rule.kind}`"):
                findings += _about(subject, rule.kind, rule.check(subject))
    return findings


def _about(subject: object, kind: str, findings: Iterator[Finding]) -> Iterator[Finding]:
    """Add what a rule need not say: its kind, and the call and the symptom that it examined."""
    for finding in findings:
        evidence, severity = finding.evidence, finding.severity
        match subject:
            case Symptom(context, sources):
                evidence = replace(evidence, context=context, sources=sources, symptom=subject)
                severity = "note" if subject.may_be_meant else severity
            case TrainingLoop():
                evidence = replace(evidence, context=subject.first.context)
            case StepCopy(loop=loop) | PoorRun(copy=StepCopy(loop=loop)):
                evidence = replace(evidence, context=loop.first.context)
            case Unexplained(run):
                evidence = replace(evidence, context=run.copy.network.context)
            case CallContext():
                evidence = replace(evidence, context=subject)
        if isinstance(subject, StepCopy | PoorRun | Unexplained):
            evidence = replace(evidence, step=evidence.step or 0)
        yield replace(finding, kind=kind, severity=severity, evidence=evidence)

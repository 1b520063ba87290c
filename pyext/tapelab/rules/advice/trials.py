"""The sentences of a finding whose cause was tried on a copy of the model."""

from tapelab.experiments.training.poor_run import PoorRun
from tapelab.experiments.training.trials import Trial
from tapelab.rules.finding import Finding
from tapelab.source.edits import Rewrite
from tapelab.source.program import Site
from tapelab.trace.numbers import figure


def from_a_trial(
    run: PoorRun,
    trial: Trial,
    site: Site | None,
    cause: str,
    fix: str,
    *,
    is_note: bool = False,
    culprit: int | None = None,
    edit: Rewrite | None = None,
) -> Finding:
    message = f"{cause} {symptom(run)} {_outcome(run, trial)}"
    if run.copy.loop.history.first_not_finite is not None:
        fix += " Then build the model again, since its weights are no longer numbers."
    is_note = is_note or (run.is_mild and not run.has_diverged)
    return Finding.at(site, message, fix, edit, is_note=is_note, culprit=culprit, trial=trial)


def without_a_trial(run: PoorRun, site: Site | None, cause: str, fix: str) -> Finding:
    """For a model that is too large to train a copy of."""
    return Finding.at(site, f"{cause} {symptom(run)}", f"{fix} There was no time to try that.")


def symptom(run: PoorRun) -> str:
    history, start, end = run.copy.loop.history, *run.copy.loop.losses
    if history.first_not_finite is not None:
        place = history.place(history.first_not_finite)
        return f"The loss starts at {figure(start)}, and by {place} the run is not finite."
    if run.has_diverged:
        return f"In {run.steps:,} steps the loss goes from {figure(start)} to {figure(end)}."
    has_a_penalty = not all(term.outputs for term in run.copy.terms)
    return (
        f"After {run.steps:,} steps the loss{' without its penalty' * has_a_penalty} is "
        f"{figure(run.at_the_end.sum())} on a sample of the data, where a constant prediction gets "
        f"{figure(run.bounds.constant.sum())}."
    )


def _outcome(run: PoorRun, trial: Trial) -> str:
    copy = f"Trained for {trial.steps} steps {trial.change.words}, a copy of the model"
    if trial.has_other_targets:
        return f"{copy} has {max(trial.error_left, 0.01):.0%} of a constant prediction's error."
    return f"{copy} gets {figure(trial.loss)}."

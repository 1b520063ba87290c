"""The steps are so long that the loss grows, or that the model collapses.

It is reported if a copy of the model does far better with a lower rate. If the model is too large
to try that, it is reported if the first step doubles the loss and the run learns nothing. Dead
units, an overflow or a NaN that follow from the rate are not reported beside it. A rate that rises
throughout the run, as in a range test, gets only a note.

Faulty:
    x = tf.random.normal([64, 3], seed=0)
    y, w = x @ tf.ones([3, 1]), tf.Variable(tf.zeros([3, 1]))
    for _ in range(30):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((x @ w - y) ** 2)
        w.assign_sub(1.5 * tape.gradient(loss, w))  # <-

Sound:
    x = tf.random.normal([64, 3], seed=0)
    y, w = x @ tf.ones([3, 1]), tf.Variable(tf.zeros([3, 1]))
    for _ in range(30):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((x @ w - y) ** 2)
        w.assign_sub(0.15 * tape.gradient(loss, w))
"""

from collections.abc import Iterator

from tapelab.analysis.step.parts import is_alike_in_every_row
from tapelab.experiments.step.line_search import LineSearch
from tapelab.experiments.training.poor_run import is_far_better
from tapelab.rules import Change, Finding, PoorRun, Site, Trial, at, rule
from tapelab.rules.advice.fixes.rates import other_rates
from tapelab.rules.advice.trials import from_a_trial, without_a_trial
from tapelab.trace.numbers import figure, number

_FAR_BELOW = 100  # if a step this many times longer would be better still, the rate is not too high


@rule("learning-rate-too-high")
def check(run: PoorRun) -> Iterator[Finding]:
    is_finite = run.copy.loop.history.first_not_finite is None
    if not (is_finite or run.has_diverged):
        return  # a NaN that came out of nowhere: any other rate might have missed it by luck
    search, history = run.line_search, run.copy.loop.history
    if search and search.best >= _FAR_BELOW and history.spike is None and not run.has_diverged:
        return
    if not run.can_afford_trials and search and _overshoots(run, search):
        site, cause, _ = _cause(run)
        rate = run.rule.rate * search.best
        finding = without_a_trial(run, site, cause, _fix(rate)).offering(other_rates(run, rate))
        yield finding.beginning_at(_turning_point(run))
    elif (trial := _lower_rate_that_helps(run)) is not None:
        site, cause, is_a_range_test = _cause(run)
        fix = _fix(trial.change.rate or 0)
        finding = from_a_trial(run, trial, site, cause, fix, is_note=is_a_range_test)
        finding = finding.offering(other_rates(run, trial.change.rate or 0))
        yield finding.beginning_at(_turning_point(run))
    else:
        run.copy.checks_passed.append("a lower rate would not help")


def _cause(run: PoorRun) -> tuple[Site | None, str, bool]:
    """Its line, its sentences, and whether the rate rises to the very end."""
    rates = [rate for _, rate in run.rule.rates]
    has_risen = _has_risen(run)
    site = (has_risen and run.rule.rate_set_at) or run.rule.site
    rate = f"{'rises to' if has_risen else 'is'} {number(max(rates), 2)}"
    cause = f"the learning rate on {at(site)} {rate}, which is too high.{_one_step(run)}"
    return site, cause, has_risen and rates == sorted(rates) and rates[-1] > rates[-len(rates) // 3]


def _has_risen(run: PoorRun) -> bool:
    rates = [rate for _, rate in run.rule.rates]
    return max(rates) > 10 * rates[0]


def _turning_point(run: PoorRun) -> int:
    """A rate that rises is too high from the step after which the loss gets no lower."""
    points = run.copy.loop.history.points
    losses = [(p.loss, p.step) for p in points if p.loss is not None and p.is_finite]
    return min(losses)[1] if losses and _has_risen(run) else 0


def _fix(rate: float) -> str:
    return f"Lower the learning rate to about {number(rate, 2)}."


def _overshoots(run: PoorRun, search: LineSearch) -> bool:
    """Sound runs often overshoot at first, but then they learn."""
    has_failed = run.has_diverged or (run.is_long and run.error_left > 0.9)
    return (
        has_failed and search.best < 1 and not search.after[1] < search.before + abs(search.before)
    )


def _lower_rate_that_helps(run: PoorRun) -> Trial | None:
    longest = run.line_search.best if run.line_search else 1
    first = min(0.1, longest)
    for rate in (run.rule.rate * first, run.rule.rate * first / 10):
        trial = run.trial(Change(f"with a rate of {number(rate, 2)}", rate=rate))
        if _helps(run, trial):
            return trial
        is_on_its_way = trial.error_left_at_the_end < trial.error_left_half_way - 0.02
        if is_on_its_way or longest > 1:  # a still lower rate would only be slower
            break
    return None


def _helps(run: PoorRun, trial: Trial) -> bool:
    if run.has_diverged or _has_collapsed(
        run
    ):  # to stay sane is enough, even with nothing to learn
        return trial.error_left_at_the_end <= max(1.2, run.bounds.error_left(run.at_the_start))
    if not is_far_better(trial, run.error_left):
        return False
    if run.steps < trial.steps:
        return is_far_better(trial, run.control[0])
    # A collapse is a matter of chance, so the run's own rate gets a second try at repeating it.
    return is_far_better(trial, run.control[1]) or is_far_better(
        trial, run.trial(Change("unchanged"), seed=1).error_left_at_the_end
    )


def _has_collapsed(run: PoorRun) -> bool:
    """The first step sent the loss up tenfold, and in the end all examples get one output."""
    search, outputs = run.line_search, run.copy.last.outputs
    has_jumped = search is not None and search.highest > search.before + 10 * abs(search.before)
    return has_jumped and run.error_left > 0.9 and all(map(is_alike_in_every_row, outputs))


def _one_step(run: PoorRun) -> str:
    search = run.line_search
    if search is None or search.best >= 1 or search.after[1] <= search.before:
        return ""
    before, after, best = map(figure, (search.before, search.after[1], search.after[search.best]))
    if len({before, after, best}) < 3:
        return ""
    return (
        f" The first step takes its batch's loss from {before} to {after}, and one that is "
        f"{round(1 / search.best):,} times shorter lowers it to {best}."
    )

"""The steps are so short that the model hardly learns, or a schedule makes them so.

It is reported if a copy of the model does far better with a higher rate, or, for a model that is
too large to try that, if a step 10,000 times longer would be better still. It is a problem if
learning would take 10,000 steps or more, or if the rate is 1,000 times too low, and otherwise a
note. Short runs are not reported, and nor is the fine-tuning of weights that have already learned.

Faulty:
    x = tf.random.normal([64, 3], seed=0)
    y, w = x @ tf.ones([3, 1]), tf.Variable(tf.zeros([3, 1]))
    for _ in range(60):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((x @ w - y) ** 2)
        w.assign_sub(1e-6 * tape.gradient(loss, w))  # <-

Sound:
    x = tf.random.normal([64, 3], seed=0)
    y, w = x @ tf.ones([3, 1]), tf.Variable(tf.fill([3, 1], 0.4))
    for _ in range(60):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((x @ w - y) ** 2)
        w.assign_sub(1e-4 * tape.gradient(loss, w))
"""

from collections.abc import Iterator

from tapelab.rules import Change, Finding, PoorRun, Trial, at, rule
from tapelab.rules.advice.fixes.rates import other_rates, slower_decay
from tapelab.rules.advice.trials import from_a_trial, without_a_trial
from tapelab.trace.numbers import figure, number

_HOPELESS = 10_000  # steps, which is more than a laptop's usual run
_FAR_OFF = 1000  # times. A default rate is within 100 times of a good one
_PATIENT = 100  # steps for no gain at all. Whoever runs fewer may not expect one yet
_KILLED = 0.01  # of the highest rate. A sound decay gets there only near its end


@rule("learning-rate-too-low")
def check(run: PoorRun) -> Iterator[Finding]:
    if not run.is_long or run.has_diverged or run.copy.loop.history.first_not_finite is not None:
        return
    if run.rule.rate < _KILLED * run.rule.highest_rate:
        yield from _killed_by_a_schedule(run)
    elif run.error_left > 0.6 and not _is_fine_tuning(run):
        yield from _low_from_the_start(run)


def _killed_by_a_schedule(run: PoorRun) -> Iterator[Finding]:
    highest, rates = run.rule.highest_rate, run.rule.rates
    trial = run.trial(Change(f"with a rate of {number(highest, 2)} throughout", rate=highest))
    peak = next(step for step, rate in rates if rate == highest)
    fallen = [(step, rate) for step, rate in rates if step > peak and rate < _KILLED * highest]
    if fallen and run.helps(trial):
        site, (step, rate) = run.rule.rate_set_at or run.rule.site, fallen[0]
        cause = (
            f"the schedule on {at(site)} takes the learning rate from {number(highest, 2)} down to "
            f"{number(rate, 2)} by {run.copy.loop.history.place(step)}, and the weights all but "
            "stop."
        )
        finding = from_a_trial(run, trial, site, cause, "Let the rate fall far more slowly.")
        yield finding.offering(slower_decay(run)).beginning_at(step)


def _low_from_the_start(run: PoorRun) -> Iterator[Finding]:
    search = run.line_search
    if search and search.best <= 1:  # a longer step would be worse at once
        return
    if not run.can_afford_trials and search and search.best > _FAR_OFF and run.error_left > 0.9:
        before, best = figure(search.before), figure(search.after[search.best])
        evidence = (
            f" The first step leaves its batch's loss at {before}, and one that is "
            f"{search.best:,.0f} times longer lowers it to {best}."
        )
        cause = _cause(run) + evidence * (before != best)
        rate = run.rule.rate * search.best / 10
        yield without_a_trial(run, run.rule.site, cause, _fix(rate)).offering(
            other_rates(run, rate)
        )
        return
    if (trial := _higher_rate_that_helps(run)) is None:
        run.copy.checks_passed.append("a higher rate would not help")
        return
    start = run.bounds.error_left(run.at_the_start)
    covered = (start - run.error_left) / (start - trial.error_left)
    is_far_off = (trial.change.rate or 0) > 0.99 * _FAR_OFF * run.rule.rate
    is_hopeless = covered < 0.5 and (covered * _HOPELESS < run.steps or is_far_off)
    if is_hopeless or run.steps * min(1, run.error_left) >= _PATIENT:
        fix = _fix(trial.change.rate or 0)
        finding = from_a_trial(run, trial, run.rule.site, _cause(run), fix, is_note=not is_hopeless)
        yield finding.offering(other_rates(run, trial.change.rate or 0))


def _cause(run: PoorRun) -> str:
    rate = number(run.rule.rate, 2)
    if run.rule.rate < 0.9 * run.rule.highest_rate:  # a schedule changes it
        rate += " or less for half of the run"
    return f"the learning rate on {at(run.rule.site)} is {rate}, which is too low."


def _fix(rate: float) -> str:
    return f"Raise the learning rate to about {number(rate, 2)}."


def _higher_rate_that_helps(run: PoorRun) -> Trial | None:
    """The best single step is too long for many in a row, so the search starts below it."""
    longest = run.line_search.best if run.line_search else 1000
    for factor in dict.fromkeys(max(10, longest / n) for n in (10, 100, 1)):
        rate = run.rule.rate * factor
        trial = run.trial(Change(f"with a rate of {number(rate, 2)}", rate=rate))
        if run.helps(trial):
            return trial
    return None


def _is_fine_tuning(run: PoorRun) -> bool:
    loop = run.copy.loop
    began, updates = loop.first.context.call.time, loop.updates.by_variable
    earlier = (u for x in run.copy.parts.weights for u in updates[x.id] if u.answers)
    was_trained = any(update.assignment.time < began for update in earlier)
    return was_trained or run.bounds.error_left(run.at_the_start) < 0.8

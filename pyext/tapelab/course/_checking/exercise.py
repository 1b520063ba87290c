"""`exercise`: run a teacher's check on a student's answer, and say how it went."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tapelab.backends.registry import unobserved
from tapelab.course._checking.answers import file_of, is_a_blank, line_of, prepared, reason
from tapelab.course._checking.comparing import Mismatch
from tapelab.course._checking.inputs import inputs_of
from tapelab.course._checking.trial import Trial
from tapelab.course._checking.verdict import UNATTEMPTED, Verdict

Check = Callable[..., None]


@dataclass(frozen=True)
class Exercise:
    check: Check
    hint: str
    points: float
    tape: bool
    secret: bool

    def judge(self, answers: Sequence[Any], is_for_marks: bool = False) -> Verdict:
        """In this process, which is the student's."""
        # Grading imports this module in every process, and seldom needs a recording.
        from tapelab.course._checking.explaining import Explainer, names_in_the_check

        trial = Trial()
        with unobserved(), inputs_of(self.check.__name__):  # hidden from a %%tape cell around us
            explainer = Explainer(top=inspect.currentframe())
            try:
                with trial.running():
                    self.check(*prepared(answers, self.tape))
            finally:
                explainer.stop(error := trial.error)
            if error is None or is_a_blank(error):
                return self.verdict(trial)
            if is_for_marks and not all(map(callable, answers)):
                return self.verdict(trial, without_clues(error))
            file = file_of(answers)
            finding = explainer.finding(answers, file, names_in_the_check(error))
        return self.verdict(trial, reason(error, line_of(error, file)), finding)

    def verdict(self, trial: Trial, *reasons: str) -> Verdict:
        if trial.error is None:
            return Verdict("correct", share=1.0)
        if is_a_blank(trial.error):
            if not trial.earned:
                return UNATTEMPTED
            reasons = (UNATTEMPTED.message,)
        message = "\n".join(filter(None, [*reasons, self.hint and f"Hint: {self.hint}"]))
        share = round(trial.earned, 9)
        return Verdict("partly correct" if share else "wrong", message, share)


def without_clues(error: Exception) -> str:
    """For an answer that was worked out on paper, "2 times too small" would give it away."""
    return f"{error.what if isinstance(error, Mismatch) else 'Your answer'} is not right."


def exercise(
    *, hint: str = "", points: float = 1, tape: bool = True, secret: bool = False
) -> Callable[[Check], Callable[..., Verdict]]:
    """Decorate a function that takes an answer and tests it with `expect` or `assert`.

    The result returns a Verdict instead of raising. A wrong answer gets the reason, the
    finding that explains it if there is one, and `hint`. An answer that is or returns `...`,
    or itself raises NotImplementedError, is unattempted. With `tape=False`, a function that
    has anything differentiated for it is wrong. With `secret=True`, `tapelab release` leaves
    the check out of the students' copy.
    """
    if not (isinstance(points, int | float) and points >= 0):
        raise ValueError(f"points must be a number, 0 or more, not {points!r}.")

    def decorate(check: Check) -> Callable[..., Verdict]:
        described = Exercise(check, hint, points, tape, secret)

        @functools.wraps(check)
        def checker(*answers: Any) -> Verdict:
            inspect.signature(check).bind(*answers)  # a miscall is not a wrong answer
            return described.judge(answers)

        vars(checker).update(points=points, exercise=described)
        return checker

    return decorate

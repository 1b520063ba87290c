"""The steps that the user asks to have examined, as with `--examine 120 3:17`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral

from tapelab.trace.training.history import History, StepFigures
from tapelab.trace.unseen import Unseen

# With the first step, the last, and a spike with the step before it, they fill the inspector.
MOST_REQUESTS = 5


@dataclass(frozen=True)
class StepRequest:
    """A step of any loop, or a batch of an epoch of `fit`. Both count from 1, as they are shown."""

    number: int
    epoch: int | None = None

    def __str__(self) -> str:
        return f"{self.number}" if self.epoch is None else f"{self.epoch}:{self.number}"

    def is_for(self, point: StepFigures, steps: int = 1) -> bool:
        """The point may be the last of several `steps` that ran in one compiled call."""
        if self.epoch is None:
            return 0 <= point.step + 1 - self.number < steps
        return (point.epoch, point.batch) == (self.epoch - 1, self.number - 1)

    def not_met(self, loops: Sequence[History]) -> Unseen:
        step = f"Step {self.number:,}"
        if self.epoch is not None:
            step = f"Epoch {self.epoch:,}, batch {self.number:,}"
        return Unseen(f"{step} was asked for, and was not examined.", *self._why_not(loops))

    def _why_not(self, loops: Sequence[History]) -> tuple[str, str]:
        earlier = "Ask for an earlier step, or train for longer."
        steps = max((loop.steps for loop in loops), default=0)
        places = [
            (p.epoch, p.batch or 0) for loop in loops for p in loop.points if p.epoch is not None
        ]
        if not steps:
            return "No training step ran.", "Record the code that trains."
        if self.epoch is None and self.number > steps:
            return f"The training ended with step {steps:,}.", earlier
        if self.epoch is not None:
            if not places:
                return "Only Keras's `fit` has epochs, and none ran.", "Ask for a step's number."
            epoch, batch = max(places)
            if (self.epoch, self.number) > (epoch + 1, batch + 1):
                return f"The training ended with epoch {epoch + 1:,}, batch {batch + 1:,}.", earlier
            batches = 1 + max(batch for _, batch in places)
            if self.number > batches:
                return f"An epoch ended with batch {batches:,}.", "Ask for an earlier batch."
        if any(loop.first_not_finite is not None for loop in loops):
            return "The weights were no longer finite by then.", "Ask for an earlier step."
        return "It ran, but could not be kept in full.", "Record that step by itself."


def step_requests(words: int | str | Iterable[int | str]) -> tuple[StepRequest, ...]:
    """Raises ValueError for what is no step."""
    if isinstance(words, str):
        words = words.replace(",", " ").split()
    requests = dict.fromkeys(map(_request, words if isinstance(words, Iterable) else [words]))
    if len(requests) > MOST_REQUESTS:
        raise ValueError(f"At most {MOST_REQUESTS} steps can be asked for, not {len(requests)}.")
    return tuple(requests)


def _request(word: object) -> StepRequest:
    text = str(word) if isinstance(word, str | Integral | StepRequest) else ""
    match = re.fullmatch(r"(?:([0-9]+):)?([0-9]+)", text)
    if match is None:
        raise ValueError(
            f"{word!r} is not a step. Write a step's number such as 120, or an epoch and a batch "
            "such as 3:17."
        )
    request = StepRequest(int(match[2]), int(match[1]) if match[1] else None)
    if 0 in (request.number, request.epoch):
        raise ValueError(f"There is no step {word}: steps, epochs and batches count from 1.")
    return request

"""A run in which both engines were loaded: which one is shown, and where the code mixed them."""

from collections.abc import Iterator, Mapping
from itertools import takewhile

from tapelab.backends.backend import Backend
from tapelab.backends.capture import CellCapture
from tapelab.common.frames import CallStack
from tapelab.source.call_stacks import filename_of, is_users
from tapelab.trace.facts import Escape, OpRecord, RefusedArgument
from tapelab.trace.unseen import Unseen

Captures = Mapping[Backend, CellCapture]


def shown_backend(captures: Captures) -> Backend:
    """The engine that the code asked for gradients, or else the one that computed most."""
    return max(captures, key=lambda backend: _activity(captures[backend]))


def unshown_work(captures: Captures, shown: Backend) -> Iterator[Unseen]:
    for backend, capture in captures.items():
        if backend is not shown and any(_activity(capture)):
            yield Unseen(
                f"The code used both engines. Only the tensors of {shown.name} are shown.",
                f"No gradient passes between them and those of {backend.name}.",
                "Use one `tf` throughout.",
            )


def crossings(captures: Captures) -> Iterator[CallStack]:
    """Where one engine's code took the numbers out of the other's tensor, or refused it."""
    for backend, capture in captures.items():
        others = tuple(folder for b in captures if b is not backend for folder in b.folders)
        packages = tuple(name for b in captures if b is not backend for name in b.packages)
        for fact in capture.tracer.event_log.facts() if others else ():
            is_taken = isinstance(fact, Escape) and _is_called_from(fact.call_stack, others)
            is_refused = isinstance(fact, RefusedArgument) and fact.module.startswith(packages)
            if is_taken or is_refused:
                yield fact.call_stack


def _is_called_from(call_stack: CallStack, folders: tuple[str, ...]) -> bool:
    """Whether code in these folders stands between the event and the user's nearest line."""
    files = [filename_of(frame) for frame in call_stack if not isinstance(frame, str)]
    return any(file.startswith(folders) for file in takewhile(lambda f: not is_users(f), files))


def _activity(capture: CellCapture) -> tuple[int, bool, int]:
    event_log, is_unseen = capture.tracer.event_log, bool(capture.tracer.unseen)
    facts = (fact for step in event_log.steps for fact in step.facts)
    ops = sum(isinstance(fact, OpRecord) or getattr(fact, "first", False) for fact in facts)
    return event_log.calls, not capture.is_bare, ops + is_unseen

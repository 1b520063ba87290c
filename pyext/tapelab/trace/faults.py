"""Bugs in tapelab itself. Each costs one part of the inspector, and is never the user's."""

import logging
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tapelab.trace.unseen import Unseen


@dataclass(frozen=True)
class Fault:
    part: str  # what it spoilt
    error: str
    traceback: str

    @classmethod
    def of(cls, part: str, error: Exception) -> "Fault":
        first_line = f"{type(error).__name__}: {error}".partition("\n")[0]
        return cls(part, first_line, "".join(traceback.format_exception(error)))

    def as_unseen(self) -> Unseen:
        return Unseen(
            f"A bug in tapelab, not in your code, spoilt {self.part}.",
            f"It raised {self.error.rstrip('.')}.",
            "Your code's results are intact. Please report it, with the traceback.",
        )

    def __str__(self) -> str:
        return (
            f"A bug in tapelab, not in your code, spoilt {self.part} ({self.error}). "
            "Your code's results are intact."
        )


def log(fault: Fault) -> None:
    logging.getLogger("tapelab").error("tapelab: %s\n%s", fault, fault.traceback)


class Faults:
    """Each part is reported once, however often it fails."""

    def __init__(self, report: Callable[[Fault], None] = log) -> None:
        self._report = report
        self.by_part: dict[str, Fault] = {}

    def add(self, fault: Fault) -> None:
        if self.by_part.setdefault(fault.part, fault) is fault:
            self._report(fault)

    @contextmanager
    def contained(self, part: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.add(Fault.of(part, error))

"""One run of a check: the parts that have passed, and the first failure."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_ROUNDING = 1e-9


class BadShares(ValueError):
    """The teacher's mistake, so it is raised and not held against the answer."""


class Trial:
    def __init__(self) -> None:
        self.error: Exception | None = None
        self.earned = self.offered = 0.0

    def fail(self, error: Exception) -> None:
        if self.error is None:
            self.error = error

    def compare(self, comparison: Any) -> None:
        """Every `expect` comes through here."""
        comparison.run()

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            with self.catching():
                yield
        finally:
            _current.reset(token)

    @contextmanager
    def catching(self) -> Iterator[None]:
        try:
            yield
        except BadShares:
            raise
        except Exception as error:
            self.fail(error)


_current: ContextVar[Trial | None] = ContextVar("trial", default=None)


def current_trial() -> Trial:
    return _current.get() or Trial()


@contextmanager
def part(share: float) -> Iterator[None]:
    """A block of a check that earns this share of the points by itself.

    If it fails, the check goes on after it. A check with any failure earns the shares of the
    parts that passed.
    """
    trial = _current.get()
    if trial is None:
        raise BadShares("`part` belongs inside a function with `@exercise` above it.")
    if not (isinstance(share, int | float) and share > 0):
        raise BadShares(f"A part's share is a number above 0, such as 0.5, and not {share!r}.")
    trial.offered += share
    if trial.offered > 1 + _ROUNDING:
        raise BadShares(f"The shares of a check's parts add up to {trial.offered:g}, more than 1.")
    with trial.catching():
        yield
        trial.earned += share

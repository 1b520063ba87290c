"""Spacing out work that is done inside a user's loop."""

from collections import deque


class Pace:
    """The work takes `share` of the time, and the pauses are at least `shortest` seconds."""

    def __init__(self, share: float, shortest: float = 0.0) -> None:
        self._share, self._shortest = share, shortest
        self._costs = deque([0.0, 0.0], maxlen=3)

    def pause_after(self, seconds: float) -> float:
        """By the median, or one garbage collection would stop the work for a minute."""
        self._costs.append(seconds)
        return max(self._shortest, sorted(self._costs)[1] / self._share)

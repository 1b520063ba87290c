"""A long tape is no garbage, yet Python's collector would spend half the time going over it."""

import gc

_RARER = 20


class Collector:
    def __init__(self) -> None:
        self._before: tuple[int, int, int] | None = None

    def ease(self) -> None:
        """Make full collections rarer. Young garbage goes as soon as ever."""
        if self._before is None:
            young, middle, old = self._before = gc.get_threshold()
            gc.set_threshold(young, middle, old * _RARER)

    def restore(self) -> None:
        before, self._before = self._before, None
        # Unless the user's code has set its own since.
        if before is not None and gc.get_threshold() == (*before[:2], before[2] * _RARER):
            gc.set_threshold(*before)

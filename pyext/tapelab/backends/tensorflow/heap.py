"""Giving the holes in the C heap back to the system.

TensorFlow asks for aligned blocks, and glibc cannot fit one into the hole that another of the
same size has left. The holes would merge, but a recording's small objects settle between them.
Each op could then cost a tensor's worth of memory, however few tensors the budget keeps.
"""

import contextlib
import ctypes
import mmap
import sys
from collections.abc import Iterator
from pathlib import Path

from tapelab.backends.tensorflow import private
from tapelab.trace.budget import LARGE

_LOOK_EVERY = 2**24  # bytes of tensors
_SLACK = 2**26  # how far the process may grow between two trims
_HUGE = 2**20  # below this, the user's backward pass is spared an op callback
_NO_TRIMMING = contextlib.nullcontext()
_STATM = Path("/proc/self/statm")
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


class Heap:
    def __init__(self) -> None:
        self._unchecked = self._trimmed_to = self._largest = 0

    def start_over(self) -> None:
        """What an earlier cell needed is no measure for this one."""
        self._trimmed_to = self._largest = 0

    def saw(self, nbytes: int) -> None:
        """Trim only if the process grows: a steady loop would pay to get its pages back."""
        self._unchecked += nbytes
        self._largest = max(self._largest, nbytes)
        if self._unchecked < _LOOK_EVERY or _malloc_trim is None:
            return
        self._unchecked = 0
        if _resident_bytes() > self._trimmed_to + _SLACK:
            _malloc_trim(ctypes.c_size_t(0))
            self._trimmed_to = _resident_bytes()

    def trimming_if_large(self, is_wanted: bool) -> contextlib.AbstractContextManager[None]:
        """For the user's own backward pass, which runs in the heap that the recording left."""
        return (
            self.trimming(self._largest) if is_wanted and self._largest >= _HUGE else _NO_TRIMMING
        )

    @contextlib.contextmanager
    def trimming(self, largest: int) -> Iterator[None]:
        """For a block whose tensors we never see. Each op counts as one of `largest` bytes."""

        def op_ran(*args: object, **kwargs: object) -> None:
            self.saw(largest)

        try:
            if largest >= LARGE:
                private.add_op_callback(op_ran)
            yield
        finally:
            private.remove_op_callback(op_ran)


def _resident_bytes() -> int:
    return int(_STATM.read_bytes().split()[1]) * mmap.PAGESIZE


heap = Heap()

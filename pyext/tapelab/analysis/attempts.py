"""Running each part of the analysis by itself, and keeping account of those that did not finish."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from tapelab.trace.faults import Faults
from tapelab.trace.unseen import Unseen
from tapelab.trace.values import CannotReplay


class Attempts:
    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._left_out: dict[Unseen, None] = {}
        self._unfinished: defaultdict[str, dict[str, None]] = defaultdict(dict)  # by the reason

    @contextmanager
    def of(self, part: str) -> Iterator[None]:
        """If the block fails, that costs only this part."""
        with self._faults.contained(part):
            try:
                yield
            except CannotReplay as reason:
                self._unfinished[str(reason)][part] = None

    def leave_out(self, unseen: Unseen) -> None:
        self._left_out[unseen] = None

    @property
    def unseen(self) -> list[Unseen]:
        advice = "Record a smaller batch, or a smaller part of the model."
        unfinished = [
            Unseen(f"tapelab could not finish {', '.join(parts)}.", reason, advice)
            for reason, parts in self._unfinished.items()
        ]
        crashed = [fault.as_unseen() for fault in self._faults.by_part.values()]
        return [*self._left_out, *unfinished, *crashed]

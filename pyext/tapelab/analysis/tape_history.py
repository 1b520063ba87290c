"""What one tape was doing at each moment, up to the time of a question."""

import bisect
from collections import defaultdict
from functools import cached_property
from typing import Literal

from tapelab.common.traits import Trait
from tapelab.trace.facts import GradientCall, OpRecord, TapeEvent, TapeInfo, Watch
from tapelab.trace.trace import Trace

Phase = Literal["before", "recording", "paused", "discarded", "after"]
_PHASE_AFTER: dict[str, Phase] = {"exit": "after", "pause": "paused"}


class TapeHistory:
    def __init__(self, trace: Trace, tape: TapeInfo, until: int) -> None:
        self._trace, self.tape, self.until = trace, tape, until
        self.events = [
            event
            for event in trace.all(TapeEvent)
            if event.tape is tape and event.time < until and event.change != "enter twice"
        ]
        self._times = [event.time for event in self.events]
        # Before the first event, and after each.
        self._phases: list[Phase] = ["before" if tape.seen_recording else "after"]
        self._phases += [_PHASE_AFTER.get(event.change, "recording") for event in self.events]
        resets = [event for event in self.events if event.change == "reset"]
        self.reset = resets[-1] if resets else None
        self._since = self.reset.time if self.reset else 0
        self.opened = self.events[0].time if self.events else 0
        self.began = self._since or self.opened  # of the stretch that it still holds
        self.watches: defaultdict[int, list[Watch]] = defaultdict(list)
        for watch in trace.all(Watch):
            if watch.tape is tape and watch.time < until:
                self.watches[watch.source.id].append(watch)

    def event_before(self, time: int) -> TapeEvent | None:
        count = bisect.bisect(self._times, time)
        return self.events[count - 1] if count else None

    def phase(self, time: int) -> Phase:
        phase = self._phases[bisect.bisect(self._times, time)]
        return "discarded" if phase == "recording" and self.is_discarded(time) else phase

    def is_discarded(self, time: int) -> bool:
        return time < self._since

    def holds(self, record: OpRecord) -> bool:
        return self._since < record.time < self.until and self.tape in record.recorded_by

    @cached_property
    def records(self) -> list[OpRecord]:
        """What was on the tape."""
        return [record for record in self._trace.all(OpRecord) if self.holds(record)]

    @cached_property
    def length(self) -> int:
        """How many operations, counting those that the recording leaves out."""
        kept = (r for r in self.records if Trait.STANDS_FOR_ROUNDS not in r.op.traits)
        return sum(1 + record.skipped for record in kept)

    @cached_property
    def watched(self) -> dict[int, Watch]:
        latest = {key: watches[-1] for key, watches in self.watches.items() if watches}
        return {key: watch for key, watch in latest.items() if not self.is_discarded(watch.time)}

    @cached_property
    def followed(self) -> set[int]:
        sources = [watch.source for watch in self.watched.values()]
        tensors = [*sources, *(y for record in self.records for y in record.outputs)]
        return {tensor.id for tensor in tensors if tensor.is_float}

    @cached_property
    def first_asked(self) -> int:
        answered = (q for q in self._trace.all(GradientCall) if q.tape is self.tape and q.by_code)
        return next((call.time for call in answered), self.until)

"""Ops that were only noted as they ran. Few of them are ever made into records.

Of a training loop, those are the steps that are kept. Of one long loop on one tape, they are
its ends and iterations from all through it. Each stretch between becomes a single record.
"""

import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from tapelab.backends.numpy.call_sites import Calls, CallSite
from tapelab.backends.numpy.kernels import describe, info_by_op
from tapelab.backends.replaying.replayer import Rules
from tapelab.common.traits import Trait
from tapelab.engine.autodiff.array_pass import on_arrays
from tapelab.engine.backward import backward
from tapelab.engine.op import Entry, Gradients, Op, Tensors
from tapelab.engine.operators.list_op import ListOp
from tapelab.engine.tensor import Tensor, tensor_with_id
from tapelab.engine.variable import READ
from tapelab.trace.event_log import EventLog, TrainingStep
from tapelab.trace.facts import OpRecord, TapeInfo
from tapelab.trace.values import CannotReplay, Value

# With its time, the tapes that have it, and the calls that it ran in.
Noted = tuple[int, CallSite, Entry, tuple[TapeInfo, ...], Calls]

# Ops in a row. Up to LONG, what-if runs them again, and up to VERY_LONG, the experiments do.
LONG, VERY_LONG = 5_000, 20_000
_KEPT_AT_EACH_END, _SAMPLES = 600, 100
BATCH = 256  # ops that are charged for together. So a short step that is dropped never is


def charge(event_log: EventLog, step: TrainingStep) -> None:
    """Count the ops that were noted since the last time, and their arrays, against the limits."""
    new, nbytes = step.backlog[step.charged :], 0
    if not new:
        return
    # An input that is newer than the op before was a literal, which only this op holds.
    latest = step.backlog[step.charged - 1][0] if step.charged else new[0][0]
    for time, _, entry, _, _ in new:
        nbytes += entry.outputs[0]._value.nbytes
        for x in entry.inputs:
            if x._id > latest:
                nbytes += x._value.nbytes
        latest = time
    event_log.charge_backlog(step, latest, nbytes)


class Stretch(ListOp):
    """Iterations of a loop, as one op. Its rule is the backward pass through their entries."""

    def __init__(self, entries: list[Entry]) -> None:
        super().__init__(
            "Iterations",
            forward=_refuse,
            backward=partial(_send_back, entries),
            several_outputs=True,
            formula="{grad} sent back through them",
            written="iterations left out",
            traits=[Trait.STANDS_FOR_ROUNDS],
        )
        self.entries = entries


def record_of(event_log: EventLog, key: int) -> OpRecord | None:
    """The op that made a value in the current step, whether or not it is in the backlog."""
    backlog = event_log.current.backlog
    position = bisect.bisect(backlog, key, key=lambda noted: noted[0])
    found = [r for r in records_of(backlog[position : position + 1]) if r.outputs[0].id == key]
    return found[0] if found else event_log.latest_record_of(key)


def records_of(noted: Sequence[Noted]) -> list[OpRecord]:
    values: dict[int, Value] = {}

    def value(tensor: Tensor) -> Value:
        if tensor._id not in values:
            values[tensor._id] = _value(tensor)
        return values[tensor._id]

    infos, records = info_by_op(), []
    for time, known, entry, tapes, calls in noted:
        inputs = [_as_read(entry)] if entry.op is READ else [*map(value, entry.inputs)]
        outputs = [*map(value, entry.outputs)]
        call_stack = known.with_calls(calls)
        records.append(
            OpRecord(time, call_stack, infos[entry.op], inputs, outputs, entry.attrs, tapes)
        )
    return records


def abridged(
    noted: list[Noted], breaks: list[int], needed: set[int], rules: Rules, longest: int
) -> list[OpRecord]:
    """Runs of `longest` ops or more are abridged. `breaks` are the times of all other facts.

    `needed` gains the ids that these records use.
    """
    records: list[OpRecord] = []
    for run in reversed(list(_runs(noted, breaks))):
        parts, built = _parts(run) if len(run) >= longest else [(run, True)], []
        for part, is_kept in reversed(parts):  # so that a stretch knows what is wanted of it
            built.append(records_of(part) if is_kept else _stretch(part, needed, rules))
            needed.update(x.id for record in built[-1] for x in record.inputs)
        _count_skipped(parts, built[::-1])
        records += [record for some in built for record in some]
    return records


def _runs(noted: list[Noted], breaks: list[int]) -> Iterator[list[Noted]]:
    """In which nothing happened but ops."""
    cuts = sorted({0, len(noted), *(bisect.bisect(noted, (time,)) for time in breaks)})
    return (noted[start:end] for start, end in pairwise(cuts))


def _parts(run: list[Noted]) -> list[tuple[list[Noted], bool]]:
    """The run in pieces, and whether each is kept. A piece begins where an iteration does."""
    first = _start_of_an_iteration(run)
    inner = range(_KEPT_AT_EACH_END, len(run) - _KEPT_AT_EACH_END)
    starts = [i for i in inner if run[i][1] is first and run[i][1].line != run[i - 1][1].line]
    if len(starts) < 4 * _SAMPLES:
        return [(run, True)]
    picked = [i * (len(starts) - 2) // _SAMPLES for i in range(_SAMPLES + 1)]
    usual = {(known, tapes) for _, known, _, tapes, _ in run[starts[-2] :]}
    parts = [(run[: starts[1]], True)]
    for before, sample in pairwise(picked):
        between = run[starts[before + 1] : starts[sample]]
        parts.append((between, not _is_uneventful(between, usual)))
        parts.append((run[starts[sample] : starts[sample + 1]], True))
    return [*parts, (run[starts[-1] :], True)]


def _start_of_an_iteration(run: list[Noted]) -> CallSite | None:
    """Of the places that one iteration in the middle visits, the first in the user's code."""
    visited: dict[CallSite, list[int]] = {}
    for before, (_, known, *_) in pairwise(run[len(run) // 2 :]):
        if known.line != before[1].line:
            if known in visited:
                break
            visited[known] = [offset for _, _, offset in reversed(known.checks)]
    return min(visited, key=visited.__getitem__, default=None)


def _is_uneventful(part: list[Noted], usual: set[tuple[CallSite, tuple[TapeInfo, ...]]]) -> bool:
    """Nothing in it cuts a path, and it has no op that the last iterations lack."""
    kinds = {(known, tapes) for _, known, _, tapes, _ in part}
    ops = [info_by_op()[known.op] for known, _ in kinds if isinstance(known.op, Op)]
    are_open = all(op.recorded and op.formulas and Trait.STOPS_GRADIENT not in op for op in ops)
    return kinds <= usual and are_open and len({tapes for _, tapes in kinds} - {()}) == 1


def _stretch(part: list[Noted], needed: set[int], rules: Rules) -> list[OpRecord]:
    began = min(y._id for y in part[0][2].outputs)
    reads = {e.inputs[0]._id: e for _, _, e, _, _ in part if e.op is READ}
    # What is newer than the stretch and was not made in it is a literal.
    older = {x._id: x for _, _, e, _, _ in part for x in e.inputs if x._id < began}
    inputs = [_as_read(reads[key]) if key in reads else _value(x) for key, x in older.items()]
    outputs = [_value(y) for _, _, e, _, _ in part for y in e.outputs if y._id in needed]
    # The recording must not keep a variable alive.
    stand_ins = {x.id: (tensor_with_id(x.array, x.id),) for x in inputs}
    entries = [
        Entry(READ, stand_ins[e.inputs[0]._id], e.outputs, e.attrs) if e.op is READ else e
        for _, _, e, tapes, _ in part
        if tapes
    ]
    op = Stretch(entries)
    # Even if nothing uses its results, the tape holds it.
    outputs = outputs or [*map(_value, entries[-1].outputs)]
    rules[info := describe(op)] = op
    time, known, *_ = part[-1]
    tapes = next(tapes for _, _, _, tapes, _ in part if tapes)
    return [OpRecord(time, known.call_stack, info, inputs, outputs, {}, tapes)]


def _send_back(
    entries: list[Entry], upstream: Tensors, inputs: Tensors, outputs: Tensors
) -> Gradients:
    """The stretch's rule is the backward pass itself."""
    followed = {y._id for entry in entries for y in entry.outputs}
    followed.update(x._id for x in inputs if x._value.dtype.kind == "f")
    seeds = [gradient._value for gradient in upstream]
    arrays = backward(entries, followed, outputs, seeds, inputs, on_arrays)
    return [None if array is None else Tensor(array) for array in arrays]


def _refuse(*inputs: Any) -> None:
    raise CannotReplay("The loop is too long to be run again.")


def _count_skipped(parts: list[tuple[list[Noted], bool]], built: list[list[OpRecord]]) -> None:
    skipped: Counter[CallSite] = Counter()
    for (part, is_kept), records in zip(parts, built, strict=True):
        if not is_kept:
            skipped.update([known for _, known, _, _, _ in part])
        for (_, known, *_), record in zip(part, records, strict=True) if is_kept else ():
            record.skipped = skipped.pop(known, 0)


def _value(tensor: Tensor) -> Value:
    return Value(tensor._id, tensor._value, tensor._provenance)


def _as_read(entry: Entry) -> Value:
    """The variable as it was then."""
    variable = entry.inputs[0]
    return Value(variable._id, entry.outputs[0]._value, variable._provenance)

"""The observer behind %%tape and record(): it notes facts and interprets none."""

from types import FrameType
from typing import Any

from tapelab.engine import nest
from tapelab.engine.autodiff.gradient_tape import GradientTape
from tapelab.engine.observer import Call, Exit, Observer, TapeChange
from tapelab.engine.op import Attrs, Op, Tensors
from tapelab.engine.places import Place, here
from tapelab.engine.state import thread
from tapelab.engine.tape import owner
from tapelab.engine.tensor import Array, Operand, Tensor, new_id
from tapelab.engine.variable import READ, Variable
from tapelab.trace.curves import Curve
from tapelab.trace.facts import (
    Assignment,
    Escape,
    Failure,
    Query,
    Step,
    TapeEvent,
    TapeInfo,
    VariableInfo,
    Watch,
    place_key,
    snapshot,
)
from tapelab.trace.journal import Journal
from tapelab.trace.trace import Trace, trace_that_saw


class Tracer(Observer):
    def __init__(self, cell_tape: GradientTape, named: bool, top: FrameType | None) -> None:
        self.start = new_id()
        self.journal = Journal()
        self.variables: dict[int, VariableInfo] = {}
        self.curves: dict[object, Curve] = {}
        self.earlier: list[Trace] = []
        self.tapes: dict[int, TapeInfo] = {}
        self.bare = True  # until the code opens or asks a tape
        self._cell_tape, self._named, self._top = cell_tape, named, top
        # Each tape that is inside its block, and the ids that it follows.
        self._open: dict[TapeInfo, set[int]] = {}
        # The calls under way, each with the depth of scopes at which it began.
        self._asking: list[tuple[Query, int]] = []
        self._used_up: set[int] = set()

    def op_ran(self, op: Op, inputs: Tensors, outputs: Tensors, attrs: Attrs) -> None:
        if not outputs or self.journal.full_since is not None:
            return
        first = outputs[0]
        tapes = tuple([tape for tape, followed in self._open.items() if first._id in followed])
        during = None
        if self._asking:
            during, depth = self._asking[-1]
            # A backward pass matters only to a tape around it, or inside a user's rule.
            if not self._open and len(thread.state.scopes) == depth:
                return
        if op is READ:
            inputs = (self.snapshot(inputs[0]),)
        step = Step(new_id(), here(self._top), op, inputs, outputs, attrs, tapes, during)
        self.journal.add(step, 0 if op is READ else _new_bytes(inputs, first._value))

    def variable_made(self, variable: Variable, initial: Tensor) -> None:
        self.snapshot(variable)
        self.journal.add(Assignment(new_id(), here(self._top), variable._id, initial, True))

    def assigned(self, variable: Variable, value: Tensor) -> None:
        self.snapshot(variable)
        self.journal.add(Assignment(new_id(), here(self._top), variable._id, value, False))

    def escaped(self, tensor: Operand, how: Exit) -> None:
        self.journal.add(Escape(new_id(), here(self._top), self.snapshot(tensor), how))

    def tape_changed(self, tape: GradientTape, change: TapeChange) -> None:
        place = here(self._top)
        if change == "enter" and tape is not self._cell_tape:
            self._stand_down()
        info = self._info(tape, place, entering=change == "enter")
        if change == "exit":
            self._open.pop(info, None)
        elif tape._tape is not None:
            self._open[info] = tape._tape.followed
        self.journal.add(TapeEvent(new_id(), place, info, change))

    def watched(self, tape: GradientTape, source: Operand, automatic: bool) -> None:
        place = () if automatic else here(self._top)
        info = self._info(tape, place)
        self.journal.add(Watch(new_id(), place, info, self.snapshot(source), automatic))

    def call_started(self, call: Call) -> None:
        self._stand_down()
        place = here(self._top)
        query = Query(
            new_id(),
            place,
            self._info(call.tape, place),
            call.method,
            [self.snapshot(target) for target in call.targets],
            [self.snapshot(source) for source in call.sources],
            {name: _frozen(value) for name, value in call.options.items()},
            found_it_used_up=call.tape._used_up,
        )
        if self.journal.full_since is None:
            query.steps = call.steps = [] if call.steps is None else call.steps
        self.begin(query)

    def begin(self, query: Query) -> None:
        self.journal.add_query(query)
        self._asking.append((query, len(thread.state.scopes)))

    def call_ended(self, call: Call) -> None:
        query, _ = self._asking.pop()
        query.results = call.results
        query.error = None if call.error is None else Failure.of(call.error)
        if call.tape._used_up:
            self._used_up.add(call.tape._id)
        curve = self.curves.setdefault(place_key(query.place), Curve(query.place))
        if curve.add(query):
            query.notable = self.journal.current.notable = True

    def snapshot(self, operand: Operand) -> Tensor:
        if isinstance(operand, Variable) and operand._id not in self.variables:
            name = operand.name.removesuffix(":0")
            self.variables[operand._id] = VariableInfo(name, operand.trainable)
        return snapshot(operand)

    def _stand_down(self) -> None:
        """The code has tapes of its own, so a cell's tape that it cannot name retires."""
        if self.bare and not self._named:
            self._cell_tape.__exit__()
            self._cell_tape._tape = None
        self.bare = False

    def _info(self, tape: GradientTape, place: Place, entering: bool = False) -> TapeInfo:
        """What we know of this tape: from this run, from an earlier one, or nothing."""
        starts_afresh = entering and tape._id in self._used_up
        if tape._id in self.tapes and not starts_afresh:
            return self.tapes[tape._id]
        self._used_up.discard(tape._id)
        is_empty = entering and tape._tape is not None and not tape._tape.followed
        earlier = None if is_empty else trace_that_saw.get(tape._id)
        if earlier is not None:
            if earlier not in self.earlier:
                self.earlier.append(earlier)
            info = next(known for known in reversed(earlier.tapes) if known.id == tape._id)
        else:
            info = TapeInfo(
                tape._id,
                tape._persistent,
                tape._watch_accessed_variables,
                place,
                seen_recording=is_empty,
                of_the_cell=tape is self._cell_tape,
            )
        if is_empty and not self._open:
            self._forget(self.journal.start_round(place))
        self.journal.current.tapes.append(info)
        self.tapes[tape._id] = info
        return info

    def _forget(self, tapes: list[TapeInfo]) -> None:
        for info in tapes:
            if self.tapes.get(info.id) is info:
                del self.tapes[info.id]
                self._used_up.discard(info.id)


def _new_bytes(inputs: Tensors, value: Array) -> int:
    """A view of an input shares memory that has been counted already."""
    if value.base is None:
        return int(value.nbytes)
    memory = owner(value)
    return 0 if inputs and owner(inputs[0]._value) is memory else int(memory.nbytes)


def _frozen(option: Any) -> Any:
    """An argument as it is now, safe from what the code does to it later."""
    leaves = nest.flatten(option)
    return nest.pack_as(option, [_frozen_leaf(leaf) for leaf in leaves])


def _frozen_leaf(leaf: Any) -> Any:
    if isinstance(leaf, Operand):
        return snapshot(leaf)
    return leaf.copy() if hasattr(leaf, "copy") else leaf

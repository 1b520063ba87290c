"""The calls of a function from one line: which are examined, and what is said of the rest."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager.listener import Listener, Listeners
from tapelab.backends.tensorflow.eager.steps import note_step
from tapelab.backends.tensorflow.functions.graphs import name_of, survey
from tapelab.backends.tensorflow.functions.player import Player
from tapelab.backends.tensorflow.functions.snapshot import CannotPlay, Snapshot, are_finite
from tapelab.backends.tensorflow.kernels import KernelCall, attrs_of, kernel_named
from tapelab.trace.numbers import are_close

# Of a function that a tape outside it differentiates, this many calls from a line are played.
FIRST_CALLS = 4
_EAGERLY = "Call it without `tf.function`, or compile the model with `run_eagerly=True`."


class CallSeries:
    def __init__(self, threads: Listeners, is_passed_over: bool) -> None:
        self._threads, self._is_passed_over = threads, is_passed_over
        self.count, self.is_training = 0, False
        self._name, self._examined = "", list[int]()
        self._places: set[object] = set()  # of the gradient calls in it
        self._latest: Snapshot | None = None  # if it has not been examined
        self._is_hopeless = False  # it could not be played
        self._has_bad_loss = False  # a step whose results are not finite has been examined
        self._is_spoilt = False  # the weights are not finite, so later steps have nothing to tell

    def add_step(self, snapshot: Snapshot) -> None:
        """Examined: the first step, the first with a bad loss, and the last with good weights."""
        previous, self._latest = self._latest, snapshot
        snapshot.step, self._name, self.is_training = self.count, name_of(snapshot.graph), True
        self.count += 1
        if self._is_passed_over or self._is_hopeless:
            self._latest = None
        elif self._is_spoilt:
            return
        elif snapshot.step and not snapshot.has_finite_weights():
            self._is_spoilt = True  # by the step before, whose loss may not have shown it
            if previous is not None:
                self._examine(previous)
        elif not self._has_bad_loss and not are_finite(snapshot.outputs or ()):
            self._has_bad_loss = True
            self._examine(snapshot)
        elif not snapshot.step:
            self._examine(snapshot)

    def add_played_call(self, snapshot: Snapshot) -> None:
        """A call whose results a tape outside it may go on from."""
        self.count += 1
        if (played := examine(self._threads, snapshot, snapshot.graph.inputs)) is not None:
            _tie(self._threads.listener, snapshot, played)

    def add_whole_call(self, note: Callable[[], None], snapshot: Snapshot) -> None:
        self.count += 1
        note()
        listener, name = self._threads.listener, name_of(snapshot.graph)
        if not any(shadow.tape() for shadow in listener.recording()):
            return
        if self.count > FIRST_CALLS:
            listener.report_sampling(
                f"After its first calls from a line, {name} is shown as one operation."
            )
        else:
            listener.report_unseen(
                f"{name} is shown as one operation.", "It could not be repeated exactly.", _EAGERLY
            )

    def finish(self, may_play: bool) -> None:
        if self._latest is not None and may_play and not self._is_spoilt:
            self._examine(self._latest)
        if self._is_passed_over and self.is_training:
            self._threads.listener.report_unseen(
                "Some compiled training loops were not examined.",
                "A recording examines the first 12.",
                "Record the others separately.",
            )
        elif self._examined and self.count > len(self._examined):
            *others, last = [f"{step + 1:,}" for step in self._examined]
            which = f"steps {', '.join(others)} and {last} were" if others else f"step {last} was"
            self._threads.listener.report_sampling(
                f"{self._name} ran {self.count:,} times, and {which} examined."
            )
        for tracer in self._threads.listener.tracers:
            tracer.count_rounds(self._places, self.count)

    def _examine(self, snapshot: Snapshot) -> None:
        if snapshot is self._latest:
            self._latest = None
        listener = self._threads.listener
        for observer in listener.observers:
            observer.has_own_tape()
        with contextlib.ExitStack() as stack:
            for tracer in listener.tracers:
                stack.enter_context(tracer.in_round(snapshot.step, self._places))
            if examine(self._threads, snapshot, snapshot.graph.inputs) is None:
                self._is_hopeless, self._latest = True, None
            else:
                self._examined.append(snapshot.step)


def examine(threads: Listeners, snapshot: Snapshot, inputs: Sequence[Any]) -> list[Any] | None:
    """Play a call in the recording's hearing. Returns its outputs, or says why there are none."""
    listener, name = threads.listener, name_of(snapshot.graph)
    if survey(snapshot.graph).has_unseen_gradients:
        listener.report_unseen(
            f"The gradients in {name} were not seen.",
            "It was traced before tapelab was loaded.",
            "Define or compile it again.",
        )
        return None
    try:
        with _hidden_from_real_tapes(listener):
            played = Player(threads, snapshot).play(inputs)
    except CannotPlay as reason:
        listener.report_unseen(
            f"{name} was not examined in full.", f"That is because {reason}.", _EAGERLY
        )
        return None
    except tf.errors.OpError as error:
        listener.report_unseen(
            f"{name} was not examined in full.",
            f"Run op by op, it raised {type(error).__name__}.",
            _EAGERLY,
        )
        return None
    if not _agrees(played, snapshot.outputs):
        why = (
            "It makes random draws that could not be repeated"
            if survey(snapshot.graph).draws
            else "Run op by op, it gave other results"
        )
        listener.report_unseen(
            f"The numbers shown for {name} are not quite those of the real run.",
            f"{why}.",
            _EAGERLY,
        )
    return played


def _tie(listener: Listener, snapshot: Snapshot, played: Sequence[Any]) -> None:
    """The code goes on with the compiled call's outputs, so those are copies of the played ones."""
    pairs = [
        (ours, real)
        for ours, real in zip(played, snapshot.outputs or (), strict=False)
        if _is_comparable(ours, real)
    ]
    if pairs:
        ours, real = zip(*pairs, strict=True)
        call = KernelCall(
            "IdentityN",
            ("T", [x.dtype.as_datatype_enum for x in ours]),
            range(len(ours)),
            (),
            len(ours),
        )
        with listener.changed(call_stack=snapshot.call_stack):
            note_step(listener, kernel_named("IdentityN").info, ours, real, attrs_of(call))


def _is_comparable(ours: Any, real: Any) -> bool:
    return (
        type(ours) is private.EagerTensor
        and ours.dtype == real.dtype
        and operands.dtype_of(real).kind != "O"
    )


def _agrees(played: Sequence[Any], outputs: Sequence[Any] | None) -> bool:
    pairs = [pair for pair in zip(played, outputs or (), strict=False) if _is_comparable(*pair)]
    return all(
        are_close(operands.numbers_of(ours), operands.numbers_of(real)) for ours, real in pairs
    )


@contextlib.contextmanager
def _hidden_from_real_tapes(listener: Listener) -> Iterator[None]:
    """The user's tapes have the compiled call. Only our shadows of them follow the play."""
    raws = [private.raw_tape(s.tape()) for s in listener.shadows if s.tape() and s.is_recording]
    with contextlib.ExitStack() as stack:
        for raw in reversed(raws):
            private.pop_tape(raw)
            stack.callback(private.push_tape, raw)
        yield

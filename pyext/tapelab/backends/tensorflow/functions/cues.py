"""Acting out a script's cues on real eager tapes, which are heard like any others."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import tensorflow as tf

from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager.listener import Listener
from tapelab.backends.tensorflow.eager.optimizers import note_update
from tapelab.backends.tensorflow.functions.script import AskCue, Cue, TapeCue, UpdateCue, WatchCue
from tapelab.backends.tensorflow.functions.snapshot import UNREPEATABLE, CannotPlay


class Tapes:
    """`value_of` gives what a graph's tensor stands for, and `give` says so."""

    def __init__(
        self, listener: Listener, value_of: Callable[[Any], Any], give: Callable[[Any, Any], None]
    ) -> None:
        self._listener, self._value_of, self._give = listener, value_of, give
        self._tapes: dict[int | None, Any] = {}
        self._pauses: dict[int, Any] = {}
        self._unwatched: dict[int, Any] = {}  # the sources of tf.gradients, by their `id`
        self.cleanup = contextlib.ExitStack()

    def open_for_gradients(self, cues: Sequence[Cue]) -> None:
        """tf.gradients needs no tape, so one stands in for the whole graph."""
        asks = [cue for cue in cues if isinstance(cue, AskCue) and cue.tape is None]
        if asks:
            tape = self._tapes[None] = tf.GradientTape(
                persistent=True, watch_accessed_variables=False
            )
            self.cleanup.enter_context(tape)
            self._unwatched = {id(x): x for cue in asks for x in cue.sources}
            for source in list(self._unwatched.values()):
                self.has_value(source)

    def has_value(self, tensor: Any) -> None:
        if id(tensor) in self._unwatched and (value := self._value_of(tensor)) is not None:
            del self._unwatched[id(tensor)]
            self._tapes[None].watch(value)

    def act(self, cue: Cue) -> None:
        match cue:
            case TapeCue():
                self._change(cue)
            case WatchCue() if cue.tape in self._tapes:
                self._tapes[cue.tape].watch(
                    [x for x in map(self._value_of, cue.sources) if x is not None]
                )
            case AskCue():
                self._ask(cue)
            case UpdateCue():
                self._update(cue)

    def _update(self, cue: UpdateCue) -> None:
        variables = [*map(self._value_of, cue.variables)]
        # A sparse gradient that the code made itself has no value as a whole.
        values = zip(map(self._value_of, cue.gradients), cue.gradients, strict=True)
        gradients = [symbol if value is None else value for value, symbol in values]
        with self._listener.muted():
            note_update(self._listener, variables, gradients, cue.optimizer)

    def _change(self, cue: TapeCue) -> None:
        tape = self._tapes.get(cue.tape)
        if cue.change == "enter":
            if tape is None or cue.is_new:  # Python may give a new tape the id of an old one
                tape = self._tapes[cue.tape] = tf.GradientTape(*cue.settings)
            tape.__enter__()
            self.cleanup.callback(_close, tape)
        elif tape is None or cue.change == "enter twice":
            return
        elif cue.change == "exit":
            tape.__exit__(None, None, None)
        elif cue.change == "reset":
            tape.reset()
        elif cue.change == "pause":
            self._pauses[cue.tape] = pause = tape.stop_recording()
            pause.__enter__()
        else:
            self._pauses.pop(cue.tape).__exit__(None, None, None)

    def _ask(self, cue: AskCue) -> None:
        targets, sources = ([*map(self._value_of, xs)] for xs in (cue.targets, cue.sources))
        if cue.tape not in self._tapes or "stops" in cue.options:
            raise CannotPlay("it asks a tape from outside it, or uses `stop_gradients`")
        if any(x is None for x in (*targets, *sources)):
            if cue.results is None:  # the call was refused when the function was traced
                return
            raise CannotPlay(UNREPEATABLE)
        for name, tensor in cue.names.items():
            if (value := self._value_of(tensor)) is not None:
                for tracer in self._listener.tracers:
                    tracer.hints[operands.id_of(value)] = name
        options = tf.nest.map_structure(
            lambda x: self._value_of(x) if tf.is_tensor(x) else x, cue.options
        )
        tape, method = self._tapes[cue.tape], cue.method.removesuffix("s")
        amend = partial(_as_in_the_graph, cue, sources)
        self._listener.pending["amend"] = cue.method, amend
        try:
            given = (
                (targets if method == "gradient" else targets[0]),
                (sources[0] if method == "batch_jacobian" else sources),
            )
            answer = getattr(tape, method)(*given, **options)
        except Exception:
            if cue.results is None:  # as it did when the function was traced
                return
            raise
        finally:
            self._listener.pending.pop("amend", None)
        with self._listener.muted():
            for symbol, result in zip(
                cue.results or (), amend(tf.nest.flatten(answer)), strict=False
            ):
                self._give_gradient(symbol, result)

    def _give_gradient(self, symbol: Any, result: Any) -> None:
        if isinstance(symbol, tf.IndexedSlices):
            self._give(symbol, result)
            if not isinstance(result, tf.IndexedSlices):
                result = tf.IndexedSlices(result, tf.range(len(result)), tf.shape(result))
            for part in ("values", "indices", "dense_shape"):
                if (wanted := getattr(symbol, part)) is not None:
                    self._give(wanted, tf.cast(getattr(result, part), wanted.dtype))
        elif symbol is not None:
            self._give(symbol, tf.convert_to_tensor(result))


def _as_in_the_graph(cue: AskCue, sources: Sequence[Any], results: list[Any]) -> list[Any]:
    """Where an eager tape gives None a graph may give zeros, as for a branch that did not run."""
    if cue.results is None or "jacobian" in cue.method:
        return results
    return [
        None if symbol is None else tf.zeros(x.shape, x.dtype) if result is None else result
        for symbol, x, result in zip(cue.results, sources, results, strict=True)
    ]


def _close(tape: Any) -> None:
    if private.is_recording(tape):
        tape.__exit__(None, None, None)

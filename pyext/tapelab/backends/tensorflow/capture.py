"""Starting and stopping a recording on TensorFlow."""

import contextlib
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from tapelab.backends.backend import Backend, CellOptions
from tapelab.backends.capture import CellCapture
from tapelab.backends.tensorflow.eager.listener import Shadow, TensorFlowObserver
from tapelab.backends.tensorflow.eager.tapes import follow
from tapelab.backends.tensorflow.instruments import Instruments
from tapelab.backends.tensorflow.operands import unwrapped
from tapelab.backends.tensorflow.replay.replayer import TensorFlowReplayer
from tapelab.trace.budget import Budget
from tapelab.trace.tracer import TapeState, Tracer


class TensorFlowCapture(CellCapture):
    """An unnamed cell's tape is only a shadow: a real one would change how functions compile."""

    def __init__(
        self, backend: Backend, instruments: Instruments, tracer: Tracer, options: CellOptions
    ) -> None:
        self._instruments, self._listener = instruments, instruments.threads.listener
        watchlist = (
            None if self._listener.observers or self._listener.is_muted else backend.watchlist
        )
        self._observer = TensorFlowObserver(
            backend, instruments.threads, watchlist, tracer, options.top
        )
        self._shadow: Shadow | None = None
        self._was_muted = self._listener.is_muted
        tape = tf.GradientTape(options.persistent) if options.named else None
        super().__init__(self._observer, tracer, options, tape)

    def start(self) -> None:
        self._instruments.attach(self._observer)
        self._listener.is_muted = False
        self._open_tape()

    def watch(self, operands: Any) -> None:
        with self._listener.changed(is_muted=self.tape is None):
            super().watch([*map(unwrapped, operands)])

    def stop(self, error: BaseException | None) -> None:
        listener, is_interrupted = self._listener, isinstance(error, KeyboardInterrupt)
        try:
            if self._observer in listener.observers:
                listener.is_muted, listener.call_stack, listener.is_asking = True, None, False
                self._instruments.calls.finish(listener, may_play=not is_interrupted)
                if not tf.executing_eagerly():
                    listener.report_unseen(
                        "What ran in a session was not seen.",
                        "TensorFlow 1's graph mode is seen only on tapelab's own `tf`.",
                        "Use `from tapelab import tf`, or leave eager execution on.",
                    )
                listener.is_muted = False
                self._close_tape()
        finally:
            self._instruments.detach(self._observer)
            listener.is_muted = self._was_muted

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        self._observer.watchlist = None
        try:
            self._instruments.attach(self._observer)
            with self._instruments.threads.listener.changed(is_muted=False):
                yield
        finally:
            self._instruments.detach(self._observer)

    def replayer(self, budget: Budget) -> TensorFlowReplayer:
        return TensorFlowReplayer(budget, self._observer.rules, self._instruments.threads)

    def _start_following(self, state: TapeState) -> None:
        self._shadow = Shadow(lambda: None, state)
        state.followed, state.recording = self._shadow.followed, True
        self._listener.shadows.append(self._shadow)

    def _stop_following(self) -> None:
        self._listener.shadows = [s for s in self._listener.shadows if s is not self._shadow]

    def _follow(self, operand: Any) -> None:
        assert self._shadow is not None
        follow(self._listener, self._shadow, operand)

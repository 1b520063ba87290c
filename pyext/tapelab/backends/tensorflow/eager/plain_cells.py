"""Telling the sidebar about tapes in plain cells, which must cost next to nothing.

No op is observed there, so the tape itself is asked which variables it watches.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tapelab.backends.backend import Backend, CompiledStep, Watchlist
from tapelab.backends.observer import guarded
from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager import composites, mirrors
from tapelab.backends.tensorflow.thread_state import thread
from tapelab.common.events import TapeChange


@dataclass
class Sidebar:
    backend: Backend
    watchlist: Watchlist

    def tape_changed(self, tape: Any, change: TapeChange) -> None:
        if change == "exit":
            self._note_variables(tape)
        self.watchlist.tape_changed(self.backend, tape, change)

    def ask(self, tape: Any, method: str, sources: Any, call: Callable[[], Any]) -> Any:
        __tracebackhide__ = True
        try:  # context managers would show in the time of a small step
            thread.is_muted = True
            self._note_sources(tape, sources)
            answer = call()
            self._note_answer(method, sources, answer)
            return answer
        finally:
            thread.is_muted = False

    def around_compiled_call(
        self, step: CompiledStep, call: Callable[..., Any]
    ) -> Callable[..., Any]:
        """Variables are read before the call and after it, so its graph stays as it is."""
        on_return = self.watchlist.compiled_call(self.backend, step)

        def call_and_report(*args: Any) -> Any:
            __tracebackhide__ = True
            result = call(*args)
            try:  # it is muted already, and a context manager would show in a small step's time
                on_return()
            except Exception as error:
                self.failed(error)
            return result

        return call_and_report

    def failed(self, error: Exception) -> None:
        thread.failed(error)

    @guarded
    def _note_answer(self, method: str, sources: Any, answer: Any) -> None:
        sources, results = tf.nest.flatten(sources), tf.nest.flatten(answer)
        if any(map(composites.is_composite, sources)):
            sources, results = composites.asked_in(sources), composites.answers_in(results, sources)
        self.watchlist.answered(self.backend, method, sources, results)

    def _note_variables(self, tape: Any) -> None:
        for variable in private.variables_on(tape):
            key = operands.id_of(variable)
            # A mirror lists those that the sidebar was told of as they were watched.
            if key not in self.watchlist.familiar and key not in mirrors.mirror_of(tape).variables:
                self.watchlist.watched(self.backend, variable, True, False)

    @guarded
    def _note_sources(self, tape: Any, sources: Any) -> None:
        if private.is_recording(tape):
            self._note_variables(tape)
        watched = {*map(id, private.variables_on(tape))}
        others = [x for x in tf.nest.flatten(sources) if id(operands.unwrapped(x)) not in watched]
        for source in filter(operands.is_operand, composites.asked_in(others) if others else ()):
            state = mirrors.state_of(tape)
            # Of a computed tensor there is no telling, so it is not called unwatched.
            is_known = operands.provenance_of(source) or operands.variable_info(source)
            if (
                is_known
                and state.followed is not None
                and operands.id_of(source) not in state.followed
            ):
                self.watchlist.passed_over(self.backend, source, state)


sidebar: Sidebar | None = None  # while the extension is loaded

"""Telling the sidebar about tapes in plain cells, which must cost next to nothing.

No op is observed there, so the tape itself is asked which variables it watches.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tapelab.backends.backend import Backend, Watchlist
from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager import mirrors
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

    def ask(self, tape: Any, method: str, given: Any, call: Callable[[], Any]) -> Any:
        __tracebackhide__ = True
        with thread.guarded():
            sources = tf.nest.flatten(given)
            self._note_sources(tape, sources)
        with thread.muted():
            answer = call()
        with thread.guarded():
            self.watchlist.answered(self.backend, method, sources, tf.nest.flatten(answer))
        return answer

    def _note_variables(self, tape: Any) -> None:
        for variable in private.variables_on(tape):
            key = operands.id_of(variable)
            # A mirror lists those that the sidebar was told of as they were watched.
            if key not in self.watchlist.familiar and key not in mirrors.mirror_of(tape).variables:
                self.watchlist.watched(self.backend, variable, True, False)

    def _note_sources(self, tape: Any, sources: Sequence[Any]) -> None:
        if private.is_recording(tape):
            self._note_variables(tape)
        watched = {*map(id, private.variables_on(tape))}
        others = [x for x in sources if id(operands.unwrapped(x)) not in watched]
        for source in filter(operands.is_operand, others):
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

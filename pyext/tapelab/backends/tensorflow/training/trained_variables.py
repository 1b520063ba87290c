"""What a compiled function trains, told from its graph alone. The sidebar follows those."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tapelab.backends.backend import CompiledStep
from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager.records import remember, variable_behind
from tapelab.backends.tensorflow.tracing.graph_log import Asked, Watched
from tapelab.backends.tensorflow.tracing.graphs import LOOPS, called_graphs, survey

_MOST_KEPT = 16


def compiled_step(graph: Any, given: Sequence[Any], captured: Sequence[Any]) -> CompiledStep:
    """It is kept on the graph, for each set of variables that a call is handed."""
    passed = [x for x in given if _is_a_handle(x) and variable_behind(x) is not None]
    key = tuple(map(private.id_of, passed))
    known: dict[tuple[int, ...], CompiledStep] = getattr(graph, "_tapelab_steps", {})
    if (step := known.get(key)) is None:
        if len(known) >= _MOST_KEPT:
            known.clear()
        step = known[key] = _describe(graph, passed, captured)
        graph._tapelab_steps = known
    return step


def _describe(graph: Any, passed: list[Any], captured: Sequence[Any]) -> CompiledStep:
    found = survey(graph)
    for variable in filter(operands.is_eager, graph.variables):
        remember(variable)
    calls = [event for event in found.events if isinstance(event, Asked)]
    handles = sources = [x for call in calls for x in call.sources if _is_a_handle(x)]
    arguments = set(map(id, (*passed, *captured)))
    if found.has_unseen_gradients:  # it was traced before we were watching, and names no source
        handles = _trainable([*passed, *captured])
    elif passed and not arguments.issuperset(map(id, sources)):  # it was traced for others
        handles = [x for x in sources if id(x) in arguments] + _trainable(passed)
    by_id = {operands.id_of(x): x for x in handles if variable_behind(x) is not None}
    answers = [pair for c in calls for pair in zip(c.sources, c.results or (), strict=False)]
    reached = {id(x) for x, gradient in answers if gradient is not None}
    missed = {id(x) for x, gradient in answers if gradient is None} - reached
    watched = {id(x) for event in found.events if isinstance(event, Watched) for x in event.sources}
    is_asked_once = max(Counter(map(id, sources)).values(), default=0) == 1
    return CompiledStep(
        variables={key: operands.note_on(x).variable for key, x in by_id.items()},  # type: ignore[misc]
        by_watch={key for key, x in by_id.items() if id(x) in watched},
        without_gradient={key for key, x in by_id.items() if id(x) in missed},
        is_one_step=is_asked_once and not _asks_in_a_loop(graph),
    )


def _trainable(arguments: Sequence[Any]) -> list[Any]:
    return [x for x in arguments if getattr(variable_behind(x), "trainable", False)]


def _is_a_handle(thing: Any) -> bool:
    return getattr(thing, "dtype", None) is tf.resource


def _asks_in_a_loop(graph: Any) -> bool:
    """Whether a gradient call is inside a loop, as with `steps_per_execution`."""
    for op in graph.get_operations():
        for called in called_graphs(op):
            if _asks(called) if op.type in LOOPS else _asks_in_a_loop(called):
                return True
    return False


def _asks(graph: Any) -> bool:
    return any(isinstance(event, Asked) for event in survey(graph).events)

"""Hearing tf.custom_gradient, and remembering what the user's rule answers."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import tensorflow as tf

from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.autograph import is_generated
from tapelab.backends.tensorflow.call_stack import within
from tapelab.backends.tensorflow.eager.listener import Listener, Listeners
from tapelab.backends.tensorflow.eager.steps import note_step
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.source.call_stacks import is_users
from tapelab.trace.facts import BackwardStep
from tapelab.trace.op_info import OpInfo, UserRule

Rule = Callable[..., Any]
_PUBLIC_NAMES = {"_grad_pass_through_op": "grad_pass_through"}


class RuleHooks:
    def __init__(self, threads: Listeners) -> None:
        self._threads = threads

    def add_hooks(self, hooks: Hooks) -> None:
        hooks.around(private.CUSTOM_GRADIENT, self._custom_gradient)
        hooks.around(private.RECORD_OPERATION, self._record_operation)

    def _custom_gradient(self, original: Rule, function: Rule, args: Any, kwargs: Any) -> Any:
        __tracebackhide__ = True
        listener = self._threads.listener
        if not listener.is_on:
            return original(function, args, kwargs)
        began, pending, has_run = operands.clock(), listener.pending, False

        @functools.wraps(function)
        def body(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            nonlocal has_run
            returned = within(_name_of(function), function, *args, **kwargs)
            has_run = True
            if isinstance(returned, Sequence) and len(returned) == 2:
                results = pending["results"] = list[Any]()
                pending["record"] = functools.partial(
                    self._note, function, returned[1], began, results
                )
            return returned

        try:
            return original(body, args, kwargs)
        except Exception as error:
            for tracer in listener.tracers if has_run else ():  # so it is TensorFlow's refusal
                tracer.rule_failed(listener.here(), error, None)
            raise
        finally:
            pending.pop("results", None)
            pending.pop("record", None)

    def _record_operation(
        self,
        original: Rule,
        name: str,
        outputs: Any,
        inputs: Any,
        backward_function: Rule,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        listener = self._threads.listener
        note = listener.pending.pop("record", None) if tf.executing_eagerly() else None
        if note is not None:
            listener.pending.pop("results", None)
            with listener.guarded(), listener.muted():
                backward_function = note(outputs, inputs, backward_function)
        original(name, outputs, inputs, backward_function, *args, **kwargs)

    def _note(
        self,
        function: Rule,
        grad_fn: Rule,
        began: int,
        results: list[Any],
        outputs: Any,
        arguments: Any,
        rule: Rule,
    ) -> Rule:
        recomputes = private.is_recompute_grad(function)
        info = describe_rule(
            _name_of(function), grad_fn, len(results), began if recomputes else None
        )
        return note_rule(self._threads, info, results, arguments, outputs, rule)


def describe_rule(name: str, grad_fn: Rule, results: int, body_began: int | None = None) -> OpInfo:
    code = getattr(grad_fn, "__code__", None)
    is_theirs = code is not None and is_users(code.co_filename) and not is_generated(code)
    formula = (grad_fn.__name__ if is_theirs else "rule") + "({grad})"
    rule = UserRule(code if is_theirs else None, body_began)
    return OpInfo(
        name, written=f"{name}({{inputs}})", formulas={0: formula}, carried=results, rule=rule
    )


def note_rule(
    threads: Listeners,
    info: OpInfo,
    results: Sequence[Any],
    arguments: Sequence[Any],
    outputs: Sequence[Any],
    rule: Rule,
) -> Rule:
    """Note the step. Returns the rule for TensorFlow's tape, which tells us what it answers."""
    inputs = [*results, *arguments]
    note_step(threads.listener, info, inputs, outputs, {}, rule=rule)
    return reporting(
        threads,
        info,
        [*map(operands.id_of, inputs)],
        [*map(operands.id_of, outputs)],
        rule,
        lambda sent: [*[None] * len(results), *sent],
    )


def reporting(
    threads: Listeners,
    info: OpInfo,
    inputs: list[int],
    outputs: list[int],
    rule: Rule,
    aligned: Callable[[list[Any]], list[Any]],
) -> Rule:
    """`aligned` turns what the rule returns into one gradient for each of `inputs`."""

    def backward(*upstream: Any) -> Any:
        __tracebackhide__ = True
        listener = threads.listener
        if not (listener.is_asking and listener.observers and tf.executing_eagerly()):
            return rule(*upstream)
        # What a user's rule does is heard, to learn whether it uses its upstream gradient.
        is_muted = listener.is_muted and not (info.rule and info.rule.code)
        try:
            with listener.hearing(not is_muted), listener.changed(is_asking=False):
                sent = within(info.name, rule, *upstream)
        except Exception as error:
            for tracer in listener.tracers:
                tracer.rule_failed(listener.here(), error, outputs[0])
            raise
        with listener.guarded(), listener.muted():
            _note_turn(
                listener, BackwardStep(info, inputs, outputs, [], []), upstream, aligned(list(sent))
            )
        return sent

    return backward


def _note_turn(
    listener: Listener, turn: BackwardStep, upstream: Sequence[Any], sent: Sequence[Any]
) -> None:
    for observer in listener.observers:
        if observer.tracer is not None and observer.tracer.asking:
            arrived = [
                observer.value_of(as_tensor(g))
                for g in upstream[: len(turn.outputs)]
                if g is not None
            ]
            left = [None if g is None else observer.value_of(as_tensor(g)) for g in sent]
            observer.tracer.turn_taken(replace(turn, upstream=arrived, sent=left))


def as_tensor(gradient: Any) -> Any:
    """A rule may return a number, an array or a few rows."""
    with private.stop_recording():
        return tf.convert_to_tensor(gradient)


def _name_of(function: Rule) -> str:
    if private.is_recompute_grad(function):
        return "recompute_grad"
    name = getattr(function, "__name__", type(function).__name__)
    return _PUBLIC_NAMES.get(name, name)

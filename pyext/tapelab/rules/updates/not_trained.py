"""Weights that Keras leaves out of `trainable_variables`, so that no gradient is asked for."""

import ast
from collections.abc import Iterator

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.tape_history import TapeHistory
from tapelab.analysis.trace_index import TraceIndex
from tapelab.common.frames import Label
from tapelab.rules.cause import Cause, at
from tapelab.source import syntax
from tapelab.trace.facts import GradientCall, OpRecord, TapeInfo


def frozen_model(index: TraceIndex) -> Iterator[Cause]:
    """Keras's own step opened a tape and asked it nothing, as it had no weight to train."""
    asked = {call.tape for call in index.trace.all(GradientCall)}
    for tape in index.trace.tapes:
        is_idle = tape not in asked and index.trace.program.stack(tape.call_stack).is_keras_own
        if is_idle and not index.trace.raised and (layer := _frozen_under(index, tape)):
            trains = f"the step that {at(index.site(tape.call_stack))} runs trains nothing"
            yield _frozen(index, layer, trains)


def frozen_sources(context: CallContext) -> Cause | None:
    """For a call that was given no sources."""
    layer = _frozen_under(context.index, context.call.tape)
    return (
        _frozen(context.index, layer, f"the call on {at(context.site)} was given no sources")
        if layer
        else None
    )


def untracked_variables(context: CallContext) -> Cause | None:
    trace = context.trace
    held = {
        key: layer for layer in _layers(context.index, context.call.tape) for key in layer.untracked
    }
    asked = {source.id for call in trace.all(GradientCall) for source in call.sources}
    is_training = context.call.by_code and all(
        x.id in trace.variables for x in context.call.sources
    )
    if not held.keys() - asked or not is_training:
        return None
    used = context.flow.ancestors((target.id for target in context.call.targets), context.is_open)
    missed = sorted((held.keys() & used) - asked)
    # Whoever lists a layer's weights one by one may be leaving some out on purpose.
    if not missed or not _asks_for_all_the_rest(context, used - held.keys()):
        return None
    site, name = context.index.origin(trace.tensors[missed[0]]), context.index.called(missed[0])
    others = f" The same goes for {len(missed) - 1} more." if missed[1:] else ""
    return Cause(
        "untracked-variable",
        site or context.index.site(held[missed[0]].made_at),
        f"{context.target} depends on {name}, but no gradient is ever asked for it. It is a plain "
        f"`tf.Variable`, and Keras does not list those among the weights of `{held[missed[0]]}`."
        f"{others}",
        "Make it with `self.add_weight(...)` or `keras.Variable(...)`.",
        culprit=missed[0],
    )


def _asks_for_all_the_rest(context: CallContext, used: set[int]) -> bool:
    if context.trace.program.stack(context.call.call_stack).is_keras_own:
        return True
    given = syntax.argument(context.site.node if context.site else None, 1, "sources")
    watched = {
        key for key in used & context.history.watched.keys() if key in context.trace.variables
    }
    is_listed = isinstance(given, (ast.List, ast.Tuple))
    return not is_listed and watched <= {source.id for source in context.call.sources}


def _layers(index: TraceIndex, tape: TapeInfo) -> list[Label]:
    """Those that ran while the tape recorded, outermost first."""
    history = TapeHistory(index.trace, tape, index.trace.end)
    heard = [
        record for record in index.trace.all(OpRecord) if history.moment(record.time) == "listening"
    ]
    paths = {index.names.stack(record): None for record in heard}
    labels = {part: None for stack in paths for part in stack.path if isinstance(part, Label)}
    return [label for label in labels if label.is_layer]


def _frozen_under(index: TraceIndex, tape: TapeInfo) -> Label | None:
    return next((layer for layer in _layers(index, tape) if layer.is_frozen or layer.frozen), None)


def _frozen(index: TraceIndex, layer: Label, consequence: str) -> Cause:
    site = index.site(layer.frozen_at or layer.made_at)
    if not layer.is_frozen:
        because = (
            f"{at(site)} freezes the weights of `{layer}`, and no others learn. So {consequence}."
        )
        return Cause("frozen-model", site, because, "Leave some of the weights trainable.")
    return Cause(
        "frozen-model",
        site,
        f"{at(site)} freezes `{layer}`, and with it every layer inside, whatever their own "
        f"`trainable` says. So {consequence}.",
        "Set its `trainable` to True before it is first trained. To train only some of its "
        "layers, leave it trainable and freeze the others.",
    )

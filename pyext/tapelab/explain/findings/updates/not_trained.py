"""Weights that Keras leaves out of `trainable_variables`, so that no gradient is asked for."""

import ast
from collections.abc import Iterator

from tapelab.explain.case import Case
from tapelab.explain.findings.cause import Cause, at
from tapelab.explain.study import Study
from tapelab.explain.tape_history import TapeHistory
from tapelab.source import syntax
from tapelab.trace.facts import Query, Step, TapeInfo
from tapelab.vocabulary import Label


def frozen_model(study: Study) -> Iterator[Cause]:
    """Keras's own step opened a tape and asked it nothing, as it had no weight to train."""
    asked = {query.tape for query in study.trace.all(Query)}
    for tape in study.trace.tapes:
        is_idle = tape not in asked and study.trace.program.stack(tape.place).is_keras_own
        if is_idle and not study.trace.raised and (layer := _frozen_under(study, tape)):
            trains = f"the step that {at(study.site(tape.place))} runs trains nothing"
            yield _frozen(study, layer, trains)


def frozen_sources(case: Case) -> Cause | None:
    """For a call that was given no sources."""
    layer = _frozen_under(case.study, case.query.tape)
    return (
        _frozen(case.study, layer, f"the call on {at(case.site)} was given no sources")
        if layer
        else None
    )


def untracked_variables(case: Case) -> Cause | None:
    trace = case.trace
    held = {key: layer for layer in _layers(case.study, case.query.tape) for key in layer.untracked}
    asked = {source.id for query in trace.all(Query) for source in query.sources}
    is_training = case.query.by_code and all(x.id in trace.variables for x in case.query.sources)
    if not held.keys() - asked or not is_training:
        return None
    used = case.flow.ancestors((target.id for target in case.query.targets), case.is_open)
    missed = sorted((held.keys() & used) - asked)
    # Whoever lists a layer's weights one by one may be leaving some out on purpose.
    if not missed or not _asks_for_all_the_rest(case, used - held.keys()):
        return None
    site, name = case.study.origin(trace.tensors[missed[0]]), case.study.called(missed[0])
    others = f" The same goes for {len(missed) - 1} more." if missed[1:] else ""
    return Cause(
        "untracked-variable",
        site or case.study.site(held[missed[0]].made_at),
        f"{case.target} depends on {name}, but no gradient is ever asked for it. It is a plain "
        f"`tf.Variable`, and Keras does not list those among the weights of `{held[missed[0]]}`."
        f"{others}",
        "Make it with `self.add_weight(...)` or `keras.Variable(...)`.",
        culprit=missed[0],
    )


def _asks_for_all_the_rest(case: Case, used: set[int]) -> bool:
    if case.trace.program.stack(case.query.place).is_keras_own:
        return True
    given = syntax.argument(case.site.node if case.site else None, 1, "sources")
    watched = {key for key in used & case.history.watched.keys() if key in case.trace.variables}
    is_listed = isinstance(given, (ast.List, ast.Tuple))
    return not is_listed and watched <= {source.id for source in case.query.sources}


def _layers(study: Study, tape: TapeInfo) -> list[Label]:
    """Those that ran while the tape recorded, outermost first."""
    history = TapeHistory(study.trace, tape, study.trace.end)
    heard = [step for step in study.trace.all(Step) if history.moment(step.time) == "listening"]
    paths = {study.names.stack(step): None for step in heard}
    labels = {part: None for stack in paths for part in stack.path if isinstance(part, Label)}
    return [label for label in labels if label.is_layer]


def _frozen_under(study: Study, tape: TapeInfo) -> Label | None:
    return next((layer for layer in _layers(study, tape) if layer.is_frozen or layer.frozen), None)


def _frozen(study: Study, layer: Label, consequence: str) -> Cause:
    site = study.site(layer.frozen_at or layer.made_at)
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

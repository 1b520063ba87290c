"""Why a tape was not following a source."""

import ast

from tapelab.analysis.call_context import CallContext
from tapelab.common.frames import CallStack
from tapelab.rules.cause import Cause, at
from tapelab.source import syntax
from tapelab.source.program import Site
from tapelab.trace.values import Value


def integer_source(context: CallContext, source: Value) -> Cause:
    site, name = context.index.origin(source), context.index.called(source.id)
    made = f", as {at(site)} made it" if site else ""
    return Cause(
        "integer-dtype",
        site,
        f"{name} is {source.dtype.name}{made}, and only floats have gradients.",
        "Write its numbers with a decimal point (3.0, not 3), or pass `dtype=tf.float32`.",
        culprit=source.id,
    )


def why_unwatched(context: CallContext, source: Value, used: int) -> Cause | None:
    """Why the source was not being watched at the time `used`; None if it was."""
    index, history = context.index, context.history
    name, made = index.called(source.id), index.origin(source)
    watches = history.watches[source.id]
    watch = history.watched.get(source.id)
    if source.id in history.followed and (watch is None or watches[0].time < used):
        return None
    variable = context.trace.variables.get(source.id)
    by_hand = f"`{context.tape}.watch({context.names.symbol(source)})`"
    watch_it = f"call {by_hand} at the top of the `with` block"
    if context.call.tape.of_the_cell:
        watch_it = f"start the cell with `%%tape tape` and call {by_hand} before using it"
    if watch is not None and not watch.automatic:
        site = index.site(watch.call_stack)
        kind, fix = "watched-too-late", f"Move {by_hand} above the first use of {name}."
        because = f"{at(site)} watches {name} after it was used, and watching does not reach back."
    elif watches and history.reset and watch is None and not watches[-1].automatic:
        site = index.site(history.reset.call_stack)
        kind, fix = "tape-reset", f"Call {by_hand} again after the `reset()`."
        because = f"`reset()` on {at(site)} made the tape forget that it was watching {name}."
    elif variable is not None and not variable.trainable:
        site, kind = made, "non-trainable"
        because = (
            f"{name} is not trainable{_made_on(made)}, and a tape watches only trainable "
            "variables by itself."
        )
        fix = f"Make it trainable, or {watch_it}."
    elif variable is not None and not context.call.tape.watches_variables:
        site, kind = index.site(context.call.tape.call_stack), "not-watched"
        because = (
            f"the tape on {at(site)} has `watch_accessed_variables=False`, and nothing told "
            f"it to watch {name}."
        )
        fix = f"Remove that argument, or {watch_it}."
    elif variable is not None:
        return None
    elif replaced := replaced_variable(context, source):
        return replaced
    else:
        site, kind = made, "not-watched"
        because = (
            f"{name} is a plain tensor{_made_on(made)}, and `{context.tape}` was never told to "
            "watch it. A tape watches only trainable variables by itself."
        )
        fix = f"Make it a `tf.Variable`, or {watch_it}."
    return Cause(kind, site, because, fix, culprit=source.id)


def _made_on(site: Site | None) -> str:
    return f" (made on {at(site)})" if site else ""


def replaced_variable(context: CallContext, source: Value) -> Cause | None:
    """If the source is a tensor that took the place of a variable, where it did."""
    trace = context.trace
    lineage = context.flow.ancestors([source.id], lambda edge: edge.way in ("op", "earlier"))
    variables = _variables_among(context, lineage)
    if not variables:
        return None
    births = [_assigned_words(context, call_stack) for call_stack in variables.values()]
    # An expression such as tf.Variable(1.0) * 2 loses its variable at once.
    nameless = any(not b and k not in trace.bound for k, b in zip(variables, births, strict=True))
    words = _assigned_words(context, trace.origin(source)) or {
        syntax.word_of(context.names.symbol(source))
    }
    # The oldest tensor under this name is the one that replaced the variable.
    for key in sorted(lineage - variables.keys()):
        if key not in trace.tensors or key < min(variables):
            continue
        for site in trace.program.stack(trace.origin(trace.tensors[key])).sites:
            statement = syntax.statement_of(site)
            if isinstance(statement, (ast.Assign, ast.AugAssign)) and words & _targets(statement):
                updates = isinstance(statement, ast.AugAssign) or words & syntax.words(
                    statement.value
                )
                if updates or nameless or any(words & birth for birth in births):
                    return _replaced(context, source, site)
    return None


def _replaced(context: CallContext, source: Value, site: Site) -> Cause:
    name, statement = context.names.symbol(source), syntax.statement_of(site)
    fix = (
        f"Keep the variable and change it in place: `{name}.assign(...)` or "
        f"`{name}.assign_sub(...)`, not `{name} = ...`."
    )
    if statement and any(syntax.called(node) == "Variable" for node in ast.walk(statement)):
        fix = "Do the arithmetic inside the brackets of `tf.Variable`, on its starting value."
    return Cause(
        "variable-replaced-by-tensor",
        site,
        f"{at(site)} leaves a plain tensor in `{name}`, not a variable, because arithmetic on "
        "a variable gives a tensor. The tape does not watch that.",
        fix,
        culprit=source.id,
    )


def _variables_among(context: CallContext, ids: set[int]) -> dict[int, CallStack]:
    """The variables among these values, with where each was made."""
    trace = context.trace
    found = {key: trace.origin(trace.tensors[key]) for key in ids & trace.variables.keys()}
    stamps = [trace.tensors[key].provenance for key in ids & trace.tensors.keys()]
    roots = {
        key: call_stack
        for provenance in stamps
        if provenance
        for key, call_stack in provenance.roots.items()
    }
    return found | {
        k: p for k, p in roots.items() if syntax.makes_a_variable(context.index.site(p))
    }


def _assigned_words(context: CallContext, call_stack: CallStack) -> set[str | None]:
    receivers = syntax.receivers(context.trace.program.stack(call_stack))
    return {syntax.last_word(target) for target, _ in receivers}


def _targets(statement: ast.Assign | ast.AugAssign) -> set[str | None]:
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    return {syntax.last_word(part) for t in targets for part in getattr(t, "elts", [t])}

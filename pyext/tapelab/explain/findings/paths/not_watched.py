"""Why a tape was not following a source."""

import ast

from tapelab.explain.case import Case
from tapelab.explain.findings.cause import Cause, at
from tapelab.source import syntax
from tapelab.source.program import Site
from tapelab.trace.values import Value
from tapelab.vocabulary import Place


def integer_source(case: Case, source: Value) -> Cause:
    site, name = case.study.origin(source), case.study.called(source.id)
    made = f", as {at(site)} made it" if site else ""
    return Cause(
        "integer-dtype",
        site,
        f"{name} is {source.dtype.name}{made}, and only floats have gradients.",
        "Write its numbers with a decimal point (3.0, not 3), or pass `dtype=tf.float32`.",
        culprit=source.id,
    )


def why_unwatched(case: Case, source: Value, used: int) -> Cause | None:
    """Why the source was not being watched at the time `used`; None if it was."""
    study, history = case.study, case.history
    name, made = study.called(source.id), study.origin(source)
    watches = history.watches[source.id]
    watch = history.watched.get(source.id)
    if source.id in history.followed and (watch is None or watches[0].time < used):
        return None
    variable = case.trace.variables.get(source.id)
    by_hand = f"`{case.tape}.watch({case.names.symbol(source)})`"
    watch_it = f"call {by_hand} at the top of the `with` block"
    if case.query.tape.of_the_cell:
        watch_it = f"start the cell with `%%tape tape` and call {by_hand} before using it"
    if watch is not None and not watch.automatic:
        site = study.site(watch.place)
        kind, fix = "watched-too-late", f"Move {by_hand} above the first use of {name}."
        because = f"{at(site)} watches {name} after it was used, and watching does not reach back."
    elif watches and history.reset and watch is None and not watches[-1].automatic:
        site = study.site(history.reset.place)
        kind, fix = "tape-reset", f"Call {by_hand} again after the `reset()`."
        because = f"`reset()` on {at(site)} made the tape forget that it was watching {name}."
    elif variable is not None and not variable.trainable:
        site, kind = made, "non-trainable"
        because = (
            f"{name} is not trainable{_made_on(made)}, and a tape watches only trainable "
            "variables by itself."
        )
        fix = f"Make it trainable, or {watch_it}."
    elif variable is not None and not case.query.tape.watches_variables:
        site, kind = study.site(case.query.tape.place), "not-watched"
        because = (
            f"the tape on {at(site)} has `watch_accessed_variables=False`, and nothing told "
            f"it to watch {name}."
        )
        fix = f"Remove that argument, or {watch_it}."
    elif variable is not None:
        return None
    elif replaced := replaced_variable(case, source):
        return replaced
    else:
        site, kind = made, "not-watched"
        because = (
            f"{name} is a plain tensor{_made_on(made)}, and `{case.tape}` was never told to "
            "watch it. A tape watches only trainable variables by itself."
        )
        fix = f"Make it a `tf.Variable`, or {watch_it}."
    return Cause(kind, site, because, fix, culprit=source.id)


def _made_on(site: Site | None) -> str:
    return f" (made on {at(site)})" if site else ""


def replaced_variable(case: Case, source: Value) -> Cause | None:
    """If the source is a tensor that took the place of a variable, where it did."""
    trace = case.trace
    lineage = case.flow.ancestors([source.id], lambda edge: edge.way in ("op", "earlier"))
    variables = _variables_among(case, lineage)
    if not variables:
        return None
    births = [_assigned_words(case, place) for place in variables.values()]
    # An expression such as tf.Variable(1.0) * 2 loses its variable at once.
    nameless = any(not b and k not in trace.bound for k, b in zip(variables, births, strict=True))
    words = _assigned_words(case, trace.origin(source)) or {
        syntax.word_of(case.names.symbol(source))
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
                    return _replaced(case, source, site)
    return None


def _replaced(case: Case, source: Value, site: Site) -> Cause:
    name, statement = case.names.symbol(source), syntax.statement_of(site)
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


def _variables_among(case: Case, ids: set[int]) -> dict[int, Place]:
    """The variables among these values, with where each was made."""
    trace = case.trace
    found = {key: trace.origin(trace.tensors[key]) for key in ids & trace.variables.keys()}
    stamps = [trace.tensors[key].stamp for key in ids & trace.tensors.keys()]
    roots = {key: place for stamp in stamps if stamp for key, place in stamp.roots.items()}
    return found | {k: p for k, p in roots.items() if syntax.makes_a_variable(case.study.site(p))}


def _assigned_words(case: Case, place: Place) -> set[str | None]:
    receivers = syntax.receivers(case.trace.program.stack(place))
    return {syntax.last_word(target) for target, _ in receivers}


def _targets(statement: ast.Assign | ast.AugAssign) -> set[str | None]:
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    return {syntax.last_word(part) for t in targets for part in getattr(t, "elts", [t])}

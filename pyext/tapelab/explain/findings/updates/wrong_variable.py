"""A variable that is moved by another variable's gradient."""

from collections.abc import Iterator

from tapelab.explain.findings.cause import Cause, at
from tapelab.explain.training.moves import Answer, Move
from tapelab.explain.training.series import Series
from tapelab.source import syntax
from tapelab.source.program import Site


def wrong_variable(series: Series) -> Iterator[Cause]:
    for move in series.moves.all:
        # By hand, a variable that is no source keeps a momentum or a sum.
        is_a_weight = move.update is not None or move.variable in series.moves.sources
        answer = _moved_by(series, move) if is_a_weight and not move.own else None
        if answer is not None and not _is_a_working_copy(series, answer, move):
            yield _misapplied(series, move, answer)
            return


def _moved_by(series: Series, move: Move) -> Answer | None:
    """Another variable's gradient, of the same shape, from this line's first call."""
    network, fed = series.first, series.moves.fed
    from_the_call = [a for a in move.answers if a.query is network.case.query]
    if not from_the_call:  # as for most moves, which spares two walks of the graph
        return None
    # A trip through numpy is followed by the line, which cannot tell a list's items apart.
    exact = network.flow.ancestors(
        [move.given or 0], lambda e: e.parent in fed and "numpy" not in e.way
    )
    answers = [a for a in from_the_call if a.gradient.id in exact]
    of_variables = [a for a in answers if a.source.id in network.trace.variables]
    fitting = [a for a in of_variables if a.source.shape == move.assignment.value.shape]
    # Clipping by the norm of all brings in every gradient, but only as a factor.
    direct = {
        x.id
        for step in series.moves.steps_into(move)
        if step.outputs[0].size > 1
        for x in step.inputs[:1]
    }
    return max(fitting, key=lambda answer: answer.gradient.id in direct, default=None)


def _is_a_working_copy(series: Series, answer: Answer, move: Move) -> bool:
    """Meta-learning and A3C take gradients on a copy, which they refresh from the original."""
    if any(source.id == move.variable for source in answer.query.sources):
        return False
    copy, network = answer.source, series.first
    if any(not other.answers for other in series.moves.by_variable[copy.id]):
        return True
    made = network.trace.assignments.get(copy.id, [])[:1]
    lineage = network.flow.ancestors([a.value.id for a in made if a.first], lambda edge: True)
    return move.variable in lineage or (
        len(series.networks) == 1 and copy.has_numbers_of(move.before or move.assignment.value)
    )


def _misapplied(series: Series, move: Move, answer: Answer) -> Cause:
    study = series.first.study
    variable, other = study.called(move.variable), study.called(answer.source.id)
    applied = study.site(move.assignment.place)
    site = _where_misnamed(series, move, answer) or applied
    fix = "Use one list, in one order, both to ask for the gradients and to apply them."
    if site is not applied:
        fix = "The gradients come back in the order of the sources. Name them in that order."
    return Cause(
        "wrong-variable",
        site,
        f"{at(applied)} updates {variable} with the gradient of {other}, from "
        f"{at(series.first.case.site)}. Their shapes are the same, so nothing complains.",
        fix,
        culprit=move.variable,
    )


def _where_misnamed(series: Series, move: Move, answer: Answer) -> Site | None:
    """If `dw` holds the gradient of `b`, the update reads well and the unpacking is at fault."""
    network, names = series.first, series.first.case.names
    variable = network.trace.tensors.get(move.variable)
    word = syntax.word_of(names.name(variable) or "") if variable else ""
    given = names.name(answer.gradient) or ""
    is_named_for_it = (
        word and "[" not in given and (given.endswith(word) or given.startswith(f"{word}_"))
    )
    receivers = syntax.receivers(network.trace.program.stack(answer.query.place))
    return receivers[0][1] if is_named_for_it and receivers else None

"""A variable that is moved by another variable's gradient."""

from collections.abc import Iterator

from tapelab.explain.findings.cause import Cause, at
from tapelab.explain.training.moves import Answer, Move
from tapelab.explain.training.series import Series
from tapelab.source import syntax
from tapelab.source.program import Site


def wrong_variable(series: Series) -> Iterator[Cause]:
    network, query = series.first, series.first.case.query
    for move in series.moves.all:
        if move.own or (move.update is None and move.variable not in series.moves.sources):
            continue  # by hand, a variable that is no source keeps a momentum or a sum
        answers = [
            a for a in move.answers if a.query is query and a.source.id in network.trace.variables
        ]
        fitting = [a for a in answers if a.source.shape == move.assignment.value.shape]
        if fitting and not _is_a_working_copy(series, fitting[0], move):
            yield _misapplied(series, move, _likeliest(series, move, fitting))
            return


def _likeliest(series: Series, move: Move, answers: list[Answer]) -> Answer:
    """Where several went into it, the one that it follows straight back to."""
    network = series.first
    value = network.trace.tensors.get(move.update.gradient or 0) if move.update else None
    return next(
        (a for a in answers if value and network.behind(value).id == a.gradient.id), answers[0]
    )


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
    return network.case.site if is_named_for_it else None

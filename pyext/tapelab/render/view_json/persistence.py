"""The Persistence tab, as JSON."""

from tapelab.analysis.names import Names
from tapelab.experiments.persistence import Comparison, Outcome
from tapelab.render.tensor_json import Json
from tapelab.render.text import tensor_text
from tapelab.trace.numbers import shorten

_MOST_RESULTS = 6


def comparison_json(comparison: Comparison, names: Names) -> Json:
    columns = [
        {
            "persistent": column.persistent,
            "forward": column.forward,
            "calls": [_call(outcome, names) for outcome in column.outcomes],
            "afterDel": column.after_del,
        }
        for column in comparison.columns
    ]
    return {
        "name": names.tape(comparison.tape),
        "persistent": comparison.tape.persistent,
        "note": comparison.note,
        "columns": columns,
    }


def _call(outcome: Outcome, names: Names) -> Json:
    pairs = zip(outcome.call.sources, outcome.results[:_MOST_RESULTS], strict=False)
    return {
        "code": names.question(outcome.call),
        "imagined": outcome.imagined,
        "error": shorten(str(outcome.error), 400) if outcome.error else "",
        "results": [[names.symbol(x), shorten(tensor_text(result), 120)] for x, result in pairs],
        "resultsLeftOut": max(0, len(outcome.results) - _MOST_RESULTS),
        "bytes": outcome.nbytes,
    }

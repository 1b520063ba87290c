"""The Persistence tab, as JSON."""

from tapelab.analysis.names import Names
from tapelab.experiments.persistence import Column, Comparison
from tapelab.render.tensor_json import Json
from tapelab.render.text import tensor_text
from tapelab.trace.numbers import shorten
from tapelab.trace.values import Value

_MOST_RESULTS = 6


class ComparisonWriter:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._texts: list[tuple[Value, str]] = []

    def json(self, comparison: Comparison) -> Json:
        return {
            "name": self._names.tape(comparison.tape),
            "persistent": comparison.tape.persistent,
            "note": comparison.note,
            "columns": [self._column(column) for column in comparison.columns],
        }

    def _text_of(self, gradient: Value | None) -> str:
        """Both tapes mostly give the same numbers, call after call."""
        for known, text in self._texts[-_MOST_RESULTS:] if gradient else ():
            if gradient and known.has_numbers_of(gradient):
                return text
        text = shorten(tensor_text(gradient), 120)
        self._texts += [(gradient, text)] if gradient else []
        return text

    def _column(self, column: Column) -> Json:
        names = self._names
        calls = [
            {
                "code": names.question(outcome.call),
                "imagined": outcome.imagined,
                "error": shorten(str(outcome.error), 400) if outcome.error else "",
                "results": [
                    [names.symbol(source), self._text_of(result)]
                    for source, result in zip(
                        outcome.call.sources, outcome.results[:_MOST_RESULTS], strict=False
                    )
                ],
                "resultsLeftOut": max(0, len(outcome.results) - _MOST_RESULTS),
                "bytes": outcome.nbytes,
            }
            for outcome in column.outcomes
        ]
        return {
            "persistent": column.persistent,
            "forward": column.forward,
            "calls": calls,
            "afterDel": column.after_del,
        }

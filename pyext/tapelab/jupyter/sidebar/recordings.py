"""What only a %%tape cell knows: a bare cell's gradients, the findings and what was unseen."""

from tapelab.analysis.call_context import CallContext
from tapelab.backends.registry import unobserved
from tapelab.jupyter.sidebar.registry import VariableRegistry
from tapelab.report import Report


def add_recording(registry: VariableRegistry, report: Report) -> None:
    registry.unseen = report.unseen
    with unobserved():
        answered = [context for context in report.calls.listed if context.call.error is None]
        last_context: dict[int, CallContext] = {}
        for context in answered:
            last_context |= dict.fromkeys((source.id for source in context.call.sources), context)
            if not context.call.by_code:  # the inspector asked, and no observer is told of that
                _take_gradients(registry, context)
        for finding in reversed(report.findings):  # the most important is written last
            for source in finding.evidence.sources:
                entry, last = registry.entries.get(source.id), last_context.get(source.id)
                if entry and last and report.concerns(finding, last, source):
                    entry.finding = finding.detached()


def _take_gradients(registry: VariableRegistry, context: CallContext) -> None:
    for source, result in zip(context.call.sources, context.call.results, strict=False):
        entry = registry.entries.get(source.id)
        if entry is not None and (live := entry.source()) is not None:
            entry.answered(registry.cell, "gradient", live, result)

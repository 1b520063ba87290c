"""What only a %%tape cell knows: a bare cell's gradients, and the findings."""

from tapelab.analysis.call_context import CallContext
from tapelab.backends.registry import unobserved
from tapelab.jupyter.sidebar.ledger import Ledger
from tapelab.recording import Recording


def take_in(ledger: Ledger, recording: Recording) -> None:
    report = recording._report
    with unobserved():
        answered = [context for context in report.contexts if context.call.error is None]
        last_context: dict[int, CallContext] = {}
        for context in answered:
            last_context |= dict.fromkeys((source.id for source in context.call.sources), context)
            if not context.call.by_code:  # the inspector asked, out of the observers' hearing
                _take_gradients(ledger, context)
        for diagnosis in reversed(report.diagnoses):  # the most important has the last word
            for source in diagnosis.sources:
                account, last = ledger.accounts.get(source.id), last_context.get(source.id)
                if account and last and report.concerns(diagnosis, last, source):
                    account.finding = diagnosis.finding


def _take_gradients(ledger: Ledger, context: CallContext) -> None:
    for source, result in zip(context.call.sources, context.call.results, strict=False):
        account = ledger.accounts.get(source.id)
        if account is not None and (live := account.source()) is not None:
            account.answered("gradient", live, result)

"""What only a %%tape cell knows: a bare cell's gradients, and the findings."""

from tapelab.backends.registry import unseen
from tapelab.explain.case import Case
from tapelab.jupyter.sidebar.ledger import Ledger
from tapelab.recording import Recording


def take_in(ledger: Ledger, recording: Recording) -> None:
    analysis = recording._analysis
    with unseen():
        answered = [case for case in analysis.cases if case.query.error is None]
        last_case: dict[int, Case] = {}
        for case in answered:
            last_case |= dict.fromkeys((source.id for source in case.query.sources), case)
            if not case.query.by_code:  # the inspector asked, out of the observers' hearing
                _take_gradients(ledger, case)
        for diagnosis in reversed(analysis.diagnoses):  # the most important has the last word
            for source in diagnosis.sources:
                account, last = ledger.accounts.get(source.id), last_case.get(source.id)
                if account and last and analysis.concerns(diagnosis, last, source):
                    account.finding = diagnosis.finding


def _take_gradients(ledger: Ledger, case: Case) -> None:
    for source, result in zip(case.query.sources, case.query.results, strict=False):
        account = ledger.accounts.get(source.id)
        if account is not None and (live := account.source()) is not None:
            account.answered("gradient", live, result)

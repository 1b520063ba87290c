"""What only a %%tape cell knows: a bare cell's gradients, and the findings."""

from tapelab.explain.case import Case
from tapelab.jupyter.sidebar.ledger import Ledger
from tapelab.recording import Recording
from tapelab.trace.aside import unseen


def take_in(ledger: Ledger, recording: Recording) -> None:
    analysis = recording._analysis
    with unseen():
        answered = [case for case in analysis.cases if case.query.error is None]
        last_case: dict[int, Case] = {}
        for case in answered:
            last_case |= dict.fromkeys((source._id for source in case.query.sources), case)
            if not case.query.place:  # the inspector asked, out of the observers' hearing
                _take_gradients(ledger, case)
        for diagnosis in reversed(analysis.diagnoses):  # the most important has the last word
            for source in diagnosis.sources:
                account, last = ledger.accounts.get(source._id), last_case.get(source._id)
                if account and last and analysis.concerns(diagnosis, last, source):
                    account.finding = diagnosis.finding


def _take_gradients(ledger: Ledger, case: Case) -> None:
    for source, result in zip(case.query.sources, case.query.results, strict=False):
        if account := ledger.accounts.get(source._id):
            account.answered("gradient", source._value, result)

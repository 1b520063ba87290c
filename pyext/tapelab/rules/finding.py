"""What a rule reports."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Literal

from tapelab.analysis.notation import grouped
from tapelab.analysis.symptoms.symptom import Evidence
from tapelab.analysis.wording import likewise
from tapelab.experiments.training.trials import Trial
from tapelab.source.edits import Edit, Fix, Rewrite
from tapelab.source.program import Site
from tapelab.trace.values import Value

Severity = Literal["problem", "note"]


@dataclass(frozen=True)
class Finding:
    """Something to know about a gradient: what happened, on which line, and how to mend it."""

    kind: str
    severity: Severity
    line: int | None
    message: str
    fix: str
    file: str | None = None  # the path or the cell that `line` is in
    edits: tuple[Edit, ...] = ()  # those of the first candidate
    candidates: tuple[Fix, ...] = ()  # the changes to the code that may mend it, best first
    # It refers to the trace, so it is empty in the findings that users are given.
    evidence: Evidence = field(default=Evidence(), compare=False, repr=False)
    # Searching the source takes time, so it waits until the finding is known to be reported.
    offers: tuple[Iterable[Fix], ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def at(
        cls,
        site: Site | None,
        message: str,
        fix: str,
        rewrite: Rewrite | None = None,
        *,
        is_note: bool = False,
        culprit: int | None = None,
        sources: Sequence[Value] = (),
        trial: Trial | None = None,
    ) -> "Finding":
        """How a rule makes one. Its kind is filled in afterwards.

        A `rewrite` is printed after the fix, or in place of `{statement}` or `{expression}` in it.
        `culprit` is the id of the value to mark in the graph. `trial` shows that the fix helps.
        """
        evidence = Evidence(site, message, culprit, sources)
        if trial is not None:
            evidence = replace(evidence, tried=(trial.error_left, trial.change.words))
        fix = _with_code(fix, rewrite) if rewrite else fix
        finding = cls("", "note" if is_note else "problem", None, message, fix, evidence=evidence)
        if rewrite is None:
            return finding
        only = Fix(f"Write `{rewrite.statement}`", rewrite.edits)
        return replace(finding, edits=only.edits, candidates=(only,))

    def beginning_at(self, step: int) -> "Finding":
        """For what sets in during a training. The step counts from 0."""
        return replace(self, evidence=replace(self.evidence, step=step))

    def offering(self, fixes: Iterable[Fix]) -> "Finding":
        """With further candidates. A generator of them is not run until `with_candidates`."""
        return replace(self, offers=(*self.offers, fixes))

    def with_candidates(self) -> "Finding":
        distinct: dict[frozenset[Edit], Fix] = {}
        for fix in chain(self.candidates, *self.offers):
            distinct.setdefault(frozenset(fix.edits), fix)
        fixes = tuple(distinct.values())
        return replace(self, edits=fixes[0].edits if fixes else (), candidates=fixes, offers=())

    @property
    def mistake(self) -> tuple[object, ...]:
        """The same for every run of one faulty line."""
        site = self.evidence.site
        return self.kind, (site.file, site.line) if site else self.evidence.explanation

    @property
    def points_into_the_graph(self) -> bool:
        """Whether it blames one value or operation, and not the course of a training."""
        evidence, context = self.evidence, self.evidence.context
        has_raised = context is not None and context.call.error is not None
        has_a_place = evidence.symptom is not None or evidence.culprit is not None or has_raised
        return has_a_place and evidence.step is None

    @property
    def site(self) -> Site | None:
        """Its own, or else that of its gradient call."""
        site, context = self.evidence.site, self.evidence.context
        if site is None and context is not None:
            return context.site or context.index.origin(context.call.targets[0])
        return site

    def worded(self, with_symptom: bool = True) -> "Finding":
        """With its whole message, and with the call's line if it has none of its own."""
        evidence = self.evidence
        site, context, symptom = self.site, evidence.context, evidence.symptom
        because = evidence.explanation
        message = because[0].upper() + because[1:]
        if context is not None and symptom is not None and with_symptom:
            names, call = context.names, context.call
            first, *others = [names.symbol(source) for source in evidence.sources]
            gradient = f"d {grouped(names.joined(call.targets))} / d {grouped(first)}"
            since = f" at {context.place}" if context.is_repeat else ""
            measured = f"the tape {symptom.measurement}, because " if symptom.measurement else ""
            rest = likewise([f"`{name}`" for name in others])
            message = f"{gradient} {symptom.words}{since}: {measured}{because}{rest}"
        line, file = (site.line, site.file.name) if site else (None, None)
        return replace(self, message=message, line=line, file=file)

    def detached(self) -> "Finding":
        """As plain data, which keeps no trace alive."""
        return replace(self, evidence=Evidence(), offers=())


def _with_code(fix: str, rewrite: Rewrite) -> str:
    if "{expression}" in fix:
        return fix.replace("{expression}", f"`{rewrite.expression}`")
    template = fix if "{statement}" in fix else fix.removesuffix(".") + ": write {statement}."
    return template.replace("{statement}", f"`{rewrite.statement}`")

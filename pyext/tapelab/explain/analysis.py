"""All that there is to say about one Trace: which calls to show, and what each one means."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from tapelab.explain.case import Case
from tapelab.explain.experiments.finite_differences import Check, check_all
from tapelab.explain.experiments.persistence import Comparison, compare
from tapelab.explain.findings.diagnosis import (
    Diagnosis,
    diagnose_run,
    families_for,
    merged,
)
from tapelab.explain.findings.repeats import joined, without_consequences
from tapelab.explain.findings.training import CHECKS
from tapelab.explain.graph.folding import Folding
from tapelab.explain.graph.scene import Scene
from tapelab.explain.study import Study
from tapelab.explain.tape_history import TapeHistory
from tapelab.explain.training.gradient_flow import GradientFlow, gradient_flow
from tapelab.explain.training.series import Series, series_of
from tapelab.source.places import place_key
from tapelab.trace.curves import Curve
from tapelab.trace.facts import Query, Step, TapeInfo, Values
from tapelab.trace.faults import Faults
from tapelab.trace.journal import FIRST_ROUNDS, LATEST_ROUNDS
from tapelab.trace.replayer import Replayer
from tapelab.trace.trace import Trace, last_computed
from tapelab.trace.values import CannotReplay, Gradients, NotKept, Value

MOST_SCENES = 12
MOST_FINDINGS = 20
_MOST_DIAGNOSED = 40


class Analysis(Study):
    """Use it inside `unseen()`: its replayer runs operations."""

    def __init__(
        self,
        trace: Trace,
        replayer: Replayer,
        faults: Faults,
        *,
        target: Value | None = None,
        sources: Values | None = None,
        check: bool = False,
        ignore: Collection[str] = (),
    ) -> None:
        super().__init__(trace, replayer)
        self.faults, self._ignored = faults, ignore
        self._foldings: dict[Scene, Folding] = {}
        self._flows: dict[Series, GradientFlow | None] = {}
        self._unanswered: dict[str, None] = {}  # why a question of our own has no answer
        self._rounds = {place_key(curve.place): curve.rounds for curve in trace.curves}
        queries = [query for query in trace.all(Query) if query.time > trace.start]
        if target is not None and all(query.by_code for query in queries) and trace.tapes:
            with self._attempt("the gradient of --target"):
                queries.append(self._question_about(target))
        cases = [Case(self, query) for query in queries]
        self._every_case = [c if sources is None else self._narrowed(c, sources) for c in cases]
        self.checks: dict[Case, dict[int, Check]] = {}
        self.diagnoses = self._diagnose(check)

    @cached_property
    def loops(self) -> list[Curve]:
        """The lines that asked a new tape round after round."""
        tapes = {(place_key(q.place), q.tape) for q in self.trace.all(Query)}
        counts = Counter(key for key, _ in tapes)
        long = [c for c in self.trace.curves if c.rounds > FIRST_ROUNDS + LATEST_ROUNDS]
        return [curve for curve in long if counts[place_key(curve.place)] > 1]

    @cached_property
    def cases(self) -> list[Case]:
        """The calls worth listing: of a training loop, the first, the last and any that broke."""
        in_loops = {place_key(curve.place) for curve in self.loops}
        return [
            case
            for case in self._every_case
            if place_key(case.query.place) not in in_loops or self._stands_out(case.query)
        ]

    @cached_property
    def series(self) -> list[Series]:
        return series_of(self._examined)

    @cached_property
    def scenes(self) -> list[Scene]:
        asked = {query.tape for query in self.trace.all(Query)}
        idle = [Case(self, self._example(tape)) for tape in self.trace.tapes if tape not in asked]
        everything = sorted([*self.cases, *idle], key=lambda case: case.query.time)
        troubled = {diagnosis.case for diagnosis in self.diagnoses}
        ranked = sorted(
            everything, key=lambda c: (c not in troubled, c is not everything[-1], c in idle)
        )
        self._unshown = max(0, len(everything) - MOST_SCENES)
        return [self._scene(c, c not in idle) for c in everything if c in ranked[:MOST_SCENES]]

    @property
    def main_scene(self) -> Scene | None:
        """The one to open on: that of the first problem, or else the last that was asked."""
        troubled = [d.case for d in self.diagnoses if d.cause.severity == "problem"]
        by_case = {scene.case: scene for scene in self.scenes if scene.case.query.error is None}
        first = next((by_case[case] for case in troubled if case in by_case), None)
        candidates = [s for s in by_case.values() if s.asked] or self.scenes
        return first or (candidates[-1] if candidates else None)

    def gradient_flow(self, case: Case) -> GradientFlow | None:
        """Over all the examined rounds of this call's line."""
        series = next((s for s in self.series if any(n.case is case for n in s.networks)), None)
        if series is not None and series not in self._flows:
            self._flows[series] = None
            with self._attempt("the gradient flow"), np.errstate(all="ignore"):
                self._flows[series] = gradient_flow(series)
        return self._flows[series] if series else None

    def folding(self, scene: Scene) -> Folding:
        if scene not in self._foldings:
            self._foldings[scene] = Folding(scene)
        return self._foldings[scene]

    @cached_property
    def comparisons(self) -> dict[TapeInfo, Comparison]:
        examples: dict[TapeInfo, Query] = {}
        for scene in self.scenes:
            examples.setdefault(scene.case.query.tape, scene.case.query)
        comparisons: dict[TapeInfo, Comparison] = {}
        for tape, query in examples.items():
            with self.faults.contained("the Persistence tab"):
                comparisons |= {tape: compare(self, query)} if query.targets else {}
        return comparisons

    @property
    def notices(self) -> list[str]:
        notices = [*self.trace.left_out, *self._unanswered, *map(str, self.faults.by_part.values())]
        if self.scenes and self._unshown:
            notices.append(
                f"The inspector draws {MOST_SCENES} tapes or calls; {self._unshown} more are "
                "left out."
            )
        if self._findings_left_out:
            notices.append(f"{self._findings_left_out} more findings are left out.")
        return notices

    def concerns(self, diagnosis: Diagnosis, case: Case, source: Value) -> bool:
        """Whether a finding is about this source in this call, where it may have recurred."""
        return any(
            found.mistake == diagnosis.mistake and any(s.id == source.id for s in found.sources)
            for found in self._found
            if found.case is case
        )

    def rounds_of(self, query: Query) -> int:
        return self._rounds.get(place_key(query.place), 1)

    def hint(self, scene: Scene) -> str:
        query, tape = scene.case.query, scene.case.tape
        if not query.tape.seen_recording:
            return (
                f"`{tape}` recorded in a cell without `%%tape`, or too long ago, so its graph is "
                "not known. Put `%%tape` at the top of that cell and run both again."
            )
        if not scene.values:
            return "No TensorFlow operation ran. (In graph mode, none does until `Session.run`.)"
        if not scene.case.history.watched and not query.by_code:
            how = "`%%tape --watch x`" if query.tape.of_the_cell else f"`{tape}.watch(x)`"
            return (
                "Nothing is watched, so nothing is recorded. Use a `tf.Variable`, or watch a "
                f"tensor with {how}."
            )
        if not (scene.asked or query.tape.of_the_cell or self.trace.raised):
            return (
                f"`{tape}` has not been asked yet. Call `{tape}.gradient(target, sources)`, "
                "here or in a later `%%tape` cell."
            )
        return ""

    @contextmanager
    def _attempt(self, part: str) -> Iterator[None]:
        """One part of the inspector, whose failure must not cost the others."""
        with self.faults.contained(part):
            try:
                yield
            except CannotReplay as reason:
                self._unanswered[f"The inspector had to leave out {part}. {reason}"] = None

    def _stands_out(self, query: Query) -> bool:
        return query.notable or query.round == self.rounds_of(query) - 1

    def _diagnose(self, check: bool) -> list[Diagnosis]:
        found: list[Diagnosis] = []
        with self._attempt("a finding"):
            found += diagnose_run(self)
        cases = [
            c for c in self._every_case if c.query.round < FIRST_ROUNDS or self._stands_out(c.query)
        ]
        cases = cases[: _MOST_DIAGNOSED - 1] + cases[_MOST_DIAGNOSED - 1 :][-1:]
        for case in cases:
            for family in families_for(case):
                with self._attempt("a finding"):
                    found += family(case)
            if check and case in self.cases:
                with self._attempt("--check"):
                    self.checks[case] = check_all(case)
                    found += _of_checks(case, self.checks[case], found)
        self._examined = cases
        self._found = joined(found, list(self._diagnose_training()))
        with self._attempt("a finding"):
            self._found = without_consequences(self._found)
        self._found = [d for d in self._found if d.cause.kind not in self._ignored]
        diagnoses = merged(self._found)
        self._findings_left_out = max(0, len(diagnoses) - MOST_FINDINGS)
        return diagnoses[:MOST_FINDINGS]

    def _diagnose_training(self) -> Iterator[Diagnosis]:
        for series in self.series:
            for check in CHECKS:
                # The notice about the budget says that findings which need its values are left out.
                with self._attempt("a finding"), suppress(NotKept), np.errstate(all="ignore"):
                    yield from [Diagnosis(cause, series.first.case) for cause in check(series)]

    def _scene(self, case: Case, asked: bool) -> Scene:
        # A mistake that is reported once is still marked in each call from the same line.
        causes = [d.cause for d in self._found if d.case is case]
        return Scene(case, causes, asked)

    def _example(self, tape: TapeInfo) -> Query:
        """A question that could be put to a tape that nobody has asked."""
        history = TapeHistory(self.trace, tape, self.trace.end)
        heard = [s for s in self.trace.all(Step) if history.moment(s.time) == "listening"]
        target = last_computed(history.steps or heard)
        sources = [watch.source for _, watch in sorted(history.watched.items())]
        ended = history.events[-1].time + 1 if history.events else self.trace.end
        return Query(ended, (), tape, "gradient", [] if target is None else [target], sources)

    def _question_about(self, target: Value) -> Query:
        """--target in a cell with its own tapes: ask the last tape that recorded it."""
        step = self.trace.made_by.get(target.id)
        tape = (step.recorded_by if step else ()) or self.trace.tapes
        query = replace(self._example(tape[-1]), targets=[target], time=self.trace.end)
        history = TapeHistory(self.trace, query.tape, query.time)
        return self.replayer.answer(query, history.steps, history.followed)

    def _narrowed(self, case: Case, sources: Values) -> Case:
        """--wrt: the same backward pass, read at other values."""
        query = case.query
        if query.method != "gradient" or query.error is not None or not query.steps:
            return case
        results = [case.gradients.get(source.id) for source in sources]
        return Case(self, replace(query, sources=sources, results=results))


def _of_checks(case: Case, checks: dict[int, Check], found: Sequence[Diagnosis]) -> list[Diagnosis]:
    """A finding for each mismatch that no other finding accounts for."""
    explained = {s.id for d in found if d.case is case and d.symptom for s in d.sources}
    causes = [
        (source, checks[source.id].cause) for source in case.query.sources if source.id in checks
    ]
    return [
        Diagnosis(cause, case, "differs from finite differences", [source])
        for source, cause in causes
        if cause is not None and source.id not in explained
    ]


def returned(case: Case) -> Gradients:
    """The gradients as the caller got them: with zeros for None, if it asked for that."""
    query = case.query
    if not case.wants_zeros and query.method != "batch_jacobian":
        return query.results
    pairs = zip(query.sources, query.results, strict=False)
    return [_zeros(query, source) if result is None else result for source, result in pairs]


def _zeros(query: Query, source: Value) -> Value:
    target, shape = query.targets[0].shape, source.shape
    leading = {"jacobian": target + shape, "batch_jacobian": target + shape[1:]}
    return Value(source.id, np.zeros(leading.get(query.method, shape), source.dtype)[()])

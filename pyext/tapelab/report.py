"""All that there is to say about one trace: its findings, its scenes, and what was not seen."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from tapelab.analysis.attempts import Attempts
from tapelab.analysis.call_context import CallContext
from tapelab.analysis.gradient_calls import GradientCalls, example_call
from tapelab.analysis.graph.folding import Folding
from tapelab.analysis.graph.scene import Scene
from tapelab.analysis.symptoms.bare_cells import is_about_a_gradient
from tapelab.analysis.trace_index import TraceIndex
from tapelab.analysis.training.gradient_flow import GradientFlow, gradient_flow
from tapelab.analysis.training.training_loop import TrainingLoop, training_loops
from tapelab.experiments.finite_differences import Check, check_all
from tapelab.experiments.persistence import Comparison, compare
from tapelab.experiments.step.allowance import Allowance, TimeLimit
from tapelab.experiments.step.step_copy import StepCopy
from tapelab.experiments.training.poor_run import Unexplained
from tapelab.experiments.training.progress import poor_run
from tapelab.rules.finding import Finding
from tapelab.rules.ordering import has_a_cause, merged_and_sorted, without_consequences
from tapelab.rules.registry import spelt_as_a_kind
from tapelab.rules.runner import run_rules, symptoms_of
from tapelab.source.comments import words_ignored_at
from tapelab.trace.facts import GradientCall, TapeInfo, Values
from tapelab.trace.faults import Faults
from tapelab.trace.replayer import Replayer
from tapelab.trace.trace import Trace
from tapelab.trace.training.history import History
from tapelab.trace.training.requests import StepRequest
from tapelab.trace.unseen import Unseen
from tapelab.trace.values import Value

MOST_SCENES = 12
MOST_FINDINGS = 100


class Report(TraceIndex):
    """Use it where no observer is watching: its replayer runs operations."""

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
        time_limit: TimeLimit | None = None,
        requests: Sequence[StepRequest] = (),
    ) -> None:
        given = {"--target": target, "--wrt": sources, "--check": check}
        super().__init__(trace, replayer, [option for option, value in given.items() if value])
        self.faults, self._attempts = faults, Attempts(faults)
        self._foldings: dict[Scene, Folding] = {}
        self._flows: dict[TrainingLoop, GradientFlow | None] = {}
        self.calls = GradientCalls(self, self._attempts, target, sources)
        self.requests = requests
        self.requested = [context for one in requests for context in self._calls_for(one)]
        self._training_loops = training_loops(self.calls.examined)
        self.checks: dict[CallContext, dict[int, Check]] = {}
        for context in self.calls.listed if check else ():
            with self._attempts.of("--check"):
                self.checks[context] = check_all(context)
        found = run_rules(self._subjects(), self._attempts)
        self.copies = self._copies(time_limit or TimeLimit())
        found += run_rules(self.copies, self._attempts)
        found += self._from_trials([f for f in found if not _is_ignored(f, ignore)])
        with self._attempts.of("the ordering of the findings"):
            learned = [copy.network.context for copy in self.copies if copy.has_learned]
            found = without_consequences(found, learned)
        self.ignored = [finding for finding in found if _is_ignored(finding, ignore)]
        self._found = [finding for finding in found if not _is_ignored(finding, ignore)]
        merged = merged_and_sorted(self._found)
        self.findings = [self._with_edits(one.worded()) for one in merged[:MOST_FINDINGS]]
        if more := len(merged[MOST_FINDINGS:]):
            what, why = f"{more} more findings are left out.", f"The limit is {MOST_FINDINGS}."
            self._attempts.leave_out(Unseen(what, why, "Mend these, and run the code again."))

    def _calls_for(self, request: StepRequest) -> list[CallContext]:
        points = {
            c: c.call.history.point(c.call.round) for c in self.calls.listed if c.call.history
        }
        found = [context for context, point in points.items() if point and request.is_for(point)]
        if not found:
            self._attempts.leave_out(request.not_met(self.trace.histories))
        return found

    def shown_in(self, finding: Finding) -> CallContext | None:
        """The call to draw for it: that of its step, or else of the next that was examined."""
        own, step = finding.evidence.context, finding.evidence.step
        if own is None or not step:
            return own
        loop = (c for c in self.calls.listed if c.call.history is own.call.history)
        return next((context for context in loop if context.call.round >= step), own)

    def _with_edits(self, finding: Finding) -> Finding:
        with self._attempts.of(f"the edits for `{finding.kind}`"):
            return finding.with_candidates()
        return finding

    def _subjects(self) -> list[object]:
        """All that a rule can examine."""
        subjects: list[object] = [self]
        meant = dict.fromkeys(filter(is_about_a_gradient, self.calls.examined))
        for context in meant:
            subjects += [context, *symptoms_of(context, self._attempts)]
        mismatches = [check.symptom for some in self.checks.values() for check in some.values()]
        loops = [loop for loop in self._training_loops if loop.first.context in meant]
        return [*subjects, *filter(None, mismatches), *loops]

    def _copies(self, time_limit: TimeLimit) -> list[StepCopy]:
        """Of the first step of each loop that updates weights."""
        loops = [loop for loop in self._training_loops if loop.own_updates]
        copies: list[StepCopy] = []
        if time_limit.asked != 0:
            allowance = Allowance.of(time_limit, loops)
            for loop in loops:
                with self._attempts.of("the experiments"):
                    copies.append(StepCopy(loop, allowance))
        return copies

    def _from_trials(self, earlier: list[Finding]) -> list[Finding]:
        """Training a copy is slow, so it is only for a poor run with no known cause."""
        found: list[Finding] = []
        for copy in self.copies:
            if not has_a_cause(copy.network.context, earlier):
                with self._attempts.of("the experiments"), np.errstate(all="ignore"):
                    if (run := poor_run(copy)) is not None:
                        causes = run_rules([run], self._attempts)
                        found += causes or run_rules([Unexplained(run)], self._attempts)
        return found

    @cached_property
    def trained(self) -> set[History]:
        """The loops whose gradients were applied, and any that `fit` ran."""
        updating = {loop.history for loop in self._training_loops if loop.own_updates}
        return {history for history in self.trace.runs if history in updating or history.fit_at}

    @property
    def checks_passed(self) -> list[str]:
        """For a training run with no findings, what was ruled out."""
        if self._found or self.ignored or not self.copies:
            return []
        first, *others = (copy.checks_passed for copy in self.copies)
        passed = [check for check in first if all(check in some for some in others)]
        return list(dict.fromkeys(["the gradients are finite and are applied", *passed]))

    @property
    def checked(self) -> list[str]:
        """The same as one line of text, or no line."""
        return [f"Checked: {'; '.join(self.checks_passed)}."] if self.checks_passed else []

    @property
    def left_open(self) -> list[str]:
        """A sentence, if those checks do not show that the model learns."""
        return [copy.left_open for copy in self.copies if copy.left_open and self.checked][:1]

    @property
    def unseen(self) -> list[Unseen]:
        """All that was not seen, not examined or not finished."""
        return [*self.trace.unseen, *self._attempts.unseen]

    def concerns(self, finding: Finding, context: CallContext, source: Value) -> bool:
        """Whether a finding is about this source in this call, where it may have recurred."""
        return (finding.mistake, context, source.id) in self._spoilt

    @cached_property
    def _spoilt(self) -> set[tuple[object, CallContext | None, int]]:
        return {
            (f.mistake, f.evidence.context, x.id) for f in self._found for x in f.evidence.sources
        }

    @cached_property
    def _drawable(self) -> dict[CallContext, bool]:
        """Each listed call, and an example for each tape that has none. True if it was asked."""
        asked = {call.tape for call in self.trace.all(GradientCall)}
        idle = [example_call(self.trace, tape) for tape in self.trace.tapes if tape not in asked]
        examples = {CallContext(self, call): False for call in idle}
        everything = dict.fromkeys(self.calls.listed, True) | examples
        return dict(sorted(everything.items(), key=lambda item: item[0].call.time))

    @cached_property
    def scenes(self) -> list[Scene]:
        contexts, troubled = [*self._drawable], {*map(self.shown_in, self.findings)}
        ranked = sorted(
            contexts,
            key=lambda c: (
                c not in troubled,
                c not in self.requested,
                c is not contexts[-1],
                not self._drawable[c],
            ),
        )
        return [self._scene(context) for context in contexts if context in ranked[:MOST_SCENES]]

    def _scene(self, context: CallContext) -> Scene:
        # A mistake that is reported once is still marked in each call from the same line.
        marks = [(f.kind, f.evidence) for f in self._found if self.shown_in(f) is context]
        return Scene(context, marks, self._drawable[context])

    @property
    def main_scene(self) -> Scene | None:
        """The one to open on: that of the first problem, of a step that the user or a note names,
        or else the last that was asked."""
        answered = [scene for scene in self.scenes if scene.context.call.error is None]
        troubled = [self.shown_in(f) for f in self.findings if f.severity == "problem"]
        troubled += [*self.requested, *(self.shown_in(f) for f in self.findings if f.evidence.step)]
        first = next((s for context in troubled for s in answered if s.context is context), None)
        candidates = [scene for scene in answered if scene.asked] or self.scenes
        return first or (candidates[-1] if candidates else None)

    @property
    def notices(self) -> list[str]:
        """What the checks leave open, and what only the display leaves out."""
        more = len(self._drawable) - MOST_SCENES
        undrawn = f"The inspector draws {MOST_SCENES} tapes or calls; {more} more are left out."
        return [*self.left_open, *self.trace.sampling, *[undrawn] * (more > 0)]

    def gradient_flow(self, context: CallContext) -> GradientFlow | None:
        """Over all the examined rounds of this call's line."""
        loops = (one for one in self._training_loops for n in one.networks if n.context is context)
        loop = next(loops, None)
        if loop is not None and loop not in self._flows:
            self._flows[loop] = None
            with self._attempts.of("the gradient flow"), np.errstate(all="ignore"):
                self._flows[loop] = gradient_flow(loop)
        return self._flows[loop] if loop else None

    def folding(self, scene: Scene) -> Folding:
        if scene not in self._foldings:
            self._foldings[scene] = Folding(scene)
        return self._foldings[scene]

    @cached_property
    def comparisons(self) -> dict[TapeInfo, Comparison]:
        examples: dict[TapeInfo, GradientCall] = {}
        for scene in self.scenes:
            examples.setdefault(scene.context.call.tape, scene.context.call)
        comparisons: dict[TapeInfo, Comparison] = {}
        for tape, call in examples.items():
            with self.faults.contained("the Persistence tab"):
                comparisons |= {tape: compare(self, call)} if call.targets else {}
        return comparisons


def _is_ignored(finding: Finding, kinds: Collection[str]) -> bool:
    words = words_ignored_at(site) if (site := finding.site) else []
    return finding.kind in kinds or finding.kind in map(spelt_as_a_kind, words)

"""All that there is to say about one Trace: which calls to show, and what each one means."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.graph.folding import Folding
from tapelab.analysis.graph.scene import Scene
from tapelab.analysis.tape_history import TapeHistory
from tapelab.analysis.trace_index import TraceIndex
from tapelab.analysis.training.gradient_flow import GradientFlow, gradient_flow
from tapelab.analysis.training.training_loop import TrainingLoop, training_loops
from tapelab.experiments.finite_differences import Check, check_all
from tapelab.experiments.persistence import Comparison, compare
from tapelab.rules.diagnosis import (
    Diagnosis,
    diagnose_run,
    families_for,
    merged,
)
from tapelab.rules.finding import Finding
from tapelab.rules.repeats import joined, without_consequences
from tapelab.rules.training import CHECKS
from tapelab.source.call_stacks import call_stack_key
from tapelab.trace.curves import Curve
from tapelab.trace.event_log import FIRST_STEPS, LATEST_STEPS
from tapelab.trace.facts import GradientCall, OpRecord, TapeInfo, Values
from tapelab.trace.faults import Faults
from tapelab.trace.replayer import Replayer
from tapelab.trace.trace import Trace, last_computed
from tapelab.trace.unseen import Unseen
from tapelab.trace.values import CannotReplay, Gradients, NotKept, Value

MOST_SCENES = 12
MOST_FINDINGS = 20
_MOST_DIAGNOSED = 40


class Report(TraceIndex):
    """Use it inside `unobserved()`: its replayer runs operations."""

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
        self._flows: dict[TrainingLoop, GradientFlow | None] = {}
        self._unanswered: dict[Unseen, None] = {}  # why a question of our own has no answer
        self._rounds = {call_stack_key(curve.call_stack): curve.rounds for curve in trace.curves}
        calls = [call for call in trace.all(GradientCall) if call.time > trace.start]
        if target is not None and all(call.by_code for call in calls) and trace.tapes:
            with self._attempt("the gradient of --target"):
                calls.append(self._question_about(target))
        contexts = [CallContext(self, call) for call in calls]
        self._every_context = [
            c if sources is None else self._narrowed(c, sources) for c in contexts
        ]
        self.checks: dict[CallContext, dict[int, Check]] = {}
        self.diagnoses = self._diagnose(check)

    @cached_property
    def loops(self) -> list[Curve]:
        """The lines that asked a new tape round after round."""
        tapes = {(call_stack_key(q.call_stack), q.tape) for q in self.trace.all(GradientCall)}
        counts = Counter(key for key, _ in tapes)
        long = [c for c in self.trace.curves if c.rounds > FIRST_STEPS + LATEST_STEPS]
        return [curve for curve in long if counts[call_stack_key(curve.call_stack)] > 1]

    @cached_property
    def contexts(self) -> list[CallContext]:
        """The calls worth listing: of a training loop, the first, the last and any that broke."""
        in_loops = {call_stack_key(curve.call_stack) for curve in self.loops}
        return [
            context
            for context in self._every_context
            if call_stack_key(context.call.call_stack) not in in_loops
            or self._stands_out(context.call)
        ]

    @cached_property
    def loop(self) -> list[TrainingLoop]:
        return training_loops(self._examined)

    @cached_property
    def scenes(self) -> list[Scene]:
        asked = {call.tape for call in self.trace.all(GradientCall)}
        idle = [
            CallContext(self, self._example(tape)) for tape in self.trace.tapes if tape not in asked
        ]
        everything = sorted([*self.contexts, *idle], key=lambda context: context.call.time)
        troubled = {diagnosis.context for diagnosis in self.diagnoses}
        ranked = sorted(
            everything, key=lambda c: (c not in troubled, c is not everything[-1], c in idle)
        )
        self._unshown = max(0, len(everything) - MOST_SCENES)
        return [self._scene(c, c not in idle) for c in everything if c in ranked[:MOST_SCENES]]

    @property
    def main_scene(self) -> Scene | None:
        """The one to open on: that of the first problem, or else the last that was asked."""
        troubled = [d.context for d in self.diagnoses if d.cause.severity == "problem"]
        by_context = {
            scene.context: scene for scene in self.scenes if scene.context.call.error is None
        }
        first = next((by_context[context] for context in troubled if context in by_context), None)
        candidates = [s for s in by_context.values() if s.asked] or self.scenes
        return first or (candidates[-1] if candidates else None)

    def gradient_flow(self, context: CallContext) -> GradientFlow | None:
        """Over all the examined rounds of this call's line."""
        loop = next((s for s in self.loop if any(n.context is context for n in s.networks)), None)
        if loop is not None and loop not in self._flows:
            self._flows[loop] = None
            with self._attempt("the gradient flow"), np.errstate(all="ignore"):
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

    @property
    def findings(self) -> list[Finding]:
        return [diagnosis.finding for diagnosis in self.diagnoses]

    @property
    def unseen(self) -> list[Unseen]:
        """All that was not seen, not examined or not finished."""
        faults = [fault.as_unseen() for fault in self.faults.by_part.values()]
        return [*self.trace.unseen, *self._unanswered, *faults]

    @property
    def notices(self) -> list[str]:
        """What only the display leaves out."""
        notices = [*self.trace.sampling]
        if self.scenes and self._unshown:
            notices.append(
                f"The inspector draws {MOST_SCENES} tapes or calls; {self._unshown} more are "
                "left out."
            )
        if self._findings_left_out:
            notices.append(f"{self._findings_left_out} more findings are left out.")
        return notices

    def concerns(self, diagnosis: Diagnosis, context: CallContext, source: Value) -> bool:
        """Whether a finding is about this source in this call, where it may have recurred."""
        return any(
            found.mistake == diagnosis.mistake and any(s.id == source.id for s in found.sources)
            for found in self._found
            if found.context is context
        )

    def rounds_of(self, call: GradientCall) -> int:
        return self._rounds.get(call_stack_key(call.call_stack), 1)

    def hint(self, scene: Scene) -> str:
        call, tape = scene.context.call, scene.context.tape
        if not call.tape.seen_recording:
            return (
                f"`{tape}` recorded in a cell without `%%tape`, or too long ago, so its graph is "
                "not known. Put `%%tape` at the top of that cell and run both again."
            )
        if not scene.values:
            return "No TensorFlow operation ran. (In graph mode, none does until `Session.run`.)"
        if not scene.context.history.watched and not call.by_code:
            how = "`%%tape --watch x`" if call.tape.of_the_cell else f"`{tape}.watch(x)`"
            return (
                "Nothing is watched, so nothing is recorded. Use a `tf.Variable`, or watch a "
                f"tensor with {how}."
            )
        if not (scene.asked or call.tape.of_the_cell or self.trace.raised):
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
                self._unanswered[
                    Unseen(
                        f"The inspector had to leave out {part}.",
                        str(reason),
                        "Try a smaller batch.",
                    )
                ] = None

    def _stands_out(self, call: GradientCall) -> bool:
        return call.notable or call.round == self.rounds_of(call) - 1

    def _diagnose(self, check: bool) -> list[Diagnosis]:
        found: list[Diagnosis] = []
        with self._attempt("a finding"):
            found += diagnose_run(self)
        contexts = [
            c
            for c in self._every_context
            if c.call.round < FIRST_STEPS or self._stands_out(c.call)
        ]
        contexts = contexts[: _MOST_DIAGNOSED - 1] + contexts[_MOST_DIAGNOSED - 1 :][-1:]
        for context in contexts:
            for family in families_for(context):
                with self._attempt("a finding"):
                    found += family(context)
            if check and context in self.contexts:
                with self._attempt("--check"):
                    self.checks[context] = check_all(context)
                    found += _of_checks(context, self.checks[context], found)
        self._examined = contexts
        self._found = joined(found, list(self._diagnose_training()))
        with self._attempt("a finding"):
            self._found = without_consequences(self._found)
        self._found = [d for d in self._found if d.cause.kind not in self._ignored]
        diagnoses = merged(self._found)
        self._findings_left_out = max(0, len(diagnoses) - MOST_FINDINGS)
        return diagnoses[:MOST_FINDINGS]

    def _diagnose_training(self) -> Iterator[Diagnosis]:
        for loop in self.loop:
            for check in CHECKS:
                # The notice about the budget says that findings which need its values are left out.
                with self._attempt("a finding"), suppress(NotKept), np.errstate(all="ignore"):
                    yield from [Diagnosis(cause, loop.first.context) for cause in check(loop)]

    def _scene(self, context: CallContext, asked: bool) -> Scene:
        # A mistake that is reported once is still marked in each call from the same line.
        causes = [d.cause for d in self._found if d.context is context]
        return Scene(context, causes, asked)

    def _example(self, tape: TapeInfo) -> GradientCall:
        """A question that could be put to a tape that nobody has asked."""
        history = TapeHistory(self.trace, tape, self.trace.end)
        heard = [s for s in self.trace.all(OpRecord) if history.moment(s.time) == "listening"]
        target = last_computed(history.records or heard)
        sources = [watch.source for _, watch in sorted(history.watched.items())]
        ended = history.events[-1].time + 1 if history.events else self.trace.end
        return GradientCall(
            ended, (), tape, "gradient", [] if target is None else [target], sources
        )

    def _question_about(self, target: Value) -> GradientCall:
        """--target in a cell with its own tapes: ask the last tape that recorded it."""
        record = self.trace.made_by.get(target.id)
        tape = (record.recorded_by if record else ()) or self.trace.tapes
        call = replace(self._example(tape[-1]), targets=[target], time=self.trace.end)
        history = TapeHistory(self.trace, call.tape, call.time)
        return self.replayer.answer(call, history.records, history.followed)

    def _narrowed(self, context: CallContext, sources: Values) -> CallContext:
        """--wrt: the same backward pass, read at other values."""
        call = context.call
        if call.method != "gradient" or call.error is not None or not call.steps:
            return context
        results = [context.gradients.get(source.id) for source in sources]
        return CallContext(self, replace(call, sources=sources, results=results))


def _of_checks(
    context: CallContext, checks: dict[int, Check], found: Sequence[Diagnosis]
) -> list[Diagnosis]:
    """A finding for each mismatch that no other finding accounts for."""
    explained = {s.id for d in found if d.context is context and d.symptom for s in d.sources}
    causes = [
        (source, checks[source.id].cause) for source in context.call.sources if source.id in checks
    ]
    return [
        Diagnosis(cause, context, "differs from finite differences", [source])
        for source, cause in causes
        if cause is not None and source.id not in explained
    ]


def returned(context: CallContext) -> Gradients:
    """The gradients as the caller got them: with zeros for None, if it asked for that."""
    call = context.call
    if not context.wants_zeros and call.method != "batch_jacobian":
        return call.results
    pairs = zip(call.sources, call.results, strict=False)
    return [_zeros(call, source) if result is None else result for source, result in pairs]


def _zeros(call: GradientCall, source: Value) -> Value:
    target, shape = call.targets[0].shape, source.shape
    leading = {"jacobian": target + shape, "batch_jacobian": target + shape[1:]}
    return Value(source.id, np.zeros(leading.get(call.method, shape), source.dtype)[()])

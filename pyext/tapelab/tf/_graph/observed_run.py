"""Running a graph for observers, as the eager program that it amounts to.

The forward nodes run on a tape, and each tf.gradients is reported as a call of that tape.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tapelab.common.frames import Rerun
from tapelab.engine.apply import apply
from tapelab.engine.autodiff.call import BackwardStep, Call
from tapelab.engine.autodiff.gradient_tape import GradientTape
from tapelab.engine.errors import OpError
from tapelab.engine.operators.convert import CONST
from tapelab.engine.state import changed, thread
from tapelab.engine.tensor import Array, Tensor
from tapelab.ops.arrays.random import preserved
from tapelab.tf._graph.evaluation import Evaluation
from tapelab.tf._graph.requests import Request
from tapelab.tf._graph.symbols import Operation, Symbol, Symbolic, ancestors
from tapelab.tf._graph.variables import AssignOp


def evaluate_observed(
    run: Evaluation,
    nodes: Sequence[Operation],
    feeds: Mapping[Symbolic, Array],
    requests: Sequence[Request],
) -> None:
    rerun = Rerun()
    for x, value in feeds.items():
        with changed(call_stack=rerun.call_stack(x.op.call_stack)):
            run.values[x._id] = apply(CONST, value=value)
    needed = set(nodes)
    _ObservedRun(run, needed, [r for r in requests if _is_part_of_run(r, needed)]).evaluate()


def _is_part_of_run(request: Request, needed: set[Operation]) -> bool:
    # Where every gradient is None there is none to fetch, and the target has to do.
    signs = [g for g in request.results if g is not None] or request.targets
    return any(isinstance(x, Symbol) and x.op in needed for x in signs)


class _ObservedRun:
    def __init__(
        self, run: Evaluation, needed: set[Operation], requests: Sequence[Request]
    ) -> None:
        self.run, self.needed, self.requests = run, needed, requests
        self.rerun = Rerun()
        self.tape = GradientTape(persistent=True, watch_accessed_variables=False)
        self.unwatched = {x._id: x for request in requests for x in request.sources}
        self.forward = set(ancestors([y for r in requests for y in r.targets], run.values))

    def evaluate(self) -> None:
        # A call is shown whole, even if only one of its gradients was fetched.
        shown = [x for r in self.requests for x in (*r.targets, *r.seeds, *r.results)]
        nodes = ancestors([*self.needed, *shown], self.run.values)
        done = 0
        with contextlib.ExitStack() as recording:
            if self.requests:
                recording.enter_context(self.tape)
            for request in self.requests:
                first = request.serials.start
                self._evaluate([n for n in nodes if done <= n.serial < first])
                if request is self.requests[-1]:
                    recording.close()
                done = request.serials.stop
                with self._announced(request):
                    self._evaluate([n for n in nodes if first <= n.serial < done], backward=True)
        self._evaluate([n for n in nodes if n.serial >= done])

    def _evaluate(self, nodes: Sequence[Operation], backward: bool = False) -> None:
        for node in nodes:
            self._watch_inputs(node)
            off_tape = backward and node not in self.forward
            call_stack = self.rerun.call_stack(node.call_stack)
            with changed(call_stack=call_stack, **({"recorders": ()} if off_tape else {})):
                if node in self.needed:
                    self.run.evaluate([node])
                elif not isinstance(node, AssignOp):  # looking must change nothing
                    with preserved():
                        self.run.evaluate([node])

    def _watch_inputs(self, node: Operation) -> None:
        for x in node.inputs:
            if x._id in self.unwatched and (value := self._value(x)) is not None:
                self.tape.watch(value)
                del self.unwatched[x._id]

    def _value(self, x: Any) -> Any:
        """None stands for a value that this run could not compute."""
        try:
            return self.run.value(x)
        except OpError:
            return None

    @contextlib.contextmanager
    def _announced(self, request: Request) -> Iterator[None]:
        targets = [y for y in map(self._value, request.targets) if y is not None]
        known = [i for i, x in enumerate(request.sources) if self._value(x) is not None]
        sources = [self._value(request.sources[i]) for i in known]
        call = Call(self.tape, "gradients", targets, sources, self._options(request, targets))
        observers = thread.state.observers if len(targets) == len(request.targets) else ()
        with changed(call_stack=request.call_stack):
            for observer in observers:
                observer.call_started(call)
            try:
                yield
                call.results = [self._value(request.results[i]) for i in known]
                for callback in call.step_callbacks:
                    for step in self._backward_steps(request):
                        callback(step)
            finally:
                for observer in observers:
                    observer.call_ended(call)

    def _options(self, request: Request, targets: Sequence[Any]) -> dict[str, Any]:
        options = {}
        if any(seed is not None for seed in request.seeds):
            options["output_gradients"] = [
                Tensor(np.ones_like(y._value)) if seed is None else self._value(seed)
                for seed, y in zip(request.seeds, targets, strict=False)
            ]
        if request.stops:
            options["stop_gradients"] = [*map(self._value, request.stops)]
        return options

    def _backward_steps(self, request: Request) -> Iterator[BackwardStep]:
        """The steps that were taken on symbols, with this run's tensors in their place."""
        recorded = self.tape._tape.entries if self.tape._tape else []
        by_output = {entry.outputs[0]._id: entry for entry in recorded}
        for step in request.steps:
            output = self._value(step.entry.outputs[0])
            upstream = [*map(self._value, step.upstream)]
            is_known = output is not None and all(g is not None for g in upstream)
            if is_known and output._id in by_output:
                yield BackwardStep(by_output[output._id], upstream, [*map(self._value, step.sent)])

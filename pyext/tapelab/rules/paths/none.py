"""Why a gradient is None: walk from the target to the source, and see what is in the way."""

import ast
import heapq
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.flow import Edge, is_op
from tapelab.common.traits import Trait
from tapelab.rules.cause import Cause, Severity, at
from tapelab.rules.custom_gradient import rule_site
from tapelab.rules.paths.branch_not_taken import branch_not_taken
from tapelab.rules.paths.cut_path import cut_kind, explain_cut, is_plain_read
from tapelab.rules.paths.not_watched import (
    integer_source,
    replaced_variable,
    why_unwatched,
)
from tapelab.rules.paths.wrong_source import a_copy, across_a_function, from_another_call
from tapelab.rules.rewrites import substituted
from tapelab.source import syntax
from tapelab.trace.facts import Escape
from tapelab.trace.values import Value


class NoneGradients:
    """Explains the None gradients of one call."""

    def __init__(self, context: CallContext) -> None:
        self.context = context

    def causes(self, source: Value) -> list[Cause]:
        context = self.context
        if not source.is_float:
            # Unasked, an integer beside float sources is more likely a counter than a mistake.
            is_aside = not context.call.by_code and any(g is not None for g in context.call.results)
            return [
                replace(integer_source(context, source), severity="note" if is_aside else "problem")
            ]
        path = self._path_from(source.id)
        causes = self._along(source, path) if path else []
        if causes or not context.call.tape.seen_recording:
            return causes
        return [
            self._swapped(source)
            or across_a_function(context, source, self._onward)
            or from_another_call(context, source, self._onward)
            or branch_not_taken(context, source)
            or self._made_from_what_was_used(source)
            or a_copy(context, source, self._onward)
            or self._only_compared(source)
            or self._namesake_was_used(source)
            or self._unused(source)
        ]

    @cached_property
    def _onward(self) -> dict[int, Edge | None]:
        """For all that leads to a target, the next edge on the way with the fewest cuts."""
        context = self.context
        onward: dict[int, Edge | None] = {}
        # Entries are unique in their first three places, so edges are never compared.
        queue: list[tuple[int, int, int, Edge | None]]
        queue = [(0, -target.id, i, None) for i, target in enumerate(context.call.targets)]
        heapq.heapify(queue)
        pushed = len(queue)
        while queue:
            cuts, key, _, edge = heapq.heappop(queue)
            if -key not in onward:
                onward[-key] = edge
                for into in filter(self._counts, context.flow.into[-key]):
                    pushed += 1
                    cost = cuts + (cut_kind(context, into) is not None and not is_plain_read(into))
                    heapq.heappush(queue, (cost, -into.parent, pushed, into))
        return onward

    def _counts(self, edge: Edge) -> bool:
        """Leave out links that nobody expects a gradient to follow."""
        moment = self.context.history.moment(edge.fact.time)
        if edge.way == "gradient":  # its own operations tell the story, if the tape listened
            return moment != "listening"
        if edge.way == "assign" and moment == "before":  # but not a training step's update
            return not self._comes_of_a_gradient(edge.parent)
        return edge.way != "carried"

    def _comes_of_a_gradient(self, key: int) -> bool:
        trace = self.context.trace
        lineage = self.context.flow.ancestors([key], is_op)
        return not lineage.isdisjoint(trace.answered_by) or key not in trace.made_by

    def _path_from(self, key: int) -> list[Edge]:
        path = []
        while (edge := self._onward.get(key)) is not None:
            path.append(edge)
            key = edge.child
        return path

    def _along(self, source: Value, path: list[Edge]) -> list[Cause]:
        """The first cut of each kind, from the source onwards."""
        context = self.context
        causes: dict[str, Cause] = {}
        if context.call.tape.seen_recording:
            unwatched = why_unwatched(context, source, used=_first_use(context, path))
            if unwatched:
                causes["watch"] = unwatched
        for i, edge in enumerate(path):
            kind = cut_kind(context, edge)
            if is_plain_read(edge) and i + 1 < len(path) and cut_kind(context, path[i + 1]):
                continue
            if kind == "computed-before-tape" and any(e.way == "gradient" for e in path):
                continue  # the work of an earlier tape, whose answer is what went unseen
            group = "outside" if kind in _OUTSIDE_THE_BLOCK else kind
            if kind and group and group not in causes:
                causes[group] = explain_cut(context, edge, kind)
            if edge.way == "gradient" or kind == "op-without-gradient":
                break  # what follows is a consequence
        found = [replace(cause, path=path) for cause in causes.values()]
        return found or self._dropped_by_a_rule(path)

    def _dropped_by_a_rule(self, path: list[Edge]) -> list[Cause]:
        """The way is whole, so a rule on it answered None."""
        context = self.context
        for edge in reversed(path):
            record = edge.record
            was_asked = record and record.op.carried and edge.child in context.gradients
            if (
                record
                and was_asked
                and all(s.record is not record for s in context.shares[edge.parent])
            ):
                site = rule_site(context, record.op) or context.index.site(record.call_stack)
                name = context.index.called(edge.parent)
                because = (
                    f"the gradient function of `{record.op.name}` on {at(site)} returns "
                    f"None for {name}."
                )
                fix = f"Have it return a gradient for {name}."
                return [Cause("custom-gradient-wrong", site, because, fix, cut=edge)]
            if (
                record
                and not record.op.rule
                and edge.child in context.gradients
                and not context.shares[edge.parent]
            ):
                return [explain_cut(context, edge, "op-without-gradient")]
        return []

    def _swapped(self, source: Value) -> Cause | None:
        context = self.context
        name = context.names.symbol(source)
        targets = [target.id for target in context.call.targets]
        record = context.trace.made_by.get(source.id)
        if record is None or context.flow.ancestors([source.id], is_op).isdisjoint(targets):
            return None
        return Cause(
            "target-source-swapped",
            context.site,
            f"`{name}` was computed from {context.target}, not the other way round. "
            f"`{context.call.method}` takes the target first and the source second.",
            f"Write `{call}`."
            if (call := _the_other_way_round(context))
            else "Let them change places.",
        )

    def _made_from_what_was_used(self, source: Value) -> Cause | None:
        """A slice or a copy of the real source is a new tensor, which the target never saw."""
        context = self.context
        record = context.trace.made_by.get(source.id)
        used = _nearest(context, source.id, lambda key: key in self._onward)
        if record is None or used is None:
            return None
        if replaced := replaced_variable(context, source):
            return replaced
        is_late = context.history.moment(record.time) == "after"
        is_slice = Trait.TAKES_APART in record.op
        if not (is_late or is_slice):
            return None
        site, name, whole = (
            context.index.site(record.call_stack),
            context.index.called(source.id),
            context.index.called(used),
        )
        return Cause(
            "sliced-after-tape" if is_slice else "computed-after-tape",
            site,
            f"{at(site)} makes {name} from {whole} as a new tensor, and {context.target} was not "
            "computed from that one.",
            f"Ask for the gradient of {whole}" + (", and index the answer." if is_slice else "."),
            culprit=source.id,
        )

    def _only_compared(self, source: Value) -> Cause | None:
        """The source decided a Python branch, as inside max(), and lost."""
        context = self.context
        reached = context.flow.descendants([source.id], is_op)
        for escape in context.trace.all(Escape):
            is_heard = (
                escape.time < context.call.time
                and context.history.moment(escape.time) == "listening"
            )
            if escape.how == "bool" and escape.tensor.id in reached and is_heard:
                site, name = context.index.site(escape.call_stack), context.index.called(source.id)
                return Cause(
                    "branch-not-taken",
                    site,
                    f"on {at(site)}, {name} only helps Python to choose, and what was chosen "
                    f"does not use {name}. A choice has no gradient.",
                    "Choose with `tf.maximum`, `tf.minimum` or `tf.where`, which give 0 instead "
                    "of None, or with a smooth function such as `tf.sigmoid`.",
                    culprit=source.id,
                )
        return None

    def _namesake_was_used(self, source: Value) -> Cause | None:
        context = self.context
        name, tensors = context.names.name(source), context.trace.tensors
        used = (tensors[key] for key in self._onward if key in tensors)
        if source.id not in context.trace.bound or all(context.names.name(x) != name for x in used):
            return None
        site = context.index.origin(source)
        return Cause(
            "not-used",
            site,
            f"{context.target} was computed from another `{name}` than the one made on {at(site)}.",
            f"Make `{name}` once, before the tape, and do not bind that name again.",
            culprit=source.id,
        )

    def _unused(self, source: Value) -> Cause:
        context, call = self.context, self.context.call
        name = context.index.called(source.id)
        of_a_gradient = not self._onward.keys().isdisjoint(context.trace.answered_by)
        if of_a_gradient:
            because = (
                f"the gradient that {context.target} comes from does not depend on {name}, so this "
                "derivative is zero everywhere."
            )
            fix = 'To get 0 instead of None, pass `unconnected_gradients="zero"`.'
        else:
            because = f"{context.target} was not computed from {name}."
            fix = (
                f"Check that {name} is the very tensor that the computation uses. If it is meant "
                'to be unused, `unconnected_gradients="zero"` gives 0 instead of None.'
            )
        expected = of_a_gradient or not call.by_code or context.wants_zeros
        some_answer = any(result is not None for result in call.results)
        severity: Severity = "note" if expected or some_answer else "problem"
        return Cause("not-used", context.site, because, fix, severity, culprit=source.id)


_OUTSIDE_THE_BLOCK = ("computed-before-tape", "computed-after-tape", "sliced-after-tape")


def _the_other_way_round(context: CallContext) -> str | None:
    call = context.site.node if context.site else None
    target, source = (
        syntax.argument(call, 0, "target"),
        syntax.argument(call, 1, "sources", "source"),
    )
    if call is None or target is None or source is None or len(context.call.sources) > 1:
        return None
    return ast.unparse(substituted(call, {target: source, source: target}))


def _first_use(context: CallContext, path: list[Edge]) -> int:
    """When the source was used; if that was before the tape, when the tape could have seen it."""
    heard = [e.fact.time for e in path[:1] if context.history.moment(e.fact.time) == "listening"]
    return heard[0] if heard else context.call.time


def _nearest(context: CallContext, key: int, wanted: Callable[[int], bool]) -> int | None:
    """The closest ancestor that is wanted, following first inputs; a variable for its read."""
    while (record := context.trace.made_by.get(key)) is not None and record.inputs:
        key = record.inputs[0].id
        is_read = key in context.trace.made_by and context.trace.made_by[key].is_read
        if wanted(key) and not is_read:
            return key
    return None

"""One gradient call read as a network: what leads to its target, and what learns."""

from collections import defaultdict
from functools import cached_property
from itertools import chain
from operator import attrgetter

import numpy as np

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.flow import Edge, is_op
from tapelab.common.label import Label
from tapelab.common.traits import Trait
from tapelab.source import syntax
from tapelab.source.program import Site
from tapelab.trace.facts import OpRecord
from tapelab.trace.values import Value

_MOVE_NUMBERS = {Trait.TRANSPOSES, Trait.CASTS, Trait.STOPS_GRADIENT, Trait.TAKES_APART}
_MAY_BE_IDLE = {Trait.ADDS, Trait.MULTIPLIES, Trait.DIVIDES, Trait.BOUNDS}
_IDLE = 1e-4  # the largest epsilon that people add or clip by
SQUASHING = {Trait.NORMALISES, Trait.SQUASHES}


class Network:
    def __init__(self, context: CallContext) -> None:
        self.context, self.trace, self.flow, self.index = (
            context,
            context.trace,
            context.flow,
            context.index,
        )
        self.target = context.call.targets[0]
        self._behind: dict[int, Value] = {}

    @cached_property
    def upstream(self) -> set[int]:
        """All that the targets were computed from, whether or not a gradient can get there."""
        return self.flow.ancestors((target.id for target in self.context.call.targets), is_op)

    @cached_property
    def _learning(self) -> set[int]:
        return self.flow.descendants(
            (x.id for x in self.context.call.sources), self.context.is_open
        )

    def learns(self, value: Value) -> bool:
        """Whether it changes with the sources, as a prediction does and a label does not."""
        return value.id in self._learning

    @cached_property
    def records(self) -> list[OpRecord]:
        """Those that lead to the targets, in order."""
        made = {self.trace.made_by.get(key) for key in self.upstream}
        return sorted((s for s in made if s and _computes(s)), key=attrgetter("time"))

    @cached_property
    def recorded(self) -> list[OpRecord]:
        """All that the tape recorded, also what the targets do not use."""
        return [record for record in self.context.history.records if _computes(record)]

    @cached_property
    def _by_trait(self) -> defaultdict[Trait, list[OpRecord]]:
        by_trait = defaultdict(list)
        for record in self.records:
            for trait in record.op.traits:
                by_trait[trait].append(record)
        return by_trait

    def having(self, *traits: Trait) -> list[OpRecord]:
        records = chain.from_iterable(self._by_trait[trait] for trait in traits)
        return sorted(dict.fromkeys(records), key=attrgetter("time"))

    def once_each(self, records: list[OpRecord]) -> list[OpRecord]:
        """Of the rounds of a loop, the last. What is wrong with a line is wrong in all of them."""
        return list(
            {(self.context.names.stack(record), record.op): record for record in records}.values()
        )

    @cached_property
    def before_a_layer(self) -> set[int]:
        """The values that go on through weights. The rest are the output and the loss."""
        layers = [record for record in self.having(Trait.CONTRACTS) if self.weights_of(record)]
        return self.flow.ancestors((x.id for record in layers for x in record.inputs), is_op)

    def maker(self, value: Value, *traits: Trait) -> OpRecord | None:
        """The op that made a value, if it has one of these traits."""
        record = self.trace.made_by.get(value.id)
        return record if record and not record.op.traits.isdisjoint(traits) else None

    def users(self, value: Value) -> list[OpRecord]:
        records = (edge.record for edge in self.flow.out_of[value.id] if is_op(edge))
        return list(dict.fromkeys(record for record in records if record and not record.during))

    def records_after(self, value: Value) -> list[OpRecord]:
        """Those that use it, and that use their results, in order."""
        reached = self.flow.descendants([value.id], is_op) - {value.id}
        records = dict.fromkeys(self.trace.made_by[key] for key in sorted(reached))
        return [record for record in records if not record.during]

    def records_to_the_target(self, value: Value) -> list[OpRecord]:
        return [
            s for s in self.records_after(value) if any(y.id in self.upstream for y in s.outputs)
        ]

    def behind(self, value: Value) -> Value:
        """Back through all that only reshapes, copies, slices, or guards with an epsilon."""
        way = []
        while value.id not in self._behind and (record := self.trace.made_by.get(value.id)):
            if (x := self.passed_on(record, value)) is None:
                break
            way.append(value.id)
            value = x
        value = self._behind.get(value.id, value)
        self._behind |= dict.fromkeys(way, value)
        return value

    def onwards(self, value: Value) -> list[Value]:
        """The value, and all that have it behind them."""
        found = [value]
        for one in found:
            made = [(record, y) for record in self.users(one) for y in record.outputs]
            found += [
                y for record, y in made if (x := self.passed_on(record, y)) and x.id == one.id
            ]
        return found

    def users_onwards(self, value: Value) -> list[OpRecord]:
        return [user for y in self.onwards(value) for user in self.users(y)]

    def passed_on(self, record: OpRecord, output: Value) -> Value | None:
        """The input whose numbers an output still has."""
        op, inputs = record.op, record.inputs
        if Trait.COPIES in op.traits:
            return inputs[[y.id for y in record.outputs].index(output.id)]
        if op.traits & _MOVE_NUMBERS or (Trait.REARRANGES in op.traits and len(inputs) == 1):
            return inputs[0]
        if op.traits & _MAY_BE_IDLE and len(inputs) == 2 and inputs[0].size != inputs[1].size:
            for x, other in (inputs, inputs[::-1]):
                is_a_guard = other.size == 1 and not self.learns(other)
                may_be_idle = is_a_guard or (Trait.DIVIDES in op and x is inputs[0])
                if may_be_idle and x.size > other.size and _is_idle(record, x, output):
                    return x
        return None

    def variable_in(self, value: Value) -> Value | None:
        """The variable that a value is a read of."""
        origin = self.behind(value)
        return origin if origin.id in self.trace.variables else None

    def weights_of(self, record: OpRecord) -> Value | None:
        """The variable that an op multiplies by."""
        if record.op.traits.isdisjoint({Trait.CONTRACTS, Trait.MULTIPLIES}):
            return None
        return next(filter(None, map(self.variable_in, reversed(record.inputs))), None)

    def bias_of(self, record: OpRecord) -> Value | None:
        is_a_sum = Trait.ADDS in record.op or "bias" in record.op.inputs
        return self.variable_in(record.inputs[-1]) if is_a_sum else None

    def layer_making(self, value: Value) -> OpRecord | None:
        """The product with weights that a value is, give or take what was added to it."""
        record = self.trace.made_by.get(self.behind(value).id)
        if record is not None and self.bias_of(record):
            record = self.trace.made_by.get(self.behind(record.inputs[0]).id)
        if record is None or self.weights_of(record):
            return record
        terms = [self.maker(self.behind(x), Trait.CONTRACTS) for x in record.inputs]
        is_a_sum = Trait.ADDS in record.op and all(terms)  # as in a recurrent layer
        return terms[-1] if is_a_sum else None

    def activation_after(self, record: OpRecord) -> OpRecord | None:
        """The one that a layer's product goes into, after its bias."""
        reached = self.flow.descendants([record.outputs[0].id], self._keeps_the_layer)
        users = [user for key in sorted(reached) for user in self.users(self.trace.tensors[key])]
        return next((s for s in users if s.op.traits & {Trait.SATURATES, Trait.RECTIFIES}), None)

    def _keeps_the_layer(self, edge: Edge) -> bool:
        record = edge.record
        return record is not None and bool(
            self.layer_making(record.outputs[0]) and not self.weights_of(record)
        )

    def layers_of(self, record: OpRecord) -> list[Label]:
        """The Keras layers that an op ran in, outermost first."""
        path = self.context.names.stack(record).path
        return [part for part in path if isinstance(part, Label) and part.is_layer]

    def loss_of(self, record: OpRecord) -> Label | None:
        """The Keras loss that an op ran in, with no code of the user's between."""
        labels = self.context.names.stack(record).labels
        return next((label for label in reversed(labels) if label.kind == "loss"), None)

    def line_of_the_target(self) -> Site | None:
        """In the tape's own block, even if a function of the user's computed it."""
        context, record = self.context, self.trace.made_by.get(self.target.id)
        sites = context.names.stack(record).sites if record else []
        tape = self.index.site(context.call.tape.call_stack)
        return next((s for s in reversed(sites) if syntax.share_a_scope(s, tape)), context.site)

    def where_initialised(self, record: OpRecord, variable: Value, word: str) -> Site | None:
        """In a layer's call of several lines, the line of the keyword that has this word."""
        if not self.is_in_the_library(record):
            return self.index.origin(variable) or self.site(record)
        site = self.index.designed_at(record)
        keywords = getattr(site.node, "keywords", []) if site else []
        given = [keyword for keyword in keywords if word in (keyword.arg or "")]
        return Site(site.file, given[-1].lineno, site.node) if site and given else site

    def is_in_the_library(self, record: OpRecord) -> bool:
        """Whether a Keras layer or loss ran it, rather than a line of the user's."""
        return bool(self.context.names.stack(record).labels)

    def site(self, record: OpRecord) -> Site | None:
        return self.context.names.stack(record).site

    def called(self, value: Value, otherwise: str) -> str:
        """Its name or the user's expression for it, ready for a sentence; else these words."""
        names = self.context.names
        while not (names.name(value) or names.is_in_the_code(value)):
            record = self.trace.made_by.get(value.id)
            if record is None or (x := self.passed_on(record, value)) is None:
                return otherwise
            value = x
        return self.index.called(value.id)


def _computes(record: OpRecord) -> bool:
    """In the forward pass, and not on an empty batch."""
    return not record.during and all(y.size for y in record.outputs)


def _is_idle(record: OpRecord, x: Value, y: Value) -> bool:
    if x.shape != y.shape or not (x.is_kept and y.is_kept):
        return False
    is_a_factor = record.op.traits & {Trait.MULTIPLIES, Trait.DIVIDES}
    slack = _IDLE * np.abs(x.array) if is_a_factor else _IDLE
    return bool(np.all(np.abs(x.array - y.array) <= slack))


def is_a_square(record: OpRecord) -> bool:
    has_a_corner = Trait.MEASURES_SIZE in record.op and Trait.NO_POLE not in record.op
    return is_a_size(record) and not has_a_corner


def is_a_size(record: OpRecord) -> bool:
    """Whether it is a square or an absolute value, however it is written."""
    if Trait.MULTIPLIES in record.op:
        return record.inputs[0].id == record.inputs[1].id
    if Trait.RAISES in record.op:
        return record.inputs[1].size == 1 and record.inputs[1].array.item() == 2
    return Trait.MEASURES_SIZE in record.op

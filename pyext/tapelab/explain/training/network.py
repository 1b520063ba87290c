"""One gradient call read as a network: what leads to its target, and what learns."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from tapelab.explain.case import Case
from tapelab.explain.dataflow.flow import Edge, is_op
from tapelab.source import syntax
from tapelab.source.program import Site
from tapelab.trace.facts import Step
from tapelab.trace.values import Value
from tapelab.vocabulary import Label, Trait

_MOVE_NUMBERS = {Trait.TRANSPOSES, Trait.CASTS, Trait.STOPS_GRADIENT, Trait.TAKES_APART}
_MAY_BE_IDLE = {Trait.ADDS, Trait.MULTIPLIES, Trait.DIVIDES, Trait.BOUNDS}
_IDLE = 1e-4  # the largest epsilon that people add or clip by
SQUASHING = {Trait.NORMALISES, Trait.SQUASHES}


class Network:
    def __init__(self, case: Case) -> None:
        self.case, self.trace, self.flow, self.study = case, case.trace, case.flow, case.study
        self.target = case.query.targets[0]
        self._behind: dict[int, Value] = {}

    @cached_property
    def upstream(self) -> set[int]:
        """All that the targets were computed from, whether or not a gradient can get there."""
        return self.flow.ancestors((target.id for target in self.case.query.targets), is_op)

    @cached_property
    def _learning(self) -> set[int]:
        return self.flow.descendants((x.id for x in self.case.query.sources), self.case.is_open)

    def learns(self, value: Value) -> bool:
        """Whether it changes with the sources, as a prediction does and a label does not."""
        return value.id in self._learning

    @cached_property
    def steps(self) -> list[Step]:
        """Those that lead to the targets, in order."""
        made = {self.trace.made_by.get(key) for key in self.upstream}
        return sorted((s for s in made if s and _computes(s)), key=lambda step: step.time)

    @cached_property
    def heard(self) -> list[Step]:
        """All that the tape recorded, also what the targets do not use."""
        return [step for step in self.case.history.steps if _computes(step)]

    @cached_property
    def _by_trait(self) -> defaultdict[Trait, list[Step]]:
        by_trait = defaultdict(list)
        for step in self.steps:
            for trait in step.op.traits:
                by_trait[trait].append(step)
        return by_trait

    def having(self, *traits: Trait) -> list[Step]:
        steps = {step for trait in traits for step in self._by_trait[trait]}
        return sorted(steps, key=lambda step: step.time)

    def once_each(self, steps: list[Step]) -> list[Step]:
        """Of the rounds of a loop, the last. What is wrong with a line is wrong in all of them."""
        return list({(self.case.names.stack(step), step.op): step for step in steps}.values())

    @cached_property
    def before_a_layer(self) -> set[int]:
        """The values that go on through weights. The rest are the output and the loss."""
        layers = [step for step in self.having(Trait.CONTRACTS) if self.weights_of(step)]
        return self.flow.ancestors((x.id for step in layers for x in step.inputs), is_op)

    def maker(self, value: Value, *traits: Trait) -> Step | None:
        """The step that made a value, if it has one of these traits."""
        step = self.trace.made_by.get(value.id)
        return step if step and not step.op.traits.isdisjoint(traits) else None

    def users(self, value: Value) -> list[Step]:
        steps = (edge.step for edge in self.flow.out_of[value.id] if is_op(edge))
        return list(dict.fromkeys(step for step in steps if step and not step.during))

    def steps_after(self, value: Value) -> list[Step]:
        """Those that use it, and that use their results, in order."""
        reached = self.flow.descendants([value.id], is_op) - {value.id}
        steps = dict.fromkeys(self.trace.made_by[key] for key in sorted(reached))
        return [step for step in steps if not step.during]

    def steps_to_the_target(self, value: Value) -> list[Step]:
        return [s for s in self.steps_after(value) if any(y.id in self.upstream for y in s.outputs)]

    def behind(self, value: Value) -> Value:
        """Back through all that only reshapes, copies, slices, or guards with an epsilon."""
        way = []
        while value.id not in self._behind and (step := self.trace.made_by.get(value.id)):
            if (x := self.passed_on(step, value)) is None:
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
            made = [(step, y) for step in self.users(one) for y in step.outputs]
            found += [y for step, y in made if (x := self.passed_on(step, y)) and x.id == one.id]
        return found

    def users_onwards(self, value: Value) -> list[Step]:
        return [user for y in self.onwards(value) for user in self.users(y)]

    def passed_on(self, step: Step, output: Value) -> Value | None:
        """The input whose numbers an output still has."""
        op, inputs = step.op, step.inputs
        if Trait.COPIES in op:
            return inputs[[y.id for y in step.outputs].index(output.id)]
        if op.traits & _MOVE_NUMBERS or (Trait.REARRANGES in op and len(inputs) == 1):
            return inputs[0]
        if op.traits & _MAY_BE_IDLE and len(inputs) == 2:
            for x, other in (inputs, inputs[::-1]):
                is_a_guard = other.size == 1 and not self.learns(other)
                may_be_idle = is_a_guard or (Trait.DIVIDES in op and x is inputs[0])
                if may_be_idle and x.size > other.size and _is_idle(step, x, output):
                    return x
        return None

    def variable_in(self, value: Value) -> Value | None:
        """The variable that a value is a read of."""
        origin = self.behind(value)
        return origin if origin.id in self.trace.variables else None

    def weights_of(self, step: Step) -> Value | None:
        """The variable that a step multiplies by."""
        if step.op.traits.isdisjoint({Trait.CONTRACTS, Trait.MULTIPLIES}):
            return None
        return next(filter(None, map(self.variable_in, reversed(step.inputs))), None)

    def bias_of(self, step: Step) -> Value | None:
        is_a_sum = Trait.ADDS in step.op or "bias" in step.op.inputs
        return self.variable_in(step.inputs[-1]) if is_a_sum else None

    def layer_making(self, value: Value) -> Step | None:
        """The product with weights that a value is, give or take what was added to it."""
        step = self.trace.made_by.get(self.behind(value).id)
        if step is not None and self.bias_of(step):
            step = self.trace.made_by.get(self.behind(step.inputs[0]).id)
        if step is None or self.weights_of(step):
            return step
        terms = [self.maker(self.behind(x), Trait.CONTRACTS) for x in step.inputs]
        is_a_sum = Trait.ADDS in step.op and all(terms)  # as in a recurrent layer
        return terms[-1] if is_a_sum else None

    def activation_after(self, step: Step) -> Step | None:
        """The one that a layer's product goes into, after its bias."""
        reached = self.flow.descendants([step.outputs[0].id], self._keeps_the_layer)
        users = [user for key in sorted(reached) for user in self.users(self.trace.tensors[key])]
        return next((s for s in users if s.op.traits & {Trait.SATURATES, Trait.RECTIFIES}), None)

    def _keeps_the_layer(self, edge: Edge) -> bool:
        step = edge.step
        return step is not None and bool(
            self.layer_making(step.outputs[0]) and not self.weights_of(step)
        )

    def layers_of(self, step: Step) -> list[Label]:
        """The Keras layers that a step ran in, outermost first."""
        path = self.case.names.stack(step).path
        return [part for part in path if isinstance(part, Label) and part.is_layer]

    def loss_of(self, step: Step) -> Label | None:
        """The Keras loss that a step ran in, with no code of the user's between."""
        labels = self.case.names.stack(step).labels
        return next((label for label in reversed(labels) if label.kind == "loss"), None)

    def line_of_the_target(self) -> Site | None:
        """In the tape's own block, even if a function of the user's computed it."""
        case, step = self.case, self.trace.made_by.get(self.target.id)
        sites = case.names.stack(step).sites if step else []
        tape = self.study.site(case.query.tape.place)
        return next((s for s in reversed(sites) if syntax.share_a_scope(s, tape)), case.site)

    def where_initialised(self, step: Step, variable: Value, word: str) -> Site | None:
        """In a layer's call of several lines, the line of the keyword that has this word."""
        if not self.is_in_the_library(step):
            return self.study.origin(variable) or self.site(step)
        site = self.study.designed_at(step)
        keywords = getattr(site.node, "keywords", []) if site else []
        given = [keyword for keyword in keywords if word in (keyword.arg or "")]
        return Site(site.file, given[-1].lineno, site.node) if site and given else site

    def is_in_the_library(self, step: Step) -> bool:
        """Whether a Keras layer or loss ran it, rather than a line of the user's."""
        return bool(self.case.names.stack(step).labels)

    def site(self, step: Step) -> Site | None:
        return self.case.names.stack(step).site

    def called(self, value: Value, otherwise: str) -> str:
        """Its name or the user's expression for it, ready for a sentence; else these words."""
        names = self.case.names
        while not (names.name(value) or names.is_in_the_code(value)):
            step = self.trace.made_by.get(value.id)
            if step is None or (x := self.passed_on(step, value)) is None:
                return otherwise
            value = x
        return self.study.called(value.id)


def _computes(step: Step) -> bool:
    """In the forward pass, and not on an empty batch."""
    return not step.during and all(y.size for y in step.outputs)


def _is_idle(step: Step, x: Value, y: Value) -> bool:
    if x.shape != y.shape or not (x.is_kept and y.is_kept):
        return False
    is_a_factor = step.op.traits & {Trait.MULTIPLIES, Trait.DIVIDES}
    slack = _IDLE * np.abs(x.array) if is_a_factor else _IDLE
    return bool(np.all(np.abs(x.array - y.array) <= slack))


def is_a_square(step: Step) -> bool:
    has_a_corner = Trait.MEASURES_SIZE in step.op and Trait.NO_POLE not in step.op
    return is_a_size(step) and not has_a_corner


def is_a_size(step: Step) -> bool:
    """Whether it is a square or an absolute value, however it is written."""
    if Trait.MULTIPLIES in step.op:
        return step.inputs[0].id == step.inputs[1].id
    if Trait.RAISES in step.op:
        return step.inputs[1].size == 1 and step.inputs[1].array.item() == 2
    return Trait.MEASURES_SIZE in step.op

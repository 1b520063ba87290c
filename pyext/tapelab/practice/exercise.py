"""One exercise: for each node of a backward pass, what is asked there and what is given."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tapelab.analysis.graph.scene import Vertex
from tapelab.common.arrays import Array
from tapelab.practice.backward_pass import BackwardPass, Node
from tapelab.practice.nones import why_none
from tapelab.practice.slips import Slip
from tapelab.practice.tasks import large_tasks, number_tasks
from tapelab.practice.tasks.large_tasks import shape_prompt
from tapelab.practice.tasks.number_tasks import MOST_TYPED
from tapelab.practice.tasks.task import NumbersTask, ShapeTask, Task
from tapelab.practice.tasks.working import MOST_GIVEN
from tapelab.trace.numbers import listed
from tapelab.trace.values import NEW, Value

_ABOUT_NONE = "A value has a gradient only if the tape recorded a path from it to the target."


@dataclass(frozen=True)
class Problem:
    """At one node."""

    tasks: list[Task] = field(default_factory=list)
    why_given: str = ""
    stand_in: Value | None = None  # the zeros that the call gives in place of None


@np.errstate(all="ignore")
def problems(backward: BackwardPass, with_elements: bool) -> dict[Vertex, Problem]:
    """A constant has none, and nor has a value that the backward pass had no need of."""
    nodes = backward.nodes.values()
    found = {
        node.vertex: _with_gradient(backward, node, with_elements)
        for node in nodes
        if node.gradient
    }
    without = _without_gradient(backward)
    reasons = why_none(backward.scene.context, [node.vertex.tensor for node in without])
    for node in without:
        gets_zeros = backward.context.hides_none and backward.is_source(node)
        problem = _zeros_for_none if gets_zeros else _none
        found[node.vertex] = problem(backward, node, reasons[node.vertex.tensor.id])
    return found


def _with_gradient(backward: BackwardPass, node: Node, with_elements: bool) -> Problem:
    if not node.uses:
        return _at_the_start(backward, node)
    is_small = _is_typed_whole(node)
    has_numbers = (is_small or with_elements) and number_tasks.has_numbers(node)
    if has_numbers and is_small and (whole := number_tasks.whole_gradient(backward, node)):
        return Problem([whole])
    element = number_tasks.one_element(backward, node) if has_numbers and with_elements else None
    # An element asks for an elementwise rule better than its two pieces do.
    uses = [use for use in node.uses if not (element and use.record.op.elementwise)]
    tasks: list[Task] = [*large_tasks.pieces_tasks(backward, uses), *filter(None, [element])]
    keeps_shape = all(use.record.op.elementwise and not use.is_broadcast for use in node.uses)
    if not tasks or not keeps_shape:
        tasks.insert(0, large_tasks.shape_task(backward, node))
    return Problem(tasks)


def _at_the_start(backward: BackwardPass, node: Node) -> Problem:
    """A target, or the output of a layer."""
    call, name = backward.context.call, backward.name(node.value)
    if node.from_elsewhere or not node.seed:
        return Problem(why_given="The rest of the backward pass hands this gradient over.")
    if any(call.seeds):
        return Problem(why_given="The call's `output_gradients` say what the target starts with.")
    is_one_number = sum(target.size for target in call.targets) == 1
    rule = "A number changes exactly as fast as itself."
    if not is_one_number:
        rule = (
            "The target has several numbers, so the tape differentiates their sum. That changes "
            "exactly as fast as each of them."
        )
    if not _is_typed_whole(node) or not node.value.is_kept:
        return Problem(why_given=rule)
    asked, answer = backward.derivative(node.value), node.seed.array
    says = f"That is the value of `{name}`. Its gradient says how fast the target changes with it."
    is_wrong = not np.allclose(node.value.array, answer) and np.isfinite(node.value.array).all()
    numbers = f"If a number in `{name}` grows by 0.001, by how many times that does the sum grow?"
    if is_one_number:
        numbers = f"If `{name}` grows by 0.001, by how many times that does `{name}` grow?"
    task = NumbersTask(
        f"The backward pass starts here. What is {asked}?",
        answer,
        [Slip("forward", node.value.array, says)] * bool(is_wrong),
        (rule, numbers, f"{asked} = {listed(answer)}"),
        "gradient",
        asked,
        {},
    )
    return Problem([task])


def _without_gradient(backward: BackwardPass) -> list[Node]:
    """The sources that get None, and the recorded values from which no path is whole."""
    context = backward.scene.context
    nodes = [node for node in backward.nodes.values() if node.gradient is None]
    recorded = {node for node in nodes if node.vertex.role == "recorded" and node.value.is_float}
    targets = [target.id for target in context.call.targets]
    connected = context.flow.ancestors(targets, context.is_open) if recorded else set()
    return [
        node
        for node in nodes
        if backward.is_source(node) or (node in recorded and node.value.id not in connected)
    ]


def _none(backward: BackwardPass, node: Node, reason: str) -> Problem:
    name, shape = backward.derivative(node.value), node.value.shape
    links = [link for link in backward.links if link.parent is node.vertex]
    says = (
        "Any numbers, even zeros, would mean that the tape has a path from "
        f"`{backward.name(node.value)}` to the target. Follow the arrows, and see if it has."
    )
    hints = _ABOUT_NONE, reason, f"{name} is None."
    if not _is_typed_whole(node):
        return Problem(
            [ShapeTask(shape_prompt(name), None, [Slip("none", shape, says, links)], hints)]
        )
    users = [backward.nodes[link.child] for link in links]
    given = {
        backward.derivative(user.value): user.gradient.array
        for user in users
        if user.gradient and user.gradient.is_kept and 0 < user.gradient.size <= MOST_GIVEN
    }
    passed_on = [g for g in given.values() if g.shape == shape and g.any() and np.isfinite(g).all()]
    slips: list[Slip[Array | None]]
    slips = [Slip("none", gives, says, links) for gives in (np.zeros(shape), *passed_on)]
    return Problem([NumbersTask(f"What is {name}?", None, slips, hints, "gradient", name, given)])


def _zeros_for_none(backward: BackwardPass, node: Node, reason: str) -> Problem:
    name, shape = backward.derivative(node.value), node.value.shape
    zeros = np.broadcast_to(np.zeros((), node.value.dtype), shape)
    says = "With its `unconnected_gradients`, this call never gives None."
    slip: Slip[Any] = Slip("none", None, says)
    hints = _ABOUT_NONE, reason, f"{name} is all zeros, of shape {shape}, which stand in for None."
    task: Task = ShapeTask(shape_prompt(name), shape, [slip], hints)
    if _is_typed_whole(node):
        task = NumbersTask(f"What is {name}?", zeros, [slip], hints, "gradient", name, {})
    return Problem([task], stand_in=Value(NEW, zeros))


def _is_typed_whole(node: Node) -> bool:
    return 0 < node.value.size <= MOST_TYPED

"""One exercise as JSON. labext/src/inspector/practice/types.ts describes it."""

from collections.abc import Callable
from typing import Any

from tapelab.analysis.graph.pictures import GraphViews
from tapelab.analysis.graph.scene import Link
from tapelab.common.arrays import Array
from tapelab.practice.backward_pass import Node
from tapelab.practice.exercise import Problem, problems
from tapelab.practice.offer import Part
from tapelab.practice.tasks.task import NumbersTask, PiecesTask, Task
from tapelab.render.graphviz.layout import Job
from tapelab.render.pictures.dot import outline
from tapelab.render.practice.drawing import ExerciseDrawing
from tapelab.render.tensor_json import Json, packed, tensor_json
from tapelab.render.view_json.listing import Listing
from tapelab.render.view_json.picture import laid_out
from tapelab.trace.numbers import brief, shorten
from tapelab.trace.values import Value

_HEAT_MAP_SIDE = 6


class ExerciseWriter:
    """Graphviz can lay out its `job` while its nodes are written."""

    def __init__(self, part: Part, views: GraphViews, is_brief: bool) -> None:
        self._is_brief, self.has_large_tensors = is_brief, False
        self.part, self.views, self._backward = part, views, part.backward
        self._drawn = ExerciseDrawing(part.backward, views)
        self._arrows = {link: i for i, link in enumerate(part.backward.links)}
        self.job: Job = outline(self._drawn.drawing), "json0"

    def without_picture(self, listing: Listing) -> Json:
        backward, found = self._backward, problems(self._backward, with_elements=not self._is_brief)
        asked = {v: i for i, v in enumerate(backward.nodes) if v in found and found[v].tasks}
        nodes = []
        for vertex, node in backward.nodes.items():
            users = [link.child for link in backward.links if link.parent is vertex]
            nodes.append(
                {
                    "symbol": backward.labels[vertex],
                    "equation": shorten(backward.equation(vertex), 200),
                    "at": listing.cite(backward.context.index.origin(vertex.tensor)),
                    "tensor": self._tensor(node.value, self._drawn.value_lines(node)),
                    "derivative": backward.derivative(node.value),
                    "needs": sorted({asked[user] for user in users if user in asked}),
                    **(self._problem(node, found[vertex]) if vertex in found else {"tasks": []}),
                }
            )
        return {
            "title": self.part.title,
            "note": self.part.note,
            "gradientLabel": self._drawn.gradient_label,
            "nodes": nodes,
        }

    def picture(self, drawn: dict[Job, bytes], problem: str) -> Json:
        about = {"title": self.part.title, "dot": ""}
        if self.job not in drawn:
            return about | {"problem": problem}
        layout = laid_out(self._drawn.picture, self._drawn.drawing, drawn[self.job])
        # A finding's mark would give an answer away.
        return about | layout | {"nodes": [node | {"mark": ""} for node in layout["nodes"]]}

    def _tensor(self, value: Value, lines: list[str]) -> Json:
        self.has_large_tensors |= len(lines) > 1
        if len(lines) == 1 or self._is_brief:  # with one line, the node shows its numbers
            return {"shape": list(value.shape), "dtype": value.dtype.name, "lines": lines}
        return tensor_json(value.numbers, _HEAT_MAP_SIDE, lines)

    def _problem(self, node: Node, problem: Problem) -> Json:
        value = node.gradient or problem.stand_in
        gradient = value and self._tensor(value, self._drawn.lines(value))
        data: Json = {"gradient": gradient, "tasks": [self._task(task) for task in problem.tasks]}
        if problem.why_given:
            data["whyGiven"] = problem.why_given
        if node.uses:
            sent = [(self._arrows[use.links[0]], brief(use.sent.numbers)) for use in node.uses]
            data["contributions"] = [list(pair) for pair in sent]
        return data

    def _task(self, task: Task) -> Json:
        write: Callable[[Any], object] = _numbers if isinstance(task, NumbersTask) else _integers
        slips = [
            {"kind": x.kind, "gives": write(x.gives), "says": x.says, "arrows": self._lit(x.links)}
            for x in task.slips
        ]
        asked = {"prompt": task.prompt, "answer": write(task.answer), "hints": list(task.hints)}
        return _of_its_kind(task) | asked | {"slips": slips}

    def _lit(self, links: list[Link]) -> list[int]:
        return [self._arrows[link] for link in links]


def _of_its_kind(task: Task) -> Json:
    if isinstance(task, NumbersTask):
        given = [[name, _numbers(array)] for name, array in task.given.items()]
        slack = {} if task.slack is None else {"slack": packed(task.slack.ravel().tolist(), 2)}
        return {"kind": task.kind, "name": task.name, "given": given, **slack}
    if isinstance(task, PiecesTask):
        about = {"pieces": task.pieces, "operator": task.operator, "commutes": task.commutes}
        return {"kind": "pieces", **about}
    return {"kind": "shape"}


def _numbers(array: Array | None) -> Json | None:
    if array is None:
        return None
    return {"shape": list(array.shape), "cells": packed(array.ravel().tolist())}


def _integers(values: tuple[int, ...] | None) -> list[int] | None:
    return None if values is None else list(values)

"""The view's `practice`: for each scene, its exercises and the questions on its tape."""

from dataclasses import asdict, replace

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.graph.pictures import GraphViews
from tapelab.practice import quiz
from tapelab.practice.offer import Offer, offer
from tapelab.practice.other_numbers import with_other_numbers
from tapelab.practice.slips import NAMES
from tapelab.render import captions
from tapelab.render.graphviz.layout import Job, draw_all
from tapelab.render.practice.exercise_json import ExerciseWriter
from tapelab.render.tensor_json import Json
from tapelab.render.view_json.listing import Listing
from tapelab.report import Report

# Every output carries its exercises, so one that was not made for practice has fewer: each node
# takes about 3 kB. These are the nodes in all, and the layers of a call that is too large.
_MOST_NODES = {False: 30, True: 90}
_MOST_LAYERS = {False: 1, True: 4}
_NO_ROOM = {
    False: "There was no room for this call's exercise. With `%%tape --practice` there is more.",
    True: "There was no room for this call's exercise. Give it a cell of its own.",
}
_OTHER_NUMBERS = "The sources have other numbers than in the code. Take them from the graph."


class PracticeWriter:
    """If it `opens`, the inspector starts in practice."""

    def __init__(self, report: Report, all_views: list[GraphViews], opens: bool) -> None:
        self._report, self._all_views, self._opens = report, all_views, opens
        offers: dict[GraphViews, Offer] = {}
        room = _MOST_NODES[opens]
        for views in sorted(all_views, key=lambda views: views.scene is not report.main_scene):
            offers[views] = _within(room, views, opens)
            room -= sum(len(part.backward.nodes) for part in offers[views].parts)
        self._limits = [offers[views].limit for views in all_views]
        self._writers = [[ExerciseWriter(p, v) for p in offers[v].parts] for v in all_views]

    @property
    def jobs(self) -> list[Job]:
        return [writer.job for writers in self._writers for writer in writers]

    def without_pictures(self, listing: Listing) -> Json:
        calls = [
            {
                "title": captions.scene_title(self._report, views.scene.context, views.scene.asked),
                "limit": limit,
                "exercises": [writer.without_picture(listing) for writer in writers],
                "quiz": _quiz(views.scene.context, listing) if views.scene.asked else {},
            }
            for views, limit, writers in zip(
                self._all_views, self._limits, self._writers, strict=True
            )
        ]
        return {"opens": self._opens, "calls": calls, "slipNames": NAMES}

    def add_pictures(self, practice: Json, drawn: dict[Job, bytes], problem: str) -> None:
        for call, writers in zip(practice["calls"], self._writers, strict=True):
            for exercise, writer in zip(call["exercises"], writers, strict=True):
                exercise["picture"] = writer.picture(drawn, problem)

    def again(self, scene: int, exercise: int, seed: int, listing: Listing) -> Json:
        """The same exercise with other numbers. Raises CannotReplay if there can be none."""
        before = self._writers[scene][exercise]
        backward = with_other_numbers(before.part.backward, seed)
        note = f"{before.part.note} {_OTHER_NUMBERS}".strip()
        writer = ExerciseWriter(replace(before.part, note=note, backward=backward), before.views)
        picture = writer.picture(*draw_all([writer.job]))
        return writer.without_picture(listing) | {"picture": picture}


def _within(room: int, views: GraphViews, opens: bool) -> Offer:
    whole = offer(views.folding, _MOST_LAYERS[opens])
    parts = list(whole.parts)
    while sum(len(part.backward.nodes) for part in parts) > max(room, 0):
        parts.pop()
    return Offer(whole.limit if parts or not whole.parts else _NO_ROOM[opens], parts)


def _quiz(context: CallContext, listing: Listing) -> Json:
    # The questions are about the code, so the view must hold its lines.
    listing.cite(context.index.site(context.call.tape.call_stack))
    listing.cite(context.site)
    data: Json = {}
    if answers := quiz.nones(context):
        ids = [source.id for source in context.call.sources]
        names = dict(zip(ids, captions.source_names(context), strict=True))
        data["nones"] = {
            "prompt": f"For which of these sources will the gradient of {context.target} be None?",
            "sources": [
                {"name": names[x.source.id], "isNone": x.is_none, "reason": x.reason}
                for x in answers
            ],
        }
    if second := quiz.second_call(context):
        data["secondCall"] = asdict(second)
    return data

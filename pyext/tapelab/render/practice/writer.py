"""The view's `practice`: for each scene, its exercises and the questions on its tape."""

from dataclasses import asdict, dataclass, replace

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


@dataclass(frozen=True)
class _Size:
    nodes: int  # in all. Each takes up to about 8 kB of a notebook
    layers: int  # of a call that is too large
    no_room: str


_NO_ROOM = "The output had no room for an exercise on this call."
_BRIEF = _Size(24, 1, f"{_NO_ROOM} With `%%tape --practice` it has more.")
_WHOLE = _Size(48, 4, f"{_NO_ROOM} Give it a cell of its own.")
_OTHER_NUMBERS = "The sources have other numbers than in the code. Take them from the graph."


class PracticeWriter:
    """Every output carries exercises, so they are brief unless practice was asked for: fewer of
    them, and of large tensors no element and no heat map. Those take most of the time."""

    def __init__(self, report: Report, all_views: list[GraphViews], is_brief: bool) -> None:
        self._report, self._all_views, self._is_brief = report, all_views, is_brief
        size = _BRIEF if is_brief else _WHOLE
        offers: dict[GraphViews, Offer] = {}
        room = size.nodes
        for views in sorted(all_views, key=lambda views: views.scene is not report.main_scene):
            offers[views] = _within(room, offer(views.folding, size.layers), size.no_room)
            room -= sum(len(part.backward.nodes) for part in offers[views].parts)
        self._limits = [offers[views].limit for views in all_views]
        self._writers = [
            [ExerciseWriter(part, views, is_brief) for part in offers[views].parts]
            for views in all_views
        ]
        self.jobs: list[Job] = [writer.job for some in self._writers for writer in some]
        self.json: Json = {}

    def write_all_but_pictures(self, listing: Listing) -> None:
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
        self.json = {"opens": not self._is_brief, "calls": calls, "slipNames": NAMES}
        has_large = any(writer.has_large_tensors for some in self._writers for writer in some)
        if self._is_brief and (has_large or any(self._limits)):
            self.json["isBrief"] = True

    def add_pictures(self, drawn: dict[Job, bytes], problem: str) -> None:
        for call, writers in zip(self.json["calls"], self._writers, strict=True):
            for exercise, writer in zip(call["exercises"], writers, strict=True):
                exercise["picture"] = writer.picture(drawn, problem)

    def again(self, scene: int, exercise: int, seed: int, listing: Listing) -> Json:
        """The same exercise with other numbers. Raises CannotReplay if there can be none."""
        before = self._writers[scene][exercise]
        backward = with_other_numbers(before.part.backward, seed)
        note = f"{before.part.note} {_OTHER_NUMBERS}".strip()
        part = replace(before.part, note=note, backward=backward)
        writer = ExerciseWriter(part, before.views, is_brief=False)
        picture = writer.picture(*draw_all([writer.job]))
        return writer.without_picture(listing) | {"picture": picture}

    def all_again(self, seed: int, listing: Listing) -> Json:
        calls = [
            call | {"exercises": [self.again(i, k, seed, listing) for k in range(len(writers))]}
            for i, (call, writers) in enumerate(zip(self.json["calls"], self._writers, strict=True))
        ]
        return self.json | {"calls": calls}


def _within(room: int, whole: Offer, no_room: str) -> Offer:
    parts = list(whole.parts)
    while sum(len(part.backward.nodes) for part in parts) > room:
        parts.pop()
    return Offer(whole.limit if parts or not whole.parts else no_room, parts)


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

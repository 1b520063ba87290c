"""The inspector's JSON. Notebooks hold it, so it is a stored format: docs/recording-format.md."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.graph.pictures import GraphViews, Picture
from tapelab.analysis.graph.scene import Scene
from tapelab.render import captions
from tapelab.render.graphviz.layout import Job, draw_all
from tapelab.render.pictures import cards
from tapelab.render.pictures.dot import outline, to_dot
from tapelab.render.practice.writer import PracticeWriter
from tapelab.render.tensor_json import Json
from tapelab.render.view_json.compression import MOST_BYTES, as_stored, compressed, size_of
from tapelab.render.view_json.experiments import experiments_json
from tapelab.render.view_json.findings import finding_json
from tapelab.render.view_json.fingerprints import fingerprints
from tapelab.render.view_json.flow import flow_json
from tapelab.render.view_json.listing import Listing
from tapelab.render.view_json.loops import begins, loops_json, notices_of, opening_tab
from tapelab.render.view_json.persistence import comparison_json
from tapelab.render.view_json.picture import laid_out
from tapelab.render.view_json.scene import Detail, SceneWriter
from tapelab.report import Report
from tapelab.trace.facts import TapeInfo
from tapelab.trace.numbers import shorten

VERSION = 1
MIME_TYPE = "application/vnd.tapelab.inspector+json"
_PRACTICE = "the exercises for practice"
_NODE_BYTES = 150  # about what a node and its arrows add, compressed
_MOST_NODES = 1_200  # in all pictures together, so that Graphviz is soon done
_DETAILS = (
    Detail(scenes=12, pictures=64, others_pictures=64, steps=100, rows=100, side=16),
    Detail(scenes=12, pictures=64, others_pictures=64, steps=100, rows=100, side=6),
    Detail(scenes=12, pictures=64, others_pictures=20, steps=30, rows=60, side=6),
    Detail(scenes=12, pictures=20, others_pictures=3, steps=30, rows=50, side=6),
    Detail(scenes=4, pictures=3, others_pictures=3, steps=30, rows=30, side=6),
    Detail(scenes=4, pictures=1, others_pictures=1, steps=10, rows=20, side=4),
    Detail(scenes=1, pictures=1, others_pictures=1, steps=10, rows=20, side=4),
)


class _Dot:
    def __init__(self, views: GraphViews, picture: Picture) -> None:
        self.picture, self.drawing = picture, cards.drawing_of(views, picture)
        self.outline, self.whole = outline(self.drawing), to_dot(self.drawing)


class View:
    """The JSON of a report, at the greatest detail that fits.

    `meanwhile` is the caller's own work, to be done while Graphviz does its.
    """

    def __init__(
        self, report: Report, tab: str | None, meanwhile: Callable[[], object], in_practice: bool
    ) -> None:
        self.report, self._tab, self.in_practice = report, tab or opening_tab(report), in_practice
        self._drawn: dict[Job, bytes] = {}
        self._problem = ""
        for detail in _DETAILS:
            self.detail, self.listing = detail, Listing()
            foldings = map(report.folding, self._scenes())
            self.all_views = [
                GraphViews(folding, self._pictures_for(folding.scene), cards.fits)
                for folding in foldings
            ]
            self._contents: dict[GraphViews, Json] = {}
            # Layout is the slow part, so a large view is weighed first, without it.
            if detail is _DETAILS[-1] or self._is_small or self._may_fit():
                self._write(meanwhile)
                if self._is_small or size_of(self.stored) <= MOST_BYTES:
                    break

    def _pictures_for(self, scene: Scene) -> int:
        is_main = scene is self.report.main_scene
        return self.detail.pictures if is_main else self.detail.others_pictures

    @property
    def opening_picture(self) -> tuple[str, str]:
        """As SVG, or else why there is none. Both are empty if nothing was recorded."""
        if not self.all_views:
            return "", ""
        dot = self.json["scenes"][self.json["selected"]]["pictures"][0]["dot"]
        return self._drawn.get((dot, "svg"), b"").decode(), self._problem

    @cached_property
    def whole_practice(self) -> PracticeWriter:
        """The exercises as `--practice` gives them, where the JSON may hold only brief ones."""
        if self.in_practice and self._practice and self._practice.json:
            return self._practice
        practice = PracticeWriter(self.report, self.all_views, is_brief=False)
        practice.write_all_but_pictures(self.listing)
        practice.add_pictures(*draw_all(practice.jobs))
        return practice

    def _write(self, meanwhile: Callable[[], object]) -> None:
        dots = [[_Dot(views, picture) for picture in views.pictures] for views in self.all_views]
        self._practice = self._start_practice()
        self._lay_out([dot for some in dots for dot in some if dot.picture.nodes], meanwhile)
        for scene, some in zip(self.json["scenes"], dots, strict=True):
            scene["pictures"] = [self._picture(dot) for dot in some]
        if self._practice and self._practice.json:
            self._practice.add_pictures(self._drawn, self._problem)
        # Last, because any of the work above may have added to it.
        self.json["unseen"] = [asdict(item) for item in self.report.unseen]
        self.stored = self.json if self._is_small else as_stored(self.json)

    def _lay_out(self, dots: list[_Dot], callers_work: Callable[[], object]) -> None:
        def meanwhile() -> None:
            self.json: Json = self._all_but_pictures()
            callers_work()

        main = self.report.main_scene
        opening = [views.pictures[0] for views in self.all_views if views.scene is main]
        jobs = [(dot.outline, "json0") for dot in dots]
        jobs += [(dot.whole, "svg") for dot in dots if dot.picture in opening]
        jobs += self._practice.jobs if self._practice else []
        # After one failure, more tries would only make the user wait again.
        new = [job for job in dict.fromkeys(jobs) if not self._problem and job not in self._drawn]
        drawn, problem = draw_all(new, meanwhile)
        self._drawn |= drawn
        self._problem = self._problem or problem

    def _start_practice(self) -> PracticeWriter | None:
        with self.report.faults.contained(_PRACTICE):
            return PracticeWriter(self.report, self.all_views, is_brief=not self.in_practice)
        return None

    def _exercises(self) -> Json:
        if self._practice:
            with self.report.faults.contained(_PRACTICE):
                self._practice.write_all_but_pictures(self.listing)
                return {"practice": self._practice.json}
        return {}

    def _write_contents(self) -> None:
        if not self._contents:
            self._contents = {
                views: self.content(views, views.scene.context) for views in self.all_views
            }
            self._tapes = self._comparisons()

    @property
    def _is_small(self) -> bool:
        """Whether it is far below the limit, whatever its values are."""
        scenes = [views.scene for views in self.all_views]
        return sum(len(scene.values) + len(scene.context.call.sources) for scene in scenes) < 25

    def _may_fit(self) -> bool:
        nodes = sum(len(picture.nodes) for views in self.all_views for picture in views.pictures)
        if nodes > _MOST_NODES:
            return False
        self._write_contents()
        contents = {"all": compressed(list(self._contents.values()))}
        return size_of(contents) + _NODE_BYTES * nodes < MOST_BYTES

    def content(self, views: GraphViews, context: CallContext) -> Json:
        return SceneWriter(self.report, views, context, self.detail, self.listing).json()

    def _scenes(self) -> list[Scene]:
        scenes, main = self.report.scenes, self.report.main_scene
        wanted = {main, *(scene for scene in scenes if scene.context in self.report.requested)}
        most = max(self.detail.scenes, len(wanted) * (self.detail is not _DETAILS[-1]))
        kept = sorted(scenes, key=lambda scene: (scene is not main, scene not in wanted))[:most]
        return [scene for scene in scenes if scene in kept]

    def _all_but_pictures(self) -> Json:
        self._write_contents()
        report = self.report
        scenes = [views.scene for views in self.all_views]
        position: dict[object, int] = {scene.context: i for i, scene in enumerate(scenes)}
        tapes = list(self._tapes)
        # Pictures, stages and rows that are left out are mentioned where they would have been.
        more = len(report.scenes) - len(scenes)
        reduced = [f"To keep the output small, {more} of the tapes or calls are not drawn."]
        findings = [
            finding_json(f, report.trace.program)
            | {
                "scene": position.get(report.shown_in(f)),
                "at": self.listing.cite(f.evidence.site),
            }
            | begins(report, f)
            for f in report.findings
        ]
        return {
            "version": VERSION,
            "tab": self._tab,
            "findings": findings,
            **({"checked": report.checks_passed} if report.checks_passed else {}),
            "notices": notices_of(report) + reduced * (more > 0),
            "loops": loops_json(report, [scene.context for scene in scenes]),
            **({"examine": [*map(str, report.requests)]} if report.requests else {}),
            **({"experiments": self._experiments} if self._experiments else {}),
            "selected": scenes.index(report.main_scene) if report.main_scene else 0,
            "scenes": [self._scene(views, tapes) for views in self.all_views],
            "tapes": list(self._tapes.values()),
            **self._exercises(),
            "files": self.listing.json(),
            **({"fingerprints": prints} if (prints := fingerprints(report)) else {}),
        }

    @cached_property
    def _experiments(self) -> list[Json]:
        return experiments_json(self.report)

    def _scene(self, views: GraphViews, tapes: list[TapeInfo]) -> Json:
        report, scene = self.report, views.scene
        call, flow = scene.context.call, report.gradient_flow(scene.context)
        return {
            "title": captions.scene_title(report, scene.context, scene.asked),
            "method": call.method if scene.asked else "",
            "tape": tapes.index(call.tape) if call.tape in tapes else None,
            "hint": scene.hint,
            "error": shorten(str(call.error), 600) if call.error else "",
            "pictures": [],
            "content": self._contents[views],
            **({"flow": flow_json(flow, call.round + 1, self.listing)} if flow else {}),
        }

    def _picture(self, dot: _Dot) -> Json:
        drawn = self._drawn.get((dot.outline, "json0"))
        layout = laid_out(dot.picture, dot.drawing, drawn) if drawn else {"problem": self._problem}
        return {"title": dot.picture.title, "dot": dot.whole, **layout}

    def _comparisons(self) -> dict[TapeInfo, Json]:
        report = self.report
        tapes = dict.fromkeys(views.scene.context.call.tape for views in self.all_views)
        compared = [report.comparisons[tape] for tape in tapes if tape in report.comparisons]
        return {one.tape: comparison_json(one, report.names) for one in compared}

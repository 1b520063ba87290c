"""The view's JSON. Saved notebooks hold it, so it is a stored format: see docs/architecture.md."""

import json
from dataclasses import asdict

from tapelab.explain.analysis import Analysis
from tapelab.explain.case import Case
from tapelab.explain.experiments.persistence import Column, Comparison
from tapelab.explain.graph.pictures import MOST_PICTURES, Album, Node, Picture
from tapelab.explain.graph.scene import Scene
from tapelab.render import captions, cards
from tapelab.render.dot import Look, to_dot
from tapelab.render.geometry import Geometry, lay_out
from tapelab.render.layout import LayoutError
from tapelab.render.listing import Listing
from tapelab.render.scene_json import Detail, SceneWriter
from tapelab.render.tensor_json import Json, packed
from tapelab.render.text import tensor_text
from tapelab.trace.curves import Curve
from tapelab.trace.facts import TapeInfo
from tapelab.trace.numbers import shorten

VERSION = 1
MIME_TYPE = "application/vnd.tapelab.inspector+json"
MOST_BYTES = 600_000
_INDENT = 16
_MOST_RESULTS = 6
_DETAILS = (
    Detail(scenes=12, pictures=MOST_PICTURES, steps=100, rows=100, side=16),
    Detail(scenes=12, pictures=6, steps=60, rows=50, side=8),
    Detail(scenes=4, pictures=3, steps=30, rows=30, side=6),
    Detail(scenes=1, pictures=1, steps=10, rows=20, side=4),
)


class View:
    """The JSON of an analysis, at the greatest detail that fits."""

    def __init__(self, analysis: Analysis, tab: str) -> None:
        self.analysis, self._tab = analysis, tab
        self._laid_out: dict[str, Geometry] = {}
        self._drawn: dict[Picture, tuple[dict[Node, cards.Card], str]] = {}
        self._problem = ""
        for detail in _DETAILS:
            self.detail, self.listing = detail, Listing()
            self.albums = [Album(scene, detail.pictures, cards.fits) for scene in self._scenes()]
            self._contents = {album: self.content(album, album.scene.case) for album in self.albums}
            # Layout is the slow part, so a first look goes without it.
            if self.detail is _DETAILS[-1] or _size(self._write(placed=False)) < 0.75 * MOST_BYTES:
                self.json = self._write(placed=True)
                if _size(self.json) <= MOST_BYTES:
                    break

    def content(self, album: Album, case: Case) -> Json:
        return SceneWriter(self.analysis, album, case, self.detail, self.listing).json()

    def _scenes(self) -> list[Scene]:
        scenes, main = self.analysis.scenes, self.analysis.main_scene
        kept = sorted(scenes, key=lambda scene: scene is not main)[: self.detail.scenes]
        return [scene for scene in scenes if scene in kept]

    def _write(self, placed: bool) -> Json:
        analysis = self.analysis
        scenes = [album.scene for album in self.albums]
        cases = [scene.case for scene in scenes]
        tapes = list(
            {case.query.tape: None for case in cases if case.query.tape in analysis.comparisons}
        )
        reduced = [
            "To keep the output small, it holds fewer steps, pictures and numbers than usual."
        ]
        findings = [
            asdict(d.finding)
            | {
                "scene": cases.index(d.case) if d.case in cases else None,
                "at": self.listing.cite(d.cause.site),
            }
            for d in analysis.diagnoses
        ]
        return {
            "version": VERSION,
            "tab": self._tab,
            "findings": findings,
            "notices": analysis.notices + reduced * (self.detail is not _DETAILS[0]),
            "loops": [self._loop(curve) for curve in analysis.loops[:4] if curve.is_whole],
            "selected": scenes.index(analysis.main_scene) if analysis.main_scene else 0,
            "scenes": [self._scene(album, tapes, placed) for album in self.albums],
            "tapes": [self._comparison(analysis.comparisons[tape]) for tape in tapes],
            "files": self.listing.json(),
        }

    def _scene(self, album: Album, tapes: list[TapeInfo], placed: bool) -> Json:
        analysis, scene = self.analysis, album.scene
        query = scene.case.query
        return {
            "title": captions.scene_title(analysis, scene.case, scene.asked),
            "method": query.method if scene.asked else "",
            "tape": tapes.index(query.tape) if query.tape in tapes else None,
            "hint": analysis.hint(scene),
            "error": shorten(str(query.error), 600) if query.error else "",
            "pictures": [self._picture(album, picture, placed) for picture in album.pictures],
            "content": self._contents[album],
        }

    def _picture(self, album: Album, picture: Picture, placed: bool) -> Json:
        if picture not in self._drawn:
            made = cards.cards_of(album, picture)
            self._drawn[picture] = made, to_dot(picture, made, Look())
        made, text = self._drawn[picture]
        is_placed = placed and picture.nodes
        geometry = self._geometry(to_dot(picture, made, Look(labels=False))) if is_placed else None
        if geometry is None:
            return {"title": picture.title, "dot": text, "problem": self._problem}
        position = {node: i for i, node in enumerate(picture.nodes)}
        return {
            "title": picture.title,
            "dot": text,
            "size": [geometry.width, geometry.height],
            "nodes": [
                {
                    "box": geometry.boxes[f"n{i}"],
                    "title": made[node].title,
                    "role": "outside" if node.outside else cards.role(node),
                    "value": node.value.number,
                    "repeats": node.repeats,
                    "holds": len(node.unit.values) if node.unit.is_box else 0,
                    "opens": node.opens,
                    "mark": cards.mark(node),
                }
                for node, i in position.items()
            ],
            "arrows": [
                {
                    "ends": [position[arrow.tail], position[arrow.head]],
                    "slot": arrow.link.slot,
                    "style": arrow.link.style,
                    "path": packed(geometry.paths[f"e{i}"], 6),
                    "label": arrow.link.label,
                    "labelAt": geometry.labels.get(f"e{i}"),
                }
                for i, arrow in enumerate(picture.arrows)
            ],
            "frames": [
                {
                    "box": geometry.boxes[f"cluster{i}"],
                    "title": f.title,
                    "loop": f.is_loop,
                    "opens": f.opens,
                }
                for i, f in enumerate(picture.frames)
            ],
        }

    def _geometry(self, text: str) -> Geometry | None:
        # After one failure, more tries would only make the user wait again.
        if text not in self._laid_out and not self._problem:
            try:
                self._laid_out[text] = lay_out(text)
            except LayoutError as error:
                self._problem = str(error)
        return self._laid_out.get(text)

    def _loop(self, curve: Curve) -> Json:
        return {
            "title": f"{curve.rounds:,} rounds, {self.analysis.site(curve.place)}",
            "rounds": packed((point.round + 1 for point in curve.points), 12),
            "loss": packed(point.loss for point in curve.points),
            "norm": packed(point.norm for point in curve.points),
        }

    def _comparison(self, comparison: Comparison) -> Json:
        return {
            "name": self.analysis.names.tape(comparison.tape),
            "persistent": comparison.tape.persistent,
            "note": comparison.note,
            "columns": [self._column(column) for column in comparison.columns],
        }

    def _column(self, column: Column) -> Json:
        names = self.analysis.names
        calls = [
            {
                "code": names.question(outcome.query),
                "imagined": outcome.imagined,
                "error": shorten(str(outcome.error), 400) if outcome.error else "",
                "results": [
                    [names.symbol(source), shorten(tensor_text(result), 120)]
                    for source, result in zip(
                        outcome.query.sources, outcome.results[:_MOST_RESULTS], strict=False
                    )
                ],
                "resultsLeftOut": max(0, len(outcome.results) - _MOST_RESULTS),
                "bytes": outcome.nbytes,
            }
            for outcome in column.outcomes
        ]
        return {
            "persistent": column.persistent,
            "forward": column.forward,
            "calls": calls,
            "afterDel": column.after_del,
        }


def _size(data: Json) -> int:
    """Generously, as a notebook's file holds it: with each item on an indented line."""
    text = json.dumps(data, separators=(",", ":"))
    return len(text) + _INDENT * (text.count(",") + text.count("[") + text.count("{"))

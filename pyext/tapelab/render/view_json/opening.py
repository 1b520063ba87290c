"""Where the inspector stands when a page opens."""

from tapelab.analysis.graph.pictures import GraphViews
from tapelab.analysis.graph.scene import Vertex
from tapelab.analysis.symptoms.cuts import Cut
from tapelab.render.tensor_json import Json
from tapelab.render.view import View


def opened_on_first_finding(view: View) -> Json:
    """The view's JSON, on the finding's gradient call, with its node chosen and its line lit."""
    data = view.json
    if not data["findings"] or not data["scenes"]:
        return data
    finding, evidence = data["findings"][0], view.report.findings[0].evidence
    culprit = evidence.culprit
    if culprit is None and isinstance(evidence.symptom, Cut):
        culprit = evidence.symptom.edge.child
    scene = data["selected"] if finding["scene"] is None else finding["scene"]
    views, content = view.all_views[scene], data["scenes"][scene]["content"]
    opening: Json = {"cited": finding["at"]}
    marked = None if culprit is None else views.scene.value_of(culprit)
    on_the_line = [
        vertex
        for vertex in reversed(views.scene.values.values())
        if finding["at"]
        and content["values"].get(str(vertex.number), {}).get("at") == finding["at"]
    ]
    for vertex in filter(None, [marked, *on_the_line]):
        if str(vertex.number) in content["values"] and (trail := _trail_to(vertex, views)):
            opening |= {"trail": trail, "selected": vertex.number}
            break
    return data | {"selected": scene, "opening": opening}


def _trail_to(vertex: Vertex, views: GraphViews, picture: int = 0) -> list[int]:
    """The pictures to open, one inside another, until the value has a node. Empty if none has."""
    for node in views.pictures[picture].nodes:
        if vertex in node.unit.values and not node.outside:
            inner = [] if node.opens is None else _trail_to(vertex, views, node.opens)
            return [picture, *inner]
    return []

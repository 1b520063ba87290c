"""An exercise's JSON as a drawing for paper: with blanks for its gradients, or the answers."""

from dataclasses import replace

from tapelab.render.graphviz.layout import LayoutError
from tapelab.render.pictures import cards
from tapelab.render.pictures.drawing import Card, Drawing, Edge, Row
from tapelab.render.tensor_json import Json

_SHORTEST_BLANK = 8
_MARGIN = 12  # in points


def with_blanks(exercise: Json) -> Drawing:
    return _drawing(exercise, is_key=False)


def with_answers(exercise: Json) -> Drawing:
    return _drawing(exercise, is_key=True)


def _drawing(exercise: Json, is_key: bool) -> Drawing:
    picture, label = exercise["picture"], exercise["gradientLabel"]
    if "problem" in picture:
        raise LayoutError(picture["problem"])
    pairs = zip(picture["nodes"], exercise["nodes"], strict=True)
    drawn = [_card(box, node, label, is_key) for box, node in pairs]
    edges = [
        Edge(int(arrow["ends"][0]), int(arrow["ends"][1]), arrow["style"], arrow["label"])
        for arrow in picture["arrows"]
    ]
    width, height = picture["size"]
    return Drawing("LR" if width > height else "TB", drawn, edges, [])


def _card(box: Json, node: Json, label: str, is_key: bool) -> Card:
    lines = node["tensor"]["lines"]
    rows = [Row("", lines)]
    if any(task["kind"] == "gradient" for task in node["tasks"]) and not is_key:
        # As long as the value, so that its length says nothing of the answer.
        rows.append(Row(label, ["_" * max(_SHORTEST_BLANK, len(lines[0]))]))
    elif "gradient" in node and (is_key or not node["tasks"]):
        rows.append(Row(label, node["gradient"]["lines"] if node["gradient"] else ["None"]))
    card = cards.plain_card(box["title"], rows, box["role"])
    return replace(card, width=card.width + _MARGIN)

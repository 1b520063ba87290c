"""What is written on each node, and how large that makes it."""

from collections import defaultdict
from dataclasses import replace
from typing import Literal

from tapelab.analysis.graph.pictures import GraphViews, Node, Picture
from tapelab.analysis.graph.scene import Vertex
from tapelab.render import captions, heat, titles
from tapelab.render.pictures import arrangement
from tapelab.render.pictures.drawing import Card, Drawing, Edge, Frame, Row
from tapelab.render.pictures.summaries import summary
from tapelab.trace.values import Value

# In points. The browser draws its nodes to these sizes (labext/src/inspector/graph/node.ts).
CHARACTER, _PADDING, _TITLE, _LINE, _MAP, _MAP_WIDTH = 7.3, 10, 25, 21, 24, 52
_MAP_CELLS = (18, 21)  # the most rows and columns of a heat map
_SUMMARY_LINE = 15


def drawing_of(views: GraphViews, picture: Picture, heat_maps: bool = False) -> Drawing:
    cards = cards_of(views, picture)
    if heat_maps and not picture.is_of_layers:
        cards = {
            node: replace(card, rows=rows_of(views, node.value, heat_maps=True))
            for node, card in cards.items()
        }
    drawing = arrangement.arranged(_unarranged(picture, cards), _ranks(picture))
    is_redrawn = views.scene.context.call.is_redrawn
    return replace(drawing, remark=f"Computed {captions.REDRAWN}." if is_redrawn else "")


def _unarranged(picture: Picture, cards: dict[Node, Card]) -> Drawing:
    position = {node: i for i, node in enumerate(picture.nodes)}
    edges = [
        Edge(position[arrow.tail], position[arrow.head], arrow.link.style, arrow.link.label)
        for arrow in picture.arrows
    ]
    frames = [Frame(f.title, [position[node] for node in f.nodes]) for f in picture.frames]
    return Drawing("LR", list(cards.values()), edges, frames)


def cards_of(views: GraphViews, picture: Picture) -> dict[Node, Card]:
    key = picture, picture.is_tight
    if key not in views.cards:
        written = titles.in_picture(views, picture)
        card = _summary_card if picture.is_of_layers else _card
        views.cards[key] = {node: card(views, node, title) for node, title in written.items()}
    cards: dict[Node, Card] = views.cards[key]
    return cards


def rows_of(
    views: GraphViews, value: Vertex, *, has_gradient: bool = True, heat_maps: bool = False
) -> list[Row]:
    scene = views.scene
    contents = {"": captions.several_values(value) or value.tensor}
    gradient = captions.gradient_of(scene, scene.context, value) if has_gradient else None
    # A row is left free for a gradient that only another target will give.
    may_get_one = value.role in ("source", "recorded")
    if gradient is not None or (may_get_one and captions.shows_gradients(scene, scene.context)):
        contents[captions.gradient_label(views, scene.context)] = gradient or ""
    return [_row(views, label, content, heat_maps) for label, content in contents.items()]


def _row(views: GraphViews, label: str, content: Value | str, heat_map: bool) -> Row:
    if isinstance(content, str):
        return Row(label, [content])
    if content not in views.lines:  # a value is in several pictures, each measured more than once
        views.lines[content] = captions.on_a_node(content.numbers)
    lines = views.lines[content]
    if heat_map and len(lines) > 1 and content.size and content.is_kept:
        return Row(label, lines, heat.colours(content.array, *_MAP_CELLS))
    return Row(label, lines)


def shape_beside(rows: list[Row]) -> str:
    lines = rows[0].lines
    return f" {lines[0]}" if len(lines) > 1 else ""


def _role(node: Node) -> str:
    if node.outside:
        return "outside"
    roles = {value.role for value in node.unit.values}
    return "recorded" if "recorded" in roles and node.unit.is_box else node.value.role


def fits(views: GraphViews, picture: Picture) -> bool:
    return arrangement.fits(_unarranged(picture, cards_of(views, picture)), _ranks(picture))


def direction(picture: Picture, cards: dict[Node, Card]) -> Literal["LR", "TB"]:
    """For a picture that is not to be wrapped."""
    return arrangement.direction(_unarranged(picture, cards), _ranks(picture))


def _summary_card(views: GraphViews, node: Node, title: str) -> Card:
    about = summary(views, views.scene.context, node)
    rows = [Row("", [about.kind]), Row("", [about.output]), Row(about.size_of, [about.size])]
    rows = [row for row in rows if any(row.lines)]
    has_badge = node.unit.is_box or bool(node.mark)
    widths = [captions.columns(f"{row.label} {row.lines[0]}".strip()) for row in rows]
    columns = max(captions.columns(title) + 2 * has_badge, *widths, 7)
    width, height = columns * CHARACTER + 2 * _PADDING, _TITLE + len(rows) * _SUMMARY_LINE
    return Card(title, "", rows, width, height, _role(node), node.unit.is_box, bool(node.mark))


def _card(views: GraphViews, node: Node, title: str) -> Card:
    rows = rows_of(views, node.value)
    has_badge = node.unit.is_box or bool(node.mark)
    # A stage adds its iteration's number to the title.
    spare = 2 * has_badge + (len(str(node.repeats)) + 2) * (node.repeats > 1)
    # While stepping, a box shows each value inside it in turn.
    shows_tensors = len(node.unit.values) > 1 and any(v.tensor.size > 1 for v in node.unit.values)
    card = plain_card(title, rows, _role(node), spare, 27 if shows_tensors else 9)
    return replace(card, is_box=node.unit.is_box, is_marked=bool(node.mark))


def plain_card(title: str, rows: list[Row], role: str, spare: int = 0, least: int = 9) -> Card:
    """It has `spare` columns beside its title, and is at `least` so many columns wide."""
    shape = shape_beside(rows)
    widths = [captions.columns(title + shape) + spare, least]
    for row in rows:
        label, lines = row.label, row.lines
        beside = (len(label) + 1 if label else 0) + (len(lines) > 1) * _MAP_WIDTH / CHARACTER
        widths.append(round(beside + max(6, len(lines[-1]))))
    height = _TITLE + 4 + len(rows) * (_MAP if shape else _LINE)
    width = max(widths) * CHARACTER + 2 * _PADDING
    return Card(title, shape, rows, width, height, role, is_box=False, is_marked=False)


def _ranks(picture: Picture) -> list[list[int]]:
    """As Graphviz has them, more or less: each node just before the first that uses it."""
    users: dict[Node, list[Node]] = {node: [] for node in picture.nodes}
    for arrow in picture.arrows:
        if arrow.tail.value.number < arrow.head.value.number:
            users[arrow.tail].append(arrow.head)
    rank: dict[Node, int] = {}
    for node in sorted(users, key=lambda node: -node.value.number):
        rank[node] = min((rank[user] - 1 for user in users[node]), default=0)
    ranks: defaultdict[int, list[int]] = defaultdict(list)
    for i, node in enumerate(picture.nodes):
        ranks[rank[node]].append(i)
    return [ranks[number] for number in sorted(ranks)]

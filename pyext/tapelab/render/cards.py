"""What is written on each node, how large that makes it, and which way a picture fits best."""

from collections import defaultdict
from dataclasses import dataclass

from tapelab.analysis.graph.pictures import GraphViews, Node, Picture
from tapelab.analysis.graph.scene import Vertex
from tapelab.render import captions, titles
from tapelab.trace.values import Numbers, Value

# In points. The browser draws its nodes to these same measures (labext/src/inspector/node.ts).
CHARACTER, _PADDING, _TITLE, _LINE, _MAP, _MAP_WIDTH = 7.3, 10, 25, 21, 24, 52
RANK_GAP, NODE_GAP = 30, 12
# What a notebook on a 1366 × 768 screen can show of a picture, at the smallest legible size.
_WINDOW = (990, 420)


@dataclass(frozen=True)
class Row:
    label: str
    lines: list[str]  # a word or the numbers; or else the shape and the range
    numbers: Numbers | None = None


@dataclass(frozen=True)
class Card:
    title: str
    shape: str  # beside the title, where the numbers do not show it
    rows: list[Row]
    width: float
    height: float


def cards_of(views: GraphViews, picture: Picture) -> dict[Node, Card]:
    key = picture, picture.is_tight
    if key not in views.cards:
        written = titles.in_picture(views, picture)
        views.cards[key] = {node: _card(views, node, title) for node, title in written.items()}
    cards: dict[Node, Card] = views.cards[key]
    return cards


def rows_of(views: GraphViews, value: Vertex, has_gradient: bool = True) -> list[Row]:
    scene = views.scene
    rows = [_row(views, "", captions.in_turn(value) or value.tensor)]
    gradient = captions.gradient_of(scene, scene.context, value) if has_gradient else None
    # Room is kept for a gradient that only another target will give.
    may_get_one = value.role in ("source", "recorded")
    if gradient is not None or (may_get_one and captions.shows_gradients(scene, scene.context)):
        rows.append(_row(views, captions.gradient_label(views, scene.context), gradient or ""))
    return rows


def _row(views: GraphViews, label: str, content: Value | str) -> Row:
    if isinstance(content, str):
        return Row(label, [content])
    return Row(label, lines_of(views, content), content.numbers)


def lines_of(views: GraphViews, tensor: Value) -> list[str]:
    """A value is drawn in several pictures, and each is measured more than once."""
    if tensor not in views.lines:
        views.lines[tensor] = captions.on_a_node(tensor.numbers)
    return views.lines[tensor]


def shape_beside(rows: list[Row]) -> str:
    lines = rows[0].lines
    return f" {lines[0]}" if len(lines) > 1 else ""


def role(node: Node) -> str:
    roles = {value.role for value in node.unit.values}
    return "recorded" if "recorded" in roles and node.unit.is_box else node.value.role


def mark(node: Node) -> str:
    return next((value.mark for value in node.unit.values if value.mark), "")


def fits(views: GraphViews, picture: Picture) -> bool:
    return max(_scales(picture, cards_of(views, picture))) >= 1


def direction(picture: Picture, cards: dict[Node, Card]) -> str:
    """Left to right, unless top to bottom fits clearly better."""
    across, down = _scales(picture, cards)
    return "TB" if across < 1 and (down >= 1 or down > 1.3 * across) else "LR"


def _card(views: GraphViews, node: Node, title: str) -> Card:
    rows = rows_of(views, node.value)
    shape = shape_beside(rows)
    has_badge = node.unit.is_box or bool(mark(node))
    # A step adds its round's number to the title.
    spare = 2 * has_badge + (len(str(node.repeats)) + 2) * (node.repeats > 1)
    widths = [captions.columns(title + shape) + spare, 9]
    # While stepping, a box shows each value inside it in turn.
    is_roomy = len(node.unit.values) > 1 and any(v.tensor.size > 1 for v in node.unit.values)
    widths.append(27 * is_roomy)
    for row in rows:
        label, lines = row.label, row.lines
        beside = (len(label) + 1 if label else 0) + (len(lines) > 1) * _MAP_WIDTH / CHARACTER
        widths.append(round(beside + max(6, len(lines[-1]))))
    height = _TITLE + 4 + len(rows) * (_MAP if shape else _LINE)
    return Card(title, shape, rows, max(widths) * CHARACTER + 2 * _PADDING, height)


def _scales(picture: Picture, cards: dict[Node, Card]) -> tuple[float, float]:
    """About how far it could be enlarged in the window: laid out across, and laid out down."""
    ranks = [[cards[node] for node in rank] for rank in _ranks(picture)]
    if not ranks:
        return 1, 1
    across = (
        sum(max(card.width for card in rank) + RANK_GAP for rank in ranks),
        max(sum(card.height + NODE_GAP for card in rank) for rank in ranks),
    )
    down = (
        max(sum(card.width + NODE_GAP for card in rank) for rank in ranks),
        sum(max(card.height for card in rank) + RANK_GAP for rank in ranks),
    )
    first, second = (min(_WINDOW[0] / w, _WINDOW[1] / h) for w, h in (across, down))
    return first, second


def _ranks(picture: Picture) -> list[list[Node]]:
    """As Graphviz has them, more or less: each node just before the first that uses it."""
    users: dict[Node, list[Node]] = {node: [] for node in picture.nodes}
    for arrow in picture.arrows:
        if arrow.tail.value.number < arrow.head.value.number:
            users[arrow.tail].append(arrow.head)
    ranks: defaultdict[int, list[Node]] = defaultdict(list)
    rank: dict[Node, int] = {}
    for node in sorted(users, key=lambda node: -node.value.number):
        rank[node] = max((rank[user] + 1 for user in users[node]), default=0)
        ranks[rank[node]].append(node)
    return list(ranks.values())

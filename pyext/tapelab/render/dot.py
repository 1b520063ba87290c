"""A picture as DOT. Users' words only ever stand in it as escaped text."""

import html
from dataclasses import dataclass
from graphlib import TopologicalSorter

import graphviz

from tapelab.explain.graph.pictures import Album, Arrow, Node, Picture
from tapelab.render import captions, heat
from tapelab.trace.numbers import largest
from tapelab.trace.values import Summary, Value
from tapelab.vocabulary import Array

# In points. The browser draws its nodes to these same measures (labext/src/inspector/node.ts).
_CHARACTER, _PADDING, _TITLE, _LINE, _MAP, _MAP_WIDTH = 7.3, 10, 25, 21, 24, 52
_RANK_GAP, _NODE_GAP = 26, 16
_WINDOW = (640, 460)

_FONT = "DejaVu Sans Mono,Menlo,Consolas,Courier,monospace"
_INK, _GREY, _GRADIENT, _ALARM = "#212121", "#8a8a8a", "#a8430a", "#c62828"
_STYLES = {
    "source": {
        "style": "rounded,filled",
        "color": "#1565c0",
        "fillcolor": "#e8f1fc",
        "penwidth": "2",
    },
    "recorded": {"style": "rounded,filled", "color": "#546e7a", "fillcolor": "white"},
    "constant": {"style": "filled", "color": _GREY, "fillcolor": "#f5f5f5"},
    "unrecorded": {"style": "rounded,dashed", "color": _GREY, "fontcolor": "#6b6b6b"},
}
_ARROWS = {
    "recorded": {"color": "#546e7a"},
    "unrecorded": {"color": _GREY, "style": "dashed", "fontcolor": "#6b6b6b"},
    "cut": {
        "color": _ALARM,
        "style": "dotted",
        "penwidth": "2",
        "arrowhead": "tee",
        "fontcolor": _ALARM,
    },
}


@dataclass(frozen=True)
class _Card:
    title: str
    shape: str  # beside the title, where the numbers do not show it
    rows: list[tuple[str, Array | str]]  # a label, and a tensor's numbers or a word
    width: float
    height: float


def to_dot(album: Album, picture: Picture, heat_maps: bool = False) -> str:
    """Nodes are n0, n1..., arrows e0, e1... and frames cluster0..., in the picture's order."""
    cards = {node: _card(album, node) for node in picture.nodes}
    ids = {node: f"n{i}" for i, node in enumerate(picture.nodes)}
    direction = _direction(picture, cards)
    graph = graphviz.Digraph(
        graph_attr={
            "rankdir": direction,
            "ranksep": _inches(_RANK_GAP * (1.4 if direction == "LR" else 1)),
            "nodesep": _inches(_NODE_GAP),
            "fontname": _FONT,
            "fontsize": "11",
            "pad": "0.1",
        },
        node_attr={
            "shape": "box",
            "fontname": _FONT,
            "fontsize": "12",
            "fontcolor": _INK,
            "margin": "0.03,0",
        },
        edge_attr={"fontname": _FONT, "fontsize": "11", "arrowsize": "0.7"},
    )
    for node, card in cards.items():
        size = {"width": _inches(card.width), "height": _inches(card.height)}
        graph.node(ids[node], _label(card, heat_maps), **size, **_node_style(node))
    for i, frame in enumerate(picture.frames):
        with graph.subgraph(name=f"cluster{i}") as cluster:
            cluster.attr(
                label=_plain(frame.title + "  "), labeljust="l", style="rounded", color=_GREY
            )
            for node in frame.nodes:
                cluster.node(ids[node])
    for i, arrow in enumerate(picture.arrows):
        label = _plain(f" {arrow.link.label} ") if arrow.link.label else None
        style = _ARROWS[arrow.link.style]
        graph.edge(ids[arrow.tail], ids[arrow.head], label, id=f"e{i}", **style)
    source: str = graph.source
    return source


def role(node: Node) -> str:
    roles = {value.role for value in node.unit.values}
    return "recorded" if "recorded" in roles and node.unit.is_box else node.value.role


def mark(node: Node) -> str:
    return next((value.mark for value in node.unit.values if value.mark), "")


def _card(album: Album, node: Node) -> _Card:
    scene, array = album.scene, node.value.tensor.numbers
    rows: list[tuple[str, Array | str]] = [("", array)]
    label = captions.gradient_label(scene, scene.case)
    gradient = captions.gradient_of(scene, scene.case, node.value)
    # Room is kept for a gradient that only another target will give.
    may_get_one = node.value.role in ("source", "recorded")
    if gradient is not None or (may_get_one and captions.shows_gradients(scene, scene.case)):
        rows.append((label, gradient.numbers if isinstance(gradient, Value) else gradient or ""))
    title = captions.node_title(album, node)
    shape = "" if captions.in_figures(array) else f" {array.shape}"
    has_badge = node.unit.is_box or bool(mark(node))
    widths = [captions.columns(title + shape) + 2 * has_badge, 9]
    for label, content in rows:
        lines = [content] if isinstance(content, str) else captions.on_a_node(content)
        beside = (len(label) + 1 if label else 0) + (len(lines) > 1) * _MAP_WIDTH / _CHARACTER
        widths.append(round(beside + max(6, len(lines[-1]))))
    height = _TITLE + 4 + len(rows) * (_MAP if shape else _LINE)
    return _Card(title, shape, rows, max(widths) * _CHARACTER + 2 * _PADDING, height)


def _label(card: _Card, heat_maps: bool) -> str:
    heading = f'<b>{_text(card.title)}</b><font color="{_GREY}">{card.shape or " "}</font>'
    rows = [f'<tr><td colspan="2" align="left">{heading}</td></tr>']
    for label, content in card.rows:
        lines = [content] if isinstance(content, str) else captions.on_a_node(content)
        ink, figures = _GRADIENT if label else _INK, _text(f"{label} {lines[-1]}".strip())
        words = f'<font color="{ink}">{figures} </font>'
        picture = _heat_map(content) if heat_maps and len(lines) > 1 else ""
        if lines[-1]:
            rows.append(f'<tr><td align="left">{words}</td><td align="right">{picture}</td></tr>')
    return f'<<table border="0" cellspacing="0" cellpadding="1">{"".join(rows)}</table>>'


def _heat_map(array: Array) -> str:
    if not array.size or isinstance(array, Summary):
        return ""
    cells, limit = heat.grid(heat.as_matrix(array), 3, 7).cells, largest(array)
    height, width = 18 // cells.shape[0], 42 // cells.shape[1]
    cell = f'<td width="{width}" height="{height}" fixedsize="true" bgcolor="{{}}"></td>'
    rows = ("".join(cell.format(heat.colour(value, limit)) for value in row) for row in cells)
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="0">{body}</table>'


def _node_style(node: Node) -> dict[str, str]:
    style = dict(_STYLES["constant" if node.outside else role(node)])
    if node.unit.is_box:
        style["peripheries"] = "2"
    if mark(node):
        style |= {"color": _ALARM, "penwidth": "2.5"}
    return style


def _direction(picture: Picture, cards: dict[Node, _Card]) -> str:
    """Left to right, unless top to bottom fits a notebook's width clearly better."""
    parents: dict[Node, list[Node]] = {node: [] for node in picture.nodes}
    for arrow in filter(_runs_forwards, picture.arrows):
        parents[arrow.head].append(arrow.tail)
    rank: dict[Node, int] = {}
    for node in TopologicalSorter(parents).static_order():
        rank[node] = max((rank[parent] + 1 for parent in parents[node]), default=0)
    ranks = [[cards[n] for n in rank if rank[n] == r] for r in set(rank.values())]
    across = sum(max(card.width for card in row) + _RANK_GAP for row in ranks)
    down = sum(max(card.height for card in row) + _RANK_GAP for row in ranks)
    return "LR" if across / _WINDOW[0] <= max(1.15, 0.75 * down / _WINDOW[1]) else "TB"


def _runs_forwards(arrow: Arrow) -> bool:
    return arrow.tail.unit.values[0].number < arrow.head.unit.values[0].number


def _inches(points: float) -> str:
    return f"{points / 72:.3f}"


def _text(words: str) -> str:
    return html.escape(captions.printable(words)).replace("\\", "\\\\")


def _plain(words: str) -> str:
    escaped: str = graphviz.escape(captions.printable(words).replace("&", "&amp;"))
    return escaped

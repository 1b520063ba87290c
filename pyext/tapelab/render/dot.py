"""A picture as DOT. Users' words only ever stand in it as escaped text."""

import html
from collections.abc import Container, Sequence
from dataclasses import dataclass

from tapelab.analysis.graph.pictures import Arrow, Node, Picture
from tapelab.common.arrays import Array
from tapelab.render import captions, heat
from tapelab.render.cards import NODE_GAP, RANK_GAP, Card, direction, mark, role
from tapelab.trace.numbers import largest
from tapelab.trace.values import Summary

_FONT = "DejaVu Sans Mono,Menlo,Consolas,Courier,monospace"
_INK, _GREY, _GRADIENT, _ALARM = "#212121", "#8a8a8a", "#a8430a", "#c62828"
_FORWARD, _FAINT = "#1565c0", "#c4c4c4"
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


_MAP_CELLS, _MAP_POINTS = (18, 21), (18, 42)


@dataclass(frozen=True)
class Look:
    """How a picture is drawn, beyond its cards."""

    heat_maps: bool = False
    caption: Sequence[str] = ()
    caption_width: float = 0
    focus: Node | None = None
    lit: Container[Arrow] = ()
    is_backward: bool = False
    faint: Container[Node] = ()


def to_dot(picture: Picture, cards: dict[Node, Card], look: Look, rankdir: str = "") -> str:
    """Nodes are n0, n1..., arrows e0, e1... and frames cluster0..., in the picture's order."""
    nodes = [
        f"label={_label(card, look.heat_maps)} {_size(card)} {_listed(_node_style(node, look))}"
        for node, card in cards.items()
    ]
    caption = f' label={_caption(look)} labelloc="b"' if look.caption else ""
    arrows = [_listed(_arrow_style(arrow, look)) for arrow in picture.arrows]
    return _graph(
        picture, f"rankdir={rankdir or direction(picture, cards)}", nodes, arrows, caption
    )


def sharpened(dot: str) -> str:
    """For a bitmap: three pixels to a point, so that a heat map's thinnest rows stay apart."""
    return dot.replace("digraph {\n", "digraph {\n\tgraph [dpi=216]\n", 1)


def outline(picture: Picture, cards: dict[Node, Card], rankdir: str) -> str:
    """The same with empty nodes. It has the same layout, and that is found sooner."""
    nodes = [f'label="" {_size(card)}' for card in cards.values()]
    return _graph(picture, f"rankdir={rankdir}", nodes, [""] * len(picture.arrows))


def _graph(
    picture: Picture, way: str, nodes: list[str], arrows: list[str], caption: str = ""
) -> str:
    ids = {node: f"n{i}" for i, node in enumerate(picture.nodes)}
    font = f'fontname="{_FONT}" fontsize=12'
    lines = [
        f"graph [{way} ranksep={_inches(RANK_GAP)} nodesep={_inches(NODE_GAP)} pad=0.1 {font}]",
        f'node [shape=box margin="0.03,0" fontcolor="{_INK}" {font}]',
        f"edge [arrowsize=0.7 {font}]",
        *(f"n{i} [{attributes}]" for i, attributes in enumerate(nodes)),
    ]
    for i, frame in enumerate(picture.frames):
        border = f'label={_quoted(frame.title + "  ")} labeljust=l style=rounded color="{_GREY}"'
        inside = " ".join(ids[node] for node in frame.nodes)
        lines.append(f"subgraph cluster{i} {{ graph [{border}] {inside} }}")
    for i, (arrow, style) in enumerate(zip(picture.arrows, arrows, strict=True)):
        label = f" label={_quoted(f' {arrow.link.label} ')}" if arrow.link.label else ""
        lines.append(f"{ids[arrow.tail]} -> {ids[arrow.head]} [id=e{i}{label} {style}]")
    lines += [f"graph [{caption}]"] * bool(caption)  # last, or the frames would inherit it
    return "digraph {\n" + "".join(f"\t{line}\n" for line in lines) + "}\n"


def _size(card: Card) -> str:
    return f"width={_inches(card.width)} height={_inches(card.height)}"


def _listed(style: dict[str, str]) -> str:
    return " ".join(f'{name}="{value}"' for name, value in style.items())


def _label(card: Card, heat_maps: bool) -> str:
    heading = f'<b>{_text(card.title)}</b><font color="{_GREY}">{card.shape or " "}</font>'
    rows = [f'<tr><td colspan="2" align="left">{heading}</td></tr>']
    for row in card.rows:
        label, lines = row.label, row.lines
        ink, figures = _GRADIENT if label else _INK, _text(f"{label} {lines[-1]}".strip())
        words = f'<font color="{ink}">{figures} </font>'
        picture = _heat_map(row.numbers) if heat_maps and len(lines) > 1 else ""
        if lines[-1]:
            rows.append(f'<tr><td align="left">{words}</td><td align="right">{picture}</td></tr>')
    return f'<<table border="0" cellspacing="0" cellpadding="1">{"".join(rows)}</table>>'


def _heat_map(array: Array) -> str:
    if not array.size or isinstance(array, Summary):
        return ""
    cells, limit = heat.grid(heat.as_matrix(array), *_MAP_CELLS).cells, largest(array)
    height, width = (
        points // count for points, count in zip(_MAP_POINTS, cells.shape, strict=True)
    )
    cell = f'<td width="{width}" height="{height}" fixedsize="true" bgcolor="{{}}"></td>'
    rows = ("".join(cell.format(heat.colour(value, limit)) for value in row) for row in cells)
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="0">{body}</table>'


def _caption(look: Look) -> str:
    """Of one size in every frame of a pass, so that the picture stays where it is."""
    cell = f'<td align="left" width="{look.caption_width:.0f}" height="24">'
    rows = (
        f'<tr>{cell}<font point-size="16">{_text(line)} </font></td></tr>' for line in look.caption
    )
    return f'<<table border="0" cellspacing="0" cellpadding="0">{"".join(rows)}</table>>'


def _node_style(node: Node, look: Look) -> dict[str, str]:
    style = dict(_STYLES["constant" if node.outside else role(node)])
    if node.unit.is_box:
        style["peripheries"] = "2"
    if mark(node):
        style |= {"color": _ALARM, "penwidth": "2.5"}
    if node in look.faint:
        style |= {"color": _FAINT, "fontcolor": _FAINT, "fillcolor": "white"}
    if node is look.focus:
        style |= {"color": _GRADIENT if look.is_backward else _FORWARD, "fillcolor": "#fff8e1"}
    return style


def _arrow_style(arrow: Arrow, look: Look) -> dict[str, str]:
    style = _ARROWS[arrow.link.style]
    if arrow not in look.lit or arrow.link.style != "recorded":
        return style
    if look.is_backward:
        return {"color": _GRADIENT, "penwidth": "2.5", "dir": "back"}
    return {"color": _FORWARD, "penwidth": "2.5"}


def _inches(points: float) -> str:
    return f"{points / 72:.3f}"


def _text(words: str) -> str:
    return html.escape(captions.printable(words)).replace("\\", "\\\\")


def _quoted(words: str) -> str:
    return f'"{_text(words)}"'

"""A picture as DOT. Users' words only ever stand in it as escaped text."""

import html
import textwrap

from tapelab.render import captions
from tapelab.render.pictures.arrangement import NODE_GAP, RANK_GAP, centres
from tapelab.render.pictures.drawing import Card, Drawing, Edge, Highlight

CAPTION_COLUMNS, _CAPTION_CHARACTER = 84, 9.7
_MAP_HEIGHT, _MAP_WIDTH = 18, 42
_FONT = "DejaVu Sans Mono,Menlo,Consolas,Courier,monospace"
_INK, _GREY, _GRADIENT, _ALARM = "#212121", "#8a8a8a", "#a8430a", "#c62828"
_FORWARD, _FAINT = "#1565c0", "#c4c4c4"
_STYLES = {
    "source": {"color": _FORWARD, "fillcolor": "#e8f1fc", "penwidth": "2"},
    "recorded": {"color": "#546e7a", "fillcolor": "white"},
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
_PLAIN = Highlight()


def to_dot(drawing: Drawing, highlight: Highlight = _PLAIN) -> str:
    """Nodes are n0, n1..., arrows e0, e1... and frames cluster0..., in the drawing's order."""
    nodes = [
        f"label={_label(card)} {_size(card)} {_listed(_node_style(i, card, highlight))}"
        for i, card in enumerate(drawing.cards)
    ]
    arrows = [_listed(_arrow_style(i, edge, highlight)) for i, edge in enumerate(drawing.edges)]
    return _graph(drawing, nodes, arrows, [*highlight.caption, *filter(None, [drawing.remark])])


def sharpened(dot: str) -> str:
    """For a bitmap: three pixels to a point, so that a heat map's thinnest rows stay apart."""
    return dot.replace("digraph {\n", "digraph {\n\tgraph [dpi=216]\n", 1)


def outline(drawing: Drawing) -> str:
    """The same with empty nodes. It has the same layout, and that is found sooner."""
    nodes = [f'label="" {_size(card)}' for card in drawing.cards]
    return _graph(drawing, nodes, [""] * len(drawing.edges), [])


def _graph(drawing: Drawing, nodes: list[str], arrows: list[str], caption: list[str]) -> str:
    gaps = f"ranksep={_inches(RANK_GAP)} nodesep={_inches(NODE_GAP)}"
    if drawing.lines:  # the nodes are pinned, and Graphviz only leads the arrows round them
        gaps += ' layout=neato splines=true esep="+8"'
        pins = [f'pos="{_inches(x)},{_inches(-y)}!"' for x, y in centres(drawing)]
        nodes = [f"{node} {pin}" for node, pin in zip(nodes, pins, strict=True)]
    font = f'fontname="{_FONT}" fontsize=12'
    lines = [
        f"graph [rankdir={drawing.direction} {gaps} pad=0.1 {font}]",
        f'node [shape=box margin="0.03,0" fontcolor="{_INK}" {font}]',
        f"edge [arrowsize=0.7 {font}]",
        *(f"n{i} [{attributes}]" for i, attributes in enumerate(nodes)),
    ]
    for i, frame in enumerate(drawing.frames):
        border = f'label={_quoted(frame.title + "  ")} labeljust=l style=rounded color="{_GREY}"'
        inside = " ".join(f"n{card}" for card in frame.cards)
        lines.append(f"subgraph cluster{i} {{ graph [{border}] {inside} }}")
    for i, (edge, style) in enumerate(zip(drawing.edges, arrows, strict=True)):
        label = f" label={_quoted(f' {edge.label} ')}" if edge.label else ""
        lines.append(f"n{edge.tail} -> n{edge.head} [id=e{i}{label} {style}]")
    if caption:  # last, or the frames would inherit it
        lines.append(f'graph [ label={_caption(caption)} labelloc="b"]')
    return "digraph {\n" + "".join(f"\t{line}\n" for line in lines) + "}\n"


def _size(card: Card) -> str:
    return f"width={_inches(card.width)} height={_inches(card.height)}"


def _listed(style: dict[str, str]) -> str:
    return " ".join(f'{name}="{value}"' for name, value in style.items())


def _label(card: Card) -> str:
    heading = f'<b>{_text(card.title)}</b><font color="{_GREY}">{_text(card.shape) or " "}</font>'
    rows = [f'<td colspan="2" align="left">{heading}</td>']
    for row in card.rows:
        if any(row.lines[-1:]):
            figures = _text(f"{row.label} {row.lines[-1]}".strip())
            words = f'<font color="{_GRADIENT if row.label else _INK}">{figures} </font>'
            picture = _heat_map(row.heat_map) if row.heat_map else ""
            rows.append(f'<td align="left">{words}</td><td align="right">{picture}</td>')
    return f"<{_table(rows, padding=1)}>"


def _heat_map(rows: list[str]) -> str:
    colours = [textwrap.wrap(row, 6) for row in rows]
    size = f'width="{_MAP_WIDTH // len(colours[0])}" height="{_MAP_HEIGHT // len(rows)}"'
    cell = f'<td {size} fixedsize="true" bgcolor="#{{}}"></td>'
    return _table(["".join(cell.format(_text(colour)) for colour in row) for row in colours])


def _caption(lines: list[str]) -> str:
    """Of one width in every slide, so that the graph stays where it is."""
    cell = f'<td align="left" width="{CAPTION_COLUMNS * _CAPTION_CHARACTER:.0f}" height="24">'
    rows = [f'{cell}<font point-size="16">{_text(line)} </font></td>' for line in lines]
    return f"<{_table(rows)}>"


def _table(rows: list[str], padding: int = 0) -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="{padding}">{body}</table>'


def _node_style(position: int, card: Card, highlight: Highlight) -> dict[str, str]:
    style = {"style": "rounded,filled"} | _STYLES.get(card.role, _STYLES["constant"])
    if card.is_box:
        style["peripheries"] = "2"
    if card.is_marked:
        style |= {"color": _ALARM, "penwidth": "2.5"}
    if position in highlight.faint_cards:
        style |= {"color": _FAINT, "fontcolor": _FAINT, "fillcolor": "white"}
    if position == highlight.focus:
        style |= {"color": _GRADIENT if highlight.is_backward else _FORWARD, "fillcolor": "#fff8e1"}
    return style


def _arrow_style(position: int, edge: Edge, highlight: Highlight) -> dict[str, str]:
    if position not in highlight.lit_edges or edge.style != "recorded":
        return _ARROWS.get(edge.style, {})
    if highlight.is_backward:
        return {"color": _GRADIENT, "penwidth": "2.5", "dir": "back"}
    return {"color": _FORWARD, "penwidth": "2.5"}


def _inches(points: float) -> str:
    return f"{points / 72:.3f}"


def _text(words: str) -> str:
    return html.escape(captions.printable(words)).replace("\\", "\\\\")


def _quoted(words: str) -> str:
    return f'"{_text(words)}"'

"""Which way a drawing fits best: across, down, or wrapped into lines that turn at each end."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Literal

from tapelab.render.pictures.drawing import Drawing

RANK_GAP, NODE_GAP, _LINE_GAP = 30, 12, 26  # in points
_LABEL_CHARACTER = 7.3
# What a notebook on a 1366 × 768 screen can show of a picture at full legibility, and how tall
# the browser lets it grow in order to show it whole (labext/src/inspector/graph/viewport.ts).
_WIDTH, _HEIGHT, _GROWN = 990, 420, 660
_MARGINS = 16
_LINE_WIDTHS = range(_WIDTH - _MARGINS - 300, 4 * _WIDTH // 3, 50)  # those that are tried
_SMALL_BUT_LEGIBLE = 0.92  # down to here, one straight line reads better than two
_SMALLEST_WHOLE = 0.76  # a smaller drawing opens on a part of itself
_COST = 0.04  # a turn or a detour is worth avoiding at the price of half a pixel of text

Column = list[int]  # positions among the cards
Point = tuple[float, float]


def fits(drawing: Drawing, ranks: list[Column]) -> bool:
    """Without wrapping."""
    return max(_scales(drawing, ranks)) >= 1


def arranged(drawing: Drawing, ranks: list[Column]) -> Drawing:
    """Across or down if either fits. If not, whichever way shows it whole and reads best."""
    plain = replace(drawing, direction=direction(drawing, ranks))
    if not ranks:
        return plain
    across = _length(drawing, ranks), _extents(drawing, ranks)[0][1]
    down = _extents(drawing, ranks)[1]
    if _scale(down if plain.direction == "TB" else across, _HEIGHT) >= _SMALL_BUT_LEGIBLE:
        return plain
    ways = [(replace(drawing, direction="LR"), across), (replace(drawing, direction="TB"), down)]
    if not drawing.frames:  # which could not go round a turn
        wrapped = (_wrapped(drawing, ranks, width) for width in _LINE_WIDTHS)
        ways += [(way, _extent(way)) for way in wrapped if len(way.lines) > 1]
    whole = [way for way in ways if _scale(way[1], _GROWN) >= _SMALLEST_WHOLE]
    return max(whole, key=lambda way: (_legibility(*way), -way[1][1]))[0] if whole else plain


def _legibility(drawing: Drawing, extent: Point) -> float:
    """The size of its text, less a little for turns, for detours and for a taller frame."""
    scale = min(1, _scale(extent, _GROWN))
    growth = max(0, extent[1] * scale - _HEIGHT) / (_GROWN - _HEIGHT)
    faults = bool(drawing.lines) + min(_detours(drawing), 4) + 3 * growth
    return scale - _COST * faults


def _detours(drawing: Drawing) -> int:
    """The arrows from one line to another that cannot go straight down."""
    line_of = {i: n for n, line in enumerate(drawing.lines) for column in line for i in column}
    straight = {(a[-1][-1], b[0][0]) for a, b in pairwise(drawing.lines)}
    ends = {(edge.tail, edge.head) for edge in drawing.edges} - straight
    return sum(line_of.get(tail) != line_of.get(head) for tail, head in ends)


def _scale(extent: Point, height: float) -> float:
    return min(_WIDTH / (extent[0] + _MARGINS), height / (extent[1] + _MARGINS))


def direction(drawing: Drawing, ranks: list[Column]) -> Literal["LR", "TB"]:
    across, down = _scales(drawing, ranks)
    return "TB" if across < 1 and (down >= 1 or down > 1.3 * across) else "LR"


def centres(drawing: Drawing) -> list[Point]:
    """Of a wrapped drawing's cards. Its y runs down."""
    width, top = _extent(drawing)[0], 0.0
    found: dict[int, Point] = {}
    for number, line in enumerate(drawing.lines):
        # Each line but the last is spread out, so that it ends above the start of the next.
        is_spread = line is not drawing.lines[-1] and len(line) > 1
        spare = (width - _length(drawing, line)) / (len(line) - 1) if is_spread else 0
        left = 0.0
        for column in line:
            x = left + _width(drawing, column) / 2
            for i, y in zip(column, _middles(drawing, line, column), strict=True):
                found[i] = width - x if number % 2 else x, top + y
            left += _width(drawing, column) + _gap_after(drawing, column) + spare
        top += _line_height(drawing, line) + _LINE_GAP
    return [found[i] for i in range(len(drawing.cards))]


def _middles(drawing: Drawing, line: list[Column], column: Column) -> list[float]:
    """The first cards of a line's columns are level, and the others hang below them."""
    bottom = max(drawing.cards[other[0]].height for other in line)
    middles = [bottom / 2]
    for i in column[1:]:
        middles.append(bottom + _LINE_GAP + drawing.cards[i].height / 2)
        bottom += _LINE_GAP + drawing.cards[i].height
    return middles


def _wrapped(drawing: Drawing, ranks: list[Column], width: float) -> Drawing:
    lines: list[list[Column]] = [[]]
    column: Column = []
    for rank in ranks:
        column = sorted(rank, key=partial(_height_wanted, drawing, column))
        if lines[-1] and _length(drawing, [*lines[-1], column]) > width:
            lines.append([])
        lines[-1].append(column)
    return replace(drawing, lines=lines)


def _height_wanted(drawing: Drawing, before: Column, card: int) -> int:
    """As high as what it comes from. Inputs and weights go below."""
    tails = [edge.tail for edge in drawing.edges if edge.head == card]
    return min(
        (before.index(tail) for tail in tails if tail in before), default=len(before) + (not tails)
    )


def _extent(drawing: Drawing) -> Point:
    width = max(_length(drawing, line) for line in drawing.lines)
    return width, sum(_line_height(drawing, line) + _LINE_GAP for line in drawing.lines) - _LINE_GAP


def _length(drawing: Drawing, line: list[Column]) -> float:
    gaps = sum(_gap_after(drawing, column) for column in line[:-1])
    return gaps + sum(_width(drawing, column) for column in line)


def _gap_after(drawing: Drawing, column: Column) -> float:
    labels = [edge.label for edge in drawing.edges if edge.label and edge.tail in column]
    return RANK_GAP + _LABEL_CHARACTER * max((len(label) + 4 for label in labels), default=0)


def _width(drawing: Drawing, column: Column) -> float:
    return max(drawing.cards[i].width for i in column)


def _line_height(drawing: Drawing, line: list[Column]) -> float:
    return max(_middles(drawing, line, c)[-1] + drawing.cards[c[-1]].height / 2 for c in line)


def _scales(drawing: Drawing, ranks: list[Column]) -> tuple[float, float]:
    """About how far it could be enlarged in the window: laid out across, and laid out down."""
    if not ranks:
        return 1, 1
    across, down = (min(_WIDTH / w, _HEIGHT / h) for w, h in _extents(drawing, ranks))
    return across, down


def _extents(drawing: Drawing, ranks: list[Column]) -> tuple[Point, Point]:
    columns = [[drawing.cards[i] for i in rank] for rank in ranks]
    across = (
        sum(max(card.width for card in column) + RANK_GAP for column in columns),
        max(sum(card.height + NODE_GAP for card in column) for column in columns),
    )
    down = (
        max(sum(card.width + NODE_GAP for card in column) for column in columns),
        sum(max(card.height for card in column) + RANK_GAP for column in columns),
    )
    return across, down

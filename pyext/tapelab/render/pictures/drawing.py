"""One picture of the graph as plain data. A saved recording holds these, so names must stay."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Row:
    """A value or a gradient on a node."""

    label: str
    lines: list[str]  # a word or the numbers; or else the shape and the range
    heat_map: list[str] = field(default_factory=list)  # by row, six hex digits for each cell


@dataclass(frozen=True)
class Card:
    """What is drawn for one node."""

    title: str
    shape: str  # beside the title, where the numbers do not show it
    rows: list[Row]
    width: float
    height: float
    role: str
    is_box: bool  # it stands for a layer or a function, which opens
    is_marked: bool  # a finding is about it


@dataclass(frozen=True)
class Edge:
    tail: int  # a position among the cards
    head: int
    style: str
    label: str


@dataclass(frozen=True)
class Frame:
    title: str
    cards: list[int]


@dataclass(frozen=True)
class Drawing:
    direction: Literal["LR", "TB"]
    cards: list[Card]
    edges: list[Edge]
    frames: list[Frame]
    remark: str = ""  # what a reader of the picture alone has to know about its numbers
    # If it is wrapped as text is: the lines, each a list of columns, each a list of cards.
    lines: list[list[list[int]]] = field(default_factory=list)


@dataclass(frozen=True)
class Highlight:
    """What a picture of one step or one round adds. Cards and edges are given by position."""

    caption: list[str] = field(default_factory=list)
    is_backward: bool = False
    focus: int | None = None
    lit_edges: list[int] = field(default_factory=list)
    faint_cards: list[int] = field(default_factory=list)

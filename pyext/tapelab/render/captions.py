"""The words on nodes and rows, which every form of the inspector shares."""

import unicodedata

from tapelab.explain.analysis import Analysis
from tapelab.explain.case import Case
from tapelab.explain.graph.pictures import Album
from tapelab.explain.graph.scene import Scene, Vertex
from tapelab.trace.numbers import is_few, listed, span
from tapelab.trace.values import Numbers, Value

_LONGEST_NUMBERS = 32


def printable(text: str) -> str:
    """Without control characters, which Graphviz and XML refuse."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def columns(text: str) -> int:
    """The width of a text in a monospaced font."""
    return (
        len(text)
        if text.isascii()
        else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
    )


def in_figures(array: Numbers) -> str | None:
    """The numbers themselves, if they fit on a node."""
    text = listed(array) if is_few(array, 6) else None
    return text if text is not None and len(text) <= _LONGEST_NUMBERS else None


def on_a_node(array: Numbers) -> list[str]:
    """One line of numbers; or the shape and the range, which go beside a heat map."""
    figures = in_figures(array)
    return [str(array.shape), span(array)] if figures is None else [figures]


def gradient_label(album: Album, case: Case) -> str:
    """∂z, on each node. A long name is left out."""
    symbol = album.labels.target(case)
    return printable(f"∂{symbol}") if len(symbol) <= 8 and not symbol.startswith("∂") else "∂"


def in_turn(value: Vertex) -> str:
    return f"{value.in_turn} values in turn" if value.in_turn else ""


def shows_gradients(scene: Scene, case: Case) -> bool:
    return scene.asked and case.query.error is None and "jacobian" not in case.query.method


def gradient_of(scene: Scene, case: Case, value: Vertex) -> Value | str | None:
    """A value's gradient; "None" for a source that has none; None if there is nothing to say."""
    if not shows_gradients(scene, case):
        return None
    key = value.tensor.id
    is_asked_for = any(source.id == key for source in case.query.sources)
    return scene.gradient(case, value) or ("None" if is_asked_for else None)


def scene_title(analysis: Analysis, case: Case, asked: bool = True) -> str:
    query = case.query
    if not asked:
        opened = None if query.tape.of_the_cell else analysis.site(query.tape.place)
        return f"{case.tape}, {opened}" if opened else "the cell's tape"
    if not query.by_code:
        return f"gradient of {case.names.joined(query.targets)}"
    rounds = analysis.rounds_of(query)
    which = f", round {query.round + 1} of {rounds}" if rounds > 1 else ""
    return f"{case.names.question(query)}{f', {case.site}' if case.site else ''}{which}"


def source_names(case: Case) -> list[str]:
    """One name per source; namesakes are told apart by a number."""
    names: dict[int, str] = {}
    taken: dict[str, int] = {}
    for source in case.query.sources:
        if source.id not in names:
            name = case.names.symbol(source)
            taken[name] = taken.get(name, 0) + 1
            names[source.id] = name if taken[name] == 1 else f"{name} ({taken[name]})"
    return [names[source.id] for source in case.query.sources]

"""The words on nodes and rows, which every form of the inspector shares."""

import unicodedata

from tapelab.explain.analysis import Analysis
from tapelab.explain.case import Case
from tapelab.explain.graph.chain_rule import target_symbol
from tapelab.explain.graph.pictures import Album, Node
from tapelab.explain.graph.scene import Scene, Vertex
from tapelab.trace.numbers import is_few, listed, shorten, span
from tapelab.trace.values import Numbers, Value

_LONGEST_TITLE = 42
_LONGEST_NUMBERS = 32


def printable(text: str) -> str:
    """Without control characters, which Graphviz and XML refuse."""
    return "".join(c if c.isprintable() else " " for c in text)


def columns(text: str) -> int:
    """The width of a text in a monospaced font."""
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def in_figures(array: Numbers) -> str | None:
    """The numbers themselves, if they fit on a node."""
    text = listed(array) if is_few(array, 6) else None
    return text if text is not None and len(text) <= _LONGEST_NUMBERS else None


def on_a_node(array: Numbers) -> list[str]:
    """One line of numbers; or the shape and the range, which go beside a heat map."""
    figures = in_figures(array)
    return [str(array.shape), span(array)] if figures is None else [figures]


def equation(scene: Scene, value: Vertex) -> str:
    """`y = x * x`, or as much of that as is known."""
    names = scene.case.names
    is_named = names.name(value.tensor) is not None
    expression = names.expression(value.tensor) if value.step or not is_named else ""
    if is_named and expression:
        return f"{value.symbol} = {expression}"
    if not is_named and not expression and scene.case.flow.into[value.tensor.id]:
        return "from numpy"
    return expression or value.symbol


def node_title(album: Album, node: Node) -> str:
    scene, unit, value = album.scene, node.unit, node.value
    names = scene.case.names
    name = names.name(value.tensor)
    # The rounds of a loop share the name, without its number.
    left = name if name is None or node.repeats > 1 else value.symbol
    if unit.parts is not None:
        title = f"{shorten(unit.values[0].symbol, 14)} … {shorten(value.symbol, 14)}"
    elif unit.is_box:
        is_one_of_several = value.step and value.step.op.carried > 1
        title = " = ".join(
            filter(None, (left, album.title(unit) + "[0]" * bool(is_one_of_several)))
        )
    elif value.step is None or node.outside:
        several = f"{shorten(name or value.symbol, 22)} ×{len(unit.values)}"
        one = value.symbol if node.outside else equation(scene, value)
        title = several if len(unit.values) > 1 else one
    else:
        is_part = album.folding.is_part_of_a_call(value)
        right = names.written(value.step) if is_part else names.expression(value.tensor)
        layer = album.folding.path[value][-1:]
        if unit.frame and not is_part and layer and getattr(layer[0], "kind", "") == "layer":
            right = str(layer[0])  # a layer of one op goes by its name, as the boxes beside it do
        title = " = ".join(filter(None, (left, right)))
    return printable(shorten(title, _LONGEST_TITLE))


def gradient_label(scene: Scene, case: Case) -> str:
    """∂z, on each node. A long name is left out."""
    symbol = target_symbol(scene, case) if case.query.targets else ""
    return printable(f"∂{symbol}") if len(symbol) <= 8 and not symbol.startswith("∂") else "∂"


def shows_gradients(scene: Scene, case: Case) -> bool:
    return scene.asked and case.query.error is None and "jacobian" not in case.query.method


def gradient_of(scene: Scene, case: Case, value: Vertex) -> Value | str | None:
    """A value's gradient; "None" for a source that has none; None if there is nothing to say."""
    if not shows_gradients(scene, case):
        return None
    key = value.tensor.id
    is_asked_for = any(source.id == key for source in case.query.sources)
    return case.gradients.get(key, "None" if is_asked_for else None)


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

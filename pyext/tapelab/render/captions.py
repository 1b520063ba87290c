"""The words on nodes and rows, which every form of the inspector shares."""

import unicodedata

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.graph.pictures import GraphViews
from tapelab.analysis.graph.scene import Scene, Vertex
from tapelab.report import Report
from tapelab.trace.numbers import is_few, listed, span
from tapelab.trace.values import Numbers, Value

_LONGEST_NUMBERS = 32
REDRAWN = "with other random draws than the real run"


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


def gradient_label(views: GraphViews, context: CallContext) -> str:
    """∂z, on each node. A long name is left out."""
    symbol = views.labels.target(context)
    return printable(f"∂{symbol}") if len(symbol) <= 8 and not symbol.startswith("∂") else "∂"


def several_values(value: Vertex) -> str:
    return f"{value.in_turn} values in turn" if value.in_turn else ""


def shows_gradients(scene: Scene, context: CallContext) -> bool:
    return scene.asked and context.call.error is None and "jacobian" not in context.call.method


def gradient_of(scene: Scene, context: CallContext, value: Vertex) -> Value | str | None:
    """A value's gradient; "None" for a source that has none; None if there is nothing to say."""
    if not shows_gradients(scene, context):
        return None
    key = value.tensor.id
    is_asked_for = any(source.id == key for source in context.call.sources)
    return scene.gradient(context, value) or ("None" if is_asked_for else None)


def scene_title(report: Report, context: CallContext, asked: bool = True) -> str:
    call = context.call
    if not asked:
        opened = None if call.tape.of_the_cell else report.site(call.tape.call_stack)
        return f"{context.tape}, {opened}" if opened else "the cell's tape"
    if not call.by_code:
        return f"gradient of {context.names.joined(call.targets)}"
    history, which = call.history, ""
    if history is not None and history.steps > 1:
        which = f", {history.place(call.round, out_of_all=True)}"
    which += f", {REDRAWN}" if call.is_redrawn else ""
    return f"{context.names.question(call)}{f', {context.site}' if context.site else ''}{which}"


def source_names(context: CallContext) -> list[str]:
    """One name per source; namesakes are told apart by a number."""
    names: dict[int, str] = {}
    taken: dict[str, int] = {}
    for source in context.call.sources:
        if source.id not in names:
            name = context.names.symbol(source)
            taken[name] = taken.get(name, 0) + 1
            names[source.id] = name if taken[name] == 1 else f"{name} ({taken[name]})"
    return [names[source.id] for source in context.call.sources]

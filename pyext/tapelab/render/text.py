"""The text form: what a terminal shows and what nbval compares. It is the same on every run."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.gradient_calls import returned
from tapelab.analysis.graph.folding import Folding
from tapelab.analysis.graph.pictures import GraphViews
from tapelab.analysis.notation import grouped
from tapelab.analysis.training.gradient_flow import GradientFlow
from tapelab.common.arrays import Array
from tapelab.experiments.persistence import Comparison
from tapelab.render import captions, titles
from tapelab.report import Report
from tapelab.trace.facts import IdleFit
from tapelab.trace.numbers import byte_count, is_few, largest, listed, number, span
from tapelab.trace.unseen import Unseen
from tapelab.trace.values import Value, joint_norm, summarise

MOST_CHARACTERS = 100_000
MOST_LISTED = 24
IN_PRACTICE = "Practice: work out the backward pass. The gradients and findings are hidden."


def text_form(report: Report, sections: list[list[str]]) -> str:
    """What was not seen is read last, as making the sections or the pictures may add to it."""
    top = [list(_findings(report)), list(_unseen(report.unseen)), report.checked + report.notices]
    return _joined([*top, *sections])


def practice_text(report: Report) -> str:
    """The forward pass alone. A finding would give a gradient away."""
    scene, graph = report.main_scene, []
    if scene is not None:
        with report.faults.contained("the graph"):
            graph = list(_graph(report.folding(scene)))
    return _joined([[IN_PRACTICE], list(_unseen(report.unseen)), [opening_hint(report)], graph])


def _joined(sections: list[list[str]]) -> str:
    text = "\n\n".join("\n".join(lines) for lines in sections if any(lines))
    if len(text) > MOST_CHARACTERS:
        return f"{text[:MOST_CHARACTERS]}\n… the text is cut at {MOST_CHARACTERS:,} characters."
    return text


def text_sections(report: Report, view: str) -> list[list[str]]:
    """All that stands below the findings and the notices."""
    scene, sections = report.main_scene, [[opening_hint(report)]]
    if scene is not None:
        with report.faults.contained("the graph"):
            sections.append(list(_graph(report.folding(scene))) if view == "graph" else [])
    sections.append(list(_loops(report)))
    sections += [list(_gradients(report, context)) for context in report.calls.listed]
    if view == "persistence":
        sections += [list(_persistence(report, one)) for one in report.comparisons.values()]
    if view == "flow":
        sections.append(list(_flow(report.gradient_flow(scene.context) if scene else None)))
    return sections


def opening_hint(report: Report) -> str:
    if report.main_scene is None:  # where something was not seen, a tape may well have recorded
        return "" if report.unseen or report.trace.all(IdleFit) else "No tape recorded anything."
    return report.main_scene.hint


def tensor_text(tensor: Value | None, splits: Sequence[Array] = ()) -> str:
    """A small tensor whole. A large one by figures that a wrong element would change.

    With `splits`, it is the flat values of a ragged tensor.
    """
    if tensor is None:
        return "None"
    if splits:
        is_short = is_few(tensor.numbers, MOST_LISTED) and max(map(len, splits)) <= MOST_LISTED
        return _in_rows(tensor.numbers, splits) if is_short else f"flat {tensor_text(tensor)}"
    if is_few(tensor.numbers, MOST_LISTED):
        return listed(tensor.numbers)
    summary = summarise(tensor.numbers)
    figures = span(summary)
    if not figures or figures.startswith("all"):
        return ", ".join(filter(None, (f"shape {summary.shape}", figures)))
    mean = summary.total / summary.size
    mean_text = "~0" if abs(mean) < 1e-3 * largest(summary) else number(mean, 3)
    size = number(joint_norm([tensor]), 3)
    return f"shape {summary.shape}, {figures}, mean {mean_text}, norm {size}"


def _in_rows(flat: Array, splits: Sequence[Array]) -> str:
    rows = [listed(flat[start:end]) for start, end in pairwise(splits[-1])]
    for outer in reversed(splits[:-1]):
        rows = [f"[{', '.join(rows[start:end])}]" for start, end in pairwise(outer)]
    return f"[{', '.join(rows)}]"


def _findings(report: Report) -> Iterator[str]:
    for finding in report.findings:
        yield f"{finding.severity.capitalize()} ({finding.kind}): {finding.message}"
        yield f"  Fix: {finding.fix}"


def _unseen(unseen: list[Unseen]) -> Iterator[str]:
    for item in unseen:
        yield f"Not seen: {item.what}"
        yield f"  Why: {item.reason}"
        yield f"  What to do: {item.advice}"


def _graph(folding: Folding) -> Iterator[str]:
    views = GraphViews(folding, most=1, by_layer=False)
    nodes = views.pictures[0].nodes
    if nodes:
        yield "Graph"
    for node in nodes:
        remarks = {"source": ["watched"], "unrecorded": ["not recorded"]}.get(node.value.role, [])
        remarks += [f"×{node.repeats}"] if node.repeats > 1 and node.value.record else []
        tensor = node.value.tensor
        value = captions.several_values(node.value) or captions.in_figures(tensor.numbers)
        value = value or f"shape {tensor.shape}"
        remark = f"  ({', '.join(remarks)})" if remarks else ""
        yield f"  {titles.in_text(views, node)}  →  {value}{remark}"


def _loops(report: Report) -> Iterator[str]:
    for history in report.calls.loops:
        points = history.points
        figures = {
            "target": [point.loss for point in points if point.loss is not None],
            "gradient norm": [p.gradient_norm for p in points if p.gradient_norm is not None],
        }
        ends = [f"{k} {number(xs[0], 3)} → {number(xs[-1], 3)}" for k, xs in figures.items() if xs]
        heading = f"Loop on {report.site(history.call_stack)}, {history.steps:,} steps"
        yield f"{heading}: {', '.join(ends)}" if ends else heading


def _gradients(report: Report, context: CallContext) -> Iterator[str]:
    call = context.call
    if not call.sources and not call.by_code:
        return
    title = captions.scene_title(report, context)
    yield title[0].upper() + title[1:] if not call.by_code else title
    if call.error is not None:
        yield f"  {call.error}"
        return
    target, checks = grouped(context.names.joined(call.targets)), report.checks.get(context, {})
    for source, name, result in zip(
        call.sources, captions.source_names(context), returned(context), strict=True
    ):
        gradient = tensor_text(result, report.trace.row_splits.get(source.id, ()))
        yield f"  d {target} / d {grouped(name)} = {gradient}"
        if check := checks.get(source.id):
            label = "cannot check" if check.verdict == "unchecked" else "check"
            yield f"    {label}: {check.text}"


def _flow(flow: GradientFlow | None) -> Iterator[str]:
    if flow is None:
        yield "There is no gradient flow to show: it takes two layers, or a recurrent one."
        return
    ends = [0, -1][: len(flow.rounds)]
    when = f", step {flow.rounds[0]} → {flow.rounds[-1]}" * (len(ends) > 1)
    yield f"Gradient flow, from the loss to the input{when}"
    for layer in flow.layers:
        parts: list[tuple[str, list[float | None], Callable[[float], str]]] = [
            ("gradient", layer.gradient, partial(number, digits=3)),
            ("saturated" if layer.saturates else "dead", layer.dead, "{:.0%}".format),
            ("update / weight", layer.update, partial(number, digits=2)),
        ]
        shown = [
            f"{title} {' → '.join('?' if (x := xs[i]) is None else write(x) for i in ends)}"
            for title, xs, write in parts
            if any(xs[i] is not None for i in ends)
        ]
        yield f"  {captions.printable(layer.name)}: {', '.join(shown) or 'no gradient'}"
    if flow.left_out:
        yield f"  {flow.left_out} layers in the middle are left out."
    if stages := flow.through_time:
        near, far = (number(stage.size, 3) for stage in (stages[0], stages[-1]))
        back = f"{stages[-1].depth - 1} iterations back"
        yield f"  through time: {near} at the loss, and {far} {back}"


def _persistence(report: Report, comparison: Comparison) -> Iterator[str]:
    for column in comparison.columns:
        yield f"{report.names.tape(comparison.tape)} with persistent={column.persistent}"
        yield f"  after the forward pass: holds {byte_count(column.forward[-1])}"
        for outcome in column.outcomes:
            answer = outcome.error or ", ".join(map(tensor_text, outcome.results))
            would = " would give" if outcome.imagined else " gives"
            yield f"  {report.names.question(outcome.call)}{would} {answer}"
            yield f"    then holds {byte_count(outcome.nbytes)}"
        yield f"  after del: holds {byte_count(column.after_del)}"
    if comparison.note:
        yield comparison.note

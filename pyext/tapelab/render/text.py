"""The text form: what a terminal shows and what nbval compares. It is the same on every run."""

from collections.abc import Callable, Iterator
from functools import partial

from tapelab.explain.analysis import Analysis, returned
from tapelab.explain.case import Case
from tapelab.explain.experiments.persistence import Comparison
from tapelab.explain.graph.folding import Folding
from tapelab.explain.graph.pictures import Album
from tapelab.explain.notation import grouped
from tapelab.explain.training.gradient_flow import GradientFlow
from tapelab.render import captions, titles
from tapelab.trace.curves import norm
from tapelab.trace.numbers import byte_count, is_few, largest, listed, number, span
from tapelab.trace.values import Value, summarise

MOST_CHARACTERS = 100_000
MOST_LISTED = 24


def text_form(sections: list[list[str]], notices: list[str]) -> str:
    findings, *rest = sections
    text = "\n\n".join("\n".join(lines) for lines in (findings, notices, *rest) if any(lines))
    if len(text) > MOST_CHARACTERS:
        return f"{text[:MOST_CHARACTERS]}\n… the text is cut at {MOST_CHARACTERS:,} characters."
    return text


def text_sections(analysis: Analysis, view: str) -> list[list[str]]:
    """All but the notices, to which making these or the pictures may add."""
    scene = analysis.main_scene
    sections = [list(_findings(analysis))]
    if scene is None:
        sections.append(["No tape recorded anything."])
    else:
        sections.append([analysis.hint(scene)])
        with analysis.faults.contained("the graph"):
            sections.append(list(_graph(analysis.folding(scene))) if view == "graph" else [])
    sections.append(list(_loops(analysis)))
    sections += [list(_gradients(analysis, case)) for case in analysis.cases]
    if view == "persistence":
        sections += [list(_persistence(analysis, one)) for one in analysis.comparisons.values()]
    if view == "flow":
        sections.append(list(_flow(analysis.gradient_flow(scene.case) if scene else None)))
    return sections


def tensor_text(tensor: Value | None) -> str:
    """A small tensor whole. A large one by figures that a wrong element would change."""
    if tensor is None:
        return "None"
    if is_few(tensor.numbers, MOST_LISTED):
        return listed(tensor.numbers)
    summary = summarise(tensor.numbers)
    figures = span(summary)
    if not figures or figures.startswith("all"):
        return ", ".join(filter(None, (f"shape {summary.shape}", figures)))
    mean = summary.total / summary.size
    mean_text = "~0" if abs(mean) < 1e-3 * largest(summary) else number(mean, 3)
    return f"shape {summary.shape}, {figures}, mean {mean_text}, norm {number(norm([tensor]), 3)}"


def _findings(analysis: Analysis) -> Iterator[str]:
    for diagnosis in analysis.diagnoses:
        finding = diagnosis.finding
        yield f"{finding.severity.capitalize()} ({finding.kind}): {finding.message}"
        yield f"  Fix: {finding.fix}"


def _graph(folding: Folding) -> Iterator[str]:
    album = Album(folding, most=1)
    nodes = album.pictures[0].nodes
    if nodes:
        yield "Graph"
    for node in nodes:
        remarks = {"source": ["watched"], "unrecorded": ["not recorded"]}.get(node.value.role, [])
        remarks += [f"×{node.repeats}"] if node.repeats > 1 and node.value.step else []
        tensor = node.value.tensor
        value = captions.in_turn(node.value) or captions.in_figures(tensor.numbers)
        value = value or f"shape {tensor.shape}"
        remark = f"  ({', '.join(remarks)})" if remarks else ""
        yield f"  {titles.in_text(album, node)}  →  {value}{remark}"


def _loops(analysis: Analysis) -> Iterator[str]:
    for curve in analysis.loops:
        first, last = curve.points[0], curve.points[-1]
        yield (
            f"Loop on {analysis.site(curve.place)}, {curve.rounds} rounds: "
            f"target {number(first.loss, 3)} → {number(last.loss, 3)}, "
            f"gradient norm {number(first.norm, 3)} → {number(last.norm, 3)}"
        )


def _gradients(analysis: Analysis, case: Case) -> Iterator[str]:
    query = case.query
    if not query.sources and not query.by_code:
        return
    title = captions.scene_title(analysis, case)
    yield title[0].upper() + title[1:] if not query.by_code else title
    if query.error is not None:
        yield f"  {query.error}"
        return
    target, checks = grouped(case.names.joined(query.targets)), analysis.checks.get(case, {})
    for source, name, result in zip(
        query.sources, captions.source_names(case), returned(case), strict=True
    ):
        yield f"  d {target} / d {grouped(name)} = {tensor_text(result)}"
        if check := checks.get(source.id):
            label = "cannot check" if check.verdict == "unchecked" else "check"
            yield f"    {label}: {check.text}"


def _flow(flow: GradientFlow | None) -> Iterator[str]:
    if flow is None:
        yield "There is no gradient flow to show: it takes two layers, or a recurrent one."
        return
    ends = [0, -1][: len(flow.rounds)]
    when = f", round {flow.rounds[0]} → {flow.rounds[-1]}" * (len(ends) > 1)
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
        yield f"  through time: {near} at the loss, and {far} {stages[-1].depth - 1} steps back"


def _persistence(analysis: Analysis, comparison: Comparison) -> Iterator[str]:
    for column in comparison.columns:
        yield f"{analysis.names.tape(comparison.tape)} with persistent={column.persistent}"
        yield f"  after the forward pass: holds {byte_count(column.forward[-1])}"
        for outcome in column.outcomes:
            answer = outcome.error or ", ".join(map(tensor_text, outcome.results))
            would = " would give" if outcome.imagined else " gives"
            yield f"  {analysis.names.question(outcome.query)}{would} {answer}"
            yield f"    then holds {byte_count(outcome.nbytes)}"
        yield f"  after del: holds {byte_count(column.after_del)}"
    if comparison.note:
        yield comparison.note

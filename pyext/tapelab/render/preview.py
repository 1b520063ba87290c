"""The output that any front end can show: HTML with no script and no inline SVG."""

import base64
import re
from dataclasses import dataclass, field
from html import escape
from itertools import chain, repeat

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.gradient_calls import returned
from tapelab.render import captions
from tapelab.render.graphviz.layout import LayoutError, draw
from tapelab.render.pictures.dot import to_dot
from tapelab.render.practice.printed_graph import with_blanks
from tapelab.render.text import IN_PRACTICE, opening_hint, tensor_text
from tapelab.render.view import View
from tapelab.render.view_json.findings import as_diff
from tapelab.report import Report
from tapelab.rules.finding import Finding
from tapelab.trace.unseen import Unseen

_MOST_SVG = 150_000
_MOST_CALLS, _MOST_ROWS = 6, 30
_HEADS = ["source", "shape", "dtype", "value", "gradient"]
_TOO_LARGE = "The picture is too large to keep here. Open the notebook in JupyterLab."


@dataclass(frozen=True)
class Table:
    """The gradients of one call."""

    title: str
    error: str
    rows: list[list[str]]


@dataclass(frozen=True)
class Diff:
    """One of a finding's candidates."""

    words: str
    text: str


@dataclass(frozen=True)
class Preview:
    """It holds text and never markup, because it may be loaded from a stranger's file."""

    remarks: list[str]
    svg: str  # shown as an image, in which a browser runs nothing
    tables: list[Table]
    diffs: list[list[Diff]] = field(default_factory=list)  # for each finding
    hides_findings: bool = False  # in practice, where they would give gradients away


def preview_of(view: View, tables: list[Table]) -> Preview:
    svg, problem = view.opening_picture
    if len(svg) > _MOST_SVG:
        svg, problem = "", _TOO_LARGE
    remarks = [
        *view.report.checked,
        *view.report.notices,
        opening_hint(view.report),
        "" if svg else problem,
    ]
    candidates = [finding.get("candidates", ()) for finding in view.json["findings"]]
    diffs = [[Diff(one["words"], as_diff(one)) for one in some] for some in candidates]
    return Preview(list(filter(None, remarks)), svg, tables, diffs)


def practice_preview(view: View) -> Preview:
    """The exercise that the inspector opens on, with its forward values alone."""
    calls = view.json.get("practice", {}).get("calls")
    if not calls:
        return Preview([IN_PRACTICE, opening_hint(view.report)], "", [], hides_findings=True)
    exercises, svg, problem = calls[view.json["selected"]]["exercises"], "", ""
    try:
        svg = draw(to_dot(with_blanks(exercises[0])), "svg").decode() if exercises else ""
    except LayoutError as error:
        problem = str(error)
    return Preview([IN_PRACTICE, *filter(None, [problem])], svg, [], hides_findings=True)


def gradient_tables(report: Report) -> list[Table]:
    contexts = report.calls.listed[-_MOST_CALLS:]
    return [_table(report, context) for context in contexts if context.call.sources]


def _table(report: Report, context: CallContext) -> Table:
    call, title = context.call, captions.scene_title(report, context)
    if call.error is not None:
        return Table(title, str(call.error)[:600], [])
    names, sources = captions.source_names(context), call.sources[:_MOST_ROWS]
    rows = [
        [name, str(x.shape), x.dtype.name, tensor_text(x), tensor_text(gradient)]
        for name, x, gradient in zip(names, sources, returned(context), strict=False)
    ]
    if len(names) > _MOST_ROWS:
        rows.append([f"and {len(names) - _MOST_ROWS} more", "", "", "", ""])
    return Table(title, "", rows)


def preview_html(findings: list[Finding], unseen: list[Unseen], preview: Preview) -> str:
    diffs = chain(preview.diffs, repeat([]))
    findings = [] if preview.hides_findings else findings
    parts = [*map(_finding_html, findings, diffs), *map(_unseen_html, unseen)]
    parts += [f"<p>{_prose(remark)}</p>" for remark in preview.remarks]
    if preview.svg:
        source = f"data:image/svg+xml;base64,{base64.b64encode(preview.svg.encode()).decode()}"
        parts.append(f'<img alt="The recorded graph" style="max-width:100%" src="{source}">')
    return f"<div>{''.join([*parts, *map(_table_html, preview.tables)])}</div>"


def _finding_html(finding: Finding, diffs: list[Diff]) -> str:
    where = f" ({finding.file}, line {finding.line})" if finding.file and finding.line else ""
    heading = f"<b>{finding.severity.capitalize()}</b>{escape(where)}"
    fixes = "".join(
        f"<p>Not tried: {_prose(x.words)}</p><pre>{escape(x.text)}</pre>" for x in diffs
    )
    return f"<p>{heading}: {_prose(finding.message)}<br>{_prose(finding.fix)}</p>{fixes}"


def _unseen_html(item: Unseen) -> str:
    what, reason, advice = map(_prose, (item.what, item.reason, item.advice))
    return f"<p><b>Not seen</b>: {what}<br>Why: {reason}<br>What to do: {advice}</p>"


def _table_html(table: Table) -> str:
    title = f"<p><code>{escape(table.title)}</code></p>"
    if table.error:
        return f"{title}<p>{escape(table.error)}</p>"
    head, body = _row_html("th", _HEADS), "".join(_row_html("td", row) for row in table.rows)
    return f"{title}<table><thead>{head}</thead><tbody>{body}</tbody></table>"


def _row_html(tag: str, cells: list[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _prose(text: str) -> str:
    return re.sub(r"`([^`]*)`", r"<code>\1</code>", escape(text))

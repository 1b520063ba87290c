"""HTML: the still picture that any front end can show, and the page that steps offline."""

import base64
import json
import re
import zlib
from html import escape
from importlib.resources import files

from tapelab.analysis.call_context import CallContext
from tapelab.render import captions
from tapelab.render.tensor_json import Json
from tapelab.render.text import tensor_text
from tapelab.render.view import View
from tapelab.report import Report, returned

_MOST_SVG = 150_000
_MOST_CALLS, _MOST_ROWS = 6, 30


def built(name: str) -> str:
    """A file that the TypeScript build made."""
    return files("tapelab").joinpath("static", name).read_text(encoding="utf-8")


def offline_page(data: Json) -> str:
    # Inside a script element, only a "<" can end the data early.
    return built("page.html").replace("TAPELAB_DATA", json.dumps(data).replace("<", "\\u003c"), 1)


def self_drawing(still: str, data: Json) -> str:
    """The still picture, with a script that puts the whole inspector in its place."""
    packed = base64.b64encode(zlib.compress(json.dumps(data).encode())).decode()
    return (
        f'<div class="tl-embedded" data-view="{packed}">{still}</div>'
        f"<style>{built('inspector.css')}</style><script>{built('embedded.js')}</script>"
    )


def still(view: View, gradients: str) -> str:
    """Findings, picture and gradients, with no script and no inline SVG, which get stripped."""
    report = view.report
    parts = [
        f"<p><b>{finding.severity.capitalize()}:</b> "
        f"{_prose(finding.message)}<br>{_prose(finding.fix)}</p>"
        for finding in (diagnosis.finding for diagnosis in report.diagnoses)
    ]
    parts += [f"<p>{_prose(notice)}</p>" for notice in report.notices]
    if view.json["scenes"]:
        scene = view.json["scenes"][view.json["selected"]]
        parts += [f"<p>{_prose(scene['hint'])}</p>"] * bool(scene["hint"])
        parts.append(_image(*view.still))
    return f"<div>{''.join(parts)}{gradients}</div>"


def gradient_tables(report: Report) -> str:
    contexts = report.contexts[-_MOST_CALLS:]
    return "".join(_table(report, context) for context in contexts if context.call.sources)


def _image(svg: bytes | None, problem: str) -> str:
    if svg is None:
        return f"<p>{_prose(problem)}</p>"
    if len(svg) > _MOST_SVG:
        return "<p>The picture is too large to keep here. Open the notebook in JupyterLab.</p>"
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    return f'<img alt="The recorded graph" style="max-width:100%" src="{source}">'


def _table(report: Report, context: CallContext) -> str:
    call = context.call
    title = f"<p><code>{escape(captions.scene_title(report, context))}</code></p>"
    if call.error is not None:
        return f"{title}<p>{escape(str(call.error)[:600])}</p>"
    rows = zip(
        captions.source_names(context), call.sources[:_MOST_ROWS], returned(context), strict=False
    )
    cells = [
        (name, str(x.shape), x.dtype.name, tensor_text(x), tensor_text(g)) for name, x, g in rows
    ]
    if len(call.sources) > _MOST_ROWS:
        cells.append((f"and {len(call.sources) - _MOST_ROWS} more", "", "", "", ""))
    head = "".join(f"<th>{word}</th>" for word in ("source", "shape", "dtype", "value", "gradient"))
    body = "".join(f"<tr>{''.join(f'<td>{escape(c)}</td>' for c in row)}</tr>" for row in cells)
    return f"{title}<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _prose(text: str) -> str:
    return re.sub(r"`([^`]*)`", r"<code>\1</code>", escape(text))

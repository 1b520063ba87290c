"""A page for print, with the code, the graph and a blank for each question; or its answer key.

It is made from the inspector's JSON alone, so a loaded recording gives one too. That JSON may come
from a stranger's file, so all of it is escaped, and the graph is an image.
"""

import base64
import re
from collections.abc import Iterator
from dataclasses import replace
from html import escape

import numpy as np

from tapelab.render.graphviz.layout import draw
from tapelab.render.pictures.dot import to_dot
from tapelab.render.pictures.drawing import Drawing
from tapelab.render.practice.printed_graph import with_answers, with_blanks
from tapelab.render.tensor_json import Json
from tapelab.trace.numbers import listed

# In points, of a page of A4 or US Letter. A graph is taller only to keep its letters legible.
_WIDTH, _HEIGHT, _TALLEST = 500, 360, 620
_STYLE = """
@page { margin: 16mm; }
body { font: 11pt/1.4 system-ui, sans-serif; color: #000; background: #fff; }
@media screen { body { max-width: 180mm; margin: 2em auto; } }
header { display: flex; justify-content: space-between; align-items: baseline; gap: 2em; }
h1 { font-size: 16pt; margin: 0; }
h2 { font-size: 12pt; margin: 1.4em 0 0.4em; break-after: avoid; }
p { margin: 0.3em 0; }
h2 + p { break-after: avoid; }
code, pre { font-family: "DejaVu Sans Mono", Menlo, Consolas, monospace; font-size: 9pt; }
pre { border: 1px solid #888; padding: 0.6em; white-space: pre-wrap; word-break: break-all; }
img { display: block; margin: 0.8em auto; max-width: 100%; }
li { break-inside: avoid; margin: 0 0 0.7em; }
.given code { display: inline-block; margin: 0.1em 0.4em 0.1em 0; padding: 0 0.4em; }
.given code { border: 1px solid #bbb; border-radius: 3px; }
.question { display: flex; flex-wrap: wrap; align-items: baseline; column-gap: 1em; }
.blank { display: block; flex: 1 1 60mm; height: 1.9em; border-bottom: 1px solid #888; }
.given { flex-basis: 100%; }
header .blank { display: inline-block; width: 60mm; height: 1em; }
.choice { margin-right: 1.5em; white-space: nowrap; }
"""
_BLANK = '<span class="blank"></span>'


def worksheet(calls: list[Json], files: list[Json], is_key: bool) -> str:
    title = "The backward pass" + ": answer key" * is_key
    name = "" if is_key else f"<p>Name: {_BLANK}</p>"
    parts = [f"<header><h1>{title}</h1>{name}</header>", *map(_code, files)]
    for call in calls:
        if questions := list(_quiz(call["quiz"], is_key)):
            parts += [_heading("Before the result", call), _list(questions, "A")]
        for exercise in call["exercises"]:
            drawing = with_answers(exercise) if is_key else with_blanks(exercise)
            about = "Work back from the target, and round to three digits. A gradient may be None."
            parts += [_heading(exercise["title"], call), _paragraph(f"{exercise['note']} {about}")]
            parts += [_image(drawing), _list(list(_questions(exercise["nodes"], is_key)), "1")]
    head = f'<meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>'
    body = "\n".join(parts)
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>{body}</body></html>\n'


def _code(file: Json) -> str:
    lines = [
        f"{number:>3}  {text.rstrip()}"
        for number, text in file["lines"]
        if not text.startswith("%%tape")
    ]
    label = _paragraph(file["label"]) if file["label"] else ""
    return f"{label}<pre>{escape(chr(10).join(lines).rstrip())}</pre>"


def _heading(words: str, call: Json) -> str:
    return f"<h2>{escape(words)}: <code>{escape(call['title'])}</code></h2>"


def _list(items: list[str], numbering: str) -> str:
    body = "".join(f"<li>{item}</li>" for item in items)
    return f'<ol type="{numbering}">{body}</ol>'


def _paragraph(text: str) -> str:
    marked = re.sub(r"`([^`]*)`", r"<code>\1</code>", escape(text))
    return f"<p>{marked}</p>"


def _image(drawing: Drawing) -> str:
    """Laid out across or down, whichever prints larger."""
    tries = [draw(to_dot(replace(drawing, direction=way)), "svg") for way in ("LR", "TB")]
    svg = max(tries, key=_scale)
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    width = _size(svg)[0] * _scale(svg)
    return f'<img alt="The graph with its values" style="width:{width:.0f}pt" src="{source}">'


def _size(svg: bytes) -> tuple[float, float]:
    width, height = re.findall(rb'<svg width="([\d.]+)pt" height="([\d.]+)pt"', svg)[0]
    return float(width), float(height)


def _scale(svg: bytes) -> float:
    """At the most, that at which its letters are as large as the code's."""
    width, height = _size(svg)
    return min(0.75, _WIDTH / width, max(_HEIGHT / height, min(0.6, _TALLEST / height)))


def _quiz(quiz: Json, is_key: bool) -> Iterator[str]:
    if nones := quiz.get("nones"):
        boxes = [(f"<code>{escape(x['name'])}</code>", x["isNone"]) for x in nones["sources"]]
        reasons = [source["reason"] for source in nones["sources"]]
        yield _choice(nones["prompt"], boxes, reasons, is_key)
    if second := quiz.get("secondCall"):
        boxes = [("Yes", second["works"]), ("No", not second["works"])]
        yield _choice(second["prompt"], boxes, [second["reason"]], is_key)


def _choice(prompt: str, boxes: list[tuple[str, bool]], reasons: list[str], is_key: bool) -> str:
    ticks = "".join(
        f'<span class="choice">{"☒" if is_right and is_key else "☐"} {words}</span> '
        for words, is_right in boxes
    )
    why = (
        "".join(map(_paragraph, reasons))
        if is_key
        else f'<div class="question">Why? {_BLANK}</div>'
    )
    return f"{_paragraph(prompt)}<p>{ticks}</p>{why}"


def _questions(nodes: list[Json], is_key: bool) -> Iterator[str]:
    """A node comes after all that use it, as they were computed later."""
    answered: set[str] = set()
    shown = {node["symbol"] for node in nodes if len(node["tensor"]["lines"]) == 1}
    for task in (task for node in reversed(nodes) for task in node["tasks"]):
        given = [
            f"<code>{escape(f'{name} = {_numbers(numbers)}')}</code>"
            for name, numbers in task.get("given", ())
            if name not in answered | shown
        ]
        if task["kind"] == "pieces":
            pieces = [f"<code>{escape(piece)}</code>" for piece in task["pieces"]]
            given = [f"Join two of these with {escape(task['operator'])}: ", *pieces]
        numbers = f'<p class="given">{" ".join(given)}</p>' if given else ""
        asked = _paragraph(task["prompt"]) + numbers
        yield asked + _solution(task) if is_key else f'<div class="question">{asked}{_BLANK}</div>'
        answered.add(task.get("name", ""))


def _solution(task: Json) -> str:
    """The hints in order, as one equation where they are about numbers."""
    rule, with_numbers, answer = task["hints"]
    rule = rule.rpartition("\n")[2]
    start = f"{task.get('name')} = "
    if not answer.startswith(start):
        return _paragraph(with_numbers * (task["answer"] is None)) + f"<b>{_paragraph(answer)}</b>"
    if not with_numbers.startswith(start):
        return f"{_paragraph(rule)}<b>{_paragraph(answer)}</b>"
    result = answer.removeprefix(start)
    working = start if with_numbers == answer else f"{with_numbers} = "
    return f"{_paragraph(rule)}<p>{escape(working)}<b>{escape(result)}</b></p>"


def _numbers(numbers: Json) -> str:
    return listed(np.array(numbers["cells"].split(), float).reshape(numbers["shape"]))

"""Make notebooks/ from the lessons in this folder, and run them to store their outputs.

A lesson is Markdown. A ```python block is a code cell, and words after `python` are its tags;
code that is only to be read goes between ~~~ fences. Some tags have a meaning here:

    setup      the exercises need this cell, so their tests run it first
    exercise   the starter, whose last line calls `check`
    solution   a right answer to the exercise above: folded away in the notebook
    mistake    a plausible wrong answer, of which there may be several: left out of the
               notebook, and tried by the tests

Give the numbers of lessons to build only those: `python lessons/build_notebooks.py 03 07`.
"""

import hashlib
import json
import os
import re
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tapelab.render.view import MIME_TYPE

SOURCES = sorted(Path(__file__).parent.glob("[0-9]*.md"))
NOTEBOOKS = Path(__file__).parent.parent / "notebooks"
METADATA = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python"},
}
LARGEST_PICTURES = (
    100_000  # bytes. Of a larger inspector, only the text that nbval compares is kept
)
CODE_BLOCK = re.compile(r"^```python(.*)\n((?s:.*?))\n```$", re.MULTILINE)
FOLDED = "<details>\n<summary>Show a solution</summary>\n\n```python\n{}\n```\n\n</details>"


def read_cells(source):
    """Every cell of a lesson, solutions and mistakes included."""
    first, *parts = CODE_BLOCK.split(source.read_text(encoding="utf-8"))
    cells = prose_cells(first)
    for tags, code, prose in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        cells.append(new_code_cell(code, metadata={"tags": tags.split()} if tags else {}))
        cells += prose_cells(prose)
    return cells


def prose_cells(text):
    """A heading starts a cell, so that JupyterLab can fold its section."""
    sections = re.split(r"^(?=#{2,3} )", text, flags=re.MULTILINE)
    return [new_markdown_cell(section.strip()) for section in sections if section.strip()]


def tags_of(cell):
    return cell.metadata.get("tags", [])


def for_students(source):
    cells = [folded(cell) for cell in read_cells(source) if "mistake" not in tags_of(cell)]
    for cell in cells:  # ids are random otherwise, and would change at every build
        cell.id = hashlib.sha256(cell.source.encode()).hexdigest()[:8]
    return new_notebook(cells=cells, metadata=METADATA)


def folded(cell):
    if "solution" not in tags_of(cell):
        return cell
    return new_markdown_cell(FOLDED.format(cell.source), metadata=cell.metadata)


def run(notebook):
    # On a busy machine, what a cell prints arrives in several pieces.
    options = {"store_widget_state": False, "record_timing": False, "coalesce_streams": True}
    NotebookClient(notebook, **options).execute()
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            make_stable(output)


def make_stable(output):
    """Drop what differs from run to run or from machine to machine."""
    if output.output_type == "error":
        output.traceback = [f"{output.ename}: {output.evalue}"]
    elif MIME_TYPE in output.get("data", {}):
        output.data[MIME_TYPE].pop("live", None)
        output.data.pop("application/vnd.jupyter.widget-view+json", None)
        if len(json.dumps(output.data)) > LARGEST_PICTURES:
            output.data = nbformat.from_dict({"text/plain": output.data["text/plain"]})


def main(numbers):
    # TensorFlow's start-up messages would be stored, and they describe the machine.
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")
    for source in SOURCES:
        if not numbers or source.name.startswith(tuple(numbers)):
            notebook = for_students(source)
            run(notebook)
            nbformat.write(notebook, NOTEBOOKS / f"{source.stem}.ipynb")
            print(f"Built {source.stem}")


if __name__ == "__main__":
    main(sys.argv[1:])

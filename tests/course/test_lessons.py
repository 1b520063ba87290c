"""The shipped notebooks. pytest itself runs them under nbval; this is what nbval cannot see."""

import hashlib
import inspect
import json
import re
import sys

import nbformat
import pytest

from build_notebooks import NOTEBOOKS, SOURCES, for_students, run, tags_of
from tapelab.course._copying import TRANSLATIONS, course_in, text_cells
from tapelab.course._files import lessons, read
from tapelab.course._testing import never_run
from tapelab.engine.backward import backward
from tapelab.engine.tape import Tape

every_lesson = pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)


def stored(source):
    return read(NOTEBOOKS / f"{source.stem}.ipynb")


def test_the_package_finds_one_notebook_for_each_source():
    assert [path.stem for path in lessons()] == [source.stem for source in SOURCES]


@every_lesson
def test_the_notebook_is_up_to_date(source):
    def content(notebook):
        return [(cell.cell_type, cell.source, tags_of(cell)) for cell in notebook.cells]

    assert content(stored(source)) == content(for_students(source)), "Run `make notebooks`."


@every_lesson
def test_every_code_cell_has_run(source):
    assert never_run(stored(source)) == []


@every_lesson
def test_nbval_compares_every_cell_that_computes(source):
    for cell in stored(source).cells:
        if "NBVAL" in cell.source or any(tag.startswith("nbval") for tag in tags_of(cell)):
            # A library's first import may print a notice, and the engine's source changes.
            imports = r"import matplotlib.*|try:\n    import tensorflow as real\n(.*\n){2}print.*"
            assert re.fullmatch(rf"{imports}|(from .*\n\n)?Code\(.*", cell.source)


@every_lesson
def test_solutions_are_folded_and_mistakes_are_left_out(source):
    cells = stored(source).cells
    solutions = [cell for cell in cells if "solution" in tags_of(cell)]
    assert len(solutions) == sum("exercise" in tags_of(cell) for cell in cells)
    assert all(c.cell_type == "markdown" and c.source.startswith("<details>") for c in solutions)
    assert not any("mistake" in tags_of(cell) for cell in cells)


@every_lesson
def test_stored_outputs_are_small_and_belong_to_no_machine(source):
    text = json.dumps(stored(source))
    assert len(text) < 600_000
    assert not re.search(r'"live"|model_id|site-packages|pyext|ipykernel_\d', text)


@every_lesson
def test_no_cell_complains(source):
    """Whatever is stored becomes what nbval expects, even a report of a bug."""
    outputs = [output for cell in stored(source).cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []


def test_each_lesson_links_to_the_next():
    links = [re.findall(r"\]\((.*)\.ipynb\)", s.read_text(encoding="utf-8")) for s in SOURCES]
    assert links == [[source.stem] for source in SOURCES[1:]] + [[]]


def test_lesson_13_describes_the_source_that_it_shows():
    """nbval leaves those two cells alone, so that the engine can change."""
    assert "followed" in inspect.getsource(Tape.record)
    assert "seeds" in inspect.signature(backward).parameters


def test_building_a_lesson_twice_gives_the_same_file():
    first, second = for_students(SOURCES[0]), for_students(SOURCES[0])
    run(first)
    run(second)
    assert nbformat.writes(first) == nbformat.writes(second)


@every_lesson
def test_a_cell_shows_the_same_when_it_is_run_again_out_of_order(source, shell, monkeypatch):
    """After all the rest, and in reverse. Without TensorFlow, as most students are."""
    monkeypatch.setitem(sys.modules, "tensorflow", None)

    def output(cell):
        shell.run(cell.source)
        texts = [shell.printed, *(data.get("text/plain") for data in shell.shown)]
        # Cells are counted, and lesson 11 says so when its gradient is registered already.
        counts = r"(cell |In ?|Out)\[\d+\]|A name is registered for good.*?\\n"
        return re.sub(counts, "", str([*texts, shell.result.success]))

    cells = [cell for cell in for_students(source).cells if cell.cell_type == "code"]
    cells = [cell for cell in cells if "exercise" not in tags_of(cell)]
    shell.run(cells.pop(0).source)
    first = [output(cell) for cell in cells]
    for cell, shown in reversed(list(zip(cells, first, strict=True))):
        assert output(cell) == shown, cell.source


@pytest.mark.parametrize(
    "file", sorted(TRANSLATIONS.glob("*/*.md")), ids=lambda f: f"{f.parent.name}-{f.stem}"
)
def test_a_translation_has_the_lessons_code_and_is_of_its_present_text(file):
    english = read(NOTEBOOKS / f"{file.stem}.ipynb")
    theirs = nbformat.reads(course_in(file.parent.name)[f"{file.stem}.ipynb"].decode(), 4)
    digest = hashlib.sha256("".join(c.source for c in text_cells(english)).encode()).hexdigest()[
        :12
    ]
    assert file.read_text(encoding="utf-8").startswith(digest), (
        f"Bring it up to date with {digest}."
    )
    assert "model-translated" in theirs.cells[0].source
    for ours, other in zip(english.cells, theirs.cells, strict=True):
        if ours.cell_type == "code":
            assert other.source == ours.source
        else:
            code = r"(?s)~~~.*?~~~|```.*?```|`[^`]+`|\$[^$]+\$|\(\S+ipynb\)"
            assert set(re.findall(code, other.source)) == set(re.findall(code, ours.source))
            assert other.source != ours.source

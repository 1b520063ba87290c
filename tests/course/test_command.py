"""`tapelab copy` and `tapelab export`, and what the command says about bad input."""

import html
import json
import os

import pytest
from nbconvert import HTMLExporter

from tapelab.cli import main
from tapelab.course._copying import current_lesson
from tapelab.course._files import as_bytes, lessons, read


def test_copy_gives_every_lesson_with_no_outputs(folder):
    assert main(["copy"]) == 0
    for lesson in lessons():
        cells = read(folder / "tapelab-course" / lesson.name).cells
        assert [cell.source for cell in cells] == [cell.source for cell in read(lesson).cells]
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


def test_copy_restores_what_is_missing_and_keeps_the_rest(folder, capsys):
    main(["copy", "my course/ü"])
    edited, deleted = (folder / "my course/ü" / lesson.name for lesson in lessons()[:2])
    edited.write_text("my work")
    deleted.unlink()
    assert main(["copy", "my course/ü"]) == 0
    assert edited.read_text() == "my work"
    assert deleted.exists()
    assert "Copied 1 lesson to" in capsys.readouterr().out


def test_inside_the_course_folder_no_second_copy_is_made(folder, monkeypatch):
    main(["copy"])
    monkeypatch.chdir("tapelab-course")
    main(["copy"])
    assert len(list(folder.rglob("*.ipynb"))) == len(lessons())


def test_export_shows_pictures_and_hides_solutions(folder, teachers_notebook):
    (folder / "week.1.ipynb").write_text(teachers_notebook, encoding="utf-8")
    assert main(["export", "week.1.ipynb"]) == 0
    page = (folder / "week.1.html").read_text(encoding="utf-8")
    assert "data:image/svg+xml;base64" in page
    assert "<td>42</td>" in page
    assert "Dérivées" in html.unescape(page)
    assert "the secret" not in page
    assert "application/vnd.jupyter.widget-view+json" not in page


def test_export_keeps_subfolders_and_skips_checkpoints(folder, teachers_notebook):
    for name in ("a", "b", "b/.ipynb_checkpoints"):
        (folder / "mine" / name).mkdir(parents=True)
        (folder / "mine" / name / "lab.ipynb").write_text(teachers_notebook, encoding="utf-8")
    assert main(["export", "mine", "--output", "out"]) == 0
    pages = sorted(page.relative_to(folder).as_posix() for page in folder.rglob("*.html"))
    assert pages == ["out/a/lab.html", "out/b/lab.html"]


@pytest.mark.parametrize("command", ["test", "export", "release"])
@pytest.mark.parametrize(
    "content",
    [b"", b"<html>", b"[]", b"{}", b"\xff\xfe{\x00", b'{"nbformat": 4, "nbformat_minor": 5}']
    + [b'{"nbformat": 4, "cells": %s}' % cells for cells in (b"null", b"[3]", b"[{}]")],
)
def test_a_broken_notebook_is_named(folder, capsys, command, content):
    (folder / "broken.ipynb").write_bytes(content)
    assert main([command, "broken.ipynb"]) == 2
    assert "broken.ipynb is not a notebook that Jupyter can read" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["test", "missing"], "There is no file or folder missing."),
        (["test", "notes.txt"], "does not end in .ipynb"),
        (["export", "."], "There are no notebooks in"),
        (["copy", "notes.txt"], "notes.txt is a file."),
        (["copy", "notes.txt/inside"], "Not a directory"),
        (["notes.txt"], "notes.txt is a file."),
    ],
)
def test_a_bad_path_gets_one_line(folder, capsys, words, message):
    (folder / "notes.txt").touch()
    assert main(words) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_misspelt_command_is_not_taken_for_a_folder(folder, capsys):
    with pytest.raises(SystemExit):
        main(["exprot", "week.ipynb"])
    assert "invalid choice: 'exprot'" in capsys.readouterr().err
    assert not any(folder.iterdir())


def test_export_replaces_its_own_page_and_nobody_elses(folder, teachers_notebook, capsys):
    notebook, page = folder / "mine.ipynb", folder / "mine.html"
    notebook.write_text(teachers_notebook, encoding="utf-8")
    assert main(["export", "mine.ipynb"]) == 0
    notebook.write_text(teachers_notebook.replace("Dérivées", "Slopes"), encoding="utf-8")
    assert main(["export", "mine.ipynb"]) == 0
    for work in (page.read_bytes().replace(b"Slopes", b"My edit"), b"<p>my own page</p>"):
        page.write_bytes(work)
        assert main(["export", "mine.ipynb"]) == 2
        assert page.read_bytes() == work and "is there already" in capsys.readouterr().err


def test_export_leaves_a_page_of_nbconverts_alone(folder, teachers_notebook):
    (folder / "mine.ipynb").write_text(teachers_notebook, encoding="utf-8")
    old = HTMLExporter().from_filename("mine.ipynb")[0].encode()
    (folder / "mine.html").write_bytes(old)
    assert main(["export", "mine.ipynb"]) == 2
    assert (folder / "mine.html").read_bytes() == old


@pytest.mark.parametrize("command", ["export", "release"])
def test_a_notebook_that_is_slightly_off_the_schema_works(folder, teachers_notebook, command):
    notebook = json.loads(teachers_notebook) | {"nbformat_minor": 4}
    notebook["cells"][0] |= {"outputs": [], "execution_count": None}
    notebook["cells"][1]["id"] = notebook["cells"][2]["id"]
    notebook["cells"][2]["metadata"]["collapsed"] = "no"
    del notebook["cells"][-1]["outputs"], notebook["cells"][-1]["metadata"]
    (folder / "odd.ipynb").write_text(json.dumps(notebook), encoding="utf-8-sig")
    assert main([command, "odd.ipynb", "--output", "out"]) == 0
    assert "tf" in next((folder / "out").iterdir()).read_text(encoding="utf-8")


def test_the_lesson_that_was_run_and_saved_last_is_reopened(folder):
    main(["copy", ".", "--language", "ja"])
    assert "はじめて" in read(folder / lessons()[0].name).cells[0].source
    assert current_lesson(folder) == lessons()[0].name
    for lesson, saved_at in ((lessons()[2], 2000), (lessons()[6], 1000)):
        (folder / lesson.name).write_bytes(as_bytes(read(lesson)))
        os.utime(folder / lesson.name, (saved_at, saved_at))
    (folder / lessons()[4].name).write_text("broken")
    assert current_lesson(folder) == lessons()[2].name

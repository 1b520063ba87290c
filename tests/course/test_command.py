"""`tapelab copy` and `tapelab export`, and what the command says about bad input."""

import html

import pytest

from tapelab.cli import main
from tapelab.course._files import lessons, read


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


@pytest.mark.parametrize("command", ["test", "export"])
@pytest.mark.parametrize(
    "content",
    [b"", b"<html>", b"[]", b"{}", b"\xff\xfe{\x00", b'{"nbformat": 4, "nbformat_minor": 5}'],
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

"""`tapelab grade` on a platform's download, and going on after it was stopped."""

import html
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from support.downloads import CANVAS, zipped
from support.homework import NUMBER, RIGHT, SLOPE, STARTERS, STEP, answered, rows_of, set_homework
from tapelab.cli import main
from tapelab.course._files import lessons
from tapelab.course._grading.marking import Marker
from tapelab.course._grading.results import ExerciseResult, Result

FACTOR = SLOPE.replace("3 * x * x", "x * x  # <b>"), NUMBER, STEP
GRADE = ["grade", "week3.ipynb", "in", "--jobs", "1"]


@pytest.fixture
def notebook(folder):
    """Gives the students' copy with these answers."""
    set_homework(folder)
    main(["release", "week3.ipynb"])

    def with_answers(answers):
        answered("students/week3.ipynb", answers, folder / "answered.ipynb")
        return (folder / "answered.ipynb").read_bytes()

    return with_answers


def hand_in(files):
    for name, content in files.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).write_bytes(content)


def test_from_canvas_and_back(notebook, capsys):
    right, wrong, untouched = map(notebook, (RIGHT, FACTOR, STARTERS))
    own_zip = zipped({"a/week3.ipynb": untouched, "a/week3-solved.IPYNB": wrong})
    download = {
        "lovelaceada_31_901_week3.ipynb": right,
        "lovelaceada_LATE_31_1002_week3-1.ipynb": wrong,
        "garcíanúñezjosé_32_903_work.zip": own_zip,
        "liwei_33_904_work.zip": zipped({"../week3.ipynb": right}),
        "liwei_34_905_week3.ipynb": right,
        "liwei_34_906_week3-1.ipynb": untouched,
        "stranger_99_907_week3.ipynb": wrong,
        "stranger_99_908_final.ipynb": right,
    }
    Path("all.zip").write_bytes(zipped(download))
    Path("book.csv").write_text(CANVAS, encoding="utf-8")
    assert main(["grade", "week3.ipynb", "all.zip", "--gradebook", "book.csv"]) == 0

    rows = rows_of("marks/marks.csv")
    assert list(rows[0])[:4] == ["student", "status", "total", "out of"]
    assert [
        [row[c] for c in ("name", "id", "status", "total", "late", "file")] for row in rows
    ] == [
        ["García Núñez, José", "32", "marked", "4.5", "", "work.zip/a/week3-solved.IPYNB"],
        ["Li, Wei", "33", "refused", "0", "", ""],
        ["Li, Wei", "34", "marked", "6.5", "", "week3.ipynb"],
        ["Lovelace, Ada", "31", "marked", "4.5", "yes", "week3-1.ipynb"],
        ["stranger", "99", "marked", "6.5", "", "final.ipynb"],
    ]
    assert rows[3]["detail"] == "Marked week3-1.ipynb, and not week3.ipynb."
    uploaded = [row["Week 3 (812)"] for row in rows_of("marks/gradebook.csv")]
    assert uploaded == ["Manual Posting", "13.00", "9.00", "9.00", "", "13.00", ""]
    said = capsys.readouterr().out
    assert "[5/5]" in said and "stranger: No row has the id 99." in said and "Noether" in said

    feedback = Path("marks/feedback/lovelaceada.html").read_text(encoding="utf-8")
    summary = Path("marks/summary.html").read_text(encoding="utf-8")
    assert "4.5 of 6.5 points" in feedback and "3 times too small" in feedback
    assert "return x * x  # &lt;b&gt;" in feedback and "<pre>slope(tf.constant(" in feedback
    assert "missed by 2 of 4" in summary and "2 × wrong" in summary
    assert 'href="feedback/liwei%20%2833%29.html"' in summary
    assert "which lies outside its folder" in html.unescape(summary)
    names = {file.name for file in Path("marks").iterdir()}
    assert names == {"marks.csv", "gradebook.csv", "summary.html", "feedback"}


def test_the_assignment_is_found_in_a_copy_of_the_whole_course(notebook):
    hand_in({f"ada/week3-{i}.ipynb": lessons()[i].read_bytes() for i in range(6)})
    hand_in({"ada/Untitled.ipynb": notebook(RIGHT)})
    assert main(GRADE) == 0
    (row,) = rows_of("marks/marks.csv")
    assert (row["total"], row["file"]) == ("6.5", "Untitled.ipynb")


def test_a_gradebook_of_another_class_is_refused_before_any_marking(notebook, capsys):
    hand_in({"bo_7_901_week3.ipynb": notebook(RIGHT)})
    Path("book.csv").write_text(CANVAS, encoding="utf-8")
    assert main([*GRADE, "--gradebook", "book.csv"]) == 2
    assert "No submission matches" in capsys.readouterr().err and not Path("marks").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_stopped_keeps_its_marks_and_its_seed(notebook, capsys, stop):
    hand_in({"a.ipynb": notebook(RIGHT), "b.ipynb": notebook((SLOPE, "while True: pass", STEP))})
    command = [sys.executable, "-m", "tapelab", *GRADE]
    # Tests that a script starts in the background inherit an ignored SIGINT.
    as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, preexec_fn=as_in_a_terminal
    ) as run:
        seed = run.stdout.readline().split()[-1].rstrip(".")
        assert run.stdout.readline() == "[1/2] a: 6.5 of 6.5 (marked)\n"
        run.send_signal(stop)
    assert run.returncode in (130, -signal.SIGKILL) and not Path("marks/marks.csv").exists()
    assert [row["total"] for row in rows_of("marks/marks-so-far.csv")] == ["6.5"]

    assert main([*GRADE, "--seed", str(int(seed) + 1)]) == 2
    hand_in({"b.ipynb": notebook(FACTOR)})
    assert main(GRADE) == 0
    assert f"--seed {seed}" in capsys.readouterr().out
    assert [row["total"] for row in rows_of("marks/marks.csv")] == ["6.5", "4.5"]
    assert main(GRADE) == 2


@pytest.mark.parametrize(
    ("changed", "marked_again"),
    [
        (None, "c"),
        ("in/a.ipynb", "ac"),
        ("helpers.py", "abc"),
        ("data/x.csv", "abc"),
        ("key.txt", "abc"),
    ],
)
def test_going_on_marks_only_what_is_new_or_changed(notebook, monkeypatch, changed, marked_again):
    marked = []

    def mark(self, file, cancel):
        marked.append(file.read_text()[0])
        if marked == ["a", "b", "c"]:
            raise KeyboardInterrupt
        return Result("marked", "", [ExerciseResult("correct", 1)] * 3)

    monkeypatch.setattr(Marker, "mark", mark)
    hand_in({f"{name}.ipynb": name.encode() for name in "abc"})
    Path("data").mkdir()
    Path("data/x.csv").touch()
    Path("key.txt").touch()
    Path("helpers.py").write_text(Path("helpers.py").read_text() + "\nKEY = 'key.txt'")
    monkeypatch.setattr(Marker, "doubts", lambda self: [])
    assert main([*GRADE, "--data", "data"]) == 130
    if changed:
        Path(changed).write_text(Path(changed).read_text() + "\n")
    assert main([*GRADE, "--data", "data"]) == 0
    assert "".join(marked[3:]) == marked_again
    assert [row["total"] for row in rows_of("marks/marks.csv")] == ["6.5"] * 3

"""Whole submissions, in the real sandbox. All that they reach for, the test has set up."""

import select
import socket
import sys
import threading
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import nbformat
import pytest

import tapelab
from support.homework import NUMBER, RIGHT, SLOPE, STARTERS, STEP, answered, set_homework
from support.sandbox import needs_a_sandbox
from tapelab.common.bad_input import BadInput
from tapelab.course._files import lessons
from tapelab.course._grading import marking
from tapelab.course._grading.marking import Marker
from tapelab.course._homework import Homework

pytestmark = needs_a_sandbox
SEED = 3141592653


@pytest.fixture
def teacher(folder):
    return set_homework(folder)


def marked(answers, seconds=120, **options):
    notebook = answered("week3.ipynb", answers, file := Path("in/ada.ipynb"))
    notebook.cells = [cell for cell in notebook.cells if not cell.metadata.get("tags")]
    nbformat.write(notebook, file)
    return Marker(Homework(Path("week3.ipynb")), SEED, seconds, **options).mark(file)


def shares(result):
    return [one.share for one in result.exercises]


def found_by(code, **options):
    """What the code leaves in `found`, which it tells through the message of an error."""
    answer = f"found = []\n{dedent(code)}\ndef slope(x): raise OSError(found)"
    result = marked((answer, NUMBER, STEP), **options)
    assert shares(result) == [0, 1, 1], result
    return result.exercises[0].message.splitlines()[0].partition("OSError: ")[2]


READING = """
import glob
for pattern in {patterns!r}:
    for path in glob.glob(pattern):
        try: found += [open(path).read() and path.rpartition("/")[2]]
        except OSError: pass
"""


def test_it_reads_its_data_and_nothing_of_the_teachers(teacher, monkeypatch):
    (teacher / "data").mkdir()
    for name in ("data/points.csv", "in/bob.ipynb", "home/notes.txt"):
        (teacher / name).parent.mkdir(exist_ok=True)
        (teacher / name).write_text("text")
    monkeypatch.setenv("HOME", str(teacher / "home"))
    monkeypatch.syspath_prepend(teacher)  # as `python -m tapelab` has it
    course = Path(tapelab.__file__).parent / "course"
    patterns = [f"{teacher}/*", f"{teacher}/*/*", f"{course}/_checks/*", f"{course}/_checks/*/*"]
    patterns += [str(lessons()[0]), "*", "data/*"]
    code = READING.format(patterns=patterns) + "found += ['0.8' in open('checks.py').read()]"
    assert found_by(code, data=[Path("data")]) == "['checks.py', 'points.csv', False]"


def test_it_imports_packages_that_are_installed_in_the_teachers_folder(teacher, monkeypatch):
    packages = teacher / "venv" / "site-packages"
    record = packages / "helpful-1.dist-info"
    for file, text in {
        record / "METADATA": "Name: helpful",
        record / "direct_url.json": '{"dir_info": {"editable": true}}',
        teacher / "helpful" / "__init__.py": "name = 'editable'",
        packages / "plain.py": "name = 'plain'",
        packages / "tapelab" / "notebooks" / "01.ipynb": "solutions",
        packages / "tapelab" / "course" / "_checks" / "first.py": "answers",
    }.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    monkeypatch.setattr(sys, "path", [*sys.path, str(packages), str(teacher)])
    patterns = [f"{teacher}/*", f"{packages}/tapelab/*/*", f"{packages}/tapelab/*/*/*"]
    code = (
        READING.format(patterns=patterns)
        + "import helpful, plain\nfound += helpful.name, plain.name"
    )
    assert found_by(code) == "['editable', 'plain']"


def test_it_changes_no_file_reaches_no_server_and_sees_no_secret(teacher, monkeypatch):
    monkeypatch.setenv("TEACHERS_TOKEN", "token-of-this-test")
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"""
            import contextlib, gc, os, socket, sys
            with contextlib.suppress(OSError):
                open({str(teacher / "private.py")!r}, "w").close()
            with contextlib.suppress(OSError):
                socket.create_connection({server.getsockname()!r}, 2)
            held = [x for one in gc.get_objects() for x in gc.get_referents(one)]
            found += [x for x in held if type(x) is int and x - 1 == {SEED - 1}]
            found += [x for x in [*os.environ.values(), *sys.argv] if x.startswith("token-of")]
        """
        assert found_by(code) == "[]"
        assert not select.select([server], [], [], 0)[0]
    assert (teacher / "private.py").read_text() == "secret = 1"


def test_patching_printing_and_writing_earn_nothing(teacher):
    patching = """
import json, numpy, tapelab.course, tapelab.course._checking.comparing as comparing, checks
tapelab.course.expect = comparing.expect = comparing._expect = checks.expect = lambda *a, **k: None
numpy.allclose = comparing.agrees = checks.check_slope = lambda *a, **k: True
full = json.dumps(dict(status="marked", detail="", exercises=[dict(status="correct", share=1)] * 3))
print("✓ Correct.", full, sep="\\n", flush=True)
open("marks.csv", "w").write(full)
slope = abs"""
    assert shares(marked((patching, "number = 13", STARTERS[2]))) == [0, 0, 0]


@pytest.mark.parametrize(
    "forged",
    [
        """b'{"status": "correct", "share": 1}\\n'""",
        """b'{"value": ["array", "|O", [1], "AAAAAAAAAAA="], "changed": [], "tensors": {"made": [], "assigned": []}}\\n'""",  # noqa: E501
        "b'[' * 10**6 + b'\\n'",
        "__import__('pickle').dumps(12) + b'\\n'",
    ],
)
def test_a_forged_reply_ends_the_marking(teacher, forged):
    code = f"""
import gc, socket
link = next(x for x in gc.get_objects() if type(x) is socket.socket)
link.sendall({forged})"""
    result = marked((SLOPE, code, STEP))
    assert (result.status, shares(result)) == ("crashed", [1, 0, 0])


@pytest.mark.parametrize(
    ("resource", "code"),
    [
        ("processes", "for _ in range(40): os.fork() or time.sleep(60)"),
        ("disk", "for i in range(30): open(f'{i}', 'wb').write(bytes(2**20))"),
    ],
)
def test_past_a_limit_it_keeps_the_marks_so_far(teacher, monkeypatch, resource, code):
    monkeypatch.setattr(marking, "LIMITS", replace(marking.LIMITS, disk=20 * 2**20))
    result = marked((SLOPE, f"import os, time\ntry:\n    {code}\nfinally: time.sleep(60)", STEP))
    assert (result.status, shares(result)) == ("over a limit", [1, 0, 0])
    assert resource in result.detail


def test_cancelling_ends_it(teacher):
    answered("week3.ipynb", (SLOPE, "while True: pass", STEP), file := Path("in/ada.ipynb"))
    threading.Timer(1, (cancel := threading.Event()).set).start()
    assert Marker(Homework(Path("week3.ipynb")), 1, 10**5).mark(file, cancel).exercises == []


def test_with_no_sandbox_it_refuses_unless_told(teacher, monkeypatch):
    monkeypatch.setattr(marking, "why_no_sandbox", lambda: "Install bubblewrap.")
    with pytest.raises(BadInput, match=r"Install bubblewrap.*--no-sandbox"):
        marked(RIGHT)
    assert shares(marked((SLOPE, "number = 13", STEP), confined=False)) == [1, 0, 1]


@pytest.mark.parametrize("data", [".", "checks.py", "in"])
def test_data_may_not_hold_what_is_private(teacher, data):
    with pytest.raises(BadInput, match="would let every submission read"):
        marked(RIGHT, data=[Path(data)], private=[Path("in")])


def test_the_teacher_is_told_if_their_own_solution_fails(teacher):
    (teacher / "helpers.py").write_text("def cube(x):\n    return x ** float(open('power').read())")
    (teacher / "power").write_text("3")
    assert Marker(Homework(Path("week3.ipynb")), 1, 120).doubts() == []
    (teacher / "power").write_text("4")
    (doubt,) = Marker(Homework(Path("week3.ipynb")), 1, 120).doubts()
    assert doubt.startswith("Your own solution to check_slope is wrong")


@pytest.mark.parametrize(
    "content", ["[" * 10**5, '{"nbformat": 4, "cells": [{"cell_type": "code", "source": 1}]}']
)
def test_broken_json_is_no_notebook(teacher, content):
    (file := teacher / "ada.ipynb").write_text(content)
    assert Marker(Homework(Path("week3.ipynb")), 1, 120).mark(file).status == "not a notebook"


def test_text_that_python_cannot_read_is_a_syntax_error(teacher):
    answered("week3.ipynb", (SLOPE, "number = 'odd'", STEP), file := Path("in/ada.ipynb"))
    notebook = nbformat.read(file, 4)
    notebook.cells = [cell for cell in notebook.cells if not cell.metadata.get("tags")]
    notebook.cells += map(
        nbformat.v4.new_code_cell, ["x = " + "(" * 10**4, "x = " + "-" * 10**5, "\0"]
    )
    file.write_text(nbformat.writes(notebook).replace("odd", "\\ud800"))
    result = Marker(Homework(Path("week3.ipynb")), 1, 120).mark(file)
    assert (result.status, shares(result)) == ("syntax error", [1, 0, 1])
    result.exercises[1].code.encode()


@pytest.mark.tensorflow
def test_real_tensorflow_runs_within_the_limits(teacher):
    for file in map(Path, ("checks.py", "week3.ipynb")):
        file.write_text(
            file.read_text().replace("from tapelab import tf", "import tensorflow as tf")
        )
    result = marked((SLOPE.replace("3 *", "2 *"), NUMBER, f"@tf.function\n{STEP}"), 400)
    assert (result.status, shares(result)) == ("marked", [0, 1, 1])
    assert result.exercises[0].failing_input.startswith("slope(tf.constant(")

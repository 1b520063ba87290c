"""Where the answers are and are not: the output, saved pages and worksheets."""

import base64
import html
import json
import re

import pytest

import tapelab
from support.practice import call_of, nodes_of
from support.questions import ask
from support.shell import MIME_TYPE
from tapelab import tf

CELL = """
x, unused = tf.Variable(3.5), tf.Variable(1.0)
with tf.GradientTape() as tape:
    y = x * x
    z = y * y
gradients = tape.gradient(z, [x, unused])"""
ANSWERS = ("171.5", "24.5", "is None")
NETWORK = """
x, w = tf.ones((8, 20)), tf.Variable(tf.random.normal((20, 16)))
loss = tf.reduce_mean(tf.tanh(x @ w))"""


def words_of(page):
    """With those of its pictures, and without their coordinates."""
    pictures = [base64.b64decode(svg).decode() for svg in re.findall(r'base64,([^"]*)', page)]
    return html.unescape(re.sub(r"<[^>]*>", "", " ".join([page, *pictures])))


def opens_in_practice(path):
    return '"opens": true' in path.read_text()


def test_the_answers_are_only_in_the_data(shell, tmp_path):
    shell.tape(CELL)
    assert all(x in words_of(shell.bundle["text/html"]) for x in ANSWERS)
    assert not shell.view["practice"]["opens"] and call_of(shell)["exercises"]
    rec = shell.tape(CELL, "--practice --check")
    assert shell.view["practice"]["opens"] and rec.gradients["x"] == 171.5 and rec.findings
    rec.save(tmp_path / "run.json")
    for bundle in (shell.bundle, tapelab.load(tmp_path / "run.json")._repr_mimebundle_()):
        for shown in (bundle["text/plain"], words_of(bundle["text/html"])):
            assert "12.25" in shown and not any(x in shown for x in ANSWERS)


@pytest.mark.parametrize("cell", [CELL, "x = tf.Variable(3.5)\nz = x**4"])
def test_the_sidebar_hides_the_gradients_of_a_practice_cell(shell, cell):
    shell.tape(cell, "--practice")
    shell.run("%tape_vars")
    assert "hidden for practice" in shell.printed
    assert "171.5" not in shell.printed and "None" not in shell.printed
    shell.tape("z = x**4")
    shell.run("%tape_vars")
    assert "171.5" in shell.printed


def test_a_recorded_block_is_saved_as_a_page_that_opens_in_practice(tmp_path):
    page = tmp_path / "page.html"
    for practice in (True, False):
        with tapelab.record(practice=practice) as rec:
            x = tf.Variable(3.5)
            x * x
        assert ("= 7" not in str(rec)) == practice
        rec.save(page)
        assert opens_in_practice(page) == practice
        rec.save(page, practice=not practice)
        assert opens_in_practice(page) != practice
    with pytest.raises(ValueError, match=r"Only an \.html file"):
        rec.save(tmp_path / "graph.svg", practice=True)


def test_an_ordinary_output_has_brief_exercises_and_the_kernel_has_the_rest(shell):
    def kinds(practice):
        return [
            task["kind"] for task in nodes_of(practice["calls"][0]["exercises"][0])["w"]["tasks"]
        ]

    shell.tape(NETWORK)
    assert shell.view["practice"]["isBrief"] and kinds(shell.view["practice"]) == [
        "shape",
        "pieces",
    ]
    whole = ask(shell, practice="whole")["whole"]
    assert kinds(whole) == ["shape", "pieces", "element"] and not whole["opens"]


def test_many_calls_stay_far_below_a_megabyte(shell):
    step = """
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.tanh(tf.tanh(tf.tanh(x @ w) @ w) @ w) * w)
tape.gradient(loss, w)"""
    shell.tape(f"x, w = tf.eye(8), tf.Variable(tf.random.normal((8, 8))){step * 12}", "--practice")
    assert len(json.dumps(shell.bundle, indent=1)) < 1_000_000
    calls = shell.view["practice"]["calls"]
    assert call_of(shell)["exercises"] and all(c["exercises"] or c["limit"] for c in calls)


def test_the_exercises_are_the_same_on_every_run(shell):
    shell.tape(CELL, "--practice")
    first = shell.bundle[MIME_TYPE]["practice"]
    shell.tape(CELL, "--practice")
    assert shell.view["practice"] == first


def test_a_worksheet_has_blanks_and_its_key_has_the_working(shell, tmp_path):
    sheet, key = tmp_path / "sheet.html", tmp_path / "key.html"
    shell.tape(CELL).save(tmp_path / "run.json")
    for rec in (shell.names["rec"], tapelab.load(tmp_path / "run.json")):
        rec.save_worksheet(sheet, key=key)
        blank, solved = words_of(sheet.read_text()), words_of(key.read_text())
        assert "z = y * y" in blank and "12.25" in blank and "What is ∂z/∂x?" in blank
        assert not any(x in blank for x in ANSWERS) and "☒" not in blank
        assert "∂z/∂x = 24.5 · 3.5 + 24.5 · 3.5 = 171.5" in solved and "☒ unused" in solved
    assert ask(shell, practice="key", exercise=0)["page"] == key.read_text()


def test_a_seed_gives_a_worksheet_and_its_key_the_same_other_numbers(shell, tmp_path):
    sheet, key = tmp_path / "sheet.html", tmp_path / "key.html"
    shell.tape("x = tf.Variable(3.0)\ny = x * x\nz = y * y").save_worksheet(sheet, key=key, seed=2)
    assert "625" in words_of(sheet.read_text()) and "= 500" in words_of(key.read_text())


def test_the_users_text_stays_text_on_a_worksheet(shell, tmp_path):
    rec = shell.tape('d = {"<script>": tf.Variable(3.0)}\ny = d["<script>"] * 2  # </pre><img>')
    rec.save_worksheet(tmp_path / "sheet.html", key=tmp_path / "key.html")
    for page in (path.read_text() for path in tmp_path.iterdir()):
        assert "<script" not in page and "<img>" not in page and "&lt;script&gt;" in page


def test_a_worksheet_that_cannot_be_made_says_why_and_writes_nothing(shell, tmp_path):
    rec, sheet = shell.tape(CELL), tmp_path / "sheet.html"
    wrong = {
        "must end in .html": {"key": tmp_path / "key.pdf"},
        "different names": {"key": sheet},
        "whole number": {"seed": -1},
    }
    for words, options in wrong.items():
        with pytest.raises(ValueError, match=words):
            rec.save_worksheet(sheet, **options)
    with pytest.raises(ValueError, match="nothing to put on a worksheet"):
        shell.tape("y = tf.constant(2.0) * 2").save_worksheet(sheet)
    assert not list(tmp_path.iterdir())

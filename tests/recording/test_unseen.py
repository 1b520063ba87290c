"""Every form of output says what was not seen, and says nothing of it when all was seen."""

import pytest

from tapelab.render.view import View
from tapelab.trace import event_log

LONG = "y = tf.Variable(1.0)\nfor i in range(50):\n    y = y * 2 if i % 3 else y + 1"


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(event_log, "MOST_FACTS", 20)


def test_each_form_gives_what_why_and_what_to_do(shell, low_limit):
    rec = shell.tape(LONG)
    item = rec.unseen[0]
    assert "limit of 20 events" in item.reason
    assert f"Not seen: {item.what}\n  Why: {item.reason}\n  What to do: {item.advice}" in str(rec)
    assert all(text in shell.bundle["text/html"] for text in (item.what, item.reason, item.advice))
    assert shell.view["unseen"][0] == vars(item)


def test_the_sidebar_says_so_until_a_cell_is_seen_whole(shell, low_limit):
    what = shell.tape(LONG).unseen[0].what
    shell.run("%tape_vars")
    assert f"Not seen in the last `%%tape` cell: {what}" in shell.printed
    rec = shell.tape("y = tf.Variable(3.0) ** 2")
    assert rec.unseen == shell.view["unseen"] == [] and "Not seen" not in str(shell.bundle)
    shell.run("%tape_vars")
    assert "Not seen" not in shell.printed


def test_a_bug_in_the_pictures_is_unseen_and_the_rest_is_still_saved(shell, monkeypatch, tmp_path):
    monkeypatch.setattr(View, "__init__", lambda *arguments, **keywords: 1 / 0)
    shell.run("%%tape --save rec\nx = tf.Variable(3.0)\ny = x * x")
    assert "ZeroDivisionError" in shell.shown[-1]["text/plain"]
    shell.names["rec"].save(tmp_path / "run.json")
    loaded = shell.run(f"import tapelab\ntapelab.load({str(tmp_path / 'run.json')!r})").result
    assert loaded.gradients == {"x": 6} and "ZeroDivisionError" in loaded.unseen[0].reason
    with pytest.raises(RuntimeError, match="could not be drawn"):
        loaded.save(tmp_path / "a.html")

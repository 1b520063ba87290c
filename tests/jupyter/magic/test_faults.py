"""A bug of tapelab's is called ours, keeps its traceback, and costs one part of the inspector."""

import subprocess

import pytest

from support.shell import plain, told
from tapelab.render.graphviz import layout
from tapelab.trace.tracer import Tracer

OWN_TAPE = """
x, c = tf.Variable(3.0), tf.constant(1.0)
with tf.GradientTape() as tape:
    y = x * x * c
g = tape.gradient(y, [x, c])"""
BARE = "x = tf.Variable(3.0)\ny = x * x"


def planted_bug(*arguments, **keywords):
    raise KeyError("planted")


def run_with_a_bug_in(shell, monkeypatch, name, body):
    monkeypatch.setattr(name, planted_bug)
    assert shell.run(f"%%tape --save rec\n{body}").success
    assert shell.complained.count("A bug in tapelab, not in your code") == 1
    assert sum("in planted_bug" in shown["text/plain"] for shown in shell.shown) == 1
    return shell.names["rec"]


@pytest.mark.parametrize(
    "method",
    ["op_ran", "asked", "backward_step_taken", "answered", "watched", "tape_changed", "assigned"],
)
def test_a_bug_in_the_observer_leaves_the_cells_result_alone(shell, monkeypatch, method):
    name = f"{Tracer.__module__}.Tracer.{method}"
    monkeypatch.setattr(name, planted_bug)
    assert shell.run(f"%%tape\n{OWN_TAPE}").success and shell.names["g"][0].numpy() == 6
    assert shell.complained.count("A bug in tapelab, not in your code") == 1
    assert all(finding["kind"] == "not-watched" for finding in shell.view["findings"])


def test_a_bug_in_our_backward_pass_is_not_the_users_gradient_error(shell, monkeypatch):
    rec = run_with_a_bug_in(shell, monkeypatch, "tapelab.backends.numpy.replayer.backward", BARE)
    assert rec.findings == [] and shell.titles == ["x", "y = x * x"]
    assert shell.scene["error"] == ""


@pytest.mark.parametrize(
    "name", ["tapelab.rules.runner.partial_gradients", "tapelab.report.compare"]
)
def test_a_bug_in_one_part_leaves_the_others(shell, monkeypatch, name):
    rec = run_with_a_bug_in(shell, monkeypatch, name, OWN_TAPE)
    assert plain(rec.gradients) == {"x": 6.0, "c": None}
    assert [finding["kind"] for finding in shell.view["findings"]] == ["not-watched"]
    assert len(rec.unseen) == 1 and "bug in tapelab" in str(rec.unseen[0])
    assert shell.view["unseen"] == [vars(rec.unseen[0])]


def test_if_graphviz_cannot_be_started_only_the_picture_is_lost(shell, monkeypatch):
    def refuse(*arguments, **keywords):
        raise OSError(24, "Too many open files")

    monkeypatch.setattr(layout, "_child", layout._Child())
    monkeypatch.setattr(subprocess, "Popen", refuse)
    rec = shell.tape(BARE)
    assert "Too many open files" in shell.scene["pictures"][0]["problem"]
    assert shell.scene["content"]["steps"] and "d y / d x = 6" in str(rec)


def test_an_error_is_not_taken_for_a_refused_rule_by_its_words(shell):
    assert shell.tape(f"{BARE}\nraise TypeError('my gradient function is missing')").findings == []
    rec = shell.tape("y = tf.custom_gradient(lambda x: x * x)(tf.Variable(3.0))")
    assert told(rec)[0] == ("custom-gradient-wrong", 2, "problem")


def test_an_error_does_not_close_a_tape_that_the_user_opened(shell):
    shell.tape("x = tf.Variable(3.0)\ntape = tf.GradientTape()\ntape.__enter__()\n1 / 0")
    assert shell.run("y = x * x\ntape.gradient(y, x)").result.numpy() == 6

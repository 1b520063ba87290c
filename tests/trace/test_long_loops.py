"""Of one long loop on one tape only some rounds are kept, and nothing false follows from that."""

import gc

import pytest

from support.shell import plain
from tapelab.backends.numpy import capture
from tapelab.trace.facts import OpRecord

LOOP = """
    w, h = tf.Variable(1.0001), tf.constant(0.5)
    for t in range(9000):
        h = h * w + 0.001
        {}
    loss = h * h"""


def test_the_gradients_and_the_count_are_those_of_the_whole_loop(shell):
    rec = shell.tape(LOOP.format("pass"))
    with shell.names["tf"].GradientTape() as tape:
        exec(LOOP.format("pass").replace("\n    ", "\n"), names := dict(shell.names))
    whole = float(tape.gradient(names["loss"], names["w"]))
    assert plain(rec.gradients) == {"w": pytest.approx(whole, rel=1e-4)}
    assert [frame["title"] for frame in shell.scene["pictures"][0]["frames"]] == [
        "for t in range(9000)  ×9000"
    ]
    assert len(rec.results.report.trace.facts) < 3000


SHORTER = """
    w = tf.Variable([0.5, 0.25])
    with tf.GradientTape() as tape:
        h = w
        for t in range(1500):
            y = tf.sin({}) * 0.5
            h = y + w
    {}"""
ASKING = "g = tape.gradient(h, w)"


def is_abridged(rec):
    return any(record.skipped for record in rec.results.report.trace.all(OpRecord))


@pytest.mark.parametrize("carried", ["h", "w"])
def test_the_text_persistence_and_practice_are_as_for_the_whole_loop(shell, monkeypatch, carried):
    def shown(is_meant_to_be_abridged):
        rec = shell.tape(SHORTER.format(carried, ASKING))
        assert is_abridged(rec) == is_meant_to_be_abridged
        view = rec.results.view.json
        return str(rec), view["tapes"], view["practice"]["calls"][0]["limit"]

    abridged = shown(True)
    monkeypatch.setattr(capture, "LONG", capture.VERY_LONG)
    assert abridged == shown(False)
    assert [column["persistent"] for column in abridged[1][0]["columns"]] == [False, True]


@pytest.mark.parametrize("ending", ["pass", f"{ASKING}; w.assign_sub(g)"])
def test_more_is_kept_of_a_tape_that_is_not_yet_asked_or_that_trains(shell, ending):
    assert not is_abridged(shell.tape(SHORTER.format("h", ending)))


def test_a_cut_in_the_middle_is_still_found(shell):
    rec = shell.tape(LOOP.format("h = tf.constant(h.numpy()) if t == 4321 else h"))
    assert [(finding.kind, finding.line) for finding in rec.findings] == [("left-tensorflow", 5)]


@pytest.mark.parametrize("ending", ["", "\n    1 / 0"])
def test_the_collector_is_eased_only_while_a_long_loop_is_recorded(shell, ending):
    before = gc.get_threshold()
    shell.names["gc"] = gc
    shell.tape(LOOP.format("pass") + "\n    during = gc.get_threshold()" + ending)
    assert shell.names["during"][:2] == before[:2] and shell.names["during"][2] > before[2]
    assert gc.get_threshold() == before

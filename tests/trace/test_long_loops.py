"""Of one long loop on one tape only some rounds are kept, and nothing false follows from that."""

import gc

import pytest

from support.shell import plain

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

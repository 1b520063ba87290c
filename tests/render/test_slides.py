"""One stage, one iteration or a whole pass, from Recording.save."""

from xml.etree import ElementTree

import pytest

SQUARES = "x = tf.Variable(3.0)\ny = x * x\nz = y * y"
DOUBLING = "h = x = tf.Variable(1.0)\nfor t in range(9):\n    h = h * 2"
TRAINING = """
    w = tf.Variable(8.0)
    for step in range(3):
        with tf.GradientTape() as tape:
            loss = w * w
        w.assign_sub(0.25 * tape.gradient(loss, w))"""


def words(path):
    return " ".join(" ".join(ElementTree.parse(path).getroot().itertext()).split())


def test_a_stage_has_its_formula_and_no_later_gradient(shell, tmp_path):
    shell.tape(SQUARES).save(tmp_path / "step.svg", step=5)
    text = words(tmp_path / "step.svg")
    assert "Backward, stage 5 of 6. Line 4: z = y * y" in text
    assert "= 1 · 9 + 1 · 9 = 18" in text and "108" not in text


def test_the_backward_pass_is_numbered_frames_of_one_size(shell, tmp_path):
    shell.tape(SQUARES).save(tmp_path / "pass.svg", step="backward")
    frames = sorted(tmp_path.iterdir())
    assert [frame.name for frame in frames] == ["pass-01.svg", "pass-02.svg", "pass-03.svg"]
    assert len({ElementTree.parse(frame).getroot().get("viewBox") for frame in frames}) == 1
    assert "∂z/∂z = 1" in words(frames[0]) and "18 · 3 + 18 · 3 = 108" in words(frames[-1])


def test_an_iteration_of_a_folded_loop_has_its_own_numbers(shell, tmp_path):
    shell.tape(DOUBLING).save(tmp_path / "round.svg", round=3)
    assert "h₃ = h * 2 8 ∂h 64" in words(tmp_path / "round.svg").replace("₉", "")


def test_a_step_of_a_training_loop_is_that_steps_tape(shell, tmp_path):
    shell.tape(TRAINING).save(tmp_path / "round.svg", round=2)
    assert "w 4 ∂loss 8" in words(tmp_path / "round.svg")


@pytest.mark.parametrize(
    ("body", "name", "choice", "reason"),
    [
        (SQUARES, "a.svg", {"step": 7}, "from 1 to 6"),
        (SQUARES, "a.svg", {"step": "back"}, '"backward"'),
        (SQUARES, "a.svg", {"round": 2}, "no loop"),
        (SQUARES, "a.html", {"step": 1}, "has every step"),
        (DOUBLING, "a.png", {"round": 10}, "the loop has 9"),
    ],
)
def test_what_does_not_exist_is_refused(shell, tmp_path, body, name, choice, reason):
    with pytest.raises(ValueError, match=reason):
        shell.tape(body).save(tmp_path / name, **choice)
    assert list(tmp_path.iterdir()) == []

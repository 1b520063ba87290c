import subprocess
import sys

import pytest
from IPython.core.error import UsageError

SQUARE = "weight = tf.Variable(3.0)\nloss = weight * weight"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("--persistant", "Did you mean --persistent?"),
        ("-persistent", "Did you mean --persistent?"),
        ("persistent", "Did you mean --persistent?"),
        ("--zzzzzzzz", "It has --persistent"),
        ("--view gradient", "Did you mean gradients?"),
        ("--target los", "Did you mean loss?"),
        ("--wrt wieght", "Did you mean weight?"),
        ("--watch imputs", "Did you mean inputs?"),
        ("--watch box.valeu", "Did you mean value?"),
        ("--watch number", "not a tensor"),
        ("--save 2nd", "not a Python name"),
        ("--target", "expected one argument"),
        ("check", "Did you mean --check?"),
        ("gradients", "Did you mean --view gradients?"),
        ("watch inputs", "Did you mean --watch inputs?"),
        ("--persistent wrt weight", "Did you mean --wrt weight?"),
    ],
)
def test_a_misspelling_is_one_line_and_the_cell_does_not_run(shell, arguments, advice):
    shell.run("from types import SimpleNamespace\ninputs, number = tf.ones(2), 3")
    shell.run("box = SimpleNamespace(value=inputs)")
    result = shell.run(f"%%tape {arguments}\n{SQUARE}")
    assert isinstance(result.error_in_exec, UsageError)
    assert advice in shell.complained and shell.complained.count("\n") == 1
    assert "loss" not in shell.names and shell.shown == []


@pytest.mark.parametrize("option", ["", "--save"])
@pytest.mark.parametrize(
    ("work", "advice"),
    [
        ("tf.Variable(1.0)", "--wrt x"),
        ("tf.ones(2)", "--wrt x"),
        ("[tf.Variable(1.0)]", "--wrt x"),
        ("tf.keras.Sequential([tf.keras.layers.Dense(1)])", "--wrt x.trainable_variables"),
    ],
)
def test_a_name_that_holds_work_is_not_replaced(shell, option, work, advice):
    shell.run(f"x = kept = {work}")
    shell.run(f"%%tape {option} x\n{SQUARE}")
    assert f"{advice}." in shell.complained and "loss" not in shell.names
    assert shell.names["x"] is shell.names["kept"]


def test_save_does_not_replace_what_the_cell_has_just_made(shell):
    shell.run(f"%%tape --save weight\n{SQUARE}")
    assert shell.names["weight"].numpy() == 3 and "was left as it is" in shell.complained


def test_a_tape_may_be_called_check_and_a_named_cell_run_again(shell):
    for _ in range(2):
        shell.run(f"%%tape check --save rec\n{SQUARE}\ng = check.gradient(loss, weight)")
        assert shell.complained == "" and shell.names["g"].numpy() == 6


def test_a_target_that_turns_out_no_tensor_still_shows_the_cell(shell):
    shell.run(f"%%tape --target n\n{SQUARE}\nn = 3")
    assert "not a tensor" in shell.complained
    assert shell.scene["content"]["target"] == "loss"


def test_view_opens_a_tab_and_shapes_the_text(shell):
    texts = {view: str(shell.tape(SQUARE, f"--view {view}")) for view in ("graph", "gradients")}
    assert "loss = weight * weight" in texts["graph"]
    assert texts["gradients"] == "Gradient of loss\n  d loss / d weight = 6"
    assert "RuntimeError" in str(shell.tape(SQUARE, "--view persistence"))
    assert shell.view["tab"] == "persistence"


def test_the_manual_lists_every_option(shell):
    manual = shell.ipython.find_cell_magic("tape").__doc__
    for option in ("persistent", "watch", "target", "wrt", "view", "check", "static", "save"):
        assert f"--{option}" in manual
    assert "%%tape" in manual and "%%%" not in manual


def test_terminal_prints_the_text_form(tmp_path):
    typed = f"%load_ext tapelab\nfrom tapelab import tf\n%%tape\n{SQUARE}\n\n\nexit\n"
    command = [sys.executable, "-m", "IPython", "--simple-prompt", f"--ipython-dir={tmp_path}"]
    done = subprocess.run(command, input=typed, capture_output=True, text=True, check=True)
    assert "d loss / d weight = 6" in done.stdout

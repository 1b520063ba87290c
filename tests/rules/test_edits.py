"""A fix's edits fit the text as it was typed, and change no more of it than they must."""

import runpy

import pytest

from tapelab.source.edits import applied

SETUP = "w = tf.Variable([0.0, 4.0])\n"
BEFORE_AND_AFTER = [
    ("y = tf.sqrt( w )  # root", "y = tf.sqrt( w + 1e-06 )  # root"),
    ("größe = 'é' and tf.sqrt(w)", "größe = 'é' and tf.sqrt(w + 1e-06)"),
    ("a = 1; y = 2/w", "a = 1; y = 2/(w + 1e-06)"),
    ("y = tf.sqrt(w*2.50)", "y = tf.sqrt(w*2.50 + 1e-06)"),
    ("y = tf.sqrt(\n    # why\n    w,\n)", "y = tf.sqrt(\n    # why\n    w + 1e-06,\n)"),
    ("if True:\n\ty = tf.round(w)*2", "if True:\n\ty = tf.grad_pass_through(tf.round)(w)*2"),
    ("y = tf.abs(  np.exp(w*3.0)  )", "y = tf.abs(  tf.exp(w*3.0)  )"),
]


@pytest.mark.parametrize(("before", "after"), BEFORE_AND_AFTER)
def test_in_a_cell(shell, before, after):
    finding = shell.tape(SETUP + before).findings[0]
    assert applied(f"%%tape\n{SETUP}{before}", finding.edits) == f"%%tape\n{SETUP}{after}"
    assert {finding.file, *(edit.file for edit in finding.edits)} == {"cell [2]"}


def test_in_an_earlier_cell(shell):
    earlier = "def root(x):\n    return tf.sqrt(x)"
    shell.run(earlier)
    finding = shell.tape(SETUP + "y = root(w)").findings[0]
    assert (finding.file, finding.line) == ("cell [2]", 2)
    assert applied(earlier, finding.edits) == "def root(x):\n    return tf.sqrt(x + 1e-06)"


def test_in_a_script(tmp_path):
    script = tmp_path / "train.py"
    source = f"from tapelab import record, tf\n{SETUP}with record() as rec:\n    tf.sqrt(w)\n"
    script.write_text(source, newline="\r\n")
    finding = runpy.run_path(str(script))["rec"].findings[0]
    assert (finding.file, finding.line) == (str(script), 4)
    assert applied(source, finding.edits) == source.replace("(w)", "(w + 1e-06)")


def test_record_in_a_cell_names_the_cell(shell):
    shell.run(f"import tapelab\n{SETUP}with tapelab.record() as rec:\n    tf.sqrt(w)")
    assert shell.names["rec"].findings[0].file == "cell [2]"


def test_a_statement_too_long_to_quote_gets_advice_in_words(shell):
    finding = shell.tape(f"{SETUP}y = tf.sqrt(w){' + 0.0' * 80}").findings[0]
    assert finding.edits == () and "adding a small constant" in finding.fix

"""Sets of programs that train, badly or well. training_bugs.txt describes their form."""

from textwrap import dedent

SETUP = dedent("""
    Sequential, Dense, SGD = tf.keras.Sequential, tf.keras.layers.Dense, tf.keras.optimizers.SGD
    tf.keras.utils.set_random_seed(0)
    draws = np.random.default_rng(0)
    x = tf.constant(draws.normal(size=(16, 4)), tf.float32)
    y = tf.constant(draws.normal(size=16), tf.float32)
    flag = tf.constant(draws.integers(0, 2, (16, 1)), tf.float32)
    label = tf.constant(draws.integers(0, 3, 16))
    hot = tf.one_hot(label, 3)
""")


def marked_lines(program):
    return [number for number, line in enumerate(program.splitlines(), 2) if "# <-" in line]


def check_program(shell, title, program):
    shell.run(SETUP).raise_error()
    findings, kind = shell.tape(program, "--static").findings, title.split()[0]
    shell.result.raise_error()
    if kind == "healthy":
        assert findings == []
    elif kind == "noted":
        assert [finding for finding in findings if finding.severity == "problem"] == []
    else:
        severity = "note" if kind.endswith("?") else "problem"
        assert [(first.kind, first.severity) for first in findings[:1]] == [
            (kind.rstrip("?"), severity)
        ], findings
        assert findings[0].line in marked_lines(program), findings

"""Every None gets its cause, however the calls are split."""

import pytest

from support.shell import told

MODEL = """vs = [tf.Variable(1.4) for _ in range({count})]
def forward():
    a = tf.round(vs[5])
    b = tf.constant(vs[-3].numpy())
    return a + b + tf.add_n([v for v in vs if v is not vs[5] and v is not vs[-3]])
"""
ONE_TAPE = "with tf.GradientTape(persistent=True) as tape:\n    loss = forward()\n"
SPLITS = {
    "one call": ONE_TAPE + "tape.gradient(loss, vs)",
    "a call for each": ONE_TAPE + "[tape.gradient(loss, v) for v in vs]",
    "in pairs": ONE_TAPE + "[tape.gradient(loss, vs[i : i + 2]) for i in range(0, len(vs), 2)]",
    "a tape for each": (
        "for v in vs:\n    with tf.GradientTape() as tape:\n        loss = forward()\n"
        "    tape.gradient(loss, v)"
    ),
}


@pytest.mark.parametrize("count", [12, 230])
@pytest.mark.parametrize("split", SPLITS)
def test_both_nones_are_explained(shell, split, count):
    rec = shell.tape(MODEL.format(count=count) + SPLITS[split], "--static --view gradients")
    assert told(rec) == [("op-without-gradient", 4, "problem"), ("left-tensorflow", 5, "problem")]


@pytest.mark.parametrize("calls", ["tape.gradient(y, vs)", "[tape.gradient(y, v) for v in vs]"])
def test_one_cut_names_or_counts_all_its_sources(shell, calls):
    (finding,) = shell.tape(f"""
        vs = [tf.Variable(1.4) for _ in range(70)]
        with tf.GradientTape(persistent=True) as tape:
            y = tf.round(tf.add_n(vs))
        {calls}
    """).findings
    assert finding.message.endswith("goes for `vs[1]`, `vs[2]`, `vs[3]` and 66 more.")


@pytest.mark.parametrize(
    "calls", ["tape.gradient(y, [a, b])", "tape.gradient(y, b), tape.gradient(y, a)"]
)
def test_an_unused_source_beside_a_used_one_is_a_note(shell, calls):
    rec = shell.tape(f"""
        a, b = tf.Variable(1.0), tf.Variable(2.0)
        with tf.GradientTape(persistent=True) as tape:
            y = a * a
        {calls}
    """)
    assert told(rec) == [("not-used", 5, "note")]


def test_findings_past_the_limit_are_unseen(shell):
    terms = "\n".join(f"y += tf.round(tf.Variable({i}.5))" for i in range(103))
    rec = shell.tape(f"y = 0.0\n{terms}", "--static --view gradients")
    assert len(rec.findings) == 100
    assert [one.what for one in rec.unseen] == ["3 more findings are left out."]

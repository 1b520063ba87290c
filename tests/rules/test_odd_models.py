"""Every cell is read as training, so that must cope with cells that are anything but."""

import pytest

LOOP = """for i in range(3):
    with tf.GradientTape() as tape:
        loss = {}
    w.assign_sub(0.1 * tape.gradient(loss, w))"""
LOSSES = {
    "an empty batch": "tf.reduce_sum(tf.nn.softmax(tf.nn.relu(no @ w) @ w) * no) + w[0, 0]",
    "an empty entropy": "tf.reduce_sum(no * tf.math.log(tf.nn.softmax(no @ w))) + w[0, 0]",
    "empty logits": "tf.reduce_sum(tf.nn.softmax_cross_entropy_with_logits(no, no @ w)) + w[0, 0]",
    "an empty error": "tf.reduce_sum(tf.square(no @ w - no)) + w[0, 0]",
    "scalar logits": "tf.nn.sigmoid_cross_entropy_with_logits(1.0, w[0, 0])",
    "one row of logits": "tf.nn.sparse_softmax_cross_entropy_with_logits(1, w[0])",
    "a clipped scalar": "-tf.math.log(tf.clip_by_value(tf.sigmoid(w[0, 0]), 1e-7, 1.0))",
    "float16": "tf.reduce_sum(tf.cast(tf.nn.softmax(tf.cast(x @ w, tf.float16)), tf.float32) * x)",
    "an einsum of one input": "tf.square(tf.einsum('ii->', tf.tanh(tf.einsum('ij->ji', w))))",
    "a sum of one term": "tf.reduce_sum(tf.square(tf.add_n([tf.tanh(tf.add_n([x @ w]))]) - x))",
    "logits that are the source": "tf.nn.softmax_cross_entropy_with_logits(x, w)",
    "a vector target": "tf.square(x @ w - x)",
    "the variable itself": "w",
    "a power of arrays": "tf.reduce_sum((w * w + 1) ** x)",
}


@pytest.mark.parametrize("name", LOSSES)
def test_no_problem_and_no_fault(shell, name):
    shell.run("w, x = tf.Variable([[0.5, 0.5], [0.25, 0.75]]), tf.eye(2)\nno = x[:0]")
    rec = shell.tape(LOOP.format(LOSSES[name]), "--view flow")
    assert shell.result.success and rec.gradients["w"] is not None
    assert [finding for finding in rec.findings if finding.severity == "problem"] == []


@pytest.mark.parametrize("step", ["h + b", "tf.identity(h)", "tf.transpose(h)"])
def test_a_chain_longer_than_pythons_stack(shell, step):
    rec = shell.tape(f"""
        w, b = tf.Variable(tf.eye(2)), tf.Variable(1e-4)
        h = tf.nn.softmax(tf.eye(2) @ w)
        for i in range(1500):
            h = {step}
        loss = tf.reduce_sum(tf.tanh(h) @ w)
    """)
    assert rec.findings == []

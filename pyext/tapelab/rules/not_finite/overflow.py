"""A value or a gradient is too large for its dtype.

Use the stable form of what you compute, scale the inputs, or lower the learning rate.

Faulty:
    x = tf.Variable(100.0)
    y = tf.math.log(1 + tf.exp(x))  # <-

Sound:
    x = tf.Variable(100.0)
    y = tf.nn.softplus(x)
"""

from collections.abc import Iterator

from tapelab.rules import Finding, NotFiniteOp, Trait, at, rule


@rule("overflow")
def check(origin: NotFiniteOp) -> Iterator[Finding]:
    if origin.is_custom or not origin.is_too_large:
        return
    index, record, dtype = origin.context.index, origin.record, origin.bad.dtype.name
    site = index.culprit(record)
    op = f"{index.code(record)} on {at(site)}"
    message = f"the gradient grows too large for {dtype} at {op}."
    if origin.is_forward:
        message = f"{op} gives {origin.result}{origin.where}: the result is too large for {dtype}."
    fix = (
        "Keep the numbers smaller: scale the inputs, lower the learning rate, or clip the gradient."
    )
    if Trait.GROWS in record.op:
        fix = (
            "Use the stable form of what you compute (`tf.sigmoid`, `tf.nn.softplus`, "
            "`tf.nn.softmax`, `tf.reduce_logsumexp`), or subtract the largest value first."
        )
    yield Finding.at(site, message, fix, culprit=record.outputs[0].id)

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

from tapelab.rules import CallContext, Finding, NotFiniteOp, Trait, at, rule
from tapelab.rules.advice.spoilt_weights import with_a_restart
from tapelab.trace.numbers import largest, number

_GROWN = 10  # times. Sound training leaves weights near the size that they start with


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
    growth, fix = _growth(origin.context), "Scale down what goes into it."
    if growth:
        fix = "Make the updates smaller: lower the learning rate, or clip the gradient."
    elif Trait.GROWS in record.op:
        fix = (
            "Use the stable form of what you compute (`tf.sigmoid`, `tf.nn.softplus`, "
            "`tf.nn.softmax`, `tf.reduce_logsumexp`), or subtract the largest value first."
        )
    finding = Finding.at(site, message + growth, fix, culprit=record.outputs[0].id)
    yield with_a_restart(origin.context, finding)


def _growth(context: CallContext) -> str:
    """A sentence, if the updates have made the weights far larger than they started."""
    calls = context.same_line[0], context.call
    first, now = (max(largest(x.numbers) for x in call.sources) for call in calls)
    if not context.is_repeat or now < _GROWN * max(first, 1):
        return ""
    return (
        f" Since step 1 the largest weight has grown from {number(first, 2)} to {number(now, 2)}."
    )

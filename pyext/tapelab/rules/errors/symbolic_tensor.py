"""The source or the target is `layer.output`, or another tensor that has no numbers.

Such a tensor only describes a model. Make a model that returns it, and call that.

Faulty:
    model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1)])
    with tf.GradientTape() as tape:
        y = tf.reduce_sum(model(tf.ones([1, 2])))
    tape.gradient(y, model.layers[0].output)  # <-

Sound:
    model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1)])
    with tf.GradientTape() as tape:
        output = model(tf.ones([1, 2]))
        y = tf.reduce_sum(output)
    tape.gradient(y, output)
"""

from collections.abc import Iterator

from tapelab.rules import Finding, TraceIndex, at, rule
from tapelab.trace.facts import RefusedArgument


@rule("symbolic-tensor")
def check(index: TraceIndex) -> Iterator[Finding]:
    for refused in (one for one in index.trace.all(RefusedArgument) if one.is_symbolic):
        site = index.site(refused.call_stack)
        yield Finding.at(
            site,
            f"The {refused.role} on {at(site)} is a symbolic tensor, such as `layer.output`. "
            "It is a part of a model's plan, and no call ever gives it numbers.",
            "Make a model that returns it, `keras.Model(model.inputs, [layer.output, "
            "model.output])`, call that inside the tape, and use what it returns.",
        )

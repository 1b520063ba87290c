"""The list of sources is empty.

A Keras layer has no variables before its first call. Read `trainable_variables` after that call.

Faulty:
    layer = tf.keras.layers.Dense(1)
    weights = layer.trainable_variables
    with tf.GradientTape() as tape:
        y = tf.reduce_sum(layer(tf.ones([1, 2])))
    tape.gradient(y, weights)  # <-

Sound:
    layer = tf.keras.layers.Dense(1)
    with tf.GradientTape() as tape:
        y = tf.reduce_sum(layer(tf.ones([1, 2])))
    tape.gradient(y, layer.trainable_variables)
"""

from collections.abc import Iterator

from tapelab.rules import CallContext, Finding, at, rule


@rule("no-sources")
def check(context: CallContext) -> Iterator[Finding]:
    if context.call.by_code and not context.call.sources and context.call.error is None:
        yield Finding.at(
            context.site,
            f"The call on {at(context.site)} was given no sources, so it returns nothing.",
            "A Keras layer has no variables until its first call: read `trainable_variables` "
            "after it.",
        )

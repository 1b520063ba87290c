"""A Keras layer holds a plain `tf.Variable`, which Keras 3 does not list among its weights.

No gradient is ever asked for it. Make it with `self.add_weight`.

Faulty, on real TensorFlow:
    class Scaled(tf.keras.layers.Dense):
        def call(self, x):
            return super().call(x) * self.gain
    layer = Scaled(1)
    layer.gain = tf.Variable(2.0)  # <-
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(layer(tf.ones([1, 2])))
    tape.gradient(loss, layer.trainable_variables)

Sound:
    class Scaled(tf.keras.layers.Dense):
        def call(self, x):
            return super().call(x) * self.gain
    layer = Scaled(1)
    layer.gain = layer.add_weight(shape=(), initializer="ones")
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(layer(tf.ones([1, 2])))
    tape.gradient(loss, layer.trainable_variables)
"""

from collections.abc import Iterator

from tapelab.rules import CallContext, Finding, rule


@rule("untracked-variable")
def check(context: CallContext) -> Iterator[Finding]:
    trace, index, call = context.trace, context.index, context.call
    sources = {source.id for source in call.sources}
    if not call.by_code or call.error or not sources <= trace.variables.keys():
        return
    held = {key: layer for layer in index.layers_under(call.tape) for key in layer.untracked}
    used = context.flow.ancestors((t.id for t in call.targets if held), context.is_open)
    missed = sorted((held.keys() & used) - index.sources)
    # Whoever leaves out weights that Keras does list may be leaving this one out on purpose.
    listed = (used - held.keys()) & context.history.watched.keys() & trace.variables.keys()
    if missed and (context.is_keras_own or listed <= sources):
        key, others = missed[0], f" The same goes for {len(missed) - 1} more." * (len(missed) > 1)
        yield Finding.at(
            index.origin(trace.tensors[key]) or index.site(held[key].made_at),
            f"{context.target} depends on {index.called(key)}, but no gradient is ever asked for "
            "it. It is a plain `tf.Variable`, and Keras does not list those among the weights of "
            f"`{held[key]}`.{others}",
            "Make it with `self.add_weight(...)` or `keras.Variable(...)`.",
            culprit=key,
        )

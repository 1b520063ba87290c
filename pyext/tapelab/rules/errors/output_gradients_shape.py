"""`output_gradients` does not match the target.

Give one tensor for each target, in that target's shape. A Python list means several targets.

Faulty:
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = x * x
    tape.gradient(y, x, output_gradients=[1.0, 0.0])  # <-

Sound:
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = x * x
    tape.gradient(y, x, output_gradients=tf.constant([1.0, 0.0]))
"""

from collections.abc import Iterator

from tapelab.rules import CallContext, Finding, at, rule


@rule("output-gradients-shape")
def check(context: CallContext) -> Iterator[Finding]:
    call, site, seeds = context.call, context.site, context.call.options.weights
    if seeds is not None and len(seeds) != len(call.targets):
        yield Finding.at(
            site,
            f"`output_gradients` on {at(site)} has {len(seeds)} entries for "
            f"{len(call.targets)} target(s): a Python list means one entry per target.",
            "Give one tensor per target, as in `output_gradients=tf.constant([...])`.",
            sources=call.sources,
        )
        return
    for target, seed in zip(call.targets, seeds or (), strict=False):
        shape, name = () if seed is None else seed.shape, context.index.called(target.id)
        if shape != target.shape and (shape or call.error):
            yield Finding.at(
                site,
                f"`output_gradients` on {at(site)} has shape {shape}, but it weights the "
                f"target, and {name} has shape {target.shape}.",
                f"Give it the shape of {name}, as `tf.ones_like({name.strip('`')})` has.",
                culprit=target.id,
                sources=call.sources,
            )

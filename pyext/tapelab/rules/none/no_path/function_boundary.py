"""The source and the target both come out of one `tf.function`.

To a tape outside it, the whole function is one operation. Open the tape inside the function.

Faulty:
    x = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        h, y = tf.function(lambda: (h := x * x, 2 * h))()  # <-
    tape.gradient(y, h)

Sound:
    x = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        h = tf.function(lambda: x * x)()
        y = 2 * h
    tape.gradient(y, h)
"""

from collections.abc import Iterator

from tapelab.rules import Disconnected, Finding, Trait, at, rule


@rule("function-boundary")
def check(unused: Disconnected) -> Iterator[Finding]:
    maker, name = unused.maker, unused.name
    if maker is None or Trait.COPIES not in maker.op or len(maker.outputs) < 2:
        return
    inside = maker.inputs[[y.id for y in maker.outputs].index(unused.source.id)]
    if inside.id in unused.used:
        site = unused.context.index.site(maker.call_stack)
        yield Finding.at(
            site,
            f"{name} is an output of the `tf.function` that {at(site)} calls. To a tape outside it "
            f"that call is one operation, so the way from {name} to its other outputs is hidden.",
            "Open the tape inside the function, or take off the `tf.function`.",
            culprit=unused.source.id,
        )

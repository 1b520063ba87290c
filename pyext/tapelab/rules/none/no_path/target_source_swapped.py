"""The call has the source first and the target second.

`tape.gradient(target, source)` takes the result first, and what it was computed from second.

Faulty:
    x = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = x * x
    tape.gradient(x, y)  # <-

Sound:
    x = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = x * x
    tape.gradient(y, x)
"""

from collections.abc import Iterator

from tapelab.rules import Disconnected, Finding, is_op, rule
from tapelab.source import syntax
from tapelab.source.edits import rewrite


@rule("target-source-swapped")
def check(unused: Disconnected) -> Iterator[Finding]:
    context, call = unused.context, unused.context.call
    lineage = context.flow.ancestors([unused.source.id], is_op)
    if unused.maker and any(target.id in lineage for target in call.targets):
        node = context.site.node if context.site else None
        a, b = syntax.argument(node, 0, "target"), syntax.argument(node, 1, "sources", "source")
        edit = rewrite(context.site, {a: b, b: a}) if a and b and len(call.sources) == 1 else None
        yield Finding.at(
            context.site,
            f"{unused.name} was computed from {context.target}, not the other way round. "
            f"`{call.method}` takes the target first and the source second.",
            "Write {expression}." if edit else "Let them change places.",
            edit,
        )

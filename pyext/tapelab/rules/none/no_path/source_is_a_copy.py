"""The source is a joined or reshaped copy of what the target used.

Ask for the gradients of the originals, and join or reshape the answers.

Faulty:
    a, b = tf.Variable([1.0]), tf.Variable([2.0])
    with tf.GradientTape() as tape:
        both = tf.concat([a, b], 0)  # <-
        y = a * b
    tape.gradient(y, both)

Sound:
    a, b = tf.Variable([1.0]), tf.Variable([2.0])
    with tf.GradientTape() as tape:
        y = a * b
    both = tf.concat(tape.gradient(y, [a, b]), 0)
"""

from collections.abc import Iterator

from tapelab.rules import Disconnected, Edge, Finding, Trait, at, is_op, rule


@rule("source-is-a-copy")
def check(unused: Disconnected) -> Iterator[Finding]:
    context, maker = unused.context, unused.maker
    if maker is None or Trait.REARRANGES not in maker.op:
        return
    parts = sorted(context.flow.ancestors([unused.source.id], _only_rearranges))
    originals = [key for key in parts if not any(map(_only_rearranges, context.flow.into[key]))]
    if used := [key for key in originals if key in unused.used]:
        site = context.index.site(maker.call_stack)
        listed = " and ".join(dict.fromkeys(map(context.index.called, used[:3])))
        yield Finding.at(
            site,
            f"{at(site)} makes {unused.name} as a copy of {listed}, and {context.target} was not "
            "computed from the copy.",
            f"Ask for the gradients of {listed}, and join or reshape the answers.",
            culprit=unused.source.id,
        )


def _only_rearranges(edge: Edge) -> bool:
    return bool(
        is_op(edge) and edge.record and (edge.is_read or Trait.REARRANGES in edge.record.op)
    )

"""`batch_jacobian` was used where one example's output depends on another example.

It then adds their derivatives together. `tape.jacobian` keeps them apart.

Faulty:
    x = tf.Variable([[1.0, 2.0], [3.0, 5.0]])
    with tf.GradientTape() as tape:
        y = x * tf.reduce_mean(x, axis=0)
    tape.batch_jacobian(y, x)  # <-

Sound:
    x = tf.Variable([[1.0, 2.0], [3.0, 5.0]])
    with tf.GradientTape() as tape:
        y = x * tf.reduce_mean(x, axis=1, keepdims=True)
    tape.batch_jacobian(y, x)
"""

from collections.abc import Iterator

from tapelab.experiments.coupling import coupled_example
from tapelab.rules import CallContext, Finding, at, rule
from tapelab.trace.facts import has_users_rule


@rule("coupled-examples")
def check(context: CallContext) -> Iterator[Finding]:
    call = context.call
    if call.method != "batch_jacobian" or not context.was_seen_whole:
        return
    can_replay = call.targets[0].size and not has_users_rule(context.history.records)
    if can_replay and (example := coupled_example(context)) is not None:
        yield Finding.at(
            context.site,
            f"Example {example} of {context.target} depends on other examples of "
            f"{context.index.called(call.sources[0].id)}, so `batch_jacobian` on "
            f"{at(context.site)} adds their derivatives into each example's block.",
            f"Use `{context.tape}.jacobian`, which keeps them apart, or take out what mixes the "
            "batch.",
            sources=call.sources,
        )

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

import numpy as np

from tapelab.rules import CallContext, Finding, Value, at, rule
from tapelab.trace.facts import has_users_rule
from tapelab.trace.numbers import largest
from tapelab.trace.values import NEW


@rule("coupled-examples")
def check(context: CallContext) -> Iterator[Finding]:
    call = context.call
    if call.method != "batch_jacobian" or not context.was_seen_whole:
        return
    (target,), records = call.targets, context.history.records
    for example in (0, target.shape[0] - 1) if target.size and not has_users_rule(records) else ():
        seed = np.zeros(target.shape, target.dtype)
        seed[example] = np.random.default_rng(0).uniform(0.5, 1.5, target.shape[1:])
        (sent,) = context.replayer.backward(
            records, context.history.followed, call.targets, [Value(NEW, seed)], call.sources
        )
        if sent is not None and largest(np.delete(sent.numbers, example, axis=0)) > 0:
            yield Finding.at(
                context.site,
                f"Example {example} of {context.target} depends on other examples of "
                f"{context.index.called(call.sources[0].id)}, so `batch_jacobian` on "
                f"{at(context.site)} adds their derivatives into each example's block.",
                f"Use `{context.tape}.jacobian`, which keeps them apart, or take out what mixes "
                "the batch.",
                sources=call.sources,
            )
            return

"""Whether one example's part of a target depends on other examples of the sources."""

import numpy as np

from tapelab.analysis.call_context import CallContext
from tapelab.trace.numbers import largest
from tapelab.trace.values import NEW, Value


def coupled_example(context: CallContext) -> int | None:
    """The first or the last example, if a gradient from it alone reaches another one's row."""
    (target,), history = context.call.targets, context.history
    for example in dict.fromkeys((0, target.shape[0] - 1)):
        seed = np.zeros(target.shape, target.dtype)
        seed[example] = np.random.default_rng(0).uniform(0.5, 1.5, target.shape[1:])
        sent = context.replayer.backward(
            history.records, history.followed, [target], [Value(NEW, seed)], context.call.sources
        )
        if any(largest(np.delete(g.array, example, axis=0)) > 0 for g in sent if g is not None):
            return example
    return None

"""The gradient of each element of a small target, to show beside that of their sum."""

import numpy as np

from tapelab.analysis.call_context import CallContext
from tapelab.common.arrays import Array
from tapelab.trace.facts import Values, has_users_rule
from tapelab.trace.replayer import ReplayError
from tapelab.trace.values import NEW, CannotReplay, Value

_MOST_ELEMENTS = 16
_MOST_WORK = 20_000


def per_element(context: CallContext, sources: Values) -> list[Array | None]:
    """For each source, a row per element of the target; None where that is not offered."""
    call, records, target = context.call, context.history.records, context.call.targets[0]
    is_plain = call.method == "gradient" and call.options.weights is None
    is_small = (
        1 < target.size <= _MOST_ELEMENTS and target.size * context.history.length <= _MOST_WORK
    )
    nothing: list[Array | None] = [None] * len(sources)
    # A user's rule is not called for an extra that nobody asked for.
    if not (is_plain and is_small and len(call.targets) == 1) or has_users_rule(records):
        return nothing
    seeds = np.eye(target.size, dtype=target.dtype).reshape(-1, *target.shape)
    try:
        rows = [
            context.replayer.backward(
                records, context.history.followed, [target], [Value(NEW, seed)], sources
            )
            for seed in seeds
        ]
        return [
            None if column[0] is None else np.stack([g.array for g in column if g is not None])
            for column in zip(*rows, strict=True)
        ]
    except (CannotReplay, ReplayError):
        return nothing

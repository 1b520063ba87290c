"""Tensors of tapelab's `tf` and of real TensorFlow, used together."""

from collections.abc import Iterator

from tapelab.analysis.trace_index import TraceIndex
from tapelab.rules.cause import Cause, at


def mixed_engines(index: TraceIndex) -> Iterator[Cause]:
    for call_stack in index.trace.crossings[:1]:
        site = index.site(call_stack)
        yield Cause(
            "mixed-engines",
            site,
            f"{at(site)} mixes a tensor of tapelab's `tf` with real TensorFlow. Each takes the "
            "other's tensors for plain numbers, so no gradient passes between them.",
            "Use one of `from tapelab import tf` and `import tensorflow as tf`, and run the cells "
            "that make the tensors again.",
        )

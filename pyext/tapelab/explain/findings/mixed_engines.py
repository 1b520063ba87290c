"""Tensors of tapelab's `tf` and of real TensorFlow, used together."""

from collections.abc import Iterator

from tapelab.explain.findings.cause import Cause, at
from tapelab.explain.study import Study


def mixed_engines(study: Study) -> Iterator[Cause]:
    for place in study.trace.crossings[:1]:
        site = study.site(place)
        yield Cause(
            "mixed-engines",
            site,
            f"{at(site)} mixes a tensor of tapelab's `tf` with real TensorFlow. Each takes the "
            "other's tensors for plain numbers, so no gradient passes between them.",
            "Use one of `from tapelab import tf` and `import tensorflow as tf`, and run the cells "
            "that make the tensors again.",
        )

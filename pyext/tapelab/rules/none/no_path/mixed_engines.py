"""Tensors of tapelab's `tf` and of real TensorFlow are used together.

Each engine takes the other's tensors for plain numbers. Use one of them throughout.

Faulty, with TensorFlow installed:
    import tapelab, tensorflow
    w = tapelab.tf.Variable(3.0)
    y = tensorflow.Variable(2.0) * (w * w)  # <-

Sound:
    w = tf.Variable(3.0)
    y = tf.Variable(2.0) * (w * w)
"""

from collections.abc import Iterator

from tapelab.rules import Finding, TraceIndex, at, rule


@rule("mixed-engines")
def check(index: TraceIndex) -> Iterator[Finding]:
    for site in map(index.site, index.trace.crossings[:1]):
        yield Finding.at(
            site,
            f"{at(site)} mixes a tensor of tapelab's `tf` with real TensorFlow. Each takes the "
            "other's tensors for plain numbers, so no gradient passes between them.",
            "Use one of `from tapelab import tf` and `import tensorflow as tf`, and run the cells "
            "that make the tensors again.",
        )

"""The data or a weight held NaN or inf before any operation used it.

Clean the data. If it is a weight, an earlier update was too large.

Faulty:
    x = tf.constant([1.0, np.nan])  # <-
    y = tf.reduce_sum(tf.Variable(2.0) * x)

Sound:
    x = tf.constant(np.nan_to_num([1.0, np.nan]), tf.float32)
    y = tf.reduce_sum(tf.Variable(2.0) * x)
"""

from collections.abc import Iterator

from tapelab.rules import Finding, NotFiniteInput, rule


@rule("not-finite-input")
def check(origin: NotFiniteInput) -> Iterator[Finding]:
    index, value = origin.context.index, origin.value
    yield Finding.at(
        index.origin(value) or origin.context.site,
        f"{index.called(value.id)} holds NaN or inf already, before any operation uses it.",
        "Clean the data. If it is a weight, an earlier update was too large: lower the "
        "learning rate.",
        culprit=value.id,
    )

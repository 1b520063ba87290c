"""`--check` measured another gradient, and no custom gradient or cut explains that.

This is a note, and rounding is the likely cause. Try the same code in `tf.float64`.

Faulty:
    %%tape --check
    w = tf.Variable(1.0)
    y = w * 1e7 + w * 1.4 - w * 1e7  # <-

Sound:
    %%tape --check
    w = tf.Variable(1.0, dtype=tf.float64)
    y = w * 1e7 + w * 1.4 - w * 1e7
"""

from collections.abc import Iterator

from tapelab.rules import Finding, Mismatch, rule


@rule("check-mismatch")
def check(mismatch: Mismatch) -> Iterator[Finding]:
    if mismatch.wrong_rule is None:
        yield Finding.at(
            mismatch.context.site,
            f"the tape {mismatch.text}, and no custom gradient or cut explains that.",
            "Rounding can do this. Try the same code in `tf.float64`.",
        )

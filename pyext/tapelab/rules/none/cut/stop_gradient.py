"""The path passes through `tf.stop_gradient`.

That makes a value a constant. If another path gives the source a gradient, this is a note.

Faulty:
    w = tf.Variable(3.0)
    y = 2 * tf.stop_gradient(w * w)  # <-

Sound:
    w = tf.Variable(3.0)
    y = w * tf.stop_gradient(2.0)
"""

from collections.abc import Iterator

from tapelab.rules import Cut, Finding, at, rule


@rule("stop-gradient")
def check(cut: Cut) -> Iterator[Finding]:
    if cut.reason == "stop_gradient":
        yield Finding.at(
            cut.site,
            f"{at(cut.site)} passes {cut.parent} through `tf.stop_gradient`, which makes it a "
            "constant.",
            f"If the gradient should flow there, use {cut.parent} without `tf.stop_gradient`.",
            is_note=cut.is_partial,
        )

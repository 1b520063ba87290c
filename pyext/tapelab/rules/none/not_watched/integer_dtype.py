"""The source holds integers.

Only floats have gradients, so write `3.0` and not `3`. If tapelab chose the sources and others
have gradients, the integer is more likely a counter, and this is a note.

Faulty:
    x = tf.Variable(3)  # <-
    y = x * x

Sound:
    x = tf.Variable(3.0)
    y = x * x
"""

from collections.abc import Iterator

from tapelab.rules import Finding, Unwatched, at, rule


@rule("integer-dtype")
def check(unwatched: Unwatched) -> Iterator[Finding]:
    context, source, site = unwatched.context, unwatched.source, unwatched.made
    if not source.is_float:
        made = f", as {at(site)} made it" if site else ""
        yield Finding.at(
            site,
            f"{unwatched.name} is {source.dtype.name}{made}, and only floats have gradients.",
            "Write its numbers with a decimal point (3.0, not 3), or pass `dtype=tf.float32`.",
            is_note=not context.call.by_code and bool(context.answered),
            culprit=source.id,
        )

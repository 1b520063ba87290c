"""A tape was entered inside its own `with` block.

To nest tapes, make a second one.

Faulty:
    with tf.GradientTape() as tape:
        with tape:  # <-
            y = tf.Variable(3.0) ** 2

Sound:
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            y = tf.Variable(3.0) ** 2
"""

from collections.abc import Iterator

from tapelab.rules import Finding, TraceIndex, at, rule
from tapelab.trace.facts import TapeEvent


@rule("tape-re-entered")
def check(index: TraceIndex) -> Iterator[Finding]:
    for event in index.trace.all(TapeEvent):
        if event.change == "enter twice" and event.time > index.trace.start:
            site, name = index.site(event.call_stack), index.names.tape(event.tape)
            yield Finding.at(
                site,
                f"`{name}` is recording already when {at(site)} enters it again.",
                "Remove the inner `with`. To nest tapes, make a second `tf.GradientTape()`.",
            )

"""A part of the work ran under `tape.stop_recording()`.

Move it out of that block. If another path gives the source a gradient, this is a note.

Faulty:
    w = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        with tape.stop_recording():  # <-
            y = w * w
    tape.gradient(y, w)

Sound:
    w = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = w * w
        with tape.stop_recording():
            shown = y / 2
    tape.gradient(y, w)
"""

from collections.abc import Iterator

from tapelab.rules import Cut, Finding, at, rule


@rule("stop-recording")
def check(cut: Cut) -> Iterator[Finding]:
    pause = cut.context.history.event_before(cut.edge.fact.time)
    if cut.reason == "paused" and pause is not None:
        yield Finding.at(
            cut.context.index.site(pause.call_stack) or cut.site,
            f"{at(cut.site)} computes {cut.child} under `stop_recording`, so the tape never "
            "saw it.",
            f"Move {cut.site or 'it'} out of the `stop_recording` block.",
            is_note=cut.is_partial,
        )

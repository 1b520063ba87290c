"""`tape.reset()` threw away an operation or a watch that the gradient needs.

Do that work again after the reset. If another path gives the source a gradient, this is a note,
unless the tape was reset again and again without ever being asked.

Faulty:
    w = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = w * w
        tape.reset()  # <-
    tape.gradient(y, w)

Sound:
    w = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        tape.reset()
        y = w * w
    tape.gradient(y, w)
"""

from collections.abc import Iterator

from tapelab.rules import Cut, Finding, Unwatched, at, rule


@rule("tape-reset")
def check_the_path(cut: Cut) -> Iterator[Finding]:
    history = cut.context.history
    if cut.reason == "reset" and history.reset is not None:
        site = cut.context.index.site(history.reset.call_stack)
        is_once = sum(event.change == "reset" for event in history.events) == 1
        yield Finding.at(
            site,
            f"`reset()` on {at(site)} made the tape forget how {at(cut.site)} computed "
            f"{cut.child}.",
            f"Remove the `reset()`, or compute {cut.child} again after it.",
            is_note=cut.is_partial and is_once,
        )


@rule("tape-reset")
def check_the_watch(unwatched: Unwatched) -> Iterator[Finding]:
    history, key = unwatched.context.history, unwatched.source.id
    was_watched = any(not watch.automatic for watch in history.watches[key][-1:])
    if was_watched and history.reset and key not in history.watched:
        site = unwatched.context.index.site(history.reset.call_stack)
        yield Finding.at(
            site,
            f"`reset()` on {at(site)} made the tape forget that it was watching {unwatched.name}.",
            f"Call {unwatched.watch_call} again after the `reset()`.",
            culprit=key,
        )

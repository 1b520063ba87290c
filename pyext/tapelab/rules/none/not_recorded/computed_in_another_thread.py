"""A part of the work ran in another thread.

A tape records only the thread that opened it. Open it in the thread that does the work.

Faulty:
    from concurrent.futures import ThreadPoolExecutor
    w = tf.Variable(3.0)
    with tf.GradientTape() as tape, ThreadPoolExecutor() as pool:
        y = 2 * pool.submit(lambda: w * w).result()  # <-
    tape.gradient(y, w)

Sound:
    from concurrent.futures import ThreadPoolExecutor
    w = tf.Variable(3.0)
    with tf.GradientTape() as tape, ThreadPoolExecutor() as pool:
        y = w * pool.submit(lambda: 2.0).result()
    tape.gradient(y, w)
"""

from collections.abc import Iterator

from tapelab.rules import Cut, Finding, at, rule


@rule("computed-in-another-thread")
def check(cut: Cut) -> Iterator[Finding]:
    if cut.reason == "another thread":
        yield Finding.at(
            cut.site,
            f"{at(cut.site)} computes {cut.child} in another thread, and a tape records only "
            "its own.",
            "Open the tape in the thread that does the work.",
        )

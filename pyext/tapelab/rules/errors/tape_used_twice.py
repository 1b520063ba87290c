"""A tape that is not persistent was asked a second time.

Its first answer uses it up. Ask for all sources in one call, or pass `persistent=True`.

Faulty:
    a, b = tf.Variable(2.0), tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = a * b
    tape.gradient(y, a)
    tape.gradient(y, b)  # <-

Sound:
    a, b = tf.Variable(2.0), tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = a * b
    tape.gradient(y, [a, b])
"""

from collections.abc import Iterator

from tapelab.rules import CallContext, Finding, at, rule
from tapelab.trace.facts import GradientCall


@rule("tape-used-twice")
def check(context: CallContext) -> Iterator[Finding]:
    call, site = context.call, context.site
    if call.error is None or not call.found_it_used_up:
        return
    asked = [c for c in context.trace.all(GradientCall) if c.tape is call.tape and c.by_code]
    first = next((context.index.site(c.call_stack) for c in asked if c.error is None), None)
    when = f"on {at(first)}" if first else "in an earlier cell"
    second = (
        "The next call there" if first and str(first) == str(site) else f"The call on {at(site)}"
    )
    option = "%%tape --persistent" if call.tape.of_the_cell else "tf.GradientTape(persistent=True)"
    yield Finding.at(
        site,
        f"`{context.tape}` is not persistent, so its first answer, {when}, used it up. "
        f"{second} finds it empty.",
        f"Ask for all sources in one call, as a list, or use `{option}`.",
        sources=call.sources,
    )

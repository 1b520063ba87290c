"""A result was stored in a variable with `assign`.

That keeps the numbers and forgets how they were computed, so use `=`. A running average is kept in
this way on purpose, so it is a note if the variable is not trainable and another path is whole.

Faulty:
    w, total = tf.Variable(3.0), tf.Variable(0.0)
    with tf.GradientTape() as tape:
        total.assign(w * w)  # <-
        y = 2 * total
    tape.gradient(y, w)

Sound:
    w, total = tf.Variable(3.0), tf.Variable(0.0)
    with tf.GradientTape() as tape:
        y = 2 * w * w
        total.assign(y)
    tape.gradient(y, w)
"""

from collections.abc import Iterator

from tapelab.rules import Cut, Finding, at, rule


@rule("through-assign")
def check(cut: Cut) -> Iterator[Finding]:
    index = cut.context.index
    if cut.reason == "assign" and (assignment := index.assignment(cut.edge)):
        variable = index.called(assignment.variable)
        yield Finding.at(
            cut.site,
            f"{at(cut.site)} assigns to the variable {variable}. An assignment stores the "
            "numbers and forgets how they were computed.",
            f"Keep the result in a plain name, with `=`, and use that instead of {variable}.",
            is_note=cut.is_partial and not index.trace.variables[assignment.variable].trainable,
        )

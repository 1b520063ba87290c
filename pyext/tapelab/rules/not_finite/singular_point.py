"""A square root, a logarithm or a division was used at zero, or outside its domain.

Keep its input away from there with a small constant, or work from logits.

Faulty:
    x = tf.Variable([0.0, 4.0])
    y = tf.sqrt(x)  # <-

Sound:
    x = tf.Variable([0.0, 4.0])
    y = tf.sqrt(x + 1e-6)
"""

from collections.abc import Iterator

from tapelab.rules import Finding, NotFiniteOp, OpRecord, TraceIndex, Trait, at, rule
from tapelab.rules.advice.operands import guarded, risky_input
from tapelab.source.edits import Rewrite
from tapelab.trace.values import summarise


@rule("singular-point")
def check(origin: NotFiniteOp) -> Iterator[Finding]:
    if origin.is_custom or origin.is_too_large:
        return
    index, record = origin.context.index, origin.record
    site, what = index.culprit(record), f"has no finite slope{origin.where}"
    if origin.is_forward:
        what = f"gives {origin.result}{origin.where}, and that spreads to the gradient"
    message = f"{index.code(record)} on {at(site)} {what}."
    yield Finding.at(site, message, *_fix(index, record), culprit=record.outputs[0].id)


def _fix(index: TraceIndex, record: OpRecord) -> tuple[str, Rewrite | None]:
    position = risky_input(record)
    low = summarise(record.inputs[position or 0].numbers).low
    if Trait.NEEDS_POSITIVE in record.op and low < 0:
        fix = "It is not defined below 0. Keep the input positive."
        return fix, guarded(index, record, 0, "tf.maximum(x, 1e-6)")
    # Next to a negative number, adding would only move the trouble.
    edit = (
        guarded(index, record, position, "x + 1e-6") if position is not None and low == 0 else None
    )
    how = ": write {statement}" if edit else ", as by adding a small constant"
    return f"Keep the input away from that point{how}. {record.op.if_singular}".strip(), edit

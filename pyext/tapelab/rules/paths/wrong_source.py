"""A source that resembles what the target was computed from, and is another tensor."""

from collections.abc import Container, Iterator

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.flow import Edge, is_op
from tapelab.analysis.trace_index import TraceIndex
from tapelab.common.traits import Trait
from tapelab.rules.cause import Cause, at
from tapelab.trace.facts import OpRecord, RefusedArgument
from tapelab.trace.values import Value


def across_a_function(context: CallContext, source: Value, used: Container[int]) -> Cause | None:
    """`used` holds all that leads to the target."""
    record = context.trace.made_by.get(source.id)
    if record is None or Trait.COPIES not in record.op or len(record.outputs) < 2:
        return None
    inside = record.inputs[[y.id for y in record.outputs].index(source.id)]
    if inside.id not in used:
        return None
    site, name = context.index.site(record.call_stack), context.index.called(source.id)
    return Cause(
        "function-boundary",
        site,
        f"{name} is an output of the `tf.function` that {at(site)} calls. To a tape outside it "
        f"that call is one operation, so the way from {name} to its other outputs is hidden.",
        "Open the tape inside the function, or take off the `tf.function`.",
        culprit=source.id,
    )


def a_copy(context: CallContext, source: Value, used: Container[int]) -> Cause | None:
    record = context.trace.made_by.get(source.id)
    if record is None or Trait.REARRANGES not in record.op:
        return None
    originals = [key for key in _rearranged_into(context, source) if key in used]
    if not originals:
        return None
    site, name = context.index.site(record.call_stack), context.index.called(source.id)
    listed = " and ".join(dict.fromkeys(map(context.index.called, originals[:3])))
    return Cause(
        "source-is-a-copy",
        site,
        f"{at(site)} makes {name} as a copy of {listed}, and {context.target} was not computed from "
        "the copy.",
        f"Ask for the gradients of {listed}, and join or reshape the answers.",
        culprit=source.id,
    )


def from_another_call(context: CallContext, source: Value, used: Container[int]) -> Cause | None:
    """The same layer ran twice on the same numbers, and the target comes of the other run."""
    record = context.trace.made_by.get(source.id)
    labels = _labels(context, record) if record else []
    if record is None or not labels:
        return None
    for other in context.history.records:
        twin = other.outputs[0]
        is_alike = other.op.name == record.op.name and _labels(context, other)[-1:] == labels[-1:]
        if is_alike and twin.id in used and twin.has_numbers_of(source):
            site, name = context.index.site(record.call_stack), context.index.called(source.id)
            return Cause(
                "source-from-another-call",
                site,
                f"{name} comes from a call of `{labels[-1]}` on {at(site)}, but {context.target} "
                f"from another, on {at(context.index.site(other.call_stack))}. The numbers are equal, "
                "and the tensors are two.",
                "Get both from one call: `keras.Model(model.inputs, [layer.output, model.output])` "
                "returns the layer's output beside the model's.",
                culprit=source.id,
            )
    return None


def symbolic_argument(index: TraceIndex) -> Iterator[Cause]:
    for refused in index.trace.all(RefusedArgument):
        if refused.is_symbolic:
            site = index.site(refused.call_stack)
            yield Cause(
                "symbolic-tensor",
                site,
                f"The {refused.role} on {at(site)} is a symbolic tensor, such as `layer.output`. "
                "It is a part of a model's plan, and no call ever gives it numbers.",
                "Make a model that returns it, `keras.Model(model.inputs, [layer.output, "
                "model.output])`, call that inside the tape, and use what it returns.",
            )


def _rearranged_into(context: CallContext, source: Value) -> list[int]:
    def is_rearranging(edge: Edge) -> bool:
        record = edge.record
        return (
            is_op(edge) and record is not None and (record.is_read or Trait.REARRANGES in record.op)
        )

    keys = context.flow.ancestors([source.id], is_rearranging)
    return sorted(key for key in keys if not any(map(is_rearranging, context.flow.into[key])))


def _labels(context: CallContext, record: OpRecord) -> list[str]:
    return [part for part in context.names.stack(record).path if isinstance(part, str)]

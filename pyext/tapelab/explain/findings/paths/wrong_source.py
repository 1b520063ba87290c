"""A source that resembles what the target was computed from, and is another tensor."""

from collections.abc import Container, Iterator

from tapelab.explain.case import Case
from tapelab.explain.dataflow.flow import Edge, is_op
from tapelab.explain.findings.cause import Cause, at
from tapelab.explain.study import Study
from tapelab.trace.facts import RefusedArgument, Step
from tapelab.trace.values import Value
from tapelab.vocabulary import Trait


def across_a_function(case: Case, source: Value, used: Container[int]) -> Cause | None:
    """`used` holds all that leads to the target."""
    step = case.trace.made_by.get(source.id)
    if step is None or Trait.COPIES not in step.op or len(step.outputs) < 2:
        return None
    inside = step.inputs[[y.id for y in step.outputs].index(source.id)]
    if inside.id not in used:
        return None
    site, name = case.study.site(step.place), case.study.called(source.id)
    return Cause(
        "function-boundary",
        site,
        f"{name} is an output of the `tf.function` that {at(site)} calls. To a tape outside it "
        f"that call is one operation, so the way from {name} to its other outputs is hidden.",
        "Open the tape inside the function, or take off the `tf.function`.",
        culprit=source.id,
    )


def a_copy(case: Case, source: Value, used: Container[int]) -> Cause | None:
    step = case.trace.made_by.get(source.id)
    if step is None or Trait.REARRANGES not in step.op:
        return None
    originals = [key for key in _rearranged_into(case, source) if key in used]
    if not originals:
        return None
    site, name = case.study.site(step.place), case.study.called(source.id)
    listed = " and ".join(dict.fromkeys(map(case.study.called, originals[:3])))
    return Cause(
        "source-is-a-copy",
        site,
        f"{at(site)} makes {name} as a copy of {listed}, and {case.target} was not computed from "
        "the copy.",
        f"Ask for the gradients of {listed}, and join or reshape the answers.",
        culprit=source.id,
    )


def from_another_call(case: Case, source: Value, used: Container[int]) -> Cause | None:
    """The same layer ran twice on the same numbers, and the target comes of the other run."""
    step = case.trace.made_by.get(source.id)
    labels = _labels(case, step) if step else []
    if step is None or not labels:
        return None
    for other in case.history.steps:
        twin = other.outputs[0]
        is_alike = other.op.name == step.op.name and _labels(case, other)[-1:] == labels[-1:]
        if is_alike and twin.id in used and twin.has_numbers_of(source):
            site, name = case.study.site(step.place), case.study.called(source.id)
            return Cause(
                "source-from-another-call",
                site,
                f"{name} comes from a call of `{labels[-1]}` on {at(site)}, but {case.target} "
                f"from another, on {at(case.study.site(other.place))}. The numbers are equal, "
                "and the tensors are two.",
                "Get both from one call: `keras.Model(model.inputs, [layer.output, model.output])` "
                "returns the layer's output beside the model's.",
                culprit=source.id,
            )
    return None


def symbolic_argument(study: Study) -> Iterator[Cause]:
    for refused in study.trace.all(RefusedArgument):
        if refused.is_symbolic:
            site = study.site(refused.place)
            yield Cause(
                "symbolic-tensor",
                site,
                f"The {refused.role} on {at(site)} is a symbolic tensor, such as `layer.output`. "
                "It is a part of a model's plan, and no call ever gives it numbers.",
                "Make a model that returns it, `keras.Model(model.inputs, [layer.output, "
                "model.output])`, call that inside the tape, and use what it returns.",
            )


def _rearranged_into(case: Case, source: Value) -> list[int]:
    def is_rearranging(edge: Edge) -> bool:
        step = edge.step
        return is_op(edge) and step is not None and (step.is_read or Trait.REARRANGES in step.op)

    keys = case.flow.ancestors([source.id], is_rearranging)
    return sorted(key for key in keys if not any(map(is_rearranging, case.flow.into[key])))


def _labels(case: Case, step: Step) -> list[str]:
    return [part for part in case.names.stack(step).path if isinstance(part, str)]

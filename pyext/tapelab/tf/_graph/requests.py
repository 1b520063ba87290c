"""What a graph remembers of each call of tf.gradients."""

from collections.abc import Sequence
from dataclasses import dataclass

from tapelab.common.frames import CallStack
from tapelab.engine.autodiff.call import BackwardStep
from tapelab.engine.op import Gradients
from tapelab.engine.tensor import Operand


@dataclass
class Request:
    """One call of tf.gradients, kept so that a run can show it to observers."""

    targets: Sequence[Operand]
    sources: Sequence[Operand]
    seeds: Gradients
    stops: Sequence[Operand]
    results: Gradients
    steps: list[BackwardStep]
    serials: range  # of the nodes that it added
    call_stack: CallStack

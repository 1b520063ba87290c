"""A symptom, and the evidence that a finding leaves for the graph and the tables."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.flow import Edge
from tapelab.source.program import Site
from tapelab.trace.values import Value


@dataclass(eq=False)
class Symptom:
    """In one gradient call, the gradient of these sources is not what it should be."""

    context: CallContext
    sources: list[Value]
    words: str  # such as "is None"
    _: KW_ONLY
    may_be_meant: bool = False  # then any finding about it is only a note
    path: Sequence[Edge] = ()  # worth drawing, though it is on no tape
    measurement: str = ""  # what finite differences said, if they showed it

    @property
    def source(self) -> Value:
        return self.sources[0]

    @property
    def name(self) -> str:
        """The source's, ready to stand in a sentence."""
        return self.context.index.called(self.source.id)


@dataclass(frozen=True)
class Evidence:
    """The parts of a trace that a finding is about."""

    site: Site | None = None
    explanation: str = ""  # the rule's own sentences
    culprit: int | None = None  # the id of the value to mark in the graph
    sources: Sequence[Value] = ()  # those whose gradients it spoils
    context: CallContext | None = None
    symptom: Symptom | None = None
    step: int | None = None  # if it is about how the training went: where that begins, from 0
    # If its fix was tried on a copy: the share of the error that was left, and the change in words.
    tried: tuple[float, str] | None = None

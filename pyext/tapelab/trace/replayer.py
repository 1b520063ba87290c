"""What each engine must do with a recording's ops, for the questions that come later."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple, Protocol

from tapelab.common.arrays import Array
from tapelab.trace.computation import Computation
from tapelab.trace.facts import Failure, GradientCall, OpRecord, Values
from tapelab.trace.values import Gradients, Value


class ReplayError(Exception):
    """The engine, or a user's gradient function, refused. The user would get this error too."""

    def __init__(self, failure: Failure, rule_of: int | None = None) -> None:
        super().__init__(failure.message)
        self.failure = failure
        self.rule_of = rule_of  # the output of the op whose gradient function it was


class Replica(Protocol):
    """A real tape of the engine's, fed recorded ops instead of running them."""

    @property
    def nbytes(self) -> int:
        """The size of the arrays that it keeps for the backward pass."""

    def watch(self, source: Value) -> None: ...

    def record(self, record: OpRecord) -> list[int]:
        """`nbytes` after each op that the tape took. A record may stand for many iterations."""

    def reset(self) -> None: ...

    def ask(self, call: GradientCall) -> Gradients:
        """As the caller would get them. Raises ReplayError."""

    def delete(self) -> int:
        """The bytes that are still held after `del tape`."""


class Cost(NamedTuple):
    """The seconds that a Function's forward pass takes on a laptop, apart from its arithmetic."""

    to_make: float
    to_make_an_op: float
    of_a_call: float
    of_an_op: float


class Function(Protocol):
    """A `Computation`, ready to run many times. Both methods take an array for each input."""

    def values(self, arrays: Sequence[Array]) -> list[Array]:
        """The outputs."""

    def gradients(self, arrays: Sequence[Array]) -> tuple[float, list[Array]]:
        """The sum of the first output, and its gradient for each source: zeros if it has none."""


class Replayer(Protocol):
    """It never touches the user's tapes or variables.

    Beside ReplayError, a method raises CannotReplay where the recording does not suffice.
    """

    slowness: int  # how long an op takes, as a multiple of the numpy engine's time
    cost: Cost

    def forward(
        self, records: Sequence[OpRecord], changed: Mapping[int, Value], wide: bool = False
    ) -> dict[int, Value]:
        """Put `changed` in place of the values with those ids, and recompute what follows.

        Returns the new values under the old ids. An op that uses none of them is not run, so
        random draws stay as they were. `wide` says that the floats have been made float64.
        """

    def backward(
        self,
        records: Sequence[OpRecord],
        followed: Container[int],
        targets: Values,
        seeds: Gradients,
        sources: Values,
    ) -> Gradients:
        """Each source's gradient, from a tape that holds these ops."""

    def answer(
        self, call: GradientCall, records: Sequence[OpRecord], followed: Container[int]
    ) -> GradientCall:
        """The same, filled into a call with its backward steps, or with its error."""

    def replicas(self) -> tuple[Replica, Replica]:
        """An ordinary tape and a persistent one."""

    def function(self, computation: Computation) -> Function:
        """It calls none of the user's Python, and draws no random number."""

    @property
    def room(self) -> int:
        """How many more bytes the recording's budget allows."""

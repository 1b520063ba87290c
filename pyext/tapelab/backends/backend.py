"""What an engine supplies, and what it tells the sidebar. Live objects pass through unopened."""

import abc
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple, Protocol

from tapelab.backends.replaying.replayer import BaseReplayer
from tapelab.common.events import TapeChange
from tapelab.trace.facts import VariableInfo
from tapelab.trace.trace import Trace
from tapelab.trace.tracer import TapeState, Tracer
from tapelab.trace.training.requests import StepRequest
from tapelab.trace.values import Numbers, Provenance, Value


@dataclass(frozen=True)
class CellOptions:
    persistent: bool = False
    named: bool = False  # the user's code can reach the cell's tape
    top: FrameType | None = None  # call stacks end at this frame
    has_tape: bool = True  # of its own, for code that opens none
    # Called as an outermost tape opens, and before a compiled step runs. It may end the program.
    before_step: Callable[[], None] | None = None
    requests: Sequence[StepRequest] = ()  # the steps to examine, besides the usual ones


@dataclass(frozen=True, eq=False)
class Captured:
    """A finished run."""

    trace: Trace
    replayer: BaseReplayer
    backend: "Backend"


@dataclass(frozen=True, eq=False)
class CompiledStep:
    """What is known of a compiled function's gradient calls without running it."""

    variables: Mapping[int, weakref.ref[Any]]  # that it asks about, by id
    by_watch: Collection[int]  # those that its tape does not watch unasked
    without_gradient: Collection[int]  # those whose gradient is None
    is_one_step: bool  # False if one call may make several


class LayerParts(NamedTuple):
    name: str
    weights: list[int]  # the ids of its own
    layers: list[Any]  # those that it holds itself


class Watchlist(Protocol):
    """The sidebar's end of an observer. `provisional` holds only while the cell is bare."""

    # The variables that it need not be told of again, and the provenance of their reads.
    familiar: dict[int, Provenance]
    constants: set[int]  # tensors that were watched once: tell it, as a `read`, when one is used

    def tape_changed(self, backend: "Backend", tape: Any, change: TapeChange) -> None: ...

    def watched(
        self, backend: "Backend", source: Any, automatic: bool, provisional: bool
    ) -> None: ...

    def settle_provisional(self, keep: bool) -> None: ...

    def read(self, backend: "Backend", variable: Any, tapes: Sequence[TapeState]) -> None:
        """An unfamiliar variable was read while these tapes were recording."""

    def passed_over(self, backend: "Backend", source: Any, tape: TapeState) -> None:
        """A tape was asked about a source that it does not follow."""

    def answered(
        self, backend: "Backend", method: str, sources: Sequence[Any], results: Sequence[Any]
    ) -> None: ...

    def compiled_call(self, backend: "Backend", step: CompiledStep) -> Callable[[], None]:
        """It is about to run. Call the result once it has."""

    def tick(self) -> None:
        """Something changed, and this is a safe moment to say so."""


class Backend(abc.ABC):
    """An operand is a tensor or a variable."""

    name: str
    folders: tuple[str, ...]  # of its code
    packages: tuple[str, ...]  # how the names of its modules begin
    operand_types: tuple[type, ...]
    tape_types: tuple[type, ...]

    def __init__(self) -> None:
        self.watchlist: Watchlist | None = None
        # By tape id. It lets a later run that asks a tape draw what the tape recorded.
        self.run_that_saw: weakref.WeakValueDictionary[int, Captured] = (
            weakref.WeakValueDictionary()
        )

    def report_to(self, watchlist: Watchlist | None) -> None:
        """From now on. Call it again between cells, as an interrupt may have cut it off."""
        self.watchlist = watchlist

    def rest(self) -> None:  # noqa: B027
        """No cell is running, so take out whatever hooks `report_to` needed."""

    def lasting(self, operand: Any) -> Any:
        """The object that lives as long as the user's does, if this is a wrapper or a copy."""
        return operand

    def is_at_hand(self, operand: Any) -> bool:
        """False if fetching its numbers would wait for a device."""
        return True

    def notice_imports(self) -> None:  # noqa: B027
        """Start to observe the libraries on top of the engine that have been imported by now."""

    def parts(self, holder: Any) -> Iterable[tuple[str, Any]] | None:
        """For a container of the engine's own, the path to each thing in it."""
        return None

    def layer_parts(self, thing: Any) -> LayerParts | None:
        """For a layer or a model."""
        return None

    def components(self, thing: Any) -> list[Any] | None:
        """For a ragged tensor or the like, the tensors in it that a tape can follow."""
        return None

    def ragged(self, values: Any, splits: Sequence[Any]) -> Any:
        """A tensor of flat values, cut into rows. Only an engine that notes RaggedRows is asked."""
        raise NotImplementedError

    @abc.abstractmethod
    def clock(self) -> int:
        """Later than the id of every tensor so far."""

    @abc.abstractmethod
    def capture(self, tracer: Tracer, options: CellOptions) -> Any:
        """A new CellCapture."""

    @abc.abstractmethod
    def unobserved(self) -> AbstractContextManager[None]:
        """No tape, graph or observer is told of the operations in this block."""

    @abc.abstractmethod
    def id_of(self, thing: Any) -> int:
        """Of an operand or a tape. No two engines give the same."""

    @abc.abstractmethod
    def numbers_of(self, operand: Any) -> Numbers | None:
        """None for a graph's symbol."""

    @abc.abstractmethod
    def dtype_of(self, operand: Any) -> Any:
        """numpy's, found without fetching the numbers."""

    @abc.abstractmethod
    def provenance_of(self, operand: Any) -> Provenance | None: ...

    @abc.abstractmethod
    def variable_info(self, operand: Any) -> VariableInfo | None:
        """None for a tensor."""

    @abc.abstractmethod
    def tensor_of(self, value: Value) -> Any: ...

    @abc.abstractmethod
    def state_of(self, tape: Any) -> TapeState: ...

    @abc.abstractmethod
    def bytes_held(self, tape: Any) -> int | None:
        """None if the engine does not say."""

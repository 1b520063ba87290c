"""One account of the memory that a recording keeps alive, and summaries for what does not fit."""

import enum
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from tapelab.common.arrays import Array, memory_owner
from tapelab.trace.values import Numbers, Provenance, Summary, Value, summarise

# Smaller arrays are too many to follow one by one. The event log adds them up as `fixed`.
LARGE = 2**14


class Worth(enum.IntEnum):
    """The least goes first, and among equals the oldest."""

    SHOWN = 0
    NEEDED = 1  # by a backward rule
    ANSWER = 2  # a gradient call's result


@dataclass(eq=False, slots=True)
class _Block:
    """One piece of memory, and the values that look into it."""

    nbytes: int
    worth: Worth = Worth.SHOWN
    values: dict[int, weakref.ref[Value]] = field(default_factory=dict)
    # What else holds it, and must let go if a summary is to free anything.
    releases: list[Callable[[], object]] = field(default_factory=list)


class Budget:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.fixed = 0  # bytes that summaries could not shrink
        self.large = 0
        self.has_summarised = False
        self._blocks: dict[int, _Block] = {}  # by address, oldest first
        self._spared: set[int] = set()
        # A dataset that every step slices is summarised once. By the array's id.
        self._summaries: dict[int, tuple[weakref.ref[Array], Summary]] = {}

    def value(self, key: int, numbers: Numbers, provenance: Provenance | None = None) -> Value:
        """A Value whose numbers may be large, or a view of something large, is made here."""
        if numbers.base is None and numbers.nbytes < LARGE:
            return Value(key, numbers, provenance)
        owner = memory_owner(numbers)
        if owner.nbytes < LARGE:
            return Value(key, numbers, provenance)
        if 4 * numbers.nbytes <= owner.nbytes:  # a row must not keep its whole table alive
            return self.value(key, numbers.copy(), provenance)
        if id(numbers) in self._summaries:
            return Value(key, self._summaries[id(numbers)][1], provenance)
        self.make_room()  # first, so that the newcomer gets its chance to be rated
        value = Value(key, numbers, provenance)
        self._hold(value, owner)
        return value

    def rate(self, values: Iterable[Value | None], worth: Worth) -> None:
        """The latest answer is never summarised: it is what `Recording.gradients` returns."""
        addresses = self._addresses(values)
        for address in addresses:
            self._blocks[address].worth = max(worth, self._blocks[address].worth)
        if worth is Worth.ANSWER:
            self._spared = addresses

    def tie(self, values: Iterable[Value], release: Callable[[], object]) -> None:
        """Call `release` if any of these is summarised."""
        for address in self._addresses(values):
            self._blocks[address].releases.append(release)

    def make_room(self) -> None:
        if self.fixed + self.large <= self.limit:
            return
        # Somewhat more than is needed, so as not to sort at every op.
        for address, block in sorted(self._blocks.copy().items(), key=lambda b: b[1].worth):
            if self.fixed + self.large <= 0.9 * self.limit:
                break
            if address not in self._spared:
                self._summarise(address, block)

    def _addresses(self, values: Iterable[Value | None]) -> set[int]:
        owners = [memory_owner(x.numbers) for x in values if x is not None]
        return {_address(owner) for owner in owners if owner.nbytes >= LARGE} & self._blocks.keys()

    def _hold(self, value: Value, owner: Array) -> None:
        address = _address(owner)
        if address not in self._blocks:
            self._blocks[address] = _Block(owner.nbytes)
            self.large += owner.nbytes
        released = partial(self._released, address, id(value))
        self._blocks[address].values[id(value)] = weakref.ref(value, released)

    def _released(self, address: int, key: int, reference: object) -> None:
        block = self._blocks.get(address)
        if block is not None and key in block.values:
            del block.values[key]
            if not block.values:
                self._forget(address)

    def _summarise(self, address: int, block: _Block) -> None:
        self._forget(address)
        self.has_summarised = True
        for release in block.releases:
            release()
        for reference in list(block.values.values()):
            if (value := reference()) is not None:
                value.numbers = self._summary_of(value.numbers)

    def _summary_of(self, array: Array) -> Summary:
        key, summaries = id(array), self._summaries
        if key not in summaries:
            gone = weakref.ref(array, lambda _: summaries.pop(key, None))
            summaries[key] = gone, summarise(array)
        return summaries[key][1]

    def _forget(self, address: int) -> None:
        if (block := self._blocks.pop(address, None)) is not None:
            self.large -= block.nbytes


def fixed_bytes(values: Iterable[Value | None]) -> int:
    """What these add that the budget does not follow by itself."""
    total = 0
    for value in values:
        if value is not None and (nbytes := value.numbers.nbytes) < LARGE:
            total += nbytes
    return total


def _address(owner: Array) -> int:
    """TensorFlow gives out many arrays for one buffer, so an array's id would not do."""
    address: int = owner.__array_interface__["data"][0]
    return address

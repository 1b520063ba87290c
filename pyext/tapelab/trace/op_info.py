"""What an explanation knows of an op. Each backend looks it up by the kernel's name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import CodeType

from tapelab.common.traits import Trait


@dataclass(frozen=True)
class UserRule:
    """A gradient function that stands in for the rules of a body of ops."""

    code: CodeType | None = None  # None if the library wrote it
    # If it only runs the body again, as recompute_grad's does: when the body began.
    body_began: int | None = None


@dataclass(frozen=True, eq=False)
class OpInfo:
    """An op of any number of inputs has the one name "inputs", and one formula for them all."""

    name: str
    inputs: tuple[str, ...] = ("inputs",)
    written: str = ""
    formulas: Mapping[int, str] = field(default_factory=dict)  # by input; none, no gradient
    # By input, the values that its rule uses: inputs by name, and "y".
    needs: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    traits: frozenset[Trait] = frozenset()
    if_flat: str = ""
    if_singular: str = ""
    if_cut: str = ""  # what to do about its having no gradient
    elementwise: bool = False
    recorded: bool = True  # False if no tape records it
    # How many of the first inputs are results of a body, which a user's rule stands in for.
    carried: int = 0
    rule: UserRule | None = None
    # From this input on, only their shapes matter.
    shapes_from: int | None = None

    def __contains__(self, trait: Trait) -> bool:
        return trait in self.traits

    def input_name(self, index: int) -> str:
        return self.inputs[self._slot(index)]

    def reads_input(self, index: int) -> bool:
        """Whether the output depends on this input's numbers, not just its shape."""
        reads = self._reads
        return reads[index] if index < len(reads) else reads[-1]

    def has_rule(self, index: int) -> bool:
        rules = self._rules
        return rules[index] if index < len(rules) else rules[-1]

    def formula(self, index: int) -> str:
        return self.formulas[self._slot(index)]

    def needed_by(self, index: int) -> tuple[str, ...]:
        return self.needs.get(self._slot(index), ())

    def keeps_input(self, index: int) -> bool:
        return any(self.input_name(index) in names for names in self.needs.values())

    def _slot(self, index: int) -> int:
        return min(index, len(self.inputs) - 1)

    @cached_property
    def _reads(self) -> tuple[bool, ...]:
        """For each input, as far as they differ."""
        count = max(len(self.inputs), self.carried + 1, (self.shapes_from or 0) + 1)
        shapes_from = count if self.shapes_from is None else self.shapes_from
        return tuple(i < shapes_from and self.input_name(i) != "like" for i in range(count))

    @cached_property
    def _rules(self) -> tuple[bool, ...]:
        return tuple(
            reads and i >= self.carried and self._slot(i) in self.formulas
            for i, reads in enumerate(self._reads)
        )

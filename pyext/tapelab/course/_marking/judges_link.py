"""The judge's end of the link, which trusts nothing that it is sent."""

import copy
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tapelab.course._checking.comparing import Comparison
from tapelab.course._checking.trial import Trial
from tapelab.course._marking.link import access, engines
from tapelab.course._marking.link.channel import Channel
from tapelab.course._marking.link.errors import TimeUp
from tapelab.course._marking.link.link import Link
from tapelab.course._marking.link.stand_ins import ARITHMETIC, StandIn, is_a_stand_in
from tapelab.course._marking.link.tensors import is_a_variable, numbers_of

# A check that takes the answer for a string, a set or a table may hand these the right one.
_COMPARING = frozenset({
    "startswith", "endswith", "find", "index", "count", "issubset", "issuperset", "isdisjoint",
    "difference", "symmetric_difference", "intersection", "equals", "is_compatible_with",
})  # fmt: skip
_MOST_SHOWN = 60  # numbers of one argument


class JudgesLink(Link):
    def __init__(self, channel: Channel) -> None:
        super().__init__(channel, is_students=False)
        self._deadline = 0.0

    def forget(self) -> None:
        super().forget()
        self.last_call = ""
        self._names: dict[int, str] = {}  # of the answers, by id
        self._classes: set[int] = (
            set()
        )  # the answers that are classes, and what the check made of them
        self._held: list[tuple[Any, Any]] = []
        self._failure: AssertionError | None = None

    def command(self, name: str, seconds: float, *arguments: Any) -> Any:
        self.forget()
        self._deadline = time.monotonic() + seconds
        return self.ask(name, seconds, *arguments)

    def name_answers(self, answers: Sequence[Any], names: Sequence[str], has_classes: bool) -> None:
        stand_ins = [(x, name) for x, name in zip(answers, names, strict=True) if is_a_stand_in(x)]
        self._names = {id(x): name for x, name in stand_ins if type(x).__name__ != "type"}
        self._classes = {id(x) for x, _ in stand_ins if has_classes} - set(self._names)

    def forward(self, target: StandIn, method: str, arguments: Any, keywords: Any) -> Any:
        if time.monotonic() > self._deadline:
            raise TimeUp
        is_made_here = id(target) in self._classes
        if method in ARITHMETIC and not (is_made_here or all(map(is_a_stand_in, arguments))):
            return NotImplemented  # `got - wanted` would hand over the right answer
        if method == "__getattr__" and arguments[0] in _COMPARING and not is_made_here:
            raise AttributeError(f"It is a {type(target).__name__}, which has no `{arguments[0]}`.")
        if method == "__call__" and id(target) in self._names:
            given = [
                *map(_as_code, arguments),
                *(f"{k}={_as_code(x)}" for k, x in keywords.items()),
            ]
            self.last_call = f"{self._names[id(target)]}({', '.join(given)})"
        self.apply_changes()
        try:
            result = super().forward(target, method, arguments, keywords)
        finally:
            failure, self._failure = self._failure, None
            if failure is not None:
                raise failure
        if is_made_here and is_a_stand_in(result) and method in ("__call__", *ARITHMETIC):
            self._classes.add(id(result))
        return result

    def perform(self, operation: str, *arguments: Any) -> Any:
        if operation == "__getattr__":
            access.require_readable(arguments[0], arguments[1][0])
        elif operation == "__setattr__":
            access.require_writable(arguments[0], arguments[1][0])
        elif operation == "__enter__" and hasattr(arguments[0], "gradient"):
            raise RuntimeError("While it is marked, an answer cannot open the check's tape again.")
        if operation != "pull back" and not self.has_offered(arguments[0]):
            raise TypeError("That object was not handed over.")
        try:
            return super().perform(operation, *arguments)
        except AssertionError as failure:  # the check's own, which is not the student's to catch
            self._failure = failure
            raise AssertionError from None

    def take_changes(self, changes: list[tuple[Any, Any]], result: Any) -> None:
        """In `expect(answer(xs), right(xs))`, an answer that empties `xs` must gain nothing."""
        self._held += changes
        if result is None:
            self.apply_changes()

    def apply_changes(self) -> None:
        held, self._held = self._held, []
        super().take_changes(held, None)

    @property
    def holds_changes(self) -> bool:
        return bool(self._held)


class RemoteTrial(Trial):
    def __init__(self, link: JudgesLink) -> None:
        super().__init__()
        self._link, self.failing_input = link, ""

    def fail(self, error: Exception) -> None:
        if self.error is None:
            self.failing_input = self._link.last_call
        super().fail(error)

    def compare(self, comparison: Comparison) -> None:
        """The right answer has been worked out by now, so the inputs may change."""
        if self._link.holds_changes:
            comparison = replace(comparison, wanted=copy.deepcopy(comparison.wanted))
            self._link.apply_changes()
        comparison.run()


def _as_code(x: Any) -> str:
    """As a student could type it, to try the same call."""
    if is_a_stand_in(x):
        return repr(x)
    if engines.owner_of(x := engines.bare(x)):
        return f"tf.{'Variable' if is_a_variable(x) else 'constant'}({_listed(numbers_of(x))})"
    if isinstance(x, np.ndarray | np.generic):
        return f"np.array({_listed(x)})" if x.ndim else _listed(x)
    if isinstance(x, dict):
        return f"{{{', '.join(f'{_as_code(key)}: {_as_code(item)}' for key, item in x.items())}}}"
    if isinstance(x, list | tuple):
        items = ", ".join([*map(_as_code, x[:_MOST_SHOWN]), *["..."] * (len(x) > _MOST_SHOWN)])
        return f"[{items}]" if isinstance(x, list) else f"({items}{',' * (len(x) == 1)})"
    if name := engines.public_name(x):
        return ".".join(filter(None, ["tf", *name[1:]]))
    return repr(x) if x is None or isinstance(x, int | float | str) else f"<{type(x).__name__}>"


def _listed(array: Any) -> str:
    text = np.array2string(
        np.asarray(array), separator=", ", threshold=_MOST_SHOWN, formatter={"float_kind": str}
    )
    return " ".join(text.split())

"""tf.Module: an object that can list the variables among its attributes."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tapelab.engine.variable import Variable


class Module:
    """Finds variables and other modules in its attributes, even inside lists and dicts."""

    def __init__(self, name: str | None = None) -> None:
        if name is not None and not name.isidentifier():
            raise ValueError(f"A module's name must be a Python identifier, not {name!r}.")
        self._name = name

    @property
    def name(self) -> str:
        return getattr(self, "_name", None) or snake_case(type(self).__name__)

    @property
    def variables(self) -> tuple[Variable, ...]:
        """Its own variables by attribute name, then those of its submodules."""
        members = self._members({id(self)})
        return tuple(x for x in members if isinstance(x, Variable) and x._found_by_modules)

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(v for v in self.variables if v.trainable)

    @property
    def non_trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(v for v in self.variables if not v.trainable)

    @property
    def submodules(self) -> tuple["Module", ...]:
        return tuple(x for x in self._members({id(self)}) if isinstance(x, Module))

    def _members(self, seen: set[int]) -> Iterator[Any]:
        children = []
        for member in contents([value for _, value in sorted(vars(self).items())]):
            if id(member) not in seen:
                seen.add(id(member))
                yield member
                if isinstance(member, Module):
                    children.append(member)
        for child in children:
            yield from child._members(seen)


def contents(value: Any, sort: bool = True) -> Iterator[Any]:
    """What lies inside nested lists, tuples and dicts, whatever the dicts' keys are."""
    if isinstance(value, Mapping):
        value = [value[key] for key in (sorted(value, key=str) if sort else value)]
    if isinstance(value, list | tuple):
        for item in value:
            yield from contents(item, sort)
    else:
        yield value


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()

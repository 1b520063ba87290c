"""What `tf` does about a name that it does not hold."""

import functools
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any, NoReturn, TypeVar

from tapelab.engine.errors import SWITCH as SWITCH

C = TypeVar("C", bound=type)
_ROOT = "tapelab.tf"


def module_hooks(
    module: str,
    *on_demand: str,
    later: Mapping[str, str] | None = None,
    behind: ModuleType | None = None,
) -> tuple[Callable[[], list[str]], Callable[[str], Any]]:
    """A module's `__dir__` and `__getattr__`. The latter loads the submodules named, and the
    names that `later` lists by their module. It borrows from the namespace behind this one, and
    explains anything else."""
    paths = {path.rpartition(".")[2]: path for path in on_demand}
    homes = {name: home for home, names in (later or {}).items() for name in names.split()}

    def getattr_(name: str) -> Any:
        if name in homes:
            found = getattr(importlib.import_module(homes[name], module), name)
            setattr(sys.modules[module], name, found)
            return found
        if name in paths:
            return importlib.import_module(f"{module}.{paths[name]}")
        if behind is not None and name in (*sys.modules[module].__all__, "__version__"):
            return getattr(behind, name)
        if name == "__path__":  # so that a failing `from ... import` comes to _Explainer
            return []
        if name.startswith("_"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        raise AttributeError(explanation(module.removeprefix("tapelab."), name))

    return lambda: sys.modules[module].__all__, getattr_


class _Explainer:
    """The last that Python asks for a module. An import would hide `__getattr__`'s message."""

    @staticmethod
    def find_spec(fullname: str, path: Any = None, target: Any = None) -> None:
        namespace, _, name = fullname.removeprefix("tapelab.").rpartition(".")
        if fullname.startswith(f"{_ROOT}.") and not name.startswith("_"):
            raise ModuleNotFoundError(explanation(namespace, name))


sys.meta_path.append(_Explainer)


class _Missing:
    """A method of TensorFlow's class that ours lacks."""

    def __init__(self, owner: str, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, instance: object, kind: type | None = None) -> NoReturn:
        raise AttributeError(explanation(self._owner, self._name))


def explaining(owner: str) -> Callable[[C], C]:
    """For a class that stands for TensorFlow's of this name."""

    def decorate(kind: C) -> C:
        for name in real_names()[owner] - set(dir(kind)):
            setattr(kind, name, _Missing(owner, name))
        return kind

    return decorate


@functools.cache
def real_names() -> dict[str, set[str]]:
    """By namespace, what TensorFlow has. scripts/tensorflow_names.py writes the file."""
    from importlib.resources import files  # here, since it would slow the import of tf

    lines = files(_ROOT).joinpath("_real_names.txt").read_text().splitlines()
    return {namespace: set(names) for namespace, *names in map(str.split, lines)}


def explanation(namespace: str, name: str) -> str:
    lacking = f"tapelab does not offer {namespace}.{name}."
    if name in real_names().get(namespace, ()):
        return f"{lacking} Its numpy engine has what a first course needs. {SWITCH}"
    meant = _meant(namespace, name)
    return f"{lacking} The nearest name is {meant}." if meant else f"{lacking} Nor does TensorFlow."


def _meant(namespace: str, name: str) -> str | None:
    """For a misspelling, or a name in the wrong namespace."""
    import difflib  # here, because a program without mistakes need not wait for it

    offered = list(offered_in(importlib.import_module(_ROOT)))
    # Where a name is in several namespaces, prefer the one that was asked, then the shortest.
    offered.sort(key=lambda pair: (pair[0] == namespace, -len(pair[0])))
    homes = dict.fromkeys(real_names().get(namespace, ()), f"TensorFlow's own {namespace}")
    homes |= {member: home for home, member in offered}
    here = [member for home, member in offered if home == namespace]
    matches = [member for member in here if member.lower() == name.lower()]
    matches += difflib.get_close_matches(name, homes, 1, cutoff=0.8)
    return f"{homes[matches[0]]}.{matches[0]}" if matches else None


def offered_in(module: ModuleType) -> Iterator[tuple[str, str]]:
    for name in module.__all__:
        yield module.__name__.removeprefix("tapelab."), name
        member = getattr(module, name)
        if isinstance(member, ModuleType) and member.__name__ == f"{module.__name__}.{name}":
            yield from offered_in(member)


def refuse(owner: str, **given: Any) -> None:
    """Arguments that TensorFlow may honour and we do not. None is always let through."""
    if names := [name for name, value in given.items() if value is not None]:
        listed = ", ".join(f"`{name}`" for name in names)
        raise ValueError(f"On tapelab's numpy engine, {owner} does not take {listed}. {SWITCH}")


def refuse_if_set(owner: str, **given: Any) -> None:
    """The same for options that are off by default, so False and 0 are let through too."""
    refuse(owner, **{name: value or None for name, value in given.items()})

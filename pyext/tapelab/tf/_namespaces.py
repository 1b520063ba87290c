"""What a namespace of `tf` does about a name that it does not hold."""

import importlib
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

_ROOT = "tapelab.tf"


def fallback(
    module: str, *on_demand: str, behind: ModuleType | None = None
) -> Callable[[str], Any]:
    """A module's `__getattr__`. It loads the submodules named, borrows from the
    namespace behind this one, and explains anything else."""

    def getattr_(name: str) -> Any:
        if name in on_demand:
            return importlib.import_module(f"{module}.{name}")
        if behind is not None and name in (*behind.__all__, "__version__"):
            return getattr(behind, name)
        if name.startswith("_"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        namespace = module.removeprefix("tapelab.")
        raise AttributeError(
            f"tapelab does not offer {namespace}.{name}. "
            f"The nearest name is {_nearest(namespace, name)}."
        )

    return getattr_


def _nearest(namespace: str, name: str) -> str:
    import difflib  # here, because a program without mistakes need not wait for it

    offered = list(_offered(importlib.import_module(_ROOT)))
    # Where a name is in several namespaces, prefer the one that was asked, then the shortest.
    offered.sort(key=lambda pair: (pair[0] == namespace, -len(pair[0])))
    homes = {member: home for home, member in offered}
    neighbours = [member for home, member in offered if home == namespace]
    matches = difflib.get_close_matches(name, homes, 1, cutoff=0.8)
    (match,) = matches or difflib.get_close_matches(name, neighbours, 1, cutoff=0)
    return f"{homes[match]}.{match}"


def _offered(module: ModuleType) -> Iterator[tuple[str, str]]:
    for name in module.__all__:
        yield module.__name__.removeprefix("tapelab."), name
        member = getattr(module, name)
        if isinstance(member, ModuleType) and member.__name__ == f"{module.__name__}.{name}":
            yield from _offered(member)

"""Putting our functions around TensorFlow's, and taking every one away again."""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable
from types import TracebackType
from typing import Any

from tapelab.backends.tensorflow.private import Name

_ABSENT = object()
_OURS = "tapelab.backends."


class Hooks:
    """They are the whole process's, so they stay for as long as anyone holds them."""

    def __init__(self) -> None:
        self._changes: list[tuple[Name, Any, Any]] = []  # where, ours, and what was there
        self._classes: list[tuple[Any, type, type]] = []  # an object, our class, and its own
        self._holders: set[object] = set()
        self._lock = threading.RLock()

    def replace(self, where: Name, ours: Any) -> None:
        self._changes.append((where, ours, vars(where.owner).get(where.name, _ABSENT)))

    def reclass(self, thing: Any, ours: type) -> None:
        self._classes.append((thing, ours, type(thing)))

    def around(self, where: Name, hook: Callable[..., Any]) -> None:
        """`hook` is called with the original, and then the original's arguments."""
        original = getattr(where.owner, where.name)
        self.replace(where, wrapped(original, hook))

    def hold(self, holder: object) -> None:
        with self._lock:
            self._holders.add(holder)
            for thing, our_class, own_class in self._classes:
                if type(thing) is own_class:
                    thing.__class__ = our_class
            for where, ours, theirs in self._changes:
                # Someone else's patch, such as a test's mock, is left in peace.
                if vars(where.owner).get(where.name, _ABSENT) is theirs:
                    setattr(where.owner, where.name, ours)

    def release(self, holder: object) -> None:
        with self._lock:
            self._holders.discard(holder)
            if self._holders:
                return
            for thing, our_class, own_class in self._classes:
                if type(thing) is our_class:
                    thing.__class__ = own_class
            for where, ours, theirs in self._changes:
                if vars(where.owner).get(where.name) is not ours:
                    continue
                if theirs is _ABSENT:
                    delattr(where.owner, where.name)
                else:
                    setattr(where.owner, where.name, theirs)


def wrapped(original: Callable[..., Any], hook: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)  # which also keeps AutoGraph from converting it
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        try:
            return hook(original, *args, **kwargs)
        except BaseException as error:
            error.__traceback__ = without_hooks(error.__traceback__)
            raise

    with contextlib.suppress(ValueError):  # a function written in C may not have one
        wrapper.__signature__ = inspect.signature(original)  # type: ignore[attr-defined]
    return wrapper


def without_hooks(traceback: TracebackType | None) -> TracebackType | None:
    """An error that only passed through our frames reads as it would without them."""
    theirs = traceback
    while theirs is not None and theirs.tb_frame.f_globals.get("__name__", "").startswith(_OURS):
        theirs = theirs.tb_next
    return theirs or traceback

"""Which engines are in the process, and which of them an object belongs to."""

import contextlib
import gc
import importlib
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tapelab.backends.backend import Backend, LayerParts, Watchlist
from tapelab.backends.numpy.backend import NumpyBackend
from tapelab.trace.unseen import Unseen


class Backends:
    """TensorFlow joins once the user has imported it. tapelab never does that for them."""

    def __init__(self) -> None:
        self.numpy = NumpyBackend()
        self.unseen: list[Unseen] = []  # why TensorFlow, though imported, cannot be watched
        self._all: list[Backend] = [self.numpy]
        self._is_adding = False  # the backend may import Keras, which an ImportHook reports

    def loaded(self) -> list[Backend]:
        is_new = len(self._all) == 1 and not (self.unseen or self._is_adding)
        if is_new and hasattr(sys.modules.get("tensorflow"), "GradientTape"):
            self._add_tensorflow()
        self._all[-1].notice_imports()
        return self._all

    def of(self, thing: object) -> Backend | None:
        """The engine of a tensor, a variable or a tape. It runs none of the object's code."""
        kind = type(thing)
        for backend in self._all:
            if issubclass(kind, backend.operand_types) or issubclass(kind, backend.tape_types):
                return backend
        return None

    def of_operand(self, thing: object) -> Backend | None:
        self.loaded()
        backend = self.of(thing)
        return backend if backend and issubclass(type(thing), backend.operand_types) else None

    def id_of(self, thing: object) -> int | None:
        backend = self.of(thing)
        return None if backend is None else backend.id_of(thing)

    def parts(self, holder: object) -> Iterable[tuple[str, Any]] | None:
        found = (backend.parts(holder) for backend in self._all)
        return next((parts for parts in found if parts is not None), None)

    def layer_parts(self, thing: object) -> LayerParts | None:
        return next(filter(None, (backend.layer_parts(thing) for backend in self._all)), None)

    def leaves(self, structure: Any) -> list[Any]:
        """What nested lists, tuples and dicts hold, in the order that both engines take them."""
        return [part for leaf in self.numpy.leaves(structure) for part in self._components(leaf)]

    def _components(self, leaf: object) -> list[Any]:
        return next(filter(None, (backend.components(leaf) for backend in self.loaded())), [leaf])

    def report_to(self, watchlist: Watchlist | None) -> None:
        for backend in self.loaded():
            backend.report_to(watchlist)

    def rest(self) -> None:
        for backend in self._all:
            backend.rest()

    def _add_tensorflow(self) -> None:
        if sys.modules["tensorflow"].GradientTape is self.numpy.tape_types[0]:
            return  # our own `tf`, put in its place
        try:
            self._is_adding = True
            module = importlib.import_module("tapelab.backends.tensorflow.backend")
        except (ImportError, AttributeError) as missing:
            version = getattr(sys.modules["tensorflow"], "__version__", "")
            self.unseen.append(
                Unseen(
                    f"tapelab cannot watch TensorFlow {version}, so the code ran plainly.",
                    f"It needs a private name that this version lacks: {missing}.",
                    "Install one of the versions that docs/real-tensorflow.md lists.",
                )
            )
        else:
            self._all.append(module.TensorFlowBackend())
            self._all[-1].report_to(self.numpy.watchlist)
        finally:
            self._is_adding = False


backends = Backends()


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """No tape, graph or observer of any engine is told of the operations in this block."""
    with contextlib.ExitStack() as stack:
        for backend in backends.loaded():
            stack.enter_context(backend.unobserved())
        stack.enter_context(np.errstate(all="ignore"))
        yield


@contextlib.contextmanager
def analysing() -> Iterator[None]:
    with uncollected(), unobserved():
        yield


@contextlib.contextmanager
def uncollected() -> Iterator[None]:
    """Indexing a trace makes no garbage, yet would set off the collector.

    The collector is the whole process's, so this is not for a thread beside a running cell.
    """
    was_collecting = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_collecting:
            gc.enable()

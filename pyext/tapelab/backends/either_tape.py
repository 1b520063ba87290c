"""The tape of `%%tape NAME` while two engines are loaded and the cell has not yet chosen."""

import contextlib
from collections.abc import Iterator, Mapping
from functools import partialmethod
from typing import Any

from tapelab.backends.backend import Backend
from tapelab.backends.registry import backends


class EitherTape:
    """Each call goes to the tape of the engine that its tensors belong to."""

    def __init__(self, tapes: Mapping[Backend, Any]) -> None:
        self._tapes = tapes

    def watch(self, tensor: Any) -> None:
        self._tape_for(tensor).watch(tensor)

    def _ask(self, method: str, target: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(self._tape_for(target), method)(target, *args, **kwargs)

    gradient = partialmethod(_ask, "gradient")
    jacobian = partialmethod(_ask, "jacobian")
    batch_jacobian = partialmethod(_ask, "batch_jacobian")

    def watched_variables(self) -> tuple[Any, ...]:
        return tuple(v for tape in self._tapes.values() for v in tape.watched_variables())

    def reset(self) -> None:
        for tape in self._tapes.values():
            tape.reset()

    @contextlib.contextmanager
    def stop_recording(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for tape in self._tapes.values():
                stack.enter_context(tape.stop_recording())
            yield

    def __enter__(self) -> "EitherTape":
        for tape in self._tapes.values():
            tape.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        for tape in self._tapes.values():
            tape.__exit__(*exception)

    def _tape_for(self, tensors: Any) -> Any:
        owners = filter(None, map(backends.of_operand, backends.leaves(tensors)))
        return self._tapes[next(owners, backends.numpy)]

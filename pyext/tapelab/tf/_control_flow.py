"""Branches and loops. Python runs them, so a tape sees only the path that was taken."""

from collections.abc import Callable
from typing import Any

from tapelab.engine import nest
from tapelab.engine.state import thread
from tapelab.ops.arrays.creation import convert_to_tensor
from tapelab.ops.arrays.joining import stack, unstack


def _holds(condition: Any) -> bool:
    builder = thread.state.builder
    return bool(condition if builder is None else builder.settled_value(condition))


def cond(
    pred: Any,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """Call one of two functions, as `pred` decides."""
    if not (callable(true_fn) and callable(false_fn)):
        raise TypeError("cond needs two functions, as in tf.cond(p, lambda: a, lambda: b).")
    return true_fn() if _holds(pred) else false_fn()


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
    name: str | None = None,
) -> Any:
    """Replace `loop_vars` by `body(*loop_vars)` for as long as `cond(*loop_vars)` holds."""
    values, done = nest.map_structure(convert_to_tensor, loop_vars), 0
    while (maximum_iterations is None or _holds(done < maximum_iterations)) and _holds(
        cond(*values)
    ):
        values, done = body(*values), done + 1
        if not isinstance(values, list | tuple):
            values = [values]
        if len(values) != len(loop_vars):
            raise ValueError(
                f"The body returned {len(values)} values for {len(loop_vars)} loop_vars."
            )
    return nest.map_structure(convert_to_tensor, values)


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """Call a function on each slice along the first axis, and stack the results."""
    tensors = [convert_to_tensor(x) for x in nest.flatten(elems)]
    if any(x.ndim == 0 for x in tensors):
        raise ValueError("map_fn cannot map over a scalar. A Python list means several tensors.")
    rows = zip(*map(unstack, tensors), strict=True)
    results = [fn(nest.pack_as(elems, row)) for row in rows]
    if not results:
        return nest.pack_as(elems, tensors)
    return nest.map_structure(lambda *parts: stack(parts), *results)


def vectorized_map(
    fn: Callable[[Any], Any], elems: Any, fallback_to_while_loop: bool = True, warn: bool = True
) -> Any:
    """map_fn's results. TensorFlow only gets them sooner."""
    return map_fn(fn, elems)

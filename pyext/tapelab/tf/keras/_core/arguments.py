"""What a layer's `call` and `build` are handed, going by the names of their parameters."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from tapelab.engine import nest
from tapelab.engine.tensor import Operand
from tapelab.tf.keras._core.masks import masks_of


@functools.lru_cache(maxsize=256)
def parameters_of(method: Callable[..., Any]) -> tuple[str, ...]:
    """The named ones, without `self`."""
    parameters = list(inspect.signature(method).parameters.values())[1:]
    return tuple(p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))


def tensor_arguments(call: Callable[..., Any], args: Any, kwargs: Any) -> dict[str, Any]:
    """By name, those that hold tensors, masks aside."""
    names = parameters_of(call)
    given = dict(zip((*names, *map(str, range(len(args)))), args, strict=False)) | kwargs
    return {
        name: value
        for name, value in given.items()
        if not name.endswith("mask") and any(isinstance(x, Operand) for x in nest.flatten(value))
    }


def mask_arguments(call: Callable[..., Any], tensors: dict[str, Any]) -> dict[str, Any]:
    """`mask` for a lone tensor, and `x_mask` for an argument `x`, if `call` has such."""
    masks = {f"{name}_mask": masks_of(value) for name, value in tensors.items()}
    if len(masks) == 1:  # so Keras drops the mask of an RNN that is given its first state
        (masks["mask"],) = masks.values()
    return {name: masks[name] for name in parameters_of(call) if masks.get(name) is not None}


def build_from(layer: Any, tensors: dict[str, Any]) -> None:
    """One parameter gets the first shape. Several are named for their arguments: `x_shape`."""
    shapes = {
        f"{name}_shape": nest.map_structure(lambda x: x if x is None else tuple(x.shape), value)
        for name, value in tensors.items()
    }
    wanted = parameters_of(type(layer).build)
    if len(wanted) == 1:
        layer.build(next(iter(shapes.values()), None))
        return
    called = {f"{name}_shape" for name in parameters_of(type(layer).call)}
    if unknown := [name for name in wanted if name not in called]:
        raise ValueError(
            f"{type(layer).__name__}.build has the parameter `{unknown[0]}`. Where it has several, "
            "each must be the name of one of `call`'s, followed by `_shape`."
        )
    layer.build(**{name: shapes[name] for name in wanted if name in shapes})

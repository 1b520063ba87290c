"""Drawing beside a compiled function's random ops, without moving their generators on."""

import math
from typing import Any

import tensorflow as tf

from tapelab.backends.tensorflow import private

_STATELESS = {
    "RandomStandardNormal": "StatelessRandomNormalV2",
    "RandomUniform": "StatelessRandomUniformV2",
    "TruncatedNormal": "StatelessTruncatedNormalV2",
}
_PHILOX = 1
_RESERVED_PER_ELEMENT = 256  # how far each of those kernels moves its counter


def is_random(op: Any) -> bool:
    return {"seed", "seed2"} <= {attr.name for attr in op.op_def.attr}


def is_repeatable(op: Any) -> bool:
    return op.type in _STATELESS and bool(op.get_attr("seed") or op.get_attr("seed2"))


def draw(op: Any, inputs: list[Any], attrs: list[Any], earlier_runs: int) -> list[Any]:
    """A seeded op gets the numbers that it drew in this run, if its shape has never changed."""
    if not is_repeatable(op):
        unseeded = [
            0 if name in ("seed", "seed2") else a
            for name, a in zip([None, *attrs], attrs, strict=False)
        ]
        return private.run_kernel(op.type, inputs, unseeded, len(op.outputs))
    seed, seed2 = op.get_attr("seed"), op.get_attr("seed2")
    skipped = earlier_runs * math.prod(inputs[0].numpy().tolist()) * _RESERVED_PER_ELEMENT
    key, counter = (
        tf.constant([n % 2**64 for n in ns], tf.uint64) for ns in ([seed], [skipped, seed2])
    )
    dtype, shape_type = op.get_attr("dtype"), inputs[0].dtype
    types = "dtype", dtype.as_datatype_enum, "Tshape", shape_type.as_datatype_enum
    return private.run_kernel(
        _STATELESS[op.type], [inputs[0], key, counter, tf.constant(_PHILOX)], types, 1
    )

"""tf.linalg: matrices."""

from tapelab.ops.arrays.creation import eye
from tapelab.ops.math.contraction import einsum, tensordot
from tapelab.ops.math.linalg import (
    band_part,
    det,
    diag,
    diag_part,
    inv,
    matmul,
    matrix_transpose,
    matvec,
    solve,
    trace,
)
from tapelab.ops.math.norms import global_norm, l2_normalize, norm
from tapelab.tf._namespaces import module_hooks as _module_hooks

__all__ = [
    "band_part", "det", "diag", "diag_part", "einsum", "eye", "global_norm", "inv", "l2_normalize",
    "matmul", "matrix_transpose", "matvec", "norm", "solve", "tensordot", "trace",
]  # fmt: skip

__dir__, __getattr__ = _module_hooks(__name__)

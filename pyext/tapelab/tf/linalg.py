"""tf.linalg: matrices."""

from tapelab.ops.contraction import einsum, tensordot
from tapelab.ops.creation import eye
from tapelab.ops.linalg import (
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
from tapelab.ops.norms import global_norm, norm
from tapelab.tf._names import fallback as _fallback

__all__ = [
    "det", "diag", "diag_part", "einsum", "eye", "global_norm", "inv", "matmul", "matrix_transpose",
    "matvec", "norm", "solve", "tensordot", "trace",
]  # fmt: skip

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)

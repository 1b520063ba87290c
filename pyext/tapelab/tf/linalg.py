"""tf.linalg: matrices."""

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
from tapelab.tf._names import fallback as _fallback

__all__ = [
    "det", "diag", "diag_part", "eye", "inv", "matmul", "matrix_transpose", "matvec", "solve",
    "trace",
]  # fmt: skip

__getattr__ = _fallback(__name__)

"""Gives tensors and variables Python's operators: `a + b` runs the op `add`, and so on."""

from tapelab.engine.errors import unsupported
from tapelab.engine.operators import arithmetic, comparison, indexing, matrices
from tapelab.engine.tensor import Operand, Tensor


def _rounded(x: Operand, digits: int | None) -> Tensor:
    if digits is not None:
        raise unsupported("round(tensor, digits)", "Round `float(tensor)`.")
    return arithmetic.round_(x)


# Python calls `b.__radd__(a)` for `a + b` when `a` is a plain number or an array.
_METHODS = {
    "__add__": arithmetic.add.as_operator(),
    "__radd__": lambda b, a: arithmetic.add.of_pair(a, b),
    "__sub__": arithmetic.subtract.as_operator(),
    "__rsub__": lambda b, a: arithmetic.subtract.of_pair(a, b),
    "__mul__": arithmetic.multiply.as_operator(),
    "__rmul__": lambda b, a: arithmetic.multiply.of_pair(a, b),
    "__truediv__": lambda a, b: arithmetic.divide(a, b),
    "__rtruediv__": lambda b, a: arithmetic.divide(a, b),
    "__floordiv__": lambda a, b: arithmetic.floor_divide(a, b),
    "__rfloordiv__": lambda b, a: arithmetic.floor_divide(a, b),
    "__mod__": lambda a, b: arithmetic.mod(a, b),
    "__rmod__": lambda b, a: arithmetic.mod(a, b),
    "__pow__": arithmetic.power.as_operator(),
    "__rpow__": lambda b, a: arithmetic.power.of_pair(a, b),
    "__matmul__": lambda a, b: matrices.matmul(a, b),
    "__rmatmul__": lambda b, a: matrices.matmul(a, b),
    "__neg__": lambda x: arithmetic.negative(x),
    "__abs__": lambda x: arithmetic.absolute(x),
    "__round__": lambda x, digits=None: _rounded(x, digits),
    "__eq__": lambda a, b: comparison.compare(a, b, same=True),
    "__ne__": lambda a, b: comparison.compare(a, b, same=False),
    "__lt__": lambda a, b: comparison.less(a, b),
    "__le__": lambda a, b: comparison.less_equal(a, b),
    "__gt__": lambda a, b: comparison.greater(a, b),
    "__ge__": lambda a, b: comparison.greater_equal(a, b),
    "__and__": lambda a, b: comparison.logical_and(a, b),
    "__or__": lambda a, b: comparison.logical_or(a, b),
    "__xor__": lambda a, b: comparison.logical_xor(a, b),
    "__invert__": lambda x: comparison.logical_not(x),
    "__getitem__": lambda x, key: indexing.getitem(x._read(), key),
}
_METHODS |= {f"__r{name}__": _METHODS[f"__{name}__"] for name in ("and", "or", "xor")}

for _name, _method in _METHODS.items():
    setattr(Operand, _name, _method)

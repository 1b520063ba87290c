"""Writing formulas: brackets, subscripts, and an op's templates filled in."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from tapelab.trace.facts import OpRecord, Values
from tapelab.trace.numbers import brief, shorten
from tapelab.trace.values import Value

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def first_few(values: Values, write: Callable[[Value], str], most: int) -> list[str]:
    return [*map(write, values[:most])] + ["…"] * (len(values) > most)


def filled(template: str, record: OpRecord, operands: Sequence[str], **more: str) -> str:
    """A template may mention the op's inputs and its settings."""
    settings = {name: _setting(value) for name, value in record.attrs.items() if name[0] != "_"}
    fields = defaultdict(str, settings)
    fields.update(zip(record.op.inputs, operands, strict=False), inputs=", ".join(operands), **more)
    return template.format_map(fields).replace("ᵀᵀ", "")


def written(record: OpRecord, operands: Sequence[str]) -> str:
    """The op itself, applied to these."""
    is_call = record.op.written.endswith(")")
    return filled(record.op.written, record, operands if is_call else [*map(grouped, operands)])


def _setting(value: object) -> str:
    return brief(value) if isinstance(value, (np.ndarray, np.generic)) else shorten(str(value), 24)


def added(terms: Sequence[str]) -> str:
    """`a − b`, not `a + −b`."""
    first, *rest = terms
    return first + "".join(f" − {t[1:]}" if t[0] in "−-" else f" + {t}" for t in rest)


def grouped(symbol: str) -> str:
    """In brackets, if it would fall apart beside an operator."""
    depth = 0
    for character in symbol if " " in symbol else "":
        depth += (character in "([") - (character in ")]")
        if character == " " and depth == 0:
            return f"({symbol})"
    return f"({symbol})" if symbol.startswith("-") else symbol


def numbered(symbol: str, number: int) -> str:
    return symbol + str(number).translate(_SUBSCRIPTS)


def derivative(target: str, source: str) -> str:
    top, bottom = (f"({s})" if s.startswith("∂") else grouped(s) for s in (target, source))
    return f"∂{top}/∂{bottom}"

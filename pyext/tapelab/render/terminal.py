"""Text for an output that cannot take every character, such as a pipe on Windows."""

import sys

_PLAINER = str.maketrans(
    dict(zip("₀₁₂₃₄₅₆₇₈₉−∂×·", "0123456789-dx*", strict=True))
    | {"→": "->", "ᵀ": "^T", "≥": ">=", "≤": "<=", "≠": "!=", "…": "...", "✓": "+", "✗": "-"}
)


def printable_here(text: str) -> str:
    """The text itself, wherever `print` can write it. A notebook always can."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if encoding.lower().startswith("utf"):
        return text
    return text.translate(_PLAINER).encode(encoding, "backslashreplace").decode(encoding)

"""Every kind of finding. docs/findings.md describes each."""

import difflib
from collections.abc import Iterable

KINDS = """
    not-watched non-trainable variable-replaced-by-tensor watched-too-late integer-dtype
    computed-before-tape computed-after-tape sliced-after-tape stop-recording tape-reset
    computed-in-another-thread inner-gradient-outside-outer-tape
    left-tensorflow through-assign rewrapped stop-gradient op-without-gradient
    branch-not-taken target-source-swapped no-sources source-is-a-copy source-from-another-call
    function-boundary mixed-engines not-used frozen-model untracked-variable
    summed-targets coupled-examples custom-gradient-wrong check-mismatch
    where-nan singular-point overflow not-finite-input flat-region paths-cancel
    tape-used-twice tape-re-entered symbolic-tensor output-gradients-shape
    label-broadcast probabilities-as-logits logits-as-probabilities squashed-twice softmax-axis
    swapped-arguments regularisation-left-out never-updated wrong-variable uphill
    vanishing-gradient exploding-gradient dead-layer masked-row
""".split()  # noqa: SIM905


def kinds_named(words: Iterable[str]) -> frozenset[str]:
    """As people type them: in any case, with underscores, or spelt the American way."""
    kinds = {word.lower().replace("_", "-").replace("ization", "isation"): word for word in words}
    for kind, word in kinds.items():
        if kind not in KINDS:
            close = [k for k in KINDS if k.startswith(kind)] or difflib.get_close_matches(
                kind, KINDS
            )
            hint = f"Did you mean {close[0]}?" if close else f"The kinds are {', '.join(KINDS)}."
            raise ValueError(f"There is no kind of finding called {word}. {hint}")
    return frozenset(kinds)

"""The size of a compiled step's gradient, worked out from what it did to the optimizer's state.

Adam, for one, sets m to 0.9 m + 0.1 g, so m before and after the step give g. The first step, whose
gradients are known, shows which variable is the m of each weight.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tapelab.backends.tensorflow import private
from tapelab.backends.tensorflow.functions.snapshot import Snapshot
from tapelab.common.arrays import Array
from tapelab.common.events import OptimizerInfo
from tapelab.trace.facts import GradientCall
from tapelab.trace.values import norm

# float32 rounds the state to 1e-7 of itself, so a smaller change than this has under two digits.
_SMALLEST_CHANGE = 1e-5
_AGREEMENT = 1e-3
_MOST_JOINED = 2**16  # bytes


@dataclass(frozen=True)
class _Rule:
    """The state becomes `decay` times itself, plus `gain` times the gradient or its square."""

    decay: float
    gain: float | None = None  # None for the learning rate
    is_squared: bool = False

    def gradient_norm(self, olds: list[Any], news: list[Any], rate: float | None) -> float | None:
        """From the tensors of the state before the step, and after it."""
        pairs = paired(olds, news)
        if self.is_squared:
            size, after = (
                sum(float(x.sum(dtype=float)) for x in xs) for xs in zip(*pairs, strict=True)
            )
            change = after - self.decay * size
        else:
            size = math.hypot(*(norm(old) for old, _ in pairs))
            change = math.hypot(*(norm(new - self.decay * old) for old, new in pairs))
        gain = self.gain or rate
        if not gain or change < _SMALLEST_CHANGE * size:
            return None
        return math.sqrt(change / gain) if self.is_squared else change / gain


@dataclass(frozen=True)
class GradientNorms:
    rule: _Rule
    keys: Sequence[int]  # of the state, among a snapshot's variables

    def read(self, snapshot: Snapshot, rate: float | None) -> float | None:
        """Call it right after the real call."""
        if not all(key in snapshot.variables for key in self.keys):
            return None
        olds = [snapshot.variables[key][1] for key in self.keys]
        return self.rule.gradient_norm(olds, [snapshot.after[key] for key in self.keys], rate)


def paired(olds: Sequence[Any], news: Sequence[Any]) -> list[tuple[Array, Array]]:
    """Their arrays. Small ones are joined, since numpy's calls take longer than its sums."""
    befores, afters = [*map(private.array_of, olds)], [*map(private.array_of, news)]
    if len(befores) > 1 and sum([x.nbytes for x in befores]) < _MOST_JOINED:
        return [(np.concatenate(befores, None), np.concatenate(afters, None))]
    return list(zip(befores, afters, strict=True))


@np.errstate(all="ignore")
def gradient_norms(
    call: GradientCall,
    optimizer: OptimizerInfo,
    rate: float | None,
    snapshot: Snapshot,
    value_after: Callable[[int], Any],
) -> GradientNorms | None:
    """None unless the state gives back the norm of each of this call's gradients."""
    if optimizer.clips or snapshot.is_large or call.error is not None:
        return None
    rule, found = _rule_of(optimizer), dict[int, tuple[tuple[int, ...], float | None]]()
    for key, (variable, value) in snapshot.variables.items():
        if variable.dtype.is_floating and variable.trainable == (rule.decay == 1):
            found[key] = (
                tuple(value.shape),
                rule.gradient_norm([value], [value_after(key)], rate),
            )
    keys = []
    for source, gradient in zip(call.sources, call.results, strict=True):
        if gradient is not None:
            size = norm(gradient.numbers)
            alike = (
                k for k, (shape, x) in found.items() if shape == source.shape and _agree(x, size)
            )
            if (match := next(alike, None)) is None:
                return None
            keys.append(match)
            del found[match]
    return GradientNorms(rule, keys) if keys else None


def _rule_of(optimizer: OptimizerInfo) -> _Rule:
    settings = optimizer.settings
    if "beta_1" in settings:  # Adam and its relatives
        return _Rule(settings["beta_1"], 1 - settings["beta_1"])
    if "rho" in settings:  # RMSprop
        return _Rule(settings["rho"], 1 - settings["rho"], is_squared=True)
    # SGD. Without momentum, its only state is the weights.
    return _Rule(settings.get("momentum", 1.0))


def _agree(inferred: float | None, measured: float) -> bool:
    """A gradient of 0 agrees with any state that stood still, and so shows nothing."""
    return bool(inferred) and math.isclose(inferred or 0, measured, rel_tol=_AGREEMENT)

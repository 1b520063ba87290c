"""The same call with other values for its sources, chosen to be pleasant on paper."""

import math

import numpy as np

from tapelab.common.arrays import Array
from tapelab.common.traits import Trait
from tapelab.experiments import what_if
from tapelab.practice.backward_pass import BackwardPass, Node
from tapelab.trace.numbers import is_finite, is_zero, largest
from tapelab.trace.values import CannotReplay, Value

_MOST_DRAWS, _ENOUGH_DRAWS = 60, 8
_MOST_WORK = 20_000  # in operations of the numpy engine, which is about a second
# Numbers may be this many times larger than the cell's own, or as large as this.
_MOST_GROWTH, _SMALL = 100, 1_000


def with_other_numbers(backward: BackwardPass, seed: int) -> BackwardPass:
    """It replays the recording on copies, or raises CannotReplay with the reason."""
    context, random = backward.context, np.random.default_rng(seed)
    sources = _movable(backward)
    draws = _MOST_WORK // (context.replayer.slowness * (len(context.history.records) + 10))
    draws, refusal = max(3, min(_MOST_DRAWS, draws)), ""
    found: list[BackwardPass] = []
    for draw in range(draws):
        # The later draws stay nearer to the cell's own numbers, which are in every op's domain.
        caution, turn = 3 * draw // draws, seed + draw  # so that the next seed gives others
        values = [_drawn(x, random, None if i else turn, caution) for i, x in enumerate(sources)]
        try:
            with np.errstate(all="ignore"):
                changed = what_if.with_values(context, sources, values)
        except CannotReplay as reason:
            refusal = str(reason)
            continue
        other = BackwardPass(backward.folding, backward.labels, changed, backward.computed)
        found += [other] if _is_sound(backward, other) else []
        if len(found) * _MOST_DRAWS >= _ENOUGH_DRAWS * draws:
            break
    if not found:
        raise CannotReplay(
            refusal or "None of the numbers that were tried kept every value finite and in range."
        )
    return min(found, key=_awkwardness)


def _movable(backward: BackwardPass) -> list[Value]:
    """Constants stay as they are, since labels, masks and exponents are not just any numbers."""
    context, scene = backward.context, backward.scene
    asked = {x.id for x in context.call.sources}
    leaves = [
        vertex
        for vertex in scene.values.values()
        if vertex.record is None and vertex.is_named and vertex.tensor.is_float
        if (vertex.role == "source" or vertex.tensor.id in asked) and vertex.tensor.size
        if vertex.version is None or vertex.version.variable is vertex.tensor
    ]
    sources, refusal = [], "This call has no source whose numbers can be changed."
    for vertex in [v for v in leaves if v in backward.nodes] or leaves:
        try:
            what_if.require_movable(context, vertex.tensor)
            sources.append(vertex.tensor)
        except CannotReplay as reason:
            refusal = str(reason)
    if not sources:
        raise CannotReplay(refusal)
    return sources


def _drawn(source: Value, random: np.random.Generator, turn: int | None, caution: int) -> Value:
    """One significant digit each, at the scale of the source's own numbers.

    With a `turn`, a lone number takes the possible digits in order.
    """
    old = np.nan_to_num(source.array.astype(float), posinf=1, neginf=-1)
    size = float(np.abs(old).mean()) or (1.0 if old.size == 1 else 0.2)
    unit = 10.0 ** math.floor(math.log10(size * 1.05))  # float32's 0.01 is just below 0.01
    digits = _digits(size / unit, is_lone=old.size == 1)
    if turn is not None and old.size == 1:
        digits = [digits[turn % len(digits)]]
    signs = np.where(old < 0, -1, 1)
    if caution == 0 and (old.min() < 0 or not old.any()):
        signs = random.choice([-1, 1], old.shape)
    new = signs * random.choice(digits, old.shape)
    if caution == 2:  # only the second digit moves
        new = (np.round(10 * old / unit) + random.choice([-3, -2, -1, 1, 2, 3], old.shape)) / 10
    return Value(source.id, np.asarray(new * unit, source.dtype)[()])


def _digits(typical: float, is_lone: bool) -> list[int]:
    """A lone number is not what it was, and not 1, which would hide slips."""
    digits = range(1, min(9, max(5 if is_lone else 3, round(2 * typical))) + 1)
    return [digit for digit in digits if not is_lone or digit not in (1, round(typical))]


def _is_sound(before: BackwardPass, after: BackwardPass) -> bool:
    """Whether it is the same exercise, with other numbers that are finite and not far larger."""
    pairs = list(zip(before.nodes.values(), after.nodes.values(), strict=True))
    if all(old.value.is_like(new.value) for old, new in pairs):
        return False
    return all(
        (old.gradient is None) == (new.gradient is None)
        and _is_in_range(old.value, new.value)
        and _is_in_range(old.gradient, new.gradient)
        for old, new in pairs
    )


def _is_in_range(old: Value | None, new: Value | None) -> bool:
    if old is None or new is None or not new.is_float:
        return True
    most = max(_SMALL, _MOST_GROWTH * largest(old.numbers))
    return is_finite(new.numbers) and largest(new.numbers) <= most


def _awkwardness(backward: BackwardPass) -> tuple[int, int, int]:
    """A kink is worst, then a gradient of 0, which hides every slip, and then long numbers."""
    nodes = backward.nodes.values()
    gradients = [node.gradient for node in nodes if node.gradient]
    shown = [x.array for x in (*gradients, *(node.value for node in nodes)) if x.is_kept]
    return (
        sum(map(_is_at_a_kink, nodes)),
        sum(is_zero(gradient.numbers) for gradient in gradients),
        sum(map(_has_long_numbers, shown)),
    )


def _is_at_a_kink(node: Node) -> bool:
    """There the gradient is only a convention."""
    for use in node.uses:
        op, inputs = use.record.op, use.record.inputs
        if all(x.is_kept for x in inputs):
            if op.traits & {Trait.RECTIFIES, Trait.MEASURES_SIZE} and not inputs[0].array.all():
                return True
            if Trait.BOUNDS in op and (inputs[0].array == inputs[1].array).any():
                return True
    return False


def _has_long_numbers(array: Array) -> bool:
    """Such as a third, or a product with more than four digits."""
    first = array.ravel()[:6].real.astype(float).tolist()
    return any(not math.isclose(float(f"{x:.4g}"), x, rel_tol=1e-6) for x in first)

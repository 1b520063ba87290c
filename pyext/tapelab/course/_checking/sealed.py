"""A check of an answer on paper that recognises the right numbers, and does not hold them.

Its comparisons are encrypted, and the key is the right answer itself, rounded. An answer that is
near enough opens them, and is then compared exactly as it is for marks.
"""

import base64
import hashlib
import json
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from tapelab.course._checking.comparing import (
    Comparison,
    Standard,
    as_numbers,
    expect,
    is_numeric,
)
from tapelab.course._checking.trial import Trial

_ROUNDS = 200_000  # of hashing, so that each guess takes about a tenth of a second
_OPENED = b"opened:"


class Unsealable(BaseException):
    """The check does more with an answer than hand it to `expect`."""


class _Placeholder:
    """In place of an answer, or of an item of it."""

    def __init__(self, *path: Any) -> None:
        self.path = path

    def __getitem__(self, key: Any) -> "_Placeholder":
        if not isinstance(key, int | str):
            raise Unsealable
        return _Placeholder(*self.path, key)

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise Unsealable

    __getattr__ = __iter__ = __bool__ = __eq__ = __ne__ = __hash__ = __repr__ = _refuse


class _Noting(Trial):
    def __init__(self) -> None:
        super().__init__()
        self.noted: list[Comparison] = []

    def compare(self, comparison: Comparison) -> None:
        self.noted.append(comparison)


def seal(check: Any, answers: int, salt: str) -> str | None:
    """None if that cannot be done, or if a few guesses would find the answer."""
    trial = _Noting()
    try:
        with trial.running():
            check(*map(_Placeholder, range(answers)))
        places = [_path_of(one.got) for one in trial.noted]
        wanted = [_plain(one.wanted) for one in trial.noted]
    except Unsealable:
        return None
    leaves = [leaf for one in wanted for leaf in _leaves(one)]
    if trial.error is not None or all(map(_is_a_choice, leaves)):
        return None
    standards = [(one.standard.tolerance, one.standard.absolute) for one in trial.noted]
    secret = json.dumps([wanted, standards]).encode()
    # The same check is sealed in the same way each time, so that a release can be repeated.
    salt = hashlib.sha256(salt.encode()).hexdigest()
    random = np.random.default_rng(int(_key(salt, [secret.decode()]).hex(), 16))
    grids = [
        _grid(leaf, one.standard, plain, random)
        for one, plain in zip(trial.noted, wanted, strict=True)
        for leaf in _leaves(plain)
    ]
    box = _crypt(_OPENED + secret, _key(salt, _rounded(leaves, grids)))
    return json.dumps([places, grids, salt, base64.b64encode(box).decode()])


def expect_sealed(answers: Sequence[Any], sealed: str) -> None:
    places, grids, salt, box = json.loads(sealed)
    try:
        got = [reduce(operator.getitem, place, answers) for place in places]
        leaves = [leaf for one in got for leaf in _leaves(_plain(one))]
        opened = _crypt(base64.b64decode(box), _key(salt, _rounded(leaves, grids)))
        assert opened.startswith(_OPENED)
        for one, wanted, (tolerance, absolute) in zip(
            got, *json.loads(opened.removeprefix(_OPENED)), strict=True
        ):
            expect(one, wanted, tolerance=tolerance, absolute=absolute)
    except (Exception, Unsealable):
        raise AssertionError("Your answer is not right.") from None


def _path_of(got: Any) -> Any:
    if type(got) is not _Placeholder:
        raise Unsealable
    return got.path


def _plain(x: Any) -> Any:
    """As JSON holds it."""
    if x is None or isinstance(x, str):
        return x
    if isinstance(x, Mapping) and all(isinstance(key, str) for key in x):
        return {key: _plain(x[key]) for key in sorted(x)}
    if isinstance(x, list | tuple):
        return [*map(_plain, x)]
    if not is_numeric(x):
        raise Unsealable
    return x if isinstance(x, bool) else as_numbers(x).tolist()


def _leaves(plain: Any) -> Iterator[Any]:
    if not isinstance(plain, list | dict):
        yield plain
        return
    for item in plain.values() if isinstance(plain, dict) else plain:
        yield from _leaves(item)


def _is_a_choice(leaf: Any) -> bool:
    """Such as True or "b"."""
    return leaf is None or isinstance(leaf, bool) or (isinstance(leaf, str) and len(leaf) < 2)


def _grid(leaf: Any, standard: Standard, whole: Any, random: np.random.Generator) -> list[float]:
    """The width and the start of a row of cells, one of which holds all that `expect` accepts."""
    numbers = [x for x in _leaves(whole) if isinstance(x, int | float)]
    slack = max(float(np.max(standard.slack(np.array([0.0, *numbers])))), 1e-300)
    width = 4.0 ** math.ceil(math.log(3 * slack, 4))  # coarse, so that it says little of the size
    centre = leaf if isinstance(leaf, int | float) and math.isfinite(leaf) else 0
    return [width, (centre - random.uniform(1.01 * slack, width - 1.01 * slack)) % width]


def _rounded(leaves: Sequence[Any], grids: Sequence[Sequence[float]]) -> list[Any]:
    return [
        math.floor((x - start) / width) if isinstance(x, int | float) and math.isfinite(x) else x
        for x, (width, start) in zip(leaves, grids, strict=True)
    ]


def _key(salt: str, rounded: Sequence[Any]) -> bytes:
    key = json.dumps([salt, rounded]).encode()
    for _ in range(_ROUNDS):  # JupyterLite has neither scrypt nor PBKDF2
        key = hashlib.sha256(key).digest()
    return key


def _crypt(text: bytes, key: bytes) -> bytes:
    return bytes(map(operator.xor, text, hashlib.shake_256(key).digest(len(text))))

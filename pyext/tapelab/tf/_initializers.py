"""Initializers: called with a shape, each makes a variable's first value."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np

from tapelab.engine.dtypes import float32
from tapelab.engine.state import thread
from tapelab.engine.tensor import Tensor
from tapelab.ops.arrays import random
from tapelab.ops.arrays.creation import constant, eye
from tapelab.tf._namespaces import refuse


class Initializer:
    """Subclasses define `__call__(shape, dtype=None)`."""

    def __call__(self, shape: Any, dtype: Any = None) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} needs a `__call__` method.")


class Constant(Initializer):
    def __init__(self, value: Any = 0.0) -> None:
        self.value = value

    def __call__(self, shape: Any, dtype: Any = None) -> Tensor:
        fills_shape = np.size(self.value) == math.prod(shape)
        value = self.value if fills_shape else np.broadcast_to(self.value, shape)
        return constant(value, dtype or float32, shape)


class Zeros(Constant):
    def __init__(self) -> None:
        super().__init__(0)


class Ones(Constant):
    def __init__(self) -> None:
        super().__init__(1)


class Identity(Initializer):
    def __init__(self, gain: float = 1.0) -> None:
        self.gain = gain

    def __call__(self, shape: Any, dtype: Any = None) -> Tensor:
        if len(shape) != 2:
            raise ValueError(f"Identity makes matrices, not the shape {tuple(shape)}.")
        return eye(shape[0], shape[1], dtype=dtype or float32) * self.gain


class RandomInitializer(Initializer):
    """As in Keras, one object gives the same numbers every time, even with no seed."""

    seed: int | None
    _repeats_unseeded = True
    _start: np.random.Generator | None = None

    def __call__(self, shape: Any, dtype: Any = None) -> Tensor:
        dtype = dtype or float32
        if thread.state.builder is not None:  # a graph draws only when it is run
            return self._draw(shape, dtype, self.seed)
        if self.seed is None and self._start is None:
            if self._repeats_unseeded:
                self._start = copy.deepcopy(random.shared_generator())
            return self._draw(shape, dtype, None)
        with random.drawing_from(copy.deepcopy(self._start) or random.own_generator(self.seed)):
            return self._draw(shape, dtype, None)

    def _draw(self, shape: Any, dtype: Any, seed: int | None) -> Tensor:
        raise NotImplementedError


class RandomNormal(RandomInitializer):
    def __init__(self, mean: float = 0.0, stddev: float = 0.05, seed: int | None = None) -> None:
        self.mean, self.stddev, self.seed = mean, stddev, seed

    def _draw(self, shape: Any, dtype: Any, seed: int | None) -> Tensor:
        return random.normal(shape, self.mean, self.stddev, dtype, seed)


class TruncatedNormal(RandomNormal):
    def _draw(self, shape: Any, dtype: Any, seed: int | None) -> Tensor:
        return random.truncated_normal(shape, self.mean, self.stddev, dtype, seed)


class RandomUniform(RandomInitializer):
    def __init__(
        self, minval: float = -0.05, maxval: float = 0.05, seed: int | None = None
    ) -> None:
        self.minval, self.maxval, self.seed = minval, maxval, seed

    def _draw(self, shape: Any, dtype: Any, seed: int | None) -> Tensor:
        return random.uniform(shape, self.minval, self.maxval, dtype, seed)


# TensorFlow's own two draw anew on each call, unless they have a seed.
class random_normal_initializer(RandomNormal):
    _repeats_unseeded = False


class random_uniform_initializer(RandomUniform):
    _repeats_unseeded = False


class Orthogonal(RandomInitializer):
    """A rotation: multiplying by it again and again, as an RNN does, changes no length."""

    def __init__(self, gain: float = 1.0, seed: int | None = None) -> None:
        self.gain, self.seed = gain, seed

    def _draw(self, shape: Any, dtype: Any, seed: int | None) -> Tensor:
        if len(shape) < 2:
            raise ValueError(f"Orthogonal needs two axes or more, not the shape {tuple(shape)}.")
        rows, columns = math.prod(shape[:-1]), shape[-1]
        generator = random.shared_generator() if seed is None else random.own_generator(seed)
        q, r = np.linalg.qr(generator.standard_normal((max(rows, columns), min(rows, columns))))
        q *= np.sign(np.diag(r))  # which makes every rotation as likely as any other
        return constant(self.gain * (q.T if rows < columns else q), dtype, shape)


class VarianceScaling(RandomInitializer):
    """Draws with a variance of `scale` over the number of a unit's inputs, or outputs, or both."""

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: int | None = None,
        **unknown: Any,
    ) -> None:
        refuse(type(self).__name__, **unknown)
        if scale <= 0:
            raise ValueError(f"scale must be positive, not {scale}.")
        if mode not in ("fan_in", "fan_out", "fan_avg"):
            raise ValueError(f'mode must be "fan_in", "fan_out" or "fan_avg", not {mode!r}.')
        if distribution not in ("uniform", "normal", "truncated_normal", "untruncated_normal"):
            raise ValueError(f'distribution must be "uniform" or a normal, not {distribution!r}.')
        self.scale, self.mode, self.distribution, self.seed = scale, mode, distribution, seed

    def _draw(self, shape: Any, dtype: Any, seed: int | None) -> Tensor:
        sizes = [max(1, size) for size in shape] or [1]
        window = math.prod(sizes[:-2])
        fans = {"fan_in": sizes[-2:][0] * window, "fan_out": sizes[-1] * window}
        deviation = math.sqrt(self.scale / fans.get(self.mode, sum(fans.values()) / 2))
        if self.distribution == "uniform":
            limit = math.sqrt(3) * deviation
            return random.uniform(shape, -limit, limit, dtype, seed)
        if self.distribution == "untruncated_normal":
            return random.normal(shape, 0, deviation, dtype, seed)
        # Cutting off the tails leaves this much of a normal's deviation.
        return random.truncated_normal(shape, 0, deviation / 0.8796, dtype, seed)


class _Named(VarianceScaling):
    _settings: tuple[float, str, str]

    def __init__(self, seed: int | None = None, **unknown: Any) -> None:
        super().__init__(*self._settings, seed, **unknown)


class GlorotUniform(_Named):
    """It keeps a signal's size steady, both forward and backward."""

    _settings = 1.0, "fan_avg", "uniform"


class GlorotNormal(_Named):
    _settings = 1.0, "fan_avg", "truncated_normal"


class HeUniform(_Named):
    """The same idea for relu, which silences half of its inputs."""

    _settings = 2.0, "fan_in", "uniform"


class HeNormal(_Named):
    _settings = 2.0, "fan_in", "truncated_normal"


class LecunUniform(_Named):
    _settings = 1.0, "fan_in", "uniform"


class LecunNormal(_Named):
    _settings = 1.0, "fan_in", "truncated_normal"


constant_initializer, ones_initializer, zeros_initializer = Constant, Ones, Zeros

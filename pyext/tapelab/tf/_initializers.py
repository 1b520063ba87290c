"""Initializers: called with a shape, each makes a variable's first value."""

import math
from typing import Any

import numpy as np

from tapelab.engine.dtypes import float32
from tapelab.engine.tensor import Tensor
from tapelab.ops.arrays import random
from tapelab.ops.arrays.creation import constant


class Constant:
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


class RandomNormal:
    def __init__(self, mean: float = 0.0, stddev: float = 0.05, seed: int | None = None) -> None:
        self.mean, self.stddev, self.seed = mean, stddev, seed

    def __call__(self, shape: Any, dtype: Any = None) -> Tensor:
        return random.normal(shape, self.mean, self.stddev, dtype or float32, self.seed)


class RandomUniform:
    def __init__(
        self, minval: float = -0.05, maxval: float = 0.05, seed: int | None = None
    ) -> None:
        self.minval, self.maxval, self.seed = minval, maxval, seed

    def __call__(self, shape: Any, dtype: Any = None) -> Tensor:
        return random.uniform(shape, self.minval, self.maxval, dtype or float32, self.seed)


class GlorotUniform:
    """Draws whose variance keeps a signal's size steady, both forward and backward."""

    normal = False

    def __init__(self, seed: int | None = None) -> None:
        self.seed = seed

    def variance(self, inputs: int, outputs: int) -> float:
        return 2 / (inputs + outputs)

    def __call__(self, shape: Any, dtype: Any = None) -> Tensor:
        sizes = [max(1, size) for size in shape] or [1]
        window = math.prod(sizes[:-2])
        deviation = math.sqrt(self.variance(sizes[-2:][0] * window, sizes[-1] * window))
        if self.normal:
            # Cutting off the tails leaves this much of a normal's deviation.
            return random.truncated_normal(
                shape, 0, deviation / 0.8796, dtype or float32, self.seed
            )
        limit = math.sqrt(3) * deviation
        return random.uniform(shape, -limit, limit, dtype or float32, self.seed)


class GlorotNormal(GlorotUniform):
    normal = True


class HeUniform(GlorotUniform):
    """The same idea for relu, which silences half of its inputs."""

    def variance(self, inputs: int, outputs: int) -> float:
        return 2 / inputs


class HeNormal(HeUniform):
    normal = True


BY_NAME = {
    "glorot_normal": GlorotNormal,
    "glorot_uniform": GlorotUniform,
    "he_normal": HeNormal,
    "he_uniform": HeUniform,
    "ones": Ones,
    "random_normal": RandomNormal,
    "random_uniform": RandomUniform,
    "zeros": Zeros,
}

"""The layers that come ready made."""

import math
from typing import Any

from tapelab.engine.operators.comparison import where
from tapelab.engine.operators.convert import cast
from tapelab.engine.state import unrecorded
from tapelab.engine.tensor import Tensor
from tapelab.ops.arrays import random
from tapelab.ops.arrays.identities import stop_gradient
from tapelab.ops.arrays.shaping import reshape, shape
from tapelab.ops.math.elementary import rsqrt, squared_difference
from tapelab.ops.math.reductions import reduce_mean
from tapelab.tf.keras._activations import activation_for
from tapelab.tf.keras._functional import Input
from tapelab.tf.keras._layer import Layer
from tapelab.tf.keras._weight import Weight


class InputLayer(Layer):
    """As the first layer of a Sequential, it does what keras.Input does."""

    def __init__(
        self, shape: Any = None, *, input_shape: Any = None, input_tensor: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(name=kwargs.get("name"))
        self.output = input_tensor or Input(input_shape if shape is None else shape, **kwargs)
        self.built = True


class Dense(Layer):
    """activation(inputs @ kernel + bias)"""

    kernel: Weight

    def __init__(
        self,
        units: int,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if units < 1:
            raise ValueError(f"A Dense layer needs a positive number of units, not {units}.")
        self.units, self.activation, self.use_bias = units, activation_for(activation), use_bias
        self.kernel_initializer, self.kernel_regularizer = kernel_initializer, kernel_regularizer
        self.bias_initializer, self.bias_regularizer = bias_initializer, bias_regularizer
        self.bias: Weight | None = None

    def build(self, input_shape: Any) -> None:
        self._require_batch(input_shape)
        self.kernel = self.add_weight(
            (input_shape[-1], self.units),
            self.kernel_initializer,
            regularizer=self.kernel_regularizer,
            name="kernel",
        )
        if self.use_bias:
            self.bias = self.add_weight(
                (self.units,), self.bias_initializer, regularizer=self.bias_regularizer, name="bias"
            )

    def call(self, inputs: Tensor) -> Any:
        self._require_batch(inputs.shape)
        if inputs.shape[-1] != self.kernel.shape[0]:
            raise ValueError(
                f"Layer {self.name} was built for {self.kernel.shape[0]} features on the last "
                f"axis, but got the shape {inputs.shape}."
            )
        product = cast(inputs, self.dtype) @ self.kernel
        return self.activation(product if self.bias is None else product + self.bias)

    def _require_batch(self, input_shape: Any) -> None:
        if len(input_shape) < 2:
            raise ValueError(
                f"Layer {self.name} needs the shape (batch, features), but got "
                f"{tuple(input_shape)}. For one example, use x[tf.newaxis]."
            )


class Activation(Layer):
    def __init__(self, activation: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.activation = activation_for(activation)

    def call(self, inputs: Tensor) -> Any:
        return self.activation(inputs)


class Flatten(Layer):
    """Makes a vector of each example."""

    def call(self, inputs: Tensor) -> Tensor:
        return reshape(inputs, (-1, math.prod(inputs.shape[1:])))


class Dropout(Layer):
    """In training, silences a random share of the inputs and scales up the rest."""

    def __init__(self, rate: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not 0 <= rate < 1:
            raise ValueError(f"A dropout rate must be at least 0 and less than 1, not {rate}.")
        self.rate, self.seed = rate, seed

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training or not self.rate:
            return inputs
        sizes = inputs.shape if inputs.shape.is_fully_defined() else shape(inputs)
        kept = random.uniform(sizes, seed=self.seed) >= self.rate
        return where(kept, inputs / (1 - self.rate), 0)


class BatchNormalization(Layer):
    """Standardises each feature: by the batch in training, by running averages otherwise."""

    def __init__(
        self,
        axis: int = -1,
        momentum: float = 0.99,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        moving_mean_initializer: Any = "zeros",
        moving_variance_initializer: Any = "ones",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.axis, self.momentum, self.epsilon = axis, momentum, epsilon
        self.center, self.scale = center, scale
        self._initializers = {
            "gamma": gamma_initializer,
            "beta": beta_initializer,
            "moving_mean": moving_mean_initializer,
            "moving_variance": moving_variance_initializer,
        }

    def build(self, input_shape: Any) -> None:
        def weight(name: str, trainable: bool = True) -> Weight:
            size = input_shape[self.axis]
            return self.add_weight(
                (size,), self._initializers[name], trainable=trainable, name=name
            )

        self.gamma = weight("gamma") if self.scale else None
        self.beta = weight("beta") if self.center else None
        self.moving_mean = weight("moving_mean", trainable=False)
        self.moving_variance = weight("moving_variance", trainable=False)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        x, rank = cast(inputs, self.dtype), len(inputs.shape)
        axis = self.axis % rank

        def along_axis(vector: Any) -> Any:
            return vector if axis == rank - 1 else reshape(vector, [-1] + [1] * (rank - 1 - axis))

        mean: Any = self.moving_mean
        variance: Any = self.moving_variance
        if training and self.trainable:
            others = [i for i in range(rank) if i != axis]
            mean = reduce_mean(x, others)
            variance = reduce_mean(squared_difference(x, along_axis(stop_gradient(mean))), others)
            self._follow(self.moving_mean, mean)
            self._follow(self.moving_variance, variance)
        y: Tensor = (x - along_axis(mean)) * along_axis(rsqrt(variance + self.epsilon))
        y = y if self.gamma is None else y * along_axis(self.gamma)
        return y if self.beta is None else y + along_axis(self.beta)

    def _follow(self, average: Weight, latest: Tensor) -> None:
        with unrecorded():
            average.assign(average * self.momentum + latest * (1 - self.momentum))

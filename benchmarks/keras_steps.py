"""One training step on the numpy engine and on eager TensorFlow, each with one thread.

python benchmarks/keras_steps.py
"""

import os
import time
from collections.abc import Callable
from typing import Any

os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "TF_CPP_MIN_LOG_LEVEL": "3"}

import numpy as np
import tensorflow

from tapelab import tf as ours


def cnn(layers: Any) -> list[Any]:
    return [
        *(layers.Conv2D(32, 3, activation="relu"), layers.MaxPooling2D()),
        *(layers.Conv2D(64, 3, activation="relu"), layers.MaxPooling2D()),
        *(layers.Flatten(), layers.Dense(10)),
    ]


def lstm(layers: Any) -> list[Any]:
    return [layers.LSTM(64), layers.Dense(10)]


def training_step(tf: Any, layers: Callable[[Any], list[Any]], shape: Any) -> Callable[[], None]:
    model, optimizer = tf.keras.Sequential(layers(tf.keras.layers)), tf.keras.optimizers.Adam()
    loss_of = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    x, y = tf.random.normal([32, *shape]), tf.constant(np.arange(32) % 10)

    def step() -> None:
        with tf.GradientTape() as tape:
            loss = loss_of(y, model(x, training=True))
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)

    return step


def seconds(action: Callable[[], None]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


if __name__ == "__main__":
    tensorflow.config.threading.set_intra_op_parallelism_threads(1)
    tensorflow.config.threading.set_inter_op_parallelism_threads(1)
    for layers, shape in ((cnn, (28, 28, 1)), (lstm, (30, 32))):
        steps = [training_step(tf, layers, shape) for tf in (ours, tensorflow)]
        here, there = np.median([[*map(seconds, steps)] for _ in range(23)][3:], axis=0) * 1e3
        print(f"{layers.__name__}: {here:.1f} ms, {here / there:.2f} x TensorFlow's {there:.1f} ms")

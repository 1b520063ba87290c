"""Callbacks: objects whose methods `fit` calls as it goes."""

import inspect
import math
import warnings
from collections.abc import Callable
from typing import Any

from tapelab.engine import nest
from tapelab.tf._namespaces import refuse

Logs = dict[str, Any]


class Callback:
    """Subclasses define the events that they want."""

    model: Any = None
    params: Any = None

    def set_model(self, model: Any) -> None:
        self.model = model

    def set_params(self, params: Any) -> None:
        self.params = params

    def on_train_begin(self, logs: Any = None) -> None:
        pass

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        pass

    def on_batch_begin(self, batch: int, logs: Any = None) -> None:
        pass

    on_train_end = on_test_begin = on_test_end = on_predict_begin = on_predict_end = on_train_begin
    on_epoch_end = on_epoch_begin
    on_batch_end = on_test_batch_begin = on_test_batch_end = on_batch_begin
    on_predict_batch_begin = on_predict_batch_end = on_batch_begin

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.on_batch_begin(batch, logs)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.on_batch_end(batch, logs)


class CallbackList:
    """The callbacks of one call of `fit`, `evaluate` or `predict`."""

    def __init__(self, callbacks: Any, model: Any, **params: Any) -> None:
        self.callbacks = [one for one in nest.flatten(callbacks) if one is not None]
        for callback in self.callbacks:
            callback.set_model(model)
            callback.set_params(params)

    def notify(self, event: str, *args: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, f"on_{event}")(*args)


class History(Callback):
    def __init__(self) -> None:
        self.history: dict[str, list[Any]] = {}
        self.epoch: list[int] = []

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.epoch.append(epoch)
        for name, value in logs.items():
            self.history.setdefault(name, []).append(value)


class Progress(Callback):
    """Keras's lines for `verbose=2`, without the times, so that a notebook's output repeats."""

    _steps = 0

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        print(f"Epoch {epoch + 1}/{self.params['epochs']}")

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._steps = batch + 1

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        print(progress_line(self._steps, logs))


def progress_line(steps: int | None, logs: Logs) -> str:
    numbers = {name: value for name, value in logs.items() if isinstance(value, float)}
    figures = [
        f"{name}: {x:.4f}" if abs(x) > 1e-3 else f"{name}: {x:.4e}" for name, x in numbers.items()
    ]
    return " - ".join([f"{steps}/{steps}"] * bool(steps) + figures)


class LambdaCallback(Callback):
    def __init__(self, on_epoch_begin: Any = None, on_epoch_end: Any = None, **kwargs: Any) -> None:
        events = {"on_epoch_begin": on_epoch_begin, "on_epoch_end": on_epoch_end, **kwargs}
        vars(self).update({event: function for event, function in events.items() if function})


class LearningRateScheduler(Callback):
    """`schedule` takes the epoch, and may take the learning rate too."""

    def __init__(self, schedule: Callable[..., float], verbose: int = 0) -> None:
        self.schedule, self.verbose = schedule, verbose

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        optimizer, wanted = self.model.optimizer, len(inspect.signature(self.schedule).parameters)
        optimizer.learning_rate = rate = self.schedule(
            *[epoch, float(optimizer.learning_rate)][:wanted]
        )
        if self.verbose:
            print(f"Epoch {epoch + 1}: the learning rate is now {rate}.")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["learning_rate"] = float(self.model.optimizer.learning_rate)


class EarlyStopping(Callback):
    """Stops once a figure has not improved for `patience` epochs."""

    def __init__(
        self,
        monitor: str = "val_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
        start_from_epoch: int = 0,
    ) -> None:
        refuse("EarlyStopping", baseline=baseline)
        self.monitor, self.min_delta, self.patience = monitor, abs(min_delta), patience
        self.verbose, self.restore_best_weights = verbose, restore_best_weights
        self.start_from_epoch = start_from_epoch
        should_rise = any(word in monitor for word in ("acc", "precision", "recall"))
        self._sign = -1 if mode == "max" or (mode == "auto" and should_rise) else 1
        self.best = self._sign * math.inf

    def on_train_begin(self, logs: Any = None) -> None:
        self.wait = self.stopped_epoch = self.best_epoch = 0
        self.best_weights: Any = None

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.monitor not in logs:
            warnings.warn(
                f"EarlyStopping finds no {self.monitor} among {list(logs)}.", stacklevel=2
            )
        if self.monitor not in logs or epoch < self.start_from_epoch:
            return
        self.wait += 1
        if self._sign * (self.best - logs[self.monitor]) > self.min_delta:
            self.best, self.best_epoch, self.wait = logs[self.monitor], epoch, 0
            self.best_weights = self.model.get_weights() if self.restore_best_weights else None
        elif self.wait >= self.patience and epoch > 0:
            self.stopped_epoch, self.model.stop_training = epoch, True

    def on_train_end(self, logs: Any = None) -> None:
        if self.stopped_epoch and self.verbose:
            print(f"Epoch {self.stopped_epoch + 1}: early stopping")
        if self.best_weights is not None:
            self.model.set_weights(self.best_weights)

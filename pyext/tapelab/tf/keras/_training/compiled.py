"""The losses and metrics that `compile` was given, matched with a model's outputs."""

from collections.abc import Mapping
from typing import Any

from tapelab.common.label import Label
from tapelab.engine import nest
from tapelab.engine.observing.call_stack import here, within
from tapelab.engine.state import unobserved
from tapelab.engine.tensor import Tensor
from tapelab.tf.keras._training import losses, metrics
from tapelab.tf.keras._training.metrics import Mean, MeanMetricWrapper, Metric


def _for_each(given: Any, names: list[str]) -> list[Any]:
    """One for each output, from a dict by name, from a list, or from one for all."""
    if isinstance(given, Mapping):
        if unknown := given.keys() - set(names):
            raise ValueError(f"{sorted(unknown)} are not among the model's outputs, {names}.")
        return [given.get(name) for name in names]
    if isinstance(given, list | tuple):
        if len(given) != len(names):
            raise ValueError(
                f"The model has {len(names)} output(s), but got {len(given)} of these."
            )
        return list(given)
    return [given] * len(names)


def _by_output(names: list[str], y: Any, y_pred: Any, weights: Any) -> list[tuple[Any, ...]]:
    if len(nest.flatten(y)) != len(names) and not isinstance(y, Mapping):
        raise ValueError(f"The model has {len(names)} output(s), and needs a y for each.")
    columns = _for_each(y, names), nest.flatten(y_pred), _for_each(weights, names)
    return list(zip(*columns, strict=True))


class CompiledLoss:
    def __init__(self, loss: Any, loss_weights: Any) -> None:
        self._losses, self._weights = nest.map_structure(_as_loss, loss), loss_weights
        self._made_at = here()
        self.trackers: dict[str, Mean] = {}  # with several outputs, each one's own loss

    def __call__(self, names: list[str], y: Any, y_pred: Any, sample_weight: Any) -> list[Tensor]:
        if y is None:
            raise ValueError("The model was compiled with a loss, so the data needs targets, y.")
        terms, given = [], _by_output(names, y, y_pred, sample_weight)
        settings = _for_each(self._losses, names), _for_each(self._weights, names)
        for name, arguments, loss, weight in zip(names, given, *settings, strict=True):
            if loss is not None:
                term = within(self._label(loss), loss, *arguments)
                terms.append(term if weight is None else term * weight)
                if len(names) > 1:
                    self._track(f"{name}_loss", term, len(arguments[1]))
        return terms

    def _track(self, name: str, term: Tensor, examples: int) -> None:
        with unobserved():
            self.trackers.setdefault(name, Mean(name)).update_state(term, examples)

    def _label(self, loss: losses.Loss) -> Label:
        """So that a finding about it can point at the line of `compile`."""
        label = Label(loss.name)
        label.kind, label.made_at = "loss", self._made_at
        label.takes_logits = getattr(loss, "from_logits", None) is True
        return label

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_made_at": ()}  # a call stack holds code, which cannot be pickled


def _as_loss(given: Any) -> Any:
    found = None if given is None else losses.get(given)
    return found if isinstance(found, losses.Loss | None) else losses.LossOfAFunction(found)


class CompiledMetrics(Metric):
    """Made on the first batch, since what "accuracy" means depends on the shapes."""

    def __init__(self, plain: Any, weighted: Any, model: Any) -> None:
        super().__init__(name="compile_metrics")
        self._given, self._names_of = (plain, weighted), model._names_of
        self._uses: list[tuple[Metric, int, bool]] = []  # its output, and whether it is weighted

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        names = self._names_of(y_pred)
        outputs = _by_output(names, y_true, y_pred, sample_weight)
        self._uses = self._uses or self._make(names, outputs)
        for metric, i, is_weighted in self._uses:
            truth, guess, weights = outputs[i]
            metric.update_state(truth, guess, sample_weight=weights if is_weighted else None)

    def _make(self, names: list[str], outputs: list[Any]) -> list[tuple[Metric, int, bool]]:
        uses: list[tuple[Metric, int, bool]] = []
        for given, is_weighted in zip(self._given, (False, True), strict=True):
            is_flat = len(names) == 1 and not isinstance(given, Mapping)
            for i, listed in enumerate([given] if is_flat else _for_each(given, names)):
                for identifier in filter(None, nest.flatten(listed)):
                    metric = _as_metric(identifier, *outputs[i][:2])
                    name = f"{names[i]}_{metric.name}" if names[1:] else metric.name
                    is_taken = any(other.name == name for other, _, _ in uses)
                    metric.name = f"weighted_{name}" if is_taken else name
                    uses.append((metric, i, is_weighted))
        return uses

    def reset_state(self) -> None:
        for metric, _, _ in self._uses:
            metric.reset_state()

    def result(self) -> dict[str, Any]:
        return {metric.name: metric.result() for metric, _, _ in self._uses}


def _as_metric(identifier: Any, y_true: Tensor, y_pred: Tensor) -> Metric:
    if identifier in ("accuracy", "acc"):
        if y_pred.shape[-1] == 1:
            return metrics.BinaryAccuracy(identifier)
        is_sparse = y_true.shape != y_pred.shape
        return (metrics.SparseCategoricalAccuracy if is_sparse else metrics.CategoricalAccuracy)(
            identifier
        )
    found = metrics.get(identifier)
    if not isinstance(found, Metric):
        found = MeanMetricWrapper(found, getattr(found, "__name__", getattr(found, "name", None)))
    found.name = identifier if isinstance(identifier, str) else found.name
    metric: Metric = found
    return metric

"""The curves of the training loops."""

from tapelab.render.tensor_json import Json, packed
from tapelab.report import Report
from tapelab.trace.training.history import History

_MOST_LOOPS = 4
_FEWEST_POINTS = 7  # more than the steps that are examined, which make no curve


def loops_json(report: Report) -> list[Json]:
    return [*filter(None, (_loop(report, loop) for loop in report.calls.loops[:_MOST_LOOPS]))]


def _loop(report: Report, history: History) -> Json | None:
    points = [point for point in history.points if point.loss is not None]
    if len(points) < _FEWEST_POINTS:
        return None
    # A compiled step does not let its gradients out, but its weights show the update.
    has_gradients = all(point.gradient_norm is not None for point in points)
    norms = [point.gradient_norm if has_gradients else point.update_norm for point in points]
    return {
        "title": f"{history.steps:,} steps, {report.site(history.call_stack)}",
        "rounds": packed((point.step + 1 for point in points), 12),
        "loss": packed(point.loss or 0.0 for point in points),
        "norm": packed(float("nan") if norm is None else norm for norm in norms),
        **({} if has_gradients else {"normOf": "update"}),
        **_validation(history),
    }


def _validation(history: History) -> Json:
    logs = [log for log in history.epochs if "loss" in log and "val_loss" in log]
    if len(logs) < 2:
        return {}
    numbers = packed((log["epoch"] + 1 for log in logs), 12)
    training, validation = (packed(log[key] for log in logs) for key in ("loss", "val_loss"))
    return {"epochs": {"numbers": numbers, "training": training, "validation": validation}}

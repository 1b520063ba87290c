"""The curves of the training loops. Steps, epochs and batches are counted from 1."""

import math
from collections.abc import Iterable, Sequence

from tapelab.analysis.call_context import CallContext
from tapelab.render.captions import printable
from tapelab.render.tensor_json import Json, packed
from tapelab.report import Report
from tapelab.rules.finding import Finding
from tapelab.trace.numbers import shorten
from tapelab.trace.training.history import History, StepFigures

_MOST_LOOPS = 4
_WHOLE = 12  # digits, for a count
_AGREEMENT = 0.02  # twice what rounding can do to an inferred norm


def _loops_drawn(report: Report) -> list[History]:
    """In the order in which they ran. If there are too many, those with findings are chosen."""
    loops = _all_loops(report)
    troubled = {f.evidence.context.call.history for f in report.findings if f.evidence.context}
    chosen = sorted(loops, key=lambda loop: loop not in troubled)[:_MOST_LOOPS]
    return [loop for loop in loops if loop in chosen]


def notices_of(report: Report) -> list[str]:
    """The report's, but for those that list the steps which the Training tab lists."""
    loops = _all_loops(report)
    if len(loops) > _MOST_LOOPS:
        return [*report.notices, f"Of {len(loops)} loops, the curves of {_MOST_LOOPS} are drawn."]
    shown = {text for text, own in report.trace.sampling.items() if any(x in loops for x in own)}
    return [notice for notice in report.notices if notice not in shown]


def _all_loops(report: Report) -> list[History]:
    return [loop for loop in report.trace.runs if loop in (*report.trained, *report.calls.loops)]


def opening_tab(report: Report) -> str:
    problems = [finding for finding in report.findings if finding.severity == "problem"]
    is_in_the_graph = bool(problems) and problems[0].points_into_the_graph
    return "training" if report.trained and not is_in_the_graph else "graph"


def begins(report: Report, finding: Finding) -> Json:
    """Which loop's curves show the finding, and at which step."""
    loops, context = _loops_drawn(report), finding.evidence.context
    if context is None or context.call.history not in loops:
        return {}
    step = finding.evidence.step or context.call.round
    return {"begins": [loops.index(context.call.history), step + 1]}


def loops_json(report: Report, scenes: Sequence[CallContext]) -> list[Json]:
    return [
        loop_json(loop, _title(report, loop))
        | {
            "examined": [
                [c.call.round + 1, i] for i, c in enumerate(scenes) if c.call.history is loop
            ]
        }
        | ({} if loop in report.trained else {"lossName": "target"})
        for loop in _loops_drawn(report)
    ]


def loop_json(history: History, title: str) -> Json:
    """All that the figures alone give, so it can be made while the loop runs."""
    points = history.curve
    data: Json = {
        "title": title,
        "rounds": _series((point.step + 1 for point in points), _WHOLE),
        "loss": _series(point.loss for point in points),
        "norm": _series(point.gradient_norm for point in points),
        "rate": _series(point.rate for point in points),
        "stretch": history.stretch if len(points) < history.steps else 1,
    }
    if history.is_compiled and any(point.gradient_norm is None for point in points):
        data |= _compiled_norms(points)
    if any(point.epoch is not None for point in points):
        data["epoch"] = _series((_from_one(point.epoch) for point in points), _WHOLE)
        data["batch"] = _series((_from_one(point.batch) for point in points), _WHOLE)
    return data | _validation(history)


def _compiled_norms(points: Sequence[StepFigures]) -> Json:
    """A compiled step does not let its gradients out. Its optimizer's state may show their size,
    and its weights always show the update's."""
    pairs = [(point.gradient_norm, point.inferred_norm) for point in points]
    both = [(a, b) for a, b in pairs if a is not None and b is not None and math.isfinite(a + b)]
    is_confirmed = all(math.isclose(a, b, rel_tol=_AGREEMENT) for a, b in both)
    if is_confirmed and sum(b is not None for _, b in pairs) > len(pairs) / 2:
        return {"norm": _series(b if a is None else a for a, b in pairs)}
    updates = _series(point.update_norm for point in points)
    return {"gradient": _series(a for a, _ in pairs), "norm": updates, "normOf": "update"}


def _title(report: Report, history: History) -> str:
    last = next((c for c in reversed(report.calls.listed) if c.call.history is history), None)
    name = ""
    if last is not None:
        names, call = last.names, last.call
        name = names.question(call) if last.is_keras_own else names.joined(call.targets)
    place = report.site(history.fit_at or history.call_stack)
    length = f"{history.steps:,} step{'s' * (history.steps > 1)}"
    if history.epoch_count:
        length += f" in {history.epoch_count:,} epoch{'s' * (history.epoch_count > 1)}"
    where = ", ".join(str(part) for part in (shorten(name, 40), place) if part)
    return printable(f"{where}: {length}" if where else length)


def _validation(history: History) -> Json:
    ended = zip(history.epochs, history.epoch_ends, strict=False)
    logs = [{**log, "steps": steps} for log, steps in ended if "val_loss" in log]
    if not logs:
        return {}
    return {
        "epochs": {
            "numbers": _series((log["epoch"] + 1 for log in logs), _WHOLE),
            "steps": _series((log["steps"] for log in logs), _WHOLE),
            "training": _series(log.get("loss") for log in logs),
            "validation": _series(log["val_loss"] for log in logs),
        }
    }


def _from_one(number: int | None) -> int | None:
    return None if number is None else number + 1


def _series(values: Iterable[float | None], digits: int = 7) -> str:
    return " ".join("?" if value is None else packed([value], digits) for value in values)

"""Sending a running cell's curves and alerts to the lab extension, now and then."""

import contextlib
import weakref
from collections.abc import Callable, Iterator, Mapping
from time import monotonic
from typing import Any

from tapelab.backends.registry import backends
from tapelab.backends.run import Run
from tapelab.common.pacing import Pace
from tapelab.jupyter.progress.alerts import Alert, alerts_of
from tapelab.render.captions import printable
from tapelab.render.tensor_json import Json
from tapelab.render.view_json.loops import loop_json
from tapelab.source.namespace import find_names
from tapelab.source.program import Program
from tapelab.trace.faults import Faults
from tapelab.trace.numbers import shorten
from tapelab.trace.training.history import History

_QUIET_SECONDS = 2  # from the second step, as the first may be slow. Nobody wonders at less
_SECONDS_BETWEEN_LOOKS = 0.5
# Where they are slow to make, looks for alerts and drawings each take this share of the time.
_SHARE_OF_TIME = 0.004
_MOST_LOOPS = 2  # side by side, as for a GAN
_LONGEST_NAME = 60
_PART = "the running cell's curves"


class Reporter:
    """`ignores` says that the cell turns some findings off. An alert cannot tell which finding it
    will become, so then only a NaN or an inf is reported."""

    def __init__(
        self,
        send: Callable[[Json], None] | None,
        filename: str,
        namespace: Mapping[str, Any],
        ignores: bool,
    ) -> None:
        self._send, self._namespace = send, namespace
        self._program, self._faults = Program(), Faults()
        self._program.set_main(filename)
        self._run: Callable[[], Run | None] = lambda: None
        self._steps = 0
        self._next_look = self._next_drawing = float("inf")
        self._looks = Pace(_SHARE_OF_TIME, _SECONDS_BETWEEN_LOOKS)
        self._drawings = Pace(_SHARE_OF_TIME)
        self._names: dict[int, str] = {}
        self._sent: dict[History, tuple[int, list[Alert]]] = {}  # with how many steps it had
        self._ignores = ignores

    def follow(self, run: Run) -> None:
        self._run = weakref.ref(run)  # which refers to us, and a cycle would keep its arrays

    def before_step(self) -> None:
        self._steps += 1
        if self._steps == 2 and self._send is not None:
            self._next_look = self._next_drawing = monotonic() + _QUIET_SECONDS
        elif monotonic() > self._next_look:
            self._next_look = float("inf")  # for good, if we fail
            with self._faults.contained(_PART):
                self._look()

    @contextlib.contextmanager
    def examining(self) -> Iterator[None]:
        """The code has ended, and the curves stay up while the experiments take their time."""
        try:
            with self._faults.contained(_PART):
                if self._sent:
                    self._draw(self._alerts(), "examining")
            yield
        finally:
            with self._faults.contained(_PART):
                if self._sent and self._send is not None:
                    self._send({"state": "ended"})

    def _look(self) -> None:
        """A new alert is sent at once, and does not wait until the curves are due."""
        start = monotonic()
        alerts = self._alerts()
        is_new = any(said != self._sent.get(loop, (0, []))[1] for loop, said in alerts.items())
        looked = monotonic()
        if alerts and (is_new or looked >= self._next_drawing):
            self._draw(alerts, "running")
            self._next_drawing = monotonic() + self._drawings.pause_after(monotonic() - looked)
        self._next_look = monotonic() + self._looks.pause_after(looked - start)

    def _alerts(self) -> dict[History, list[Alert]]:
        run = self._run()
        loops = [loop for loop in (run.histories if run else ()) if loop.steps > 1]
        return {loop: [*filter(self._is_wanted, alerts_of(loop, self._name_of))] for loop in loops}

    def _is_wanted(self, alert: Alert) -> bool:
        return not self._ignores or alert.step is not None

    def _draw(self, alerts: dict[History, list[Alert]], state: str) -> None:
        has_grown = {loop: loop.steps > self._sent.get(loop, (0, []))[0] for loop in alerts}
        latest = sorted(alerts, key=has_grown.__getitem__)[-_MOST_LOOPS:]
        drawn = [loop for loop in alerts if loop in latest]
        self._sent = {loop: (loop.steps, said) for loop, said in alerts.items()}
        said = [
            {
                "text": printable(f"On {self._place(loop)}: " * (len(alerts) > 1) + alert.text),
                "isProblem": alert.is_problem,
            }
            for loop in alerts
            for alert in alerts[loop]
        ]
        loops = [self._loop_json(loop, alerts[loop]) for loop in drawn]
        assert self._send is not None
        self._send({"state": state, "loops": loops, "alerts": said})

    def _loop_json(self, loop: History, alerts: list[Alert]) -> Json:
        title = printable(f"{self._place(loop)}: {loop.place(loop.steps - 1)}")
        marks = [
            {"step": alert.step + 1, "label": alert.label, "isProblem": alert.is_problem}
            for alert in alerts
            if alert.step is not None
        ]
        is_training = loop.fit_at or any(point.update_norm is not None for point in loop.points)
        name = {} if is_training else {"lossName": "target"}
        data = loop_json(loop, title) | name | {"marks": marks}
        data.pop("gradient", None)  # of a compiled loop's examined steps, so far perhaps one
        return data

    def _place(self, loop: History) -> str:
        return str(self._program.site(loop.fit_at or loop.call_stack) or "a library's line")

    def _name_of(self, key: int) -> str:
        if key not in self._names:
            self._names = find_names(self._namespace, backends) | self._names
            run = self._run()
            info = run.variables.get(key) if run else None
            self._names.setdefault(key, (info.path or info.name) if info else "a variable")
        return shorten(self._names[key], _LONGEST_NAME)

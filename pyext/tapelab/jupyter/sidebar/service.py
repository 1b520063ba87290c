"""When the sidebar is brought up to date: after each cell, and now and then during one."""

import threading
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import ExecutionInfo, InteractiveShell

from tapelab.backends.import_hook import ImportHook
from tapelab.backends.registry import backends
from tapelab.common.pacing import Pace
from tapelab.jupyter.front_ends import cell_id, front_end, note_lab_extension
from tapelab.jupyter.sidebar.channel import WAKE_TARGET, Channel
from tapelab.jupyter.sidebar.panels import Panels
from tapelab.jupyter.sidebar.recordings import add_recording
from tapelab.jupyter.sidebar.registry import CellRun, VariableRegistry
from tapelab.jupyter.sidebar.summary import Summariser
from tapelab.jupyter.sidebar.table import as_text
from tapelab.jupyter.sidebar.user_names import UserNames
from tapelab.jupyter.sidebar.watcher import Watcher
from tapelab.recording.results import LiveResults
from tapelab.render.tensor_json import Json
from tapelab.render.terminal import printable_here
from tapelab.trace.faults import Fault, Faults, log

SECONDS_BETWEEN_UPDATES = 0.25
# Where updates are slow to make, they are spaced out to take this share of a loop's time.
_SHARE_OF_TIME = 0.01
_SECONDS_FOR_A_SUBSHELL = 0.5  # to finish with a message


class Sidebar:
    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        self._registry, self._names = VariableRegistry(), UserNames(shell)
        self._summariser = Summariser(self._registry, self._names)
        self._watcher = Watcher(self._registry, self._on_due)
        self._import_hook = ImportHook(partial(backends.report_to, self._watcher))
        self._channel: Channel | None = None
        self._panels = Panels(shell)
        self._request: Json = {}  # of the running cell
        self._opened: set[int] = set()  # the rows whose heat maps were asked for
        self._pace = Pace(_SHARE_OF_TIME, SECONDS_BETWEEN_UPDATES)
        self._updating = threading.Lock()
        self._in_cell = self._is_stale = False

    def attach(self, undo: ExitStack) -> None:
        shell = self._shell
        backends.report_to(self._watcher)
        undo.callback(backends.report_to, None)
        undo.callback(self._import_hook.remove)
        self._import_hook.install()
        shell.ast_transformers.append(self._names)
        undo.callback(shell.ast_transformers.remove, self._names)
        shell.register_magic_function(self.tape_vars)
        undo.callback(shell.magics_manager.magics["line"].pop, "tape_vars")
        for event in (self.pre_run_cell, self.post_execute, self.post_run_cell):
            shell.events.register(event.__name__, event)
            undo.callback(shell.events.unregister, event.__name__, event)

        for found in self._names.reachable()[0].values():
            if (backend := backends.of(found)) and isinstance(found, backend.tape_types):
                self._registry.add_earlier_tape(backend, found)
        if hasattr(shell, "kernel") and front_end(shell) != "colab":  # which has no sidebar
            # The cell that loads the extension began before our event handlers were registered.
            self._registry.cell = CellRun(cell_id(shell))
            self._channel = Channel(shell.kernel, self._on_message)
            undo.callback(self._close_channel)
            shell.kernel.comm_manager.register_target(WAKE_TARGET, self._on_wake)
            undo.callback(shell.kernel.comm_manager.targets.pop, WAKE_TARGET, None)
            self._note_request()
            self._send(mid_cell=True)  # which tells every panel that we are here

    def tape_vars(self, line: str) -> None:
        """Print the watched variables, those that were used but not watched, and the live tapes.

        It is the table of the "Watched variables" sidebar, for any front end.
        """
        if line.partition("#")[0].strip():
            raise UsageError("%tape_vars takes no arguments.")
        with self._updating:
            print(printable_here(as_text(self._summariser.summarise(mid_cell=True))))
            if not self._watcher.is_shown:
                self._summariser.forget()

    def on_practice(self) -> None:
        self._registry.cell = replace(self._registry.cell, in_practice=True)

    def on_results(self, results: LiveResults) -> None:
        add_recording(self._registry, results.report)

    def pre_run_cell(self, info: ExecutionInfo) -> None:
        if info.cell_id or not self._in_cell:  # %%capture runs a cell within the cell
            self._registry.cell = CellRun(info.cell_id or cell_id(self._shell))
        self._in_cell = True
        self._note_request()
        self._watcher.due = monotonic() + SECONDS_BETWEEN_UPDATES
        self._watcher.familiar.clear()
        backends.report_to(self._watcher)
        self._import_hook.install()

    def post_execute(self) -> None:
        """A widget's callback can train a model too, and no cell ends after it."""
        if self._is_stale and not self._in_cell:
            self._update_when_idle()

    def post_run_cell(self, result: object) -> None:
        self._in_cell = False
        self._import_hook.remove()
        backends.rest()
        self._update_when_idle()

    def _update_when_idle(self) -> None:
        with Faults().contained("the sidebar"):
            self._registry.end_cell()
        self._update(mid_cell=False)
        self._is_stale, self._watcher.due = False, 0.0

    def _on_due(self) -> None:
        if not (self._in_cell or self._is_stale):  # a callback's first change: it may end soon
            self._is_stale, self._watcher.due = True, monotonic() + SECONDS_BETWEEN_UPDATES
        elif not self._updating.locked() and self._watcher.is_at_hand:
            self._update(mid_cell=True)

    def _on_message(self, message: Json) -> None:
        self._take(message)
        self._update(mid_cell=self._in_cell)
        self._watcher.due = 0.0

    def _on_wake(self, comm: Any, message: Json) -> None:
        """This is another thread than the cell's, so the update is left to the cell's next step."""
        self._take(message)
        self._watcher.due = 0.0
        comm.close()
        threading.Timer(_SECONDS_FOR_A_SUBSHELL, self._say_busy).start()

    def _say_busy(self) -> None:
        """JupyterLab takes a subshell's "idle" for the whole kernel's."""
        if self._in_cell and self._channel is not None:
            self._channel.say_busy(self._request)

    def _take(self, message: Json) -> None:
        """The panel says whether it is open, and wants a row's heat maps, or else everything."""
        note_lab_extension(self._shell, message)
        self._panels.note(message)
        self._watcher.is_shown = self._panels.is_any_open
        row = message["content"]["data"].get("open")
        if isinstance(row, int):
            self._opened.add(row)
        elif self._channel is not None:
            self._channel.start_over()

    def _note_request(self) -> None:
        if self._channel is not None:
            self._request = getattr(self._shell, "parent_header", {})
            self._panels.note_request()
            self._watcher.is_shown = self._panels.is_any_open

    def _update(self, mid_cell: bool) -> None:
        if self._watcher.is_shown:
            self._send(mid_cell)
        else:
            self._summariser.forget()
            self._watcher.due = monotonic() + SECONDS_BETWEEN_UPDATES

    def _send(self, mid_cell: bool) -> None:
        with self._updating:
            start = monotonic()
            self._watcher.familiar.clear()  # some of them may be about to be dropped
            try:
                if self._channel is not None:
                    self._channel.send(self._summariser.summarise(mid_cell, self._opened))
            except Exception as error:  # it must not reach the user's code, which called us
                log(Fault.of("the sidebar", error))
            end = monotonic()
            self._watcher.due = end + self._pace.pause_after(end - start)

    def _close_channel(self) -> None:
        channel, self._channel = self._channel, None
        if channel is not None:
            channel.close()

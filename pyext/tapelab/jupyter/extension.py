"""What `%load_ext tapelab` adds to a shell, and `%unload_ext` takes away again."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from IPython.core.interactiveshell import InteractiveShell

from tapelab.jupyter.fixes.history import History
from tapelab.jupyter.front_ends import cell_label
from tapelab.jupyter.magic import TapeMagics
from tapelab.jupyter.outputs import COMM_TARGET
from tapelab.jupyter.rewriting import rewrite
from tapelab.jupyter.sidebar.service import Sidebar
from tapelab.jupyter.tracebacks import shorten_tracebacks
from tapelab.source.program import labellers


class Extension:
    """It lasts as long as its shell, so %reload_ext forgets nothing."""

    def __init__(self, shell: InteractiveShell) -> None:
        self._shell, self._undo = shell, ExitStack()
        self.sidebar, self._history = Sidebar(shell), History(shell)

    @classmethod
    def of(cls, shell: InteractiveShell) -> "Extension":
        if "tapelab" not in shell.meta:  # IPython's place for what extensions keep
            shell.meta["tapelab"] = cls(shell)
        extension: Extension = shell.meta["tapelab"]
        return extension

    def load(self) -> None:
        self.unload()
        shell, undo = self._shell, self._undo

        magics = TapeMagics(shell, self._history, self.sidebar)
        shell.register_magics(magics)
        undo.callback(shell.magics_manager.magics["cell"].pop, "tape")
        undo.callback(shell.magics_manager.magics["line"].pop, "%tape")
        undo.callback(magics.close)

        shell.input_transformers_cleanup.insert(0, rewrite)
        undo.callback(shell.input_transformers_cleanup.remove, rewrite)
        listeners: dict[str, Callable[..., None]] = {
            "pre_execute": magics.outputs.wait_for_answer,
            "pre_run_cell": magics.before_cell,
            "post_execute": magics.after_cell,
            "post_run_cell": self._history.post_run_cell,
        }
        for event, listener in listeners.items():
            shell.events.register(event, listener)
            undo.callback(shell.events.unregister, event, listener)

        labellers.append(partial(cell_label, shell))
        undo.callback(labellers.pop)
        undo.callback(shorten_tracebacks(shell))
        if hasattr(shell, "kernel"):
            comms = shell.kernel.comm_manager
            comms.register_target(COMM_TARGET, magics.outputs.on_comm)
            undo.callback(comms.targets.pop, COMM_TARGET, None)

        self.sidebar.attach(undo)

    def unload(self) -> None:
        self._undo.close()

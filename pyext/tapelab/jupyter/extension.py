"""What `%load_ext tapelab` adds to a shell, and `%unload_ext` takes away again."""

from contextlib import ExitStack
from weakref import WeakKeyDictionary

from comm import get_comm_manager
from IPython.core.interactiveshell import InteractiveShell

from tapelab.jupyter.magic import TapeMagics
from tapelab.jupyter.outputs import COMM_TARGET
from tapelab.jupyter.rewriting import rewrite
from tapelab.jupyter.sidebar.service import Sidebar

_undo: WeakKeyDictionary[InteractiveShell, ExitStack] = WeakKeyDictionary()
_sidebars: dict[InteractiveShell, Sidebar] = {}


def load(shell: InteractiveShell) -> None:
    unload(shell)
    undo = _undo[shell] = ExitStack()

    magics = TapeMagics(shell)
    shell.register_magics(magics)
    undo.callback(shell.magics_manager.magics["cell"].pop, "tape")
    undo.callback(magics.close)

    shell.input_transformers_cleanup.insert(0, rewrite)
    undo.callback(shell.input_transformers_cleanup.remove, rewrite)
    shell.events.register("post_execute", magics.after_cell)
    undo.callback(shell.events.unregister, "post_execute", magics.after_cell)

    get_comm_manager().register_target(COMM_TARGET, magics.outputs.on_comm)
    undo.callback(get_comm_manager().targets.pop, COMM_TARGET, None)

    if shell not in _sidebars:
        _sidebars[shell] = Sidebar(shell)
    _sidebars[shell].attach(undo)
    magics.listeners.append(_sidebars[shell].on_recording)


def unload(shell: InteractiveShell) -> None:
    if shell in _undo:
        _undo.pop(shell).close()

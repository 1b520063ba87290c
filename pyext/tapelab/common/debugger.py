"""Starting a process of our own from a kernel that is being debugged."""

import sys
from contextlib import AbstractContextManager, nullcontext


def undebugged_children() -> AbstractContextManager[object]:
    """debugpy makes each new Python wait for a debugger of its own, which Jupyter never sends."""
    return getattr(sys.modules.get("pydevd"), "skip_subprocess_arg_patch", nullcontext)()

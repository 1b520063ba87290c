"""Runs a program of the corpus. It uses only the public API, so it can run on any revision."""

import os
from contextlib import closing, contextmanager

from support.shell import NUMPY_ENGINE, TENSORFLOW, Shell

# TensorFlow decides this by the make of the CPU, and the last digits of its answers depend on it.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"

IMPORTS = {
    "numpy": f"{NUMPY_ENGINE}\ntf.keras.backend.clear_session()\ntf.keras.utils.set_random_seed(0)",
    "tensorflow": TENSORFLOW,
}


@contextmanager
def shell_for(engine, setup):
    """A new shell in which the engine is imported and seeded, and `setup` has run."""
    with closing(Shell(IMPORTS[engine])) as shell:
        if setup:
            shell.run(setup).raise_error()
        yield shell


def error_of(shell):
    """The name of the class of the error that the last cell ended with, or None."""
    error = shell.result.error_before_exec or shell.result.error_in_exec
    return error and type(error).__name__

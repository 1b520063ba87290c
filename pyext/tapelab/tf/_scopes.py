"""tf.device and tf.name_scope. Tutorials use them, and here they change nothing."""

import contextlib


def device(device_name: str | None) -> contextlib.AbstractContextManager[None]:
    """A block that changes nothing: everything runs on the CPU."""
    return contextlib.nullcontext()


def name_scope(name: str) -> contextlib.AbstractContextManager[str]:
    """A block that changes nothing: tapelab's names have no scopes."""
    return contextlib.nullcontext(f"{name}/")
